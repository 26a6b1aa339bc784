package strategy

import (
	"context"

	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
)

// gathering holds the updated rows of several calls of Write, in their order, until they are written together. The most
// recent are in memory, where a row that changes again costs far less than in a temporary table.
type gathering struct {
	// stage has the older rows. It is nil until some have left memory.
	stage *table.Stage
	// recent has the rows that are in memory. latest maps each primary key to the index of its last version in recent.
	recent       pgcopy.Buffer
	latest       map[string]int
	keyPositions []int
	key          []byte
}

func (g *gathering) add(row pgcopy.Row) error {
	g.key = AppendKey(g.key[:0], row, g.keyPositions)
	g.latest[string(g.key)] = g.recent.Len()
	g.recent.AppendRow(row)
	return nil
}

// indexSize is about what a row takes in memory besides its values. For a narrow row, that is the larger part.
const indexSize = 64

func (g *gathering) size() int { return len(g.recent.Data) + g.recent.Len()*indexSize }

// compact drops the versions in memory that later ones have replaced.
func (g *gathering) compact() {
	if len(g.latest) == g.recent.Len() {
		return
	}
	// Rows only move towards the start, so the buffer can be rewritten in place.
	all, start := g.recent, 0
	g.recent.Reset()
	for i, end := range all.Ends {
		row := pgcopy.Row(all.Data[start:end])
		start = end
		g.key = AppendKey(g.key[:0], row, g.keyPositions)
		if g.latest[string(g.key)] == i {
			_ = g.add(row)
		}
	}
}

// gather writes the changed rows, or keeps them to be written together with later ones. steps is the number of steps
// that they came from: gathering pays only for many.
func (l *Log) gather(ctx context.Context, changed rows.Result, steps int) error {
	if l.gathered == nil {
		if l.GatheredBytes == 0 || l.Table.Watched || int64(steps) < l.manyRows() {
			stage, err := l.Stages.Load(ctx, changed)
			if err != nil {
				return err
			}
			return l.overwrite(ctx, stage)
		}
		l.gathered = &gathering{latest: map[string]int{}, keyPositions: l.keyPositions()}
	}
	g := l.gathered
	if err := changed.Rows.Each(g.add); err != nil {
		return err
	}
	if g.size() < l.GatheredBytes {
		return nil
	}
	g.compact()
	if g.size() < l.GatheredBytes/2 {
		return nil
	}
	return l.stageGathered(ctx, g)
}

// stageGathered moves the rows that are in memory to the stage.
func (l *Log) stageGathered(ctx context.Context, g *gathering) (err error) {
	g.compact()
	recent := rows.Result{Columns: l.Layout.Loaded.To, Rows: rows.Of(&g.recent)}
	if g.stage == nil {
		g.stage, err = l.Stages.LoadInOrder(ctx, recent)
	} else {
		err = g.stage.Append(ctx, recent.Rows)
	}
	g.recent.Reset()
	clear(g.latest)
	return err
}

func (l *Log) writeGathered(ctx context.Context) error {
	g := l.gathered
	if g == nil {
		return nil
	}
	l.gathered = nil
	if err := l.stageGathered(ctx, g); err != nil {
		return err
	}
	if err := g.stage.KeepLatest(ctx, l.Layout.Versions); err != nil {
		return err
	}
	return l.overwrite(ctx, g.stage)
}
