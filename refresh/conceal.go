package refresh

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/conceal"
	"github.com/rowmill/rowmill/refresh/delivery"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/lineage"
	"github.com/rowmill/rowmill/refresh/privacy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/txn"
	"github.com/rowmill/rowmill/refresh/undo"
)

// pendingConcealment returns the columns that the config now masks or skips, but whose old values are still in the
// task's table or kept rows. source are the source's columns.
func pendingConcealment(t resumed, source []drivers.Column) conceal.Work {
	inTable := func(name string) bool {
		_, ok := t.Table.ColumnInAnyCase(name)
		return ok
	}
	policy := privacy.Policy{Dataset: t.Dataset, Known: source}
	pending := policy.Pending(t.State.Privacy, source, inTable, t.plan.Restarts)
	return conceal.Work{Dataset: t.Dataset, Table: t.Table, Columns: pending, Source: source, Record: t.State.Privacy}
}

// doubtHashes returns a *feed.DoubtError if the masked values in a task's table were hashed differently from those that
// it is about to load, as after a change of the mask key.
func doubtHashes(c *call, t resumed, scratch *rows.Scratch) error {
	policy := t.Privacy()
	if t.plan.Restarts || !t.State.Filled || policy.Doubt(t.State.Privacy) == "" {
		return nil
	}
	// The mask may have left the config because its column has left the source, which is no cause for doubt. So ask the
	// source which columns it has now.
	if t.replayed == nil && !t.session.Traits().Schemaless {
		described, err := feed.Describe(t.feedInput(c, scratch))
		if err != nil {
			return err
		}
		policy.Known = described.Columns
	}
	if reason := policy.Doubt(t.State.Privacy); reason != "" {
		return &feed.DoubtError{Reason: reason, StartOver: true}
	}
	return nil
}

// nextPrivacy returns the record of which columns the warehouse holds in the clear, and which masked, once the batch
// has committed.
func (w written) nextPrivacy() privacy.Record {
	load := privacy.Load{Batch: w.batch.ID, Columns: w.Columns, ReplacesAll: w.plan.Restarts || !w.State.Filled}
	if w.layout != nil {
		load.Origins = w.layout.Origins
	}
	return privacy.Policy{Dataset: w.Dataset}.AfterLoading(w.State.Privacy, load)
}

// concealOldValues hashes or clears the values that a task loaded before their column was masked or skipped. It does so
// in a transaction of its own, and reports whether there were any such values.
//
// This cannot be undone, so it first makes sure that the dataset's definition fits the source and the table.
func concealOldValues(ctx context.Context, c *call, t resumed, scratch *rows.Scratch) (bool, error) {
	source := t.Stored.Columns
	if !t.Privacy().HidesAny() || !t.Table.Exists() && t.Stored.Privacy.Columns == nil || source != nil && pendingConcealment(t, source).Columns == nil {
		return false, nil
	}
	described := drivers.Shape{Columns: source, PrimaryKey: t.Stored.PrimaryKey}
	if t.session.Traits().Schemaless {
		if source == nil {
			return false, nil
		}
		if err := t.Privacy().CheckListed(source); err != nil {
			return false, err
		}
		var err error
		if described, err = t.Privacy().Shape(described); err != nil {
			return false, err
		}
	} else {
		var err error
		if described, err = feed.Describe(t.feedInput(c, scratch)); err != nil {
			return false, err
		}
	}
	work := pendingConcealment(t, described.Columns)
	if work.Columns == nil {
		return false, nil
	}
	if err := checkFit(ctx, c, t, work.Outcome(), described); err != nil {
		return false, err
	}

	var err error
	if work.Scope, err = t.OwnRows(ctx); err != nil {
		return false, err
	}
	lock, err := delivery.TryLock(ctx, c.conn, t.Dataset.Name)
	if err != nil {
		return false, drivers.Retryable(fmt.Errorf("a column is to be hidden in the rows that are being delivered just now: %v", err)) //nolint:errorlint // ErrBusy would say that no batch was recorded.
	}
	defer lock.Unlock(ctx)
	err = txn.Commit(ctx, c.conn, func(pgx.Tx) error {
		if err := work.Do(ctx, c.conn); err != nil {
			return fmt.Errorf("hiding the values that were loaded before: %w", err)
		}
		return recordConcealment(ctx, c, t, work)
	})
	if unreached := work.Unreached(); err == nil && len(unreached) > 0 {
		c.engine.log().Warn("a column was hidden, but these other columns may still have its old values; see docs/privacy.md", "dataset", t.Dataset.Name, "columns", unreached)
	}
	return err == nil, err
}

func recordConcealment(ctx context.Context, c *call, t resumed, work conceal.Work) error {
	statements, state := newBookkeeping(), t.Stored
	state.Reshaped = true
	var changes []lineage.Change
	for _, column := range work.Columns {
		if have, ok := t.Table.ColumnInAnyCase(column.Name); ok && column.Mask == spec.MaskHash {
			column = column.WithType(have.Type)
		}
		state.Privacy = state.Privacy.With(column)
		change := lineage.Change{Column: column.Name, What: "hidden", Action: "set to NULL in the table and in the kept rows"}
		if column.Mask == spec.MaskHash {
			change.Action = "hashed in the table and in the kept rows"
			state.Privacy.KeyID = cmp.Or(state.Privacy.KeyID, privacy.KeyID(t.Dataset.MaskKey))
		}
		if unreached := work.Unreached(); len(unreached) > 0 {
			change.Action += "; its old values may remain in " + strings.Join(unreached, ", ")
		}
		changes = append(changes, change)
		isInKey := slices.ContainsFunc(state.PrimaryKey, func(name string) bool { return strings.EqualFold(name, cmp.Or(column.Source, column.Name)) })
		if isInKey && state.Position.Identity != "" {
			// The cursor's fingerprints were made of the unmasked primary key, so they would match no row from now on.
			state.Position.Position = state.Position.WithoutFingerprints()
			undo.QueueFingerprintRemoval(statements, t.Dataset.Name)
		}
	}
	ledger.QueueSchemaChanges(statements, t.Dataset.Name, t.batch.ID, changes)
	if err := ledger.QueueState(statements, t.Dataset.Name, t.Stored, state); err != nil {
		return err
	}
	return c.conn.SendBatch(ctx, statements).Close()
}
