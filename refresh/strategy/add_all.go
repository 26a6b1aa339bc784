package strategy

import (
	"context"

	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/match"
)

// AddAll adds the whole result again at each refresh, as a snapshot.
type AddAll struct{ adder }

// Traits implements Strategy.
func (AddAll) Traits() Traits { return Traits{ReadsAll: true, OnlyAdds: true} }

// Compare implements Strategy. A row is missing if no snapshot has it as it is now.
func (AddAll) Compare(ctx context.Context, t Target, part Part) (Comparison, error) {
	diff, err := compare(ctx, t, t.Scope, part, match.Identity(nil).Whole)
	return Comparison{Diff: diff, Reason: "add-all keeps every earlier snapshot"}, err
}

// Identity implements Strategy. It returns no columns: once any value of a row has changed, the source no longer has
// that snapshot of it.
func (AddAll) Identity(*layout.Layout) []string { return nil }
