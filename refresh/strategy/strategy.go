// Package strategy writes a batch's rows into its table, and compares them with it.
//
// Each [Strategy] is one type in a file of its own. It says how new and changed rows are applied, and which differences
// between the table and its source are faults. [Write], [Forecast] and [Verify] do the rest, according to the meaning
// of each part that a feed has read:
//
//	feed.Changes   the strategy's Apply, as in an ordinary "upsert"
//	feed.AllRows   replaceAll, as in "replace", restate and "refresh --full"
//	feed.AllKeys   removeMissing, in a delete check
//	feed.Expected  repair, in "verify --repair" and a reconcile
//
// [Log] writes the changes of a followed table, which come as steps and not as parts.
//
// A row is withheld if a user has reverted or skipped it, so that it must stay out of the table although the source has
// it. Package table defines scope, stage and live row.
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
	// Identity returns the loaded columns by which a row of the table is looked for at the source, to tell whether it
	// is still there. If it returns none, all the columns are used.
	Identity(*layout.Layout) []string
	// Merge writes staged rows by their primary key, and Remove deals with the rows that the source no longer has.
	Merge(context.Context, Target, *table.Stage) error
	Remove(context.Context, Target, table.CTIDs) error
}

// overwriter implements Merge and Remove for the strategies that keep no past versions.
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
	// ReadsAll says that the strategy takes each result as all of the source's rows, and so has no cursor on a key or
	// on windows.
	ReadsAll bool
	// NeedsCursor says that without a cursor the strategy would load the same rows at every refresh.
	NeedsCursor bool
	// EnforcesPrimaryKey makes the primary key, if there is one, a constraint on the table.
	EnforcesPrimaryKey bool
	// PicksLatest says that it keeps one version of each row, the one with the highest key. It needs a primary key, and can follow deletes.
	PicksLatest bool
	// KeepsVersions says that it ends a row's current version where other strategies would overwrite or delete the row.
	// If the dataset has no cursor, it also ends the rows that a result lacks.
	KeepsVersions bool
	// Mirrors says that a refresh removes the rows that the source no longer has.
	Mirrors bool
	// OnlyAdds says that a refresh never changes or deletes existing rows, so that datasets can share a table.
	OnlyAdds bool
	// Transient says that the table holds only the rows of the last refresh.
	Transient bool
}

// Target is the table that a batch writes, and the rules for writing it.
type Target struct {
	*table.Writer
	Dataset *spec.Dataset
	Layout  *layout.Layout
	// Scope is the dataset's rows in the table. Former is set after the dataset's constants have changed. It is the
	// rows with the old ones, which the batch replaces too.
	Scope   table.Scope
	Former  *table.Scope
	Scratch *rows.Scratch

	// Continues marks the second and later batches of a catch-up.
	Continues bool
	// Replays says that the batch is a replay. It must not overwrite the rows that later batches have written.
	Replays bool
	// Reshaped says that the rows have other columns, or other masks, than in the last batch, and so may all look changed.
	Reshaped bool
	// FilledFrom is lineage.Columns.FilledFrom: for each column that was added later, the first batch whose rows have
	// values in it.
	FilledFrom map[string]int64
	// FollowsDeletes says that the dataset removes the rows that the source no longer has, by its refreshes or by
	// delete checks.
	FollowsDeletes bool
	// Protects makes the batch fail if it would remove rows that an ordinary refresh keeps. Command is what the error
	// suggests running with --force, as in "rowmill refresh --full".
	Protects bool
	Command  string
	// Withholding is nil unless the rows that were reverted or skipped must stay out of the table. Reverted has the
	// reverted ones, and each part's Withheld has the skipped ones.
	Withholding *Withholding
	Reverted    kept.Withholds
	// Forced names the members of the group for which a user gave --force. The command that an error suggests must name
	// them again.
	Forced []string
	// ManyRows is the number of changed rows from which they are deleted and inserted instead of updated. That is
	// faster, but always writes new index entries, which an UPDATE can often avoid. The default is 5,000.
	ManyRows int64

	// Loaded, if set, is called with the rows that the batch loads, so that they can be delivered.
	Loaded func(*pgcopy.Buffer) error
	// Removed, if set, receives the primary keys of the rows that are found gone from the source.
	Removed *kept.Set
	// Listed, if set, receives the values that a part's range lists, which a replay needs.
	Listed *kept.Set

	// outside is the number of the dataset's rows that lie outside the narrowed scope. It is counted only for
	// max_shrink.
	outside int64
	// exchanges lets compare write the changed rows as it finds them. See mayExchange.
	exchanges bool
}

// Part is a feed.Part whose rows have been converted to the table's columns. See that type for the fields that they
// share.
type Part struct {
	rows.Result
	Meaning   feed.Meaning
	Range     feed.Range
	Complete  bool
	Rechecked bool
	Extent    string
	Ranks     *rows.Result
	// RejectedKeys returns the primary keys of the rows that on_bad_value rejected, and Withheld the rows that the feed
	// withholds. Call them only after the rows have been consumed.
	RejectedKeys, Withheld func(context.Context) ([]rows.Result, error)
	// Values returns the values that Range.Among lists, in the table's columns. Call it only after the rows have been
	// consumed.
	Values func(context.Context) (rows.Result, error)
}

// Write writes a part into the table, as its meaning asks. Deletes may be left in the Writer's Postponed.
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

// showing returns a result whose rows are also passed to t.Loaded as they are consumed.
func (t Target) showing(result rows.Result) rows.Result {
	if t.Loaded == nil {
		return result
	}
	return result.With(result.Rows.Tee(t.Loaded))
}

// checkShrink fails if going from before rows to after rows removes more of the dataset than max_shrink allows.
func (t Target) checkShrink(before, after int64) error {
	limit := t.Dataset.MaxShrink
	before, after = before+t.outside, after+t.outside
	if limit == nil || float64(before-after) <= *limit*float64(before) {
		return nil
	}
	return fmt.Errorf("the refresh would leave %d of %d rows, which removes %.1f%%, and max_shrink is %g%%; nothing was changed. If that is right, raise max_shrink",
		after, before, 100*float64(before-after)/float64(before), 100**limit)
}
