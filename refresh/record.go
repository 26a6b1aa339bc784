package refresh

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/conceal"
	"github.com/rowmill/rowmill/refresh/delivery"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/follow"
	"github.com/rowmill/rowmill/refresh/kept"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/lineage"
	"github.com/rowmill/rowmill/refresh/resume"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/undo"
)

// recordSuccess stores everything that commits together with a round's rows: the cursors, states, kept rows, batch
// records and notifications. It returns the outcomes in the order of their batch ids.
func recordSuccess(ctx context.Context, c *call, r round, tasks []written) ([]Outcome, error) {
	statements := newBookkeeping()
	var outcomes []Outcome
	changed := slices.ContainsFunc(tasks, func(w written) bool { return w.counts().Changed() > 0 })
	for _, w := range tasks {
		ending := ledger.Ending{Status: Succeeded, Counts: w.counts()}
		var record *undo.Record
		switch {
		case w.plan.Follows:
			// The log's later changes build on the table as this batch leaves it, so the batch gets no undo record.
		case ending.Changed() > 0:
			record, ending.Overwrote = undoRecord(r, w), w.target.Overwrote()
		case changed && w.passedRows():
			record = undoRecord(r, w)
			record.Rules, record.Among, record.CursorOnly = undo.Rules{}, nil, true
		}
		if record != nil && w.plan.Supersedes && len(w.batch.Held) > 0 {
			if err := record.RewindPastHeld(ctx, c.conn, w.batch.ID, w.batch.Held[0]); err != nil {
				return nil, r.blame(w.task, err)
			}
		}
		if err := keepRows(ctx, c.conn, w); err != nil {
			return nil, r.blame(w.task, err)
		}
		outcome, err := recordBatch(ctx, c, r, statements, w, ending, record)
		if err != nil {
			return nil, r.blame(w.task, err)
		}
		outcomes = append(outcomes, outcome)
	}
	for _, b := range r.unchanged {
		ledger.QueueStatus(statements, b.ID, Succeeded)
		outcomes = append(outcomes, Outcome{Dataset: b.Dataset, Batch: b.ID, Status: Succeeded, Counts: Counts{Read: b.Read}})
	}
	slices.SortFunc(outcomes, func(a, b Outcome) int { return cmp.Compare(a.Batch, b.Batch) })

	if g := r.group; g != nil {
		backlog, err := delivery.Tidy(ctx, c.conn, Recipient{Name: g.Name, Notify: g.Notify}, 0)
		if err != nil {
			return nil, err
		}
		announces := g.Notify != nil && slices.ContainsFunc(tasks, func(w written) bool { return isNews(w.counts()) })
		if announces {
			delivery.QueueNotification(statements, g.Name, r.batches())
		}
		if announces || backlog.Notifications {
			outcomes[0].Unsent = append(outcomes[0].Unsent, g.Name)
		}
	}
	return outcomes, c.conn.SendBatch(ctx, statements).Close()
}

// isNews reports whether a batch has changed anything that a reader of its table could see.
func isNews(counts Counts) bool { return counts.Changed()+counts.Filled > 0 }

// passedRows reports whether the task's cursor has moved past rows. Such a batch needs an undo record even if it
// changed nothing, so that a revert of the round with --rewind can put its cursor back.
func (w written) passedRows() bool {
	return w.layout != nil && w.plan.HasCursor && w.plan.Undo.Replayable && !w.plan.Undo.AllRows && w.counts().Read > 0
}

// cascadedTo names the tables to which foreign keys passed on the task's deletes.
func (w written) cascadedTo() []string {
	if w.target.Writer == nil {
		return nil
	}
	return w.target.CascadedTo
}

// newBookkeeping returns a pgx.Batch for the last statements of a transaction. They wait for locks without a time
// limit, because giving up would waste the rows that have been written.
func newBookkeeping() *pgx.Batch {
	statements := &pgx.Batch{}
	statements.Queue(`set local lock_timeout = 0`)
	return statements
}

