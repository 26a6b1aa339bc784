package jobs

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/refresh/undo"
)

// WouldAccept reports whether a request to work a dataset would be accepted. It asks the SQL function that would refuse
// it. The answer only decides whether to show a hint, so any error counts as a refusal.
func WouldAccept(ctx context.Context, pool *pgxpool.Pool, dataset string) bool {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	_, err := pool.Exec(ctx, `select rowmill.lock_unit($1, true)`, dataset)
	return err == nil
}

// CanReplay reports whether a batch is fit to be replayed, with all those that committed with it. Any error counts as a refusal.
func CanReplay(ctx context.Context, pool *pgxpool.Pool, batch int64) bool {
	refusal := pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return undo.MayReplay(ctx, conn.Conn(), batch) })
	return refusal == nil
}
