package refresh

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/plan"
)

// RunWithFeed makes a refresh that reads through another feed than its plan's.
func (e *Engine) RunWithFeed(ctx context.Context, conn *pgx.Conn, member Member, request Request, f feed.Feed) ([]Outcome, error) {
	p, err := plan.For(member.Dataset, KindRefresh)
	if err != nil {
		return nil, err
	}
	p.Feed = f
	ctx, c, err := e.lock(ctx, conn, Alone(member), request)
	if err != nil {
		return nil, err
	}
	defer c.end()
	r, err := recordRound(ctx, c, []plan.Plan{p})
	if err != nil {
		return nil, err
	}
	r.isLast = true
	return makeBatches(ctx, c, r)
}
