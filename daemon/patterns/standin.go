package patterns

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/jobs"
	"github.com/rowmill/rowmill/refresh"
)

// abandonedStandIns names the stand-ins of these patterns that are still defined in the warehouse, although no running
// process offers them.
func abandonedStandIns(ctx context.Context, pool *pgxpool.Pool, patterns []*config.Pattern) ([]string, error) {
	names := make([]string, len(patterns))
	for i, p := range patterns {
		names[i] = p.Name
	}
	rows, _ := pool.Query(ctx, `select name from rowmill.definition d
		where name = any ($1) and not exists (select from rowmill.offer o where o.name = d.name) order by name`, names)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// ForgetStandIns deletes the stand-ins of patterns that have recovered, unless another process still offers them.
func ForgetStandIns(ctx context.Context, engine *refresh.Engine, recovered []*config.Pattern) error {
	if len(recovered) == 0 {
		return nil
	}
	names, err := abandonedStandIns(ctx, engine.Pool, recovered)
	for _, name := range names {
		forgetErr := engine.Pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return jobs.Forget(ctx, engine, conn, name, false) })
		if !errors.Is(forgetErr, jobs.ErrNoDataset) {
			err = errors.Join(err, forgetErr)
		}
	}
	return err
}
