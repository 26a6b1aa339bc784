package strategy

import (
	"context"
	"slices"

	"github.com/rowmill/rowmill/refresh/rows"
)

// Fill gives the table's rows their values in the columns that are new to the dataset, from a part that has all the source's rows. It changes no
// other value, and adds and removes no row. It reports false if the table's rows cannot be matched with the part's.
func Fill(ctx context.Context, s Strategy, t Target, part Part) (bool, error) {
	l := t.Layout
	isNew := func(name string) bool { return slices.Contains(t.Unfilled, name) }
	if len(l.PrimaryKey) == 0 && l.Key == "" || slices.ContainsFunc(l.Version(), isNew) {
		return false, nil
	}
	stage, err := t.Table.Stage(ctx, part.Only(slices.Concat(l.Version(), t.Unfilled)))
	if err != nil {
		return false, err
	}
	if s.Traits().PicksLatest && l.Key == "" {
		if err := stage.KeepLatest(ctx, l.Versions); err != nil {
			return false, err
		}
	}
	if err := t.Lock(ctx); err != nil {
		return false, err
	}
	return t.Fill(ctx, t.Scope.Live(), stage, t.Unfilled, l.PrimaryKey, false)
}

// fillLate fills new columns once more, in a repair under a strategy that never updates rows. differing are the
// source's rows that differ from the table's, and count is their number. A row that is older than a column gets its
// value there if it is still NULL, since the source may not have had the value at the first fill.
func fillLate(ctx context.Context, t Target, differing rows.Result, count int64) error {
	l := t.Layout
	for _, name := range rows.Names(differing.Columns) {
		scope := t.Scope.Live()
		scope.BeforeBatch = t.FilledFrom[name]
		if count == 0 || scope.BeforeBatch == 0 || slices.Contains(l.Version(), name) {
			continue
		}
		stage, err := t.Table.Stage(ctx, differing.Only(append(l.Version(), name)))
		if err != nil {
			return err
		}
		if _, err := t.Fill(ctx, scope, stage, []string{name}, l.PrimaryKey, true); err != nil {
			return err
		}
	}
	return nil
}
