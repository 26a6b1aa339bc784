package refresh

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/plan"
	"github.com/rowmill/rowmill/refresh/resume"
	"github.com/rowmill/rowmill/refresh/txn"
	"github.com/rowmill/rowmill/refresh/undo"
)

// SetCursor moves a dataset's cursor to value, which also ends any doubt about it. The next refresh reads the rows
// after that value. It does not add again those that it can recognise in the table.
func (e *Engine) SetCursor(ctx context.Context, conn *pgx.Conn, member Member, request Request, value string) error {
	p, err := plan.For(member.Dataset, KindRefresh)
	if err != nil {
		return err
	}
	mover, ok := p.Feed.(feed.Mover)
	if !ok {
		return fmt.Errorf("dataset %q has no cursor: each refresh reads all its rows", member.Dataset.Name)
	}
	return e.locked(ctx, conn, Alone(member), request, func(ctx context.Context, c *call) error {
		standing, err := standingForMove(ctx, c, p)
		if err != nil {
			return err
		}
		t := resumed{task: task{Member: member, plan: p}, Standing: standing, session: c.sources.Join(ctx, member.Dataset, member.Source, feed.WatchNone)}
		if err := adoptionObstacles(ctx, c, t, c.resources); err != nil {
			return err
		}
		position, err := mover.Move(ctx, t.feedInput(c, c.resources), value)
		if err != nil {
			return err
		}
		return txn.Commit(ctx, conn, func(tx pgx.Tx) error {
			if err := storePosition(ctx, conn, standing, position); err != nil || request.BeforeCommit == nil {
				return err
			}
			return request.BeforeCommit(ctx, tx, nil)
		})
	})
}

func standingForMove(ctx context.Context, c *call, p plan.Plan) (resume.Standing, error) {
	if err := resume.TakeOverOldName(ctx, c.conn, p.Dataset); err != nil {
		return resume.Standing{}, err
	}
	standing, err := resume.Load(ctx, c.conn, p, c.request.Defined)
	if err != nil {
		return standing, err
	}
	held, err := ledger.HeldBatches(ctx, c.conn, p.Dataset.Name)
	if err != nil {
		return standing, err
	}
	if len(held) > 0 {
		return standing, fmt.Errorf("batch %d is held; replay or revert it before moving the cursor", held[0])
	}
	return standing.WithOwnRows(ctx)
}

func storePosition(ctx context.Context, conn *pgx.Conn, s resume.Standing, position feed.Position) error {
	if s.Table.Exists() {
		if err := s.Table.Adopt(ctx); err != nil {
			return err
		}
	}
	filled, err := s.Table.HasRows(ctx, s.Scope)
	if err != nil {
		return err
	}
	state := s.State
	state.Position, state.Filled = position, filled
	state.Skipped = s.Stored.Skipped.Moving(s.Comparable(), position, filled)
	// By setting the cursor, the user accepts the table as it is, even with columns that are not filled.
	state.Lineage.Unfilled, state.Lineage.Unmatched = nil, false
	statements := newBookkeeping()
	undo.QueueRevertedExpiry(statements, s.Plan.Dataset.Name)
	if err := queueState(statements, s, s.Table, state); err != nil {
		return err
	}
	return conn.SendBatch(ctx, statements).Close()
}
