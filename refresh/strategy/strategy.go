// Package strategy writes a batch's rows into its table, and compares them with it.
//
// Each strategy is one type in a file of its own. It says how rows that are new or changed are applied, and which
// differences from its source it does not allow. Write, Forecast and Verify build all else from that, by what a part
// means. So "replace", "refresh --full" and "restate" are one operation, replaceAll, with different scopes.
package strategy

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/kept"
	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// Strategy is one way of keeping a table.
type Strategy interface {
	Traits() Traits
	// Apply writes rows that are new or changed.
	Apply(context.Context, Target, Part) error
	// Forecast counts what Apply would write, and writes nothing.
	Forecast(context.Context, Target, Part) (ledger.Counts, error)
	// Compare finds how the table differs from rows that it should already have.
	Compare(context.Context, Target, Part) (Comparison, error)
	// Identity returns the loaded columns that tell whether a row of the table is still at the source. With none, all of its values do.
	Identity(*layout.Layout) []string
	// Merge writes staged rows by their primary key, and Remove deals with the rows that the source no longer has.
	Merge(context.Context, Target, *table.Stage) error
	Remove(context.Context, Target, table.CTIDs) error
}

// overwriter is the part of a Strategy that keeps no past versions.
type overwriter struct{}

func (overwriter) Merge(ctx context.Context, t Target, stage *table.Stage) error {
	return t.Merge(ctx, stage, t.Layout.Versions, false)
}

func (overwriter) Remove(ctx context.Context, t Target, gone table.CTIDs) error {
	if t.Dataset.Deletes == spec.DeleteMark {
		return t.MarkAt(ctx, gone)
	}
	return t.RemoveAt(ctx, gone)
}

// Traits are what the rest of the engine needs to know of a strategy.
type Traits struct {
	// ReadsAll says that it takes each result as the whole, and so has no cursor on a key or on windows.
	ReadsAll bool
	// NeedsCursor says that it would load the same rows again and again without one.
	NeedsCursor bool
	// EnforcesPrimaryKey makes the primary key, if there is one, a constraint on the table.
	EnforcesPrimaryKey bool
	// PicksLatest says that it keeps one version of each row, the one with the highest key. It needs a primary key, and can follow deletes.
	PicksLatest bool
	// KeepsVersions says that it ends a row's version where others would overwrite or remove it. With no cursor, it ends those that the result lacks.
	KeepsVersions bool
	// Mirrors says that a refresh removes the rows that the source no longer has.
	Mirrors bool
	// OnlyAdds says that a refresh leaves the rows there are alone, so that datasets can share a table.
	OnlyAdds bool
	// Transient says that the table holds only the rows of the last refresh.
	Transient bool
}

// Target is the table that a batch writes, with how it may write it.
type Target struct {
	*table.Writer
	Dataset *spec.Dataset
	Layout  *layout.Layout
	// Scope is the dataset's rows. Former, if set, is those that it loaded under other constants, which the batch replaces too.
	Scope   table.Scope
	Former  *table.Scope
	Scratch *rows.Scratch

	// Continues marks the second and later batches of a catch-up.
	Continues bool
	// Replays says that later batches may have written newer versions of the rows.
	Replays bool
	// Reshaped says that the rows have other columns, or other masks, than in the last batch, and so may all look changed.
	Reshaped bool
	// FilledFrom is that of lineage.Columns.
	FilledFrom map[string]int64
	// FollowsDeletes says that the dataset's own work removes the rows that the source no longer has.
	FollowsDeletes bool
	// Protects refuses to remove the rows that an ordinary refresh would keep. Command is the request as a user would type it, without names.
	Protects bool
	Command  string
	// Withholding is nil unless the rows that were reverted or skipped must stay out of the table. The skipped ones come with each part.
	Withholding *Withholding
	Reverted    kept.Withholds
	// Forced names the members of its group that were forced. The command that a refusal suggests must name them again.
	Forced []string
	// ManyRows is where speed starts to matter more than the index entries that an UPDATE can save. The default is 5,000.
	ManyRows int64

	// Loaded, if set, is shown the rows that the batch loads, for delivery.
	Loaded func(*pgcopy.Buffer) error
	// Removed, if set, receives the primary keys of the rows that are found gone from the source.
	Removed *kept.Set
	// Listed, if set, receives the values that a part's range lists.
	Listed *kept.Set

	// outside is the number of the dataset's rows that have none of those values, if max_shrink needs it.
	outside int64
	// exchanges lets a comparison write the changed rows that it meets.
	exchanges bool
}

