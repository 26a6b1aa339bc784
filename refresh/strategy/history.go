package strategy

import (
	"context"

	"github.com/rowmill/rowmill/refresh/table"
)

// History keeps each version of a row, with the times between which it was current at the source. Its current versions
// are the rows that Upsert would keep.
type History struct{ Upsert }

// Traits implements Strategy.
func (History) Traits() Traits {
	return Traits{EnforcesPrimaryKey: true, PicksLatest: true, KeepsVersions: true}
}

// Apply implements Strategy.
func (s History) Apply(ctx context.Context, t Target, part Part) error {
	stage, err := stageLatest(ctx, t, part.Result)
	if err != nil || stage.Rows == 0 {
		return err
	}
	if err := t.Lock(ctx); err != nil {
		return err
	}
	return s.Merge(ctx, t, stage)
}

// Merge implements Strategy. A row that has changed ends its current version, and begins another.
func (History) Merge(ctx context.Context, t Target, stage *table.Stage) error {
	return t.MergeVersions(ctx, stage, t.Layout.Versions, t.Layout.Untracked(t.Dataset))
}

// Remove implements Strategy. It ends the rows' current versions.
func (History) Remove(ctx context.Context, t Target, gone table.CTIDs) error {
	return t.EndVersionsAt(ctx, gone)
}
