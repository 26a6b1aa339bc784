package strategy

import (
	"context"
	"fmt"

	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/table"
)

// repair compares the table with a part, and corrects the differences that the strategy does not allow.
func repair(ctx context.Context, s Strategy, t Target, part Part) error {
	if !s.Traits().OnlyAdds {
		if err := t.Lock(ctx); err != nil {
			return err
		}
	}
	comparison, err := s.Compare(ctx, t, part)
	if err != nil {
		return err
	}
	if t.Withholding != nil {
		if comparison, err = t.Withholding.narrow(ctx, t, part, comparison); err != nil {
			return err
		}
	}
	if comparison.DoubledCount > 0 {
		if err := t.RemoveAt(ctx, comparison.Doubled); err != nil {
			return err
		}
	}
	if !comparison.Updates {
		if err := fillLate(ctx, t, part.With(comparison.Rows(&comparison.Became)), comparison.Became.Len()); err != nil {
			return err
		}
		return t.Add(ctx, t.showing(part.With(comparison.Rows(&comparison.Added))))
	}
	if err := comparison.checkShrink(t); err != nil {
		return err
	}
	if t.Loaded != nil {
		if err := comparison.Rows(&comparison.Added, &comparison.Became)(t.Loaded); err != nil {
			return err
		}
	}
	if t.Layout.Constraint == nil {
		return swap(ctx, t, part, comparison.Diff)
	}
	return patch(ctx, s, t, part, comparison)
}

// removeMissing is a delete check. It removes the rows whose primary key the source no longer has, and counts the
// source's rows that the table lacks.
//
// The dataset's lock keeps refreshes out meanwhile, so no row in the table is newer than the list of keys.
func removeMissing(ctx context.Context, s Strategy, t Target, part Part) error {
	if err := t.Lock(ctx); err != nil {
		return err
	}
	diff, err := compareColumns(ctx, t, t.ScopeOf(part.Range), part, t.Layout.PrimaryKey)
	if err != nil {
		return err
	}
	if err := t.checkShrink(diff.Same+diff.Removed.Len(), diff.Same); err != nil {
		return err
	}
	part.Result = part.Only(t.Layout.PrimaryKey)
	if _, err := t.Withholding.withhold(ctx, t, part, diff, t.Layout.PrimaryKey); err != nil {
		return err
	}
	t.Withholding.Lacking = diff.Added.Len()
	return t.InSafeOrder(func() error { return removeGone(ctx, s, t, diff) }, table.Nothing)
}

// patch writes the differences that a comparison found, by primary key. Unlike swap, it updates a changed row in place,
// as triggers and foreign keys need.
func patch(ctx context.Context, s Strategy, t Target, part Part, comparison Comparison) error {
	if t.Dataset.Follow && t.Table.Watched && !s.Traits().KeepsVersions {
		return patchFollowed(ctx, s, t, part, comparison)
	}
	remove := table.Nothing
	if comparison.Removes {
		remove = func() error { return removeGone(ctx, s, t, comparison.Diff) }
	}
	return t.InSafeOrder(remove, func() error { return mergeDifferences(ctx, s, t, part, comparison.Diff) })
}

// removeGone has the strategy remove the rows that the source no longer has.
func removeGone(ctx context.Context, s Strategy, t Target, diff *match.Diff) error {
	gone := ctids(diff, &diff.Removed)
	if diff.Removed.Len() > 0 {
		// Do this before the rows go. Afterwards, nothing would show that a later batch had written them after a
		// revert.
		if err := releaseRewritten(ctx, t); err != nil {
			return err
		}
	}
	if t.Removed != nil {
		if err := t.Table.ReadAt(ctx, gone, t.Removed.Columns)(t.Removed.Add); err != nil {
			return err
		}
	}
	return s.Remove(ctx, t, gone)
}

// mergeDifferences updates and inserts in one statement, so that the rows may refer to each other.
func mergeDifferences(ctx context.Context, s Strategy, t Target, part Part, diff *match.Diff) error {
	stage, err := stageDifferences(ctx, t, part, diff)
	if err != nil {
		return err
	}
	return s.Merge(ctx, t, stage)
}

// stageDifferences stages the rows that are new or have changed.
func stageDifferences(ctx context.Context, t Target, part Part, diff *match.Diff) (*table.Stage, error) {
	// An added row may be in the table all the same, outside the range or marked deleted, and is then updated. But if
	// it is inside the scope, the comparison has already matched it with another row of the part, so the part has that
	// primary key twice.
	stage, err := t.Table.Stage(ctx, part.With(diff.Rows(&diff.Added)))
	if err != nil {
		return nil, err
	}
	current := t.ScopeOf(part.Range).Live()
	if among := part.Range.Among; among != nil && among.Disjoint {
		current.Among = nil
	}
	twice, err := t.Table.FirstShared(ctx, current, stage, t.Layout.PrimaryKey)
	if err != nil {
		return nil, err
	}
	if twice != "" {
		return nil, fmt.Errorf("the result has more than one row with the primary key %s; primary_key must be unique in it", twice)
	}
	return stage, stage.Append(ctx, diff.Rows(&diff.Became))
}