// Part is a feed's part, with its rows in the table's columns.
type Part struct {
	rows.Result
	Meaning   feed.Meaning
	Range     feed.Range
	Complete  bool
	Rechecked bool
	Extent    string
	Ranks     *rows.Result
	// RejectedKeys and Withheld are those of convert.Prepared.
	RejectedKeys, Withheld func(context.Context) ([]rows.Result, error)
	// Values is that of convert.Prepared.
	Values func(context.Context) (rows.Result, error)
}

// Write writes a part. Deletes may be left in the Writer's Postponed.
func Write(ctx context.Context, s Strategy, t Target, part Part) error {
	t, part, err := t.narrowed(ctx, part)
	if err != nil {
		return err
	}
	switch {
	case part.Meaning == feed.AllKeys:
		return removeMissing(ctx, s, t, part)
	case t.New:
		return fillNew(ctx, s, t, t.showing(part.Result))
	case part.Meaning == feed.AllRows:
		if err := replaceAll(ctx, s, t, part); err != nil {
			return err
		}
		return showOutside(ctx, s, t, part)
	case part.Meaning == feed.Expected:
		return repair(ctx, s, t, part)
	default:
		return applyChanges(ctx, s, t, part)
	}
}

func applyChanges(ctx context.Context, s Strategy, t Target, part Part) (err error) {
	if part.Rechecked && t.Reshaped {
		if part.Result, err = withoutReverted(ctx, t, part); err != nil {
			return err
		}
	}
	part.Result = t.showing(part.Result)
	return s.Apply(ctx, t, part)
}

// Forecast counts what Write would do with the part of a refresh, and writes nothing.
func Forecast(ctx context.Context, s Strategy, t Target, part Part) (ledger.Counts, error) {
	t, part, err := t.narrowed(ctx, part)
	if err != nil {
		return ledger.Counts{}, err
	}
	if part.Meaning != feed.AllRows {
		return s.Forecast(ctx, t, part)
	}
	comparison, err := compareAll(ctx, s, t, part)
	return comparison.counts(), err
}

// fillNew loads a table that no one else can see yet, and builds its indexes afterwards.
func fillNew(ctx context.Context, s Strategy, t Target, result rows.Result) error {
	if err := t.Add(ctx, result); err != nil {
		return err
	}
	keys := t.Layout.KeysOfNew(t.Table)
	err := t.Table.Apply(ctx, keys...)
	if !table.IsDuplicate(err) || !s.Traits().PicksLatest {
		return err
	}
	if err := t.KeepLatest(ctx, t.Layout.Versions); err != nil {
		return err
	}
	return t.Table.Apply(ctx, keys...)
}

// ScopeOf returns the rows of the table that a range covers.
func (t Target) ScopeOf(keys feed.Range) table.Scope {
	scope := t.Scope
	if keys.BoundsKey() {
		scope.Key, scope.From, scope.To, scope.Nulls = t.Layout.Key, keys.From, keys.To, keys.Nulls
	}
	return scope
}

func (t Target) manyRows() int64 { return cmp.Or(t.ManyRows, 5000) }

// showing returns a result whose rows are shown to Loaded as they pass.
func (t Target) showing(result rows.Result) rows.Result {
	if t.Loaded == nil {
		return result
	}
	return result.With(result.Rows.Tee(t.Loaded))
}

// checkShrink enforces max_shrink on a batch that would take the dataset from so many rows to so many.
func (t Target) checkShrink(before, after int64) error {
	limit := t.Dataset.MaxShrink
	before, after = before+t.outside, after+t.outside
	if limit == nil || float64(before-after) <= *limit*float64(before) {
		return nil
	}
	return fmt.Errorf("the refresh would leave %d of %d rows, which removes %.1f%%, and max_shrink is %g%%; nothing was changed. If that is right, raise max_shrink",
		after, before, 100*float64(before-after)/float64(before), 100**limit)
}
