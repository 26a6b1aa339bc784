package strategy

import (
	"context"

	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// patchFollowed is patch for a followed table that has constraints. The log would have brought the changes in an order
// that the constraints allow. A comparison sees only their outcome, in which two rows may have exchanged their unique
// values.
//
// The rows to delete are found by primary key and not by ctid, since freeing their unique values may update them first.
func patchFollowed(ctx context.Context, s Strategy, t Target, part Part, comparison Comparison) error {
	live := table.LiveRows{Writer: t.Writer, PrimaryKey: t.Layout.PrimaryKey}
	keys := part.Only(live.PrimaryKey).With(rows.Empty)
	if comparison.Removes {
		keys = keys.With(t.Table.ReadAt(ctx, ctids(comparison.Diff, &comparison.Removed), keys.Columns))
	}
	// The connection cannot read and write at once.
	buffered, err := t.Scratch.Buffered(keys.Rows)
	if err != nil {
		return err
	}
	gone, err := t.Table.Stage(ctx, keys.With(buffered.Stream))
	if err != nil {
		return err
	}
	end, deleted := live.Remove, gone
	if t.Dataset.Deletes == spec.DeleteMark {
		end, deleted = live.Mark, &table.Stage{}
	}
	remove := func() error {
		count, err := end(ctx, gone)
		t.Deleted += count
		return err
	}
	write := func() error {
		stage, err := stageDifferences(ctx, t, part, comparison.Diff)
		if err != nil {
			return err
		}
		if err := t.FreeUniqueValues(ctx, stage, deleted, live.PrimaryKey); err != nil {
			return err
		}
		return s.Merge(ctx, t, stage)
	}
	if err := t.Table.DeferConstraints(ctx); err != nil {
		return err
	}
	return t.InSafeOrder(remove, write)
}
