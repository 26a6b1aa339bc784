package refresh

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/delivery"
	"github.com/rowmill/rowmill/refresh/kept"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/strategy"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
	"github.com/rowmill/rowmill/refresh/usersql"
)

// commit writes a round's rows and stores its cursors and records, in one transaction. If COMMIT itself returns an
// error, the outcomes are returned too, since the transaction may have committed all the same.
func commit(ctx context.Context, c *call, r round, tasks []fitted, scratch *rows.Scratch) (outcomes []Outcome, err error) {
	work := func(tx pgx.Tx) error {
		if err := r.runGroupSQL(func(g *spec.Group) error { return usersql.Hook(ctx, c.conn, "before", g.Before, usersql.Relations{}) }); err != nil {
			return err
		}
		written, err := writeAll(ctx, c, r, tasks, scratch)
		if err != nil {
			return r.referenceHint(err)
		}
		if err := r.runGroupSQL(func(g *spec.Group) error { return finishGroup(ctx, c.conn, g) }); err != nil {
			return err
		}
		if err := checkRehearsed(ctx, c, r, written); err != nil {
			return err
		}
		if outcomes, err = recordSuccess(ctx, c, r, written); err != nil {
			return err
		}
		if !r.isLast || lacking(outcomes) != nil || c.request.BeforeCommit == nil {
			return nil
		}
		return c.request.BeforeCommit(ctx, tx, slices.Concat(r.earlier, outcomes))
	}
	if r.hasUsersSQL() {
		err = usersql.Confine(ctx, c.conn, func() error { return txn.Commit(ctx, c.conn, work) })
	} else {
		err = txn.Commit(ctx, c.conn, work)
	}
	return outcomes, err
}

// hasUsersSQL reports whether the round may run a transform, a check or a hook.
func (r round) hasUsersSQL() bool {
	if g := r.group; g != nil && (g.Before != "" || g.After != "" || len(g.Checks) > 0) {
		return true
	}
	return slices.ContainsFunc(r.tasks, func(t task) bool { return hasUsersSQL(t.Dataset) })
}

func hasUsersSQL(d *spec.Dataset) bool {
	return d.Transform != "" || d.Before != "" || d.After != "" || len(d.Checks) > 0
}

// runGroupSQL runs some of the SQL of the round's group, if it has one.
func (r round) runGroupSQL(run func(*spec.Group) error) error {
	if r.group == nil {
		return nil
	}
	if err := run(r.group); err != nil {
		return fmt.Errorf("group %q: %w", r.group.Name, err)
	}
	return nil
}

func finishGroup(ctx context.Context, conn *pgx.Conn, g *spec.Group) error {
	if err := usersql.Check(ctx, conn, g.Checks, usersql.Relations{}); err != nil {
		return err
	}
	return usersql.Hook(ctx, conn, "after", g.After, usersql.Relations{})
}

// hook runs one of a dataset's hooks. key is its name in the config: "before" or "after".
func (c *call) hook(ctx context.Context, key, sql string, relations usersql.Relations) error {
	if c.unit.Group != nil {
		return usersql.MemberHook(ctx, c.conn, key, sql, relations)
	}
	return usersql.Hook(ctx, c.conn, key, sql, relations)
}

// opened is a task whose table has been pinned (see table.Table.Pin) or created in the round's transaction. Its target
// has no Writer if there is nothing to load.
type opened struct {
	fitted
	target strategy.Target
	// displaced receives the rows that are deleted or overwritten. outbox is nil unless the rows are delivered.
	displaced *kept.Set
	outbox    *delivery.Outbox
}

// written is a task whose rows are in its table.
type written struct {
	opened
	relations usersql.Relations
	dropView  func() error
	// fed has the rows that were fed to the transform, if there is one.
	fed *kept.Input
	// isStale has the convert.Prepared.IsStale of each part that went through a transform.
	isStale []func(context.Context) (bool, error)
	// filled says that the table's older rows now have their values in the new columns.
	filled bool
	// cascaded says that a foreign key passed some of the round's deletes on to other tables, perhaps to this one.
	cascaded bool
}

