package strategy

import (
	"context"
	"errors"
	"fmt"

	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/rows"
)

// AddNewByKey adds the rows that its cursor has not passed before. It never changes a row, so a row whose key rises is added again.
type AddNewByKey struct{ adder }

// Traits implements Strategy.
func (AddNewByKey) Traits() Traits { return Traits{NeedsCursor: true, OnlyAdds: true} }

// Compare implements Strategy. Each of the source's rows must be in the table exactly once. Its values may differ,
// since the source may have changed it after it was loaded.
func (s AddNewByKey) Compare(ctx context.Context, t Target, part Part) (Comparison, error) {
	l := t.Layout
	positions, _ := rows.Positions(part.Columns, s.Identity(l))
	identity := match.NewIdentity(part.Columns, positions)
	fingerprint := identity.Whole
	switch {
	case len(l.PrimaryKey) > 0:
	case len(positions) > 0:
		fingerprint = identity.Counted(len(part.Columns))
	case l.KeyIsCursor || l.Transform != "":
		return Comparison{}, errors.New("the table's rows cannot be matched with the source's, since it has neither the key nor a primary key; " +
			"set primary_key to columns that are loaded")
	}
	diff, err := compare(ctx, t, t.Scope, part, fingerprint)
	comparison := Comparison{Diff: diff, Reason: fmt.Sprintf("%s never changes or removes a row that it has loaded", t.Dataset.Strategy)}
	// If the table lacks the key's column, two versions of a row may look like copies, so copies are not looked for.
	if err != nil || t.Dataset.Key != "" && l.Key == "" {
		return comparison, err
	}
	return comparison.withDoubled(ctx, t, part)
}

// withDoubled finds the rows that the table has more often than the source, and moves the extra copies from the
// comparison's Diff to its Doubled.
func (c Comparison) withDoubled(ctx context.Context, t Target, part Part) (_ Comparison, err error) {
	l := t.Layout
	alike, surplus := rows.Names(part.Columns), []*match.Set{&c.Removed}
	switch {
	case len(l.PrimaryKey) == 0:
		// Without a primary key, rows are paired by their key alone. An extra copy may then have been paired with a
		// missing row, as if it were that row's old version.
		surplus = append(surplus, &c.Was)
	case l.Key != "":
		alike = l.Identity()
	}
	c.Doubled, c.DoubledCount, err = t.Table.Doubled(ctx, t.Scratch, t.Scope.Live(), ctids(c.Diff, surplus...), alike)
	if err != nil || c.DoubledCount == 0 {
		return c, err
	}
	paired, err := c.Spare(ctx, c.Doubled)
	if err != nil || paired.Len() == 0 {
		return c, err
	}
	copies := part.With(t.Table.ReadAt(ctx, ctids(c.Diff, &paired), part.Columns))
	return c, c.Unpair(ctx, identityOf(part.Result, l.Identity()).Hash, hashesOf([]rows.Result{copies}, l.Identity()))
}

// Identity implements Strategy.
func (AddNewByKey) Identity(l *layout.Layout) []string { return l.Identity() }

// adder implements Apply and Forecast for the strategies that insert every row that they are given.
type adder struct{ overwriter }

func (adder) Apply(ctx context.Context, t Target, part Part) error { return t.Add(ctx, part.Result) }

func (adder) Forecast(_ context.Context, _ Target, part Part) (counts ledger.Counts, err error) {
	err = part.Rows.Count(&counts.Inserted).Drain()
	return counts, err
}