// keepRows stores the rows that a revert, a replay or a delivery will need, and discards the kept rows that the batch
// supersedes.
func keepRows(ctx context.Context, conn *pgx.Conn, w written) error {
	if err := discardSuperseded(ctx, conn, w.task); err != nil {
		return err
	}
	if w.outbox != nil && (w.outbox.Len() > 0 || w.plan.DeliversEmpty && !w.Parts[0].Void) {
		if err := w.outbox.Save(ctx, conn, w.batch.ID); err != nil {
			return err
		}
	}
	if w.counts().Changed() == 0 || w.Dataset.Undo == 0 {
		return nil
	}
	if w.displaced.Len() > 0 {
		if err := w.displaced.Save(ctx, conn, w.batch.ID, kept.Displaced); err != nil {
			return err
		}
	}
	if !w.plan.Undo.Replayable {
		return nil
	}
	if listed := w.target.Listed; listed != nil && !w.Parts[0].Range.RestMatches() {
		if err := listed.Save(ctx, conn, w.batch.ID, kept.Listed); err != nil {
			return err
		}
	}
	if w.fed == nil {
		return nil
	}
	return w.fed.Save(ctx, conn, w.batch.ID)
}

// discardSuperseded discards the held batches whose rows a task has read again. For a replay, it discards the rows that
// were kept for the replayed batch.
func discardSuperseded(ctx context.Context, conn *pgx.Conn, t task) error {
	switch {
	case t.replayed != nil:
		return kept.Discard(ctx, conn, t.batch.ID, kept.Fetched, kept.Rejected, kept.Reverted, kept.Withheld, kept.Listed)
	case t.plan.Supersedes:
		return ledger.Supersede(ctx, conn, t.batch.Held)
	default:
		return nil
	}
}

// undoRecord is what a revert or replay will need to know of a batch.
func undoRecord(r round, w written) *undo.Record {
	d := w.Dataset
	record := &undo.Record{
		Rules: w.plan.Undo, TableID: w.table().ID, Scope: w.Scope, Transformed: d.Transform != "", Schemaless: w.session.Traits().Schemaless,
		Count: d.Undo, WhileSmall: d.UndoWhileSmall, MaxAge: d.UndoMaxAge, Former: w.Former, Notifies: d.Notify != nil, Recent: &undo.Recent{Before: &w.Stored},
		Readmits: w.plan.Readmits,
	}
	keys := w.Parts[0].Range
	if among := keys.Among; among != nil && !keys.RestMatches() && w.Parts[0].Meaning == feed.AllRows {
		record.Among, record.AllRows, record.CoversTable = &undo.Among{Except: among.Except, Disjoint: among.Disjoint}, true, true
	}
	if keys.BoundsKey() {
		record.Scope.Key, record.Scope.From, record.Scope.To, record.Scope.Nulls = d.Key, keys.From, keys.To, keys.Nulls
	}
	if l := w.layout; l != nil {
		record.Scope, record.Recent.Columns = w.target.ScopeOf(keys), rows.Names(l.Loaded.To)
		record.CascadedTo, record.ValidFrom, record.Recent.Cleared = cmp.Or(w.cascadedTo()...), w.target.ValidFrom, w.target.Vanished
		if w.plan.HasCursor {
			record.Version = l.Version()
		}
		// If the table lacks the key, a later batch may read a newer version that looks like the stored one, and write
		// nothing. A replay could not see that, and would overwrite the row with an older version.
		if l.PicksLatest && l.Key == "" {
			record.StaleAfter = undo.StaleAfterRead
		}
	}
	if earlier := w.replayed; earlier != nil {
		record.Transformed = record.Transformed || w.plan.Layout.Transformed
		record.Recent.Before = nil
		if earlier.Record.Recent != nil {
			record.Recent.Before = earlier.Record.Recent.Before
		}
	}
	if r.group != nil && r.group.Notify != nil {
		record.NotifyingGroup = r.group.Name
	}
	return record
}

