package refresh

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/plan"
	"github.com/rowmill/rowmill/refresh/resume"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/undo"
)

// Replay loads a reverted or held batch again, together with the batches that committed with it. It uses their kept
// rows and the datasets' present transforms, and reads no source. The batches keep their ids.
func (e *Engine) Replay(ctx context.Context, conn *pgx.Conn, unit Unit, request Request, batch int64) (outcomes []Outcome, err error) {
	err = e.locked(ctx, conn, unit, request, func(ctx context.Context, c *call) error {
		for _, d := range unit.datasets() {
			if err := resume.TakeOverOldName(ctx, conn, d); err != nil {
				return err
			}
		}
		outcomes, err = replay(ctx, c, round{group: unit.Group, isLast: true}, batch)
		return err
	})
	if err != nil {
		return nil, err
	}
	return outcomes, nil
}

// replay adds a task to r for the batch with this id and for each that committed with it, and then runs the round.
func replay(ctx context.Context, c *call, r round, id int64) ([]Outcome, error) {
	if err := undo.MayReplay(ctx, c.conn, id); err != nil {
		return nil, err
	}
	batches, err := undo.CommittedWith(ctx, c.conn, id)
	if err != nil {
		return nil, err
	}
	scratch := &rows.Scratch{}
	defer scratch.Close()
	for _, b := range batches {
		if b.Record == nil || b.Record.CursorOnly {
			r.unchanged = append(r.unchanged, b)
			continue
		}
		t, err := replayTask(ctx, c, b, scratch)
		if err != nil {
			return nil, err
		}
		r.tasks = append(r.tasks, t)
		if err := scratch.Trim(); err != nil {
			return nil, err
		}
	}
	return refreshRound(ctx, c, r)
}

func replayTask(ctx context.Context, c *call, b undo.Batch, scratch *rows.Scratch) (task, error) {
	member, ok := c.unit.member(b.Dataset)
	if !ok {
		return task{}, fmt.Errorf("batch %d belongs to dataset %q, which is not refreshed together with %q now; "+
			"put them in one group again, or read their rows anew with refresh --full", b.ID, b.Dataset, c.unit.Members[0].Dataset.Name)
	}
	p, err := plan.For(member.Dataset, b.Kind)
	if err != nil {
		return task{}, err
	}
	state, err := ledger.LoadState(ctx, c.conn, b.Dataset)
	if err != nil {
		return task{}, err
	}
	input, transformed, err := b.RowsToReplay(ctx, c.conn)
	if err != nil {
		return task{}, err
	}
	input.GiveTo(scratch)
	member.Progress = &Progress{} // The caller's Progress counts only rows that come from the source.
	p = p.Replaying(b.Record, input, transformed, state.PrimaryKey)
	return task{Member: member, plan: p, batch: ledger.Attempt{ID: b.ID}, continues: b.Continues, replayed: &b}, nil
}
