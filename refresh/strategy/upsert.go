package strategy

import (
	"context"
	"fmt"

	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
)

// Upsert inserts or updates rows by primary key. Rows that are unchanged are not written.
type Upsert struct{ overwriter }

// Traits implements Strategy.
func (Upsert) Traits() Traits { return Traits{EnforcesPrimaryKey: true, PicksLatest: true} }

// Apply implements Strategy.
func (Upsert) Apply(ctx context.Context, t Target, part Part) error {
	stage, err := stageLatest(ctx, t, part.Result)
	if err != nil || stage.Rows == 0 {
		return err
	}
	if err := t.Lock(ctx); err != nil {
		return err
	}
	if stage.Rows >= t.manyRows() && !t.Replays && !updatesInPlace(t, part) {
		return t.Swap(ctx, stage, t.Layout.Versions)
	}
	return t.Merge(ctx, stage, t.Layout.Versions, t.Replays)
}

// Forecast implements Strategy.
func (s Upsert) Forecast(ctx context.Context, t Target, part Part) (ledger.Counts, error) {
	comparison, err := compareAll(ctx, s, t, part)
	comparison.Removes = false
	return comparison.counts(), err
}

// Compare implements Strategy. A row that the part lacks counts only if the dataset follows deletes, and the part is the whole source.
func (s Upsert) Compare(ctx context.Context, t Target, part Part) (Comparison, error) {
	comparison, err := compareAll(ctx, s, t, part)
	comparison.Removes = followsDeletes(t, part)
	comparison.Reason = fmt.Sprintf("%s keeps the rows that are gone from the source, unless the dataset has deletes", t.Dataset.Strategy)
	if t.FollowsDeletes {
		comparison.Reason = "only a part of the source was read"
	}
	return comparison, err
}

// Identity implements Strategy.
func (Upsert) Identity(l *layout.Layout) []string { return l.PrimaryKey }

func followsDeletes(t Target, part Part) bool { return t.FollowsDeletes && part.Complete }

// stageLatest stages a result with one version of each row: that with the highest key.
func stageLatest(ctx context.Context, t Target, result rows.Result) (*table.Stage, error) {
	keys := newKeyHashes(result.Columns, t.Layout.Versions.PrimaryKey)
	stage, err := t.Table.Stage(ctx, result.With(result.Rows.Tee(keys.add)))
	if err != nil || keys.allDiffer() {
		return stage, err
	}
	return stage, stage.KeepLatest(ctx, t.Layout.Versions)
}
