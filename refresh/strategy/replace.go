package strategy

import (
	"context"

	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/ledger"
)

// Replace keeps the table an exact copy of the source. Its feeds give it all the rows in a range, which replaceAll writes.
type Replace struct{ overwriter }

// Traits implements Strategy.
func (Replace) Traits() Traits {
	return Traits{ReadsAll: true, EnforcesPrimaryKey: true, Mirrors: true}
}

// Apply implements Strategy. Replace is given changes only when it loads a batch that was held while the dataset had
// another strategy.
func (Replace) Apply(ctx context.Context, t Target, part Part) error {
	return changesOf(t).Apply(ctx, t, part)
}

// Forecast implements Strategy.
func (Replace) Forecast(ctx context.Context, t Target, part Part) (ledger.Counts, error) {
	return changesOf(t).Forecast(ctx, t, part)
}

// changesOf returns the strategy that writes changes into a copy: Upsert if the table has a primary key, and otherwise
// AddAll.
func changesOf(t Target) Strategy {
	if len(t.Table.PrimaryKey().Columns) > 0 && t.Layout.Constraint != nil {
		return Upsert{}
	}
	return AddAll{}
}

// Compare implements Strategy. Every difference counts.
func (s Replace) Compare(ctx context.Context, t Target, part Part) (Comparison, error) {
	return compareAll(ctx, s, t, part)
}

// Identity implements Strategy.
func (Replace) Identity(l *layout.Layout) []string { return l.Identity() }
