package warehouse

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// RefusedConfig is a config that a daemon would not reload. That daemon still runs the last good one.
type RefusedConfig struct {
	Daemon, Folder, Error string
	At                    time.Time
}

// RefusedConfigs lists the configs that live daemons have refused, oldest first.
func RefusedConfigs(ctx context.Context, pool *pgxpool.Pool) ([]RefusedConfig, error) {
	rows, _ := pool.Query(ctx, `select id, conf, config_error, config_refused_at from rowmill.daemons
		where alive and config_error is not null order by config_refused_at, id`)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[RefusedConfig])
}