// writeAll writes the rows of every task, and then runs each dataset's checks and "after" hook. A table's deletes run
// as soon as the tables that refer to it have been written.
func writeAll(ctx context.Context, c *call, r round, tasks []fitted, scratch *rows.Scratch) ([]written, error) {
	all := make([]written, len(tasks))
	var loading []*written
	var writers []*table.Writer
	for i, t := range tasks {
		all[i].fitted = t
		if t.layout == nil {
			continue
		}
		one, err := open(ctx, c, r, t, scratch)
		if err != nil {
			return nil, r.blame(t.task, err)
		}
		all[i].opened = one
		loading = append(loading, &all[i])
		writers = append(writers, one.target.Writer)
	}
	removals, err := table.Coordinate(ctx, writers)
	if err != nil {
		return nil, err
	}
	// deletedBefore[i][j] is how many rows task j had deleted when task i began to write.
	deletedBefore := make([][]int64, len(loading))
	for i, w := range loading {
		t := w.task
		for _, writer := range writers {
			deletedBefore[i] = append(deletedBefore[i], writer.Deleted)
		}
		if err := scratch.Trim(); err != nil {
			return nil, err
		}
		if *w, err = write(ctx, c, w.opened); err != nil {
			return nil, r.blame(t, err)
		}
		if err := removals.Written(w.target.Writer); err != nil {
			return nil, err
		}
	}
	for i, w := range loading {
		if err := checkNotStale(ctx, *w, loading, deletedBefore[i]); err != nil {
			return nil, r.blame(w.task, err)
		}
	}
	cascaded := slices.ContainsFunc(writers, func(w *table.Writer) bool { return w.CascadedTo != nil })
	for _, w := range loading {
		w.cascaded = cascaded
		if err := finish(ctx, c, *w); err != nil {
			return nil, r.blame(w.task, err)
		}
	}
	return all, nil
}

// open pins or creates a task's table. It also makes the sets in which the strategy collects rows as it writes: for a
// revert, for the cursor and for delivery.
func open(ctx context.Context, c *call, r round, f fitted, scratch *rows.Scratch) (opened, error) {
	t, err := f.layout.Open(ctx, f.Table)
	if err != nil {
		return opened{}, err
	}
	o := opened{fitted: f, target: f.target(c, t), displaced: kept.NewIn(scratch, t.Stored())}
	if f.Dataset.Undo > 0 {
		o.target.Displaced = &o.displaced.Spool
	}
	if f.layout.KeepsVersions {
		if o.target.ValidFrom, err = ledger.VersionTime(ctx, c.conn, f.Dataset.Name, r.batches()); err != nil {
			return opened{}, err
		}
		if f.joining != nil {
			o.target.ValidFrom = f.joining.ValidFrom(o.target.ValidFrom)
		}
	}
	if f.plan.ForgetsRemoved {
		var primaryKey []drivers.Column
		for _, name := range f.layout.PrimaryKey {
			column, _ := t.Column(name)
			primaryKey = append(primaryKey, column.Column)
		}
		o.target.Removed = kept.NewIn(scratch, primaryKey)
	}
	if among := f.layout.Among; among != nil {
		o.target.Listed = kept.NewIn(scratch, among)
	}
	if f.plan.Delivers {
		if o.outbox, err = delivery.NewOutbox(ctx, scratch, t, f.layout.Loaded.To, f.Dataset.Constants); err != nil {
			return opened{}, err
		}
		o.target.Loaded = o.outbox.Add
	}
	return o, nil
}

// write runs a dataset's "before" hook, its transform and its strategy.
func write(ctx context.Context, c *call, o opened) (w written, err error) {
	d, t := o.Dataset, o.target.Table
	w = written{opened: o, relations: usersql.Relations{Table: t.Name.SQL()}, dropView: table.Nothing}
	statements := append(slices.Collect(maps.Values(d.Checks)), d.Before, d.After)
	if hasUsersSQL(d) {
		if w.relations.Table, w.dropView, err = t.View(ctx, d.Constants); err != nil {
			return w, err
		}
	}
	// A "before" hook that reads {{fetched}} must wait until those rows are staged. Any other runs first, and so can
	// prepare things for the transform.
	var first, second string
	switch {
	case !o.plan.RunsSQL:
	case usersql.ReadsFetched(d.Before):
		second = d.Before
	default:
		first = d.Before
	}
	if err := c.hook(ctx, "before", first, w.relations); err != nil {
		return w, err
	}

	pipeline := o.pipeline(t, w.relations.Table)
	if o.fill != nil {
		prepared, err := pipeline.Prepare(ctx, *o.fill)
		if err != nil {
			return w, err
		}
		if w.filled, err = strategy.Fill(ctx, o.plan.Strategy, o.target, strategyPart(*o.fill, prepared)); err != nil {
			return w, fmt.Errorf("filling new columns: %w", err)
		}
	}
	pipeline.StagesFetched = o.plan.RunsSQL && usersql.ReadsFetched(statements...)
	parts := make([]strategy.Part, len(o.Parts))
	for i, part := range o.Parts {
		prepared, err := pipeline.Prepare(ctx, part)
		if err != nil {
			return w, err
		}
		parts[i] = strategyPart(part, prepared)
		w.relations.Fetched, w.fed = prepared.FetchedSQL, prepared.Fetched
		if prepared.IsStale != nil {
			w.isStale = append(w.isStale, prepared.IsStale)
		}
	}
	if err := c.hook(ctx, "before", second, w.relations); err != nil {
		return w, err
	}

	for _, part := range parts {
		if err := strategy.Write(ctx, o.plan.Strategy, o.target, part); err != nil {
			return w, duplicateHint(err, o.target)
		}
	}
	return w, nil
}

