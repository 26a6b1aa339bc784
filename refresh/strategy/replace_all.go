package strategy

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// replaceAll makes the rows in a part's range match the part, writing only those that differ.
func replaceAll(ctx context.Context, s Strategy, t Target, part Part) error {
	if err := t.Lock(ctx); err != nil {
		return err
	}
	// A dataset that follows deletes is meant to lose the rows that are gone, so they need no protection. The exception
	// is rows that it keeps as marked or as past versions, if this batch would remove those too.
	protects := t.Protects && (!followsDeletes(t, part) || t.Table.KeepsEnded() && t.removesMarked())
	if protects || t.rewrites() {
		// Read the rows to disk first. refuseLoss needs them as well, and a rewrite would make readers wait while the
		// source sends them.
		buffered, err := t.Scratch.Buffered(part.Rows)
		if err != nil {
			return err
		}
		part.Result = part.With(buffered.Stream)
	}
	if protects {
		if err := refuseLoss(ctx, s, t, part); err != nil {
			return err
		}
	}
	part.Result = t.showing(part.Result)
	if t.Former != nil {
		t.SparesChildren = true
		if err := t.Remove(ctx, *t.Former); err != nil {
			return fmt.Errorf("replacing the rows that have the former constants: %w", err)
		}
		t.SparesChildren = false
	}
	if t.rewrites() {
		return rewrite(ctx, s, t, part)
	}
	if len(t.Constants) > 0 {
		// A table with constants is created before its first load, so t.New is false. If the dataset has no rows in it
		// yet, skip the comparison.
		filled, err := t.Table.HasRows(ctx, table.Scope{Constants: t.Constants})
		if err != nil {
			return err
		}
		if !filled {
			return fillEmpty(ctx, s, t, part)
		}
	}

	t.exchanges = mayExchange(s, t, part)
	comparison, err := compareAll(ctx, s, t, part)
	if err != nil {
		return err
	}
	if err := comparison.checkShrink(t); err != nil {
		return err
	}
	if updatesInPlace(t, part) {
		return patch(ctx, s, t, part, comparison)
	}
	return swap(ctx, t, part, comparison.Diff)
}

// removesMarked reports whether the batch removes rows without a comparison, and so those that are marked deleted too.
func (t Target) removesMarked() bool { return t.rewrites() || t.Former != nil }

// rewrites reports whether the dataset's rows must all be removed and loaded again. That is so if a column changes to a
// type that their values do not fit, or if the table gains a primary key while it has marked rows, which would get no
// values for it.
func (t Target) rewrites() bool {
	rekeys := t.Layout.Constraint != nil && len(t.Table.PrimaryKey().Columns) == 0
	return len(t.Layout.Retypes) > 0 || rekeys && t.Table.KeepsEnded()
}

// fillEmpty loads a dataset that has no rows in its table.
func fillEmpty(ctx context.Context, s Strategy, t Target, part Part) error {
	if !s.Traits().PicksLatest {
		return t.Add(ctx, part.Result)
	}
	stage, err := stageLatest(ctx, t, part.Result)
	if err != nil {
		return err
	}
	return s.Merge(ctx, t, stage)
}

// updatesInPlace reports whether a changed row must be written with UPDATE, and not deleted and inserted again, which
// is faster. It must if a trigger, foreign key or publication would see the difference, if the table has columns that
// the part lacks, or if the row's old version may lie outside the part's range.
func updatesInPlace(t Target, part Part) bool {
	if len(t.Layout.PrimaryKey) == 0 || t.Layout.Constraint == nil {
		return false
	}
	otherColumns := len(t.Table.Stored()) - len(part.Columns) - len(t.Constants) - 1
	return t.Table.Watched || otherColumns > 0 || part.Range.IsPartial() && !part.Range.RestMatches()
}

// mayExchange reports whether a changed row can be written while the comparison is still running; see
// table.Writer.CompareAndExchange. That is not safe if a later row of the part may be a newer version of it, or if
// another row of the table may still hold one of its unique values.
func mayExchange(s Strategy, t Target, part Part) bool {
	hasKey := t.Layout.Constraint != nil && len(t.Layout.PrimaryKey) > 0
	return hasKey && !s.Traits().PicksLatest && !updatesInPlace(t, part) && !t.Table.HasOtherUnique
}