// recordBatch saves a batch's checkpoint and rejects. It adds to statements those that store the dataset's state and
// complete the batch's record. record is nil unless the batch can be reverted.
func recordBatch(ctx context.Context, c *call, r round, statements *pgx.Batch, w written, ending ledger.Ending, record *undo.Record) (Outcome, error) {
	d := w.Dataset
	advance, err := w.Checkpoint.Save(ctx, feed.Written{
		Batch: w.batch.ID, Now: c.engine.now(), Removed: w.target.Removed, Changed: isNews(ending.Counts), HadBadValues: ending.Rejected+ending.Mended > 0,
	})
	if err != nil {
		return Outcome{}, err
	}
	logWaits(c.engine.log(), d.Name, advance)
	if err := w.converter.Screen.Tally.Save(ctx, c.conn, d.Name, w.batch.ID); err != nil {
		return Outcome{}, err
	}
	state, err := nextState(ctx, w, advance)
	if err != nil {
		return Outcome{}, err
	}
	if state.Privacy.HidesMoreThan(w.Stored.Privacy) {
		// The stored error of a failed batch may quote a value of the newly hidden column, even if that was never
		// loaded.
		conceal.QueueErrorRemoval(statements, d.Name)
	}
	state.Reshaped = w.staysReshaped(advance)
	state.Unsettled = state.Unsettled.Then(advance.Unsettled, c.engine.now(), d.SettleLag)
	var changes []lineage.Change
	state.Lineage, changes = w.nextLineage()
	ledger.QueueSchemaChanges(statements, d.Name, w.batch.ID, changes)
	for _, change := range changes {
		c.engine.log().Warn("a column has changed", "dataset", d.Name, "column", change.Column, "change", change.What, "action", change.Action)
	}
	if w.plan.Readmits {
		kept.QueueReadmission(statements, d.Name, 0)
	}
	var backlog delivery.Backlog
	sends := d.Deliver != nil || d.Notify != nil
	if sends || w.Stored.Sends {
		if backlog, err = delivery.Tidy(ctx, c.conn, Recipient{Name: d.Name, Deliver: d.Deliver, Notify: d.Notify}, d.UndoMaxAge); err != nil {
			return Outcome{}, err
		}
	}
	state.Sends = sends || backlog.Rows
	if err := queueState(statements, w.Standing, w.table(), state); err != nil {
		return Outcome{}, err
	}

	ending.ID, ending.Cursor, ending.Continues, ending.UndoMaxAge = w.batch.ID, advance.Position.Text(), w.continues, d.UndoMaxAge
	ending.Rechecked, ending.NotFound = advance.Rechecked, advance.NotFound
	if len(r.tasks) > 1 {
		ending.Together = slices.Min(r.batches())
	}
	if record != nil {
		if ending.Undo, err = json.Marshal(record); err != nil {
			return Outcome{}, err
		}
	}
	ledger.QueueEnding(statements, ending)
	if w.joining != nil {
		w.joining.QueueReturn(statements, w.batch.ID, w.target.ValidFrom)
	} else if w.Stored.Follows {
		follow.QueueGap(statements, d.Name, "it was loaded without the log")
	}
	follow.QueueCascade(statements, w.cascadedTo())
	if w.target.Writer != nil {
		follow.QueueUpdateCascade(statements, w.target.UpdateCascadedTo)
	}
	if w.replayed != nil {
		feed.QueueReplay(statements, d.Name, w.batch.ID)
	}
	if advance.Rereads {
		undo.QueueRevertedExpiry(statements, d.Name)
	}
	if record != nil {
		undo.QueueExpiry(statements, d.Name, record, w.table())
	}
	announces := d.Notify != nil && (isNews(ending.Counts) || w.cascaded && len(w.table().Parents) > 0)
	if announces {
		delivery.QueueNotification(statements, d.Name, []int64{w.batch.ID})
	}

	outcome := Outcome{
		Dataset: d.Name, Batch: w.batch.ID, Status: ending.Status, Counts: ending.Counts, Duration: c.elapsed(),
		ComparedAll: w.plan.ComparesAll && !w.Parts[0].Range.RestMatches(), More: advance.More, Behind: advance.Behind,
	}
	if withholding := w.target.Withholding; withholding != nil && w.plan.HasCursor {
		outcome.Lacking = withholding.Lacking
	}
	if announces || backlog.Notifications || backlog.Rows && d.Deliver != nil {
		outcome.Unsent = []string{d.Name}
	}
	return outcome, nil
}

// queueState adds the statements that store a dataset's state, and record t as its table.
func queueState(statements *pgx.Batch, s resume.Standing, t *table.Table, state ledger.State) error {
	state.TableID, state.Storage, state.Incomplete = t.ID, t.Storage, incompleteness(s.Plan.Dataset.Name, state)
	t.QueueRegistration(statements)
	ledger.QueueTakeover(statements, s.Predecessors)
	return ledger.QueueState(statements, s.Plan.Dataset.Name, s.Stored, state)
}

func logWaits(log *slog.Logger, dataset string, advance feed.Advance) {
	if files := advance.Unsettled; len(files) > 0 {
		log.Warn("files are left for a later refresh, since they have not been unchanged for settle_lag", "dataset", dataset, "files", len(files), "first", files[0])
	}
	for _, t := range advance.Awaited {
		log.Info("the window waits for a transaction that is open at the source", "dataset", dataset, "session", t.Session)
	}
	for _, t := range advance.Overdue {
		log.Warn("a transaction has been open at the source for a day, and is no longer waited for; "+
			"rows that it commits may be missed, so run verify once it has ended", "dataset", dataset, "session", t.Session)
	}
}
