package warehouse

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Log is a row of rowmill.logs. NULL is nil.
type Log struct {
	Source, Name string
	// Lag is in seconds. RetainedBytes is nil too unless the source has answered within the last minute.
	Lag            *float64
	RetainedBytes  *int64
	Error, Removal *string
	LeftOver       bool
}

// Logs lists the logs that are followed or left over, by source.
func Logs(ctx context.Context, pool *pgxpool.Pool) ([]Log, error) {
	rows, _ := pool.Query(ctx, `select source, name, extract(epoch from lag)::float8,
		case when error is null and seen_at > now() - interval '1 minute' then retained_bytes end, error, removal, left_over from rowmill.logs order by source`)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Log])
}

// ForgetLeftOver forgets a log that is left over. The name is its own, or its source's if bySource. It reports false if there is none.
func ForgetLeftOver(ctx context.Context, pool *pgxpool.Pool, name string, bySource bool) (bool, error) {
	deleted, err := pool.Exec(ctx, `delete from rowmill.log where is_left_over and $1 = case when $2 then source else name end`, name, bySource)
	return deleted.RowsAffected() > 0, err
}