// finish runs the steps that need the table's rows to be final: new keys, checks, the "after" hook, ANALYZE and grants.
func finish(ctx context.Context, c *call, w written) error {
	t := w.target.Table
	if !w.target.New {
		if err := t.Apply(ctx, w.layout.KeysAfterLoad(t)...); err != nil {
			return duplicateHint(err, w.target)
		}
	}
	if w.cascaded && len(t.Parents) > 0 {
		if err := strategy.NoteCascade(ctx, w.target); err != nil {
			return err
		}
	}
	if w.plan.RunsSQL {
		if err := usersql.Check(ctx, c.conn, w.Dataset.Checks, w.relations); err != nil {
			return err
		}
		if err := c.hook(ctx, "after", w.Dataset.After, w.relations); err != nil {
			return err
		}
	}
	if err := w.dropView(); err != nil {
		return err
	}
	if counts := w.counts(); counts.Changed()+counts.Filled >= max(t.Estimate/10, 1000) {
		if err := t.Analyze(ctx); err != nil {
			return err
		}
	}
	if err := grant(ctx, c, w); err != nil {
		return fmt.Errorf("grant: %w", err)
	}
	return nil
}

// grant lets the roles in the dataset's grant read its table. It revokes that right from a role that the dataset no
// longer names, unless another dataset of the same table names it.
func grant(ctx context.Context, c *call, w written) error {
	t, roles := w.target.Table, w.Dataset.Grant
	revoked := slices.DeleteFunc(slices.Clone(w.State.Granted), func(role string) bool { return slices.Contains(roles, role) })
	if len(revoked) > 0 {
		others, err := ledger.GrantedByOthers(ctx, c.conn, w.Dataset.Name, t.ID)
		if err != nil {
			return err
		}
		revoked = slices.DeleteFunc(revoked, func(role string) bool { return slices.Contains(others, role) })
	}
	return t.Grant(ctx, roles, revoked)
}

// referenceHint adds advice to a foreign key violation in a group, since an earlier revert may have caused it.
func (r round) referenceHint(err error) error {
	if r.group == nil || !table.BreaksReference(err) {
		return err
	}
	return fmt.Errorf("%w\nIf a revert has put back or taken out one of these rows, run: rowmill verify %s --repair", err, spec.ShellWord(r.group.Name))
}

func duplicateHint(err error, t strategy.Target) error {
	switch {
	case !table.IsDuplicate(err) || t.Layout.Constraint == nil:
		return err
	case t.Dataset.Follow && t.Table.Watched:
		return fmt.Errorf("the result has rows that the table cannot hold side by side; primary_key and the table's other unique indexes must hold at the source too, "+
			"and rows cannot exchange their values in an index that is partial or on an expression: %w", err)
	case t.Postponed != nil:
		return fmt.Errorf("the result has rows that the table cannot hold side by side; primary_key must be unique in it, "+
			"and a unique constraint must be deferrable if a new row can take the value of a deleted one: %w", err)
	case t.Table.Watched:
		return fmt.Errorf("the result has rows that the table cannot hold side by side; primary_key must be unique in it, "+
			"and a unique constraint must be deferrable if rows that are updated in place can exchange its values "+
			"(Postgres allows that only once no foreign key refers to it): %w", err)
	default:
		return fmt.Errorf("the result has rows that the table cannot hold side by side; primary_key must be unique in it: %w", err)
	}
}

// counts returns the numbers of rows that the batch read and wrote.
func (w written) counts() Counts {
	counts := w.fetched.counts()
	if writer := w.target.Writer; writer != nil {
		counts.Inserted, counts.Updated, counts.Deleted, counts.Filled = writer.Inserted, writer.Updated, writer.Deleted, writer.Filled
	}
	return counts
}

// table is the task's table as it is in the transaction.
func (w written) table() *table.Table {
	if w.target.Writer == nil {
		return w.Table
	}
	return w.target.Table
}
