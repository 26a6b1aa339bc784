package warehouse

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Log is a row of rowmill.logs. A NULL becomes a nil pointer.
type Log struct {
	Source, Name string
	// Lag is in seconds. RetainedBytes is nil unless the source has answered within the last minute.
	Lag            *float64
	RetainedBytes  *int64
	Error, Removal *string
	LeftOver       bool
}

// Logs lists the logs that are followed or left over, ordered by source. A log is left over if it is no longer
// followed, but its replication slot could not be removed.
func Logs(ctx context.Context, pool *pgxpool.Pool) ([]Log, error) {
	rows, _ := pool.Query(ctx, `select source, name, extract(epoch from lag)::float8,
		case when error is null and seen_at > now() - interval '1 minute' then retained_bytes end, error, removal, left_over from rowmill.logs order by source`)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Log])
}

// ForgetLeftOver deletes the record of a log that is left over. name is the log's name, or its source's if bySource is
// set. It reports false if there is no such log.
func ForgetLeftOver(ctx context.Context, pool *pgxpool.Pool, name string, bySource bool) (bool, error) {
	deleted, err := pool.Exec(ctx, `delete from rowmill.log where is_left_over and $1 = case when $2 then source else name end`, name, bySource)
	return deleted.RowsAffected() > 0, err
}