// swap applies a diff by deleting the rows that differ and copying in their new versions, which is much faster than updating them.
func swap(ctx context.Context, t Target, part Part, diff *match.Diff) error {
	// A row that is deleted here may be the old version of one that is inserted, so a foreign key must not pass the
	// delete on.
	t.SparesChildren = diff.Added.Len()+diff.Became.Len() > 0
	var err error
	if diff.Same == 0 && t.Scope.Among == nil {
		err = t.Remove(ctx, t.ScopeOf(part.Range).Live())
	} else {
		err = t.RemoveAt(ctx, ctids(diff, &diff.Removed, &diff.Was))
	}
	if _, cascades := errors.AsType[*table.CascadeError](err); cascades {
		return fmt.Errorf(`%w, and they may only have changed; rows are updated in place under "replace" or "upsert" with a primary_key`, err)
	}
	if err != nil {
		return err
	}
	if err := t.Add(ctx, part.With(diff.Rows(&diff.Added, &diff.Became))); err != nil {
		return err
	}
	updated := diff.Became.Len()
	t.Inserted -= updated
	t.Deleted -= updated
	t.Updated += updated
	return nil
}

// rewrite deletes the dataset's rows, changes the types of the columns that need it, and loads the part. Readers of the
// table wait from the change of type until the commit.
func rewrite(ctx context.Context, s Strategy, t Target, part Part) error {
	if err := t.Remove(ctx, t.Scope); err != nil {
		return err
	}
	others, err := t.Table.HasRows(ctx, table.Scope{})
	if err != nil {
		return err
	}
	if others && len(t.Layout.Retypes) > 0 {
		return fmt.Errorf("table %s: cannot %s, because other datasets' rows would not keep their values; do it with ALTER TABLE",
			t.Table.Name, t.Layout.Retypes[0].Summary)
	}
	if err := t.Table.Apply(ctx, t.Layout.Retypes...); err != nil {
		return err
	}
	if err := t.Table.Reload(ctx); err != nil {
		return err
	}
	if err := fillEmpty(ctx, s, t, part); err != nil {
		return err
	}
	return t.checkShrink(t.Deleted, t.Inserted)
}

// refuseLoss fails if replacing the table's rows would remove any that the source no longer has, and that an ordinary refresh would keep.
func refuseLoss(ctx context.Context, s Strategy, t Target, part Part) error {
	scopes := []table.Scope{t.ScopeOf(part.Range)}
	if t.Former != nil {
		scopes = append(scopes, *t.Former)
	}
	var lost int64
	for _, scope := range scopes {
		if part.Range.FinalBelow != "" {
			scope.Key, scope.To = t.Layout.Key, part.Range.FinalBelow
		}
		count, err := countLost(ctx, t, scope, part, s.Identity(t.Layout))
		if err != nil {
			return err
		}
		lost += count
		if t.removesMarked() {
			scope.Marked = true
			if count, err = t.Table.Count(ctx, scope); err != nil {
				return err
			}
			lost += count
		}
	}
	if lost == 0 {
		return nil
	}
	var names []string
	for _, name := range t.Forced {
		names = append(names, spec.ShellWord(name))
	}
	names = append(names, spec.ShellWord(t.Dataset.Name))
	what := "a full refresh"
	if part.Range.BoundsKey() {
		what = "the refresh of this range"
	}
	return fmt.Errorf("%s would remove %s from %s that the source no longer has, and that %s otherwise keeps; nothing was changed. "+
		"To remove them, run:\n  %s --force %s", what, CountRows(lost), t.Table.Name, t.Dataset.Strategy, t.Command, strings.Join(names, " "))
}

func countLost(ctx context.Context, t Target, scope table.Scope, part Part, identity []string) (int64, error) {
	compared := part.Columns
	if len(identity) > 0 {
		compared = part.Only(identity).Columns
	}
	if !t.Table.Has(compared) {
		// The table has the columns in other types, so no row can be matched, and all count as lost.
		return t.Table.Count(ctx, scope.Live())
	}
	diff, err := compareColumns(ctx, t, scope, part, identity)
	if err != nil {
		return 0, err
	}
	return diff.Removed.Len(), nil
}
