package refresh

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/parents"
	"github.com/rowmill/rowmill/refresh/privacy"
	"github.com/rowmill/rowmill/refresh/resume"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/usersql"
)

// resumed is a task whose stored state has been loaded, and whose table has been looked up.
type resumed struct {
	task
	resume.Standing
	session *feed.Session
	// rehearsal is set only if the dataset has for_each, and its parent is in the same round.
	rehearsal *rehearsal
}

// resumeAll loads each task's state and looks up its table. It sorts the tasks so that a table comes after those that
// its foreign keys refer to.
func resumeAll(ctx context.Context, c *call, r round, scratch *rows.Scratch) ([]resumed, error) {
	sessions := make([]*feed.Session, len(r.tasks))
	for i, t := range r.tasks {
		sessions[i] = c.sources.Join(ctx, t.Dataset, t.Source, t.plan.Watch)
	}
	all := make([]resumed, len(r.tasks))
	for i, t := range r.tasks {
		one, err := resumeToWrite(ctx, c, t, sessions[i], scratch)
		if err != nil {
			return nil, r.blame(t, err)
		}
		all[i] = one
	}
	return table.ParentsFirst(all, func(one resumed) *table.Table { return one.Table }), nil
}

// resumeToWrite is resumeTask for a batch that will write. It also hides the old values of any column that the config
// has begun to mask or skip.
func resumeToWrite(ctx context.Context, c *call, t task, session *feed.Session, scratch *rows.Scratch) (resumed, error) {
	one, err := resumeTask(ctx, c, t, session, scratch)
	if err != nil {
		return one, err
	}
	// There is no point in asking the source for rows that could not be written.
	if err := one.Table.AwaitWritable(ctx); err != nil {
		return one, err
	}
	concealed, err := concealOldValues(ctx, c, one, scratch)
	switch {
	case err != nil || !concealed:
		return one, err
	case t.replayed != nil:
		return one, drivers.Retryable(errors.New("the batch's kept rows were read before a column was hidden in them"))
	default:
		return resumeTask(ctx, c, t, session, scratch)
	}
}

func resumeTask(ctx context.Context, c *call, t task, session *feed.Session, scratch *rows.Scratch) (resumed, error) {
	if t.Dataset.Fault != nil {
		return resumed{}, t.Dataset.Fault
	}
	standing, err := resume.Continue(ctx, c.conn, t.plan, c.request.Defined)
	one := resumed{task: t, Standing: standing, session: session}
	if err == nil {
		err = doubtHashes(c, one, scratch)
	}
	if doubt, ok := errors.AsType[*feed.DoubtError](err); ok {
		return one, errors.Join(adoptionObstacles(ctx, c, one, scratch), standing.Advise(ctx, doubt))
	}
	if err != nil || t.replayed == nil {
		return one, err
	}
	// A replay replaces the same rows as its batch did, even if the dataset's constants have changed since.
	record := t.replayed.Record
	one.Scope = table.Scope{Constants: record.Scope.Constants, Except: record.Scope.Except}
	if record.Former != nil {
		one.Former = &table.Scope{Constants: record.Former.Constants, Dataset: t.Dataset.Name}
	}
	if t.replayed.Status == Reverted && (t.replayed.Strategy != t.Dataset.Strategy || record.TableID != one.Table.ID && record.TableID != 0) {
		return one, fmt.Errorf("batch %d cannot be replayed: its dataset's strategy or table has changed since", t.batch.ID)
	}
	return one, nil
}

// adoptionObstacles returns what would keep a dataset from adopting an existing table that rowmill did not create, so
// that a user learns of all the problems at once.
func adoptionObstacles(ctx context.Context, c *call, t resumed, scratch *rows.Scratch) error {
	if t.Table.ID != 0 || !t.Table.Exists() || t.session.Traits().Schemaless {
		return nil
	}
	described, err := feed.Describe(t.feedInput(c, scratch))
	if err != nil {
		return err
	}
	return checkFit(ctx, c, t, t.Table, described)
}

// checkFit returns every reason why rows with the described columns could not be loaded into a table. It changes
// nothing.
func checkFit(ctx context.Context, c *call, t resumed, into *table.Table, described drivers.Shape) error {
	in := t.layoutInput(c, feed.Reading{Columns: described.Columns, PrimaryKey: described.PrimaryKey})
	in.Table, in.KeysOnly, in.Named, in.Transformed = into, false, false, false
	shape, err := layout.NewShape(ctx, in)
	if _, broken := errors.AsType[*usersql.TransformError](err); broken && t.Table.ID != 0 {
		return nil // The batch will report the broken transform, and hold its rows.
	}
	if err != nil {
		return err
	}
	_, _, err = layout.Fit(ctx, in, shape)
	return err
}

func (t resumed) feedInput(c *call, scratch *rows.Scratch) feed.Input {
	in := feed.Input{
		Dataset: t.Dataset, Session: t.session, Position: t.State.Position, Abandoned: t.Abandoned(), Columns: t.State.Columns, Started: c.started,
		Conn: c.conn, Table: t.Table, Begun: t.State.TableID != 0, Filled: t.State.Filled, OwnRows: t.OwnRows,
		LastEmptied: func(ctx context.Context) (string, error) { return ledger.LastEmptied(ctx, c.conn, t.Dataset.Name) },
		Limits:      c.engine.Limits.Cursor, Scratch: scratch, EnforcesPrimaryKey: t.plan.Traits.EnforcesPrimaryKey, Unfilled: t.State.Lineage.Unfilled,
		ParentRows: func(ctx context.Context, visit func(parents.Rows) error) error { return t.parentRows(ctx, c, visit) },
		Privacy:    t.State.Privacy, Restarts: t.plan.Restarts, Batch: t.batch.ID, HasRejects: t.State.Rejects.Count > 0,
		HasHooks: c.unit.hasHooks(), LargeTable: c.engine.Limits.LargeTable,
	}
	if t.plan.Withholds {
		in.Skipped = t.State.Skipped
	}
	return in
}

func (t resumed) layoutInput(c *call, reading feed.Reading) layout.Input {
	var among *feed.Among
	if len(reading.Parts) > 0 {
		among = reading.Parts[0].Range.Among
	}
	return layout.Input{
		Among: among.Columns(), Searches: among != nil && !among.Except,
		Dataset: t.Dataset, Rules: t.plan.Layout, Conn: c.conn, Table: t.Table, Traits: t.session.Traits(),
		Columns: reading.Columns, Previous: t.Stored.Columns, PrimaryKey: reading.PrimaryKey, LastResult: t.State.Lineage.Result,
		Partial: slices.ContainsFunc(reading.Parts, func(part feed.Part) bool { return part.Range.IsPartial() }), Started: t.batch.StartedAt,
		Rehashed: privacy.Policy{Dataset: t.Dataset, Known: reading.Columns}.Stale(t.Stored.Privacy),
	}
}
