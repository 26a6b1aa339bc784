package ledger

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
)

// busyError is ErrBusy, with the names of the locks that were wanted.
type busyError struct{ names []string }

func (*busyError) Error() string { return ErrBusy.Error() }
func (*busyError) Unwrap() error { return ErrBusy }

// Holder names the session whose lock caused an ErrBusy, as in `process 4711 (role "etl", application "psql")`.
// It returns "" for any other error, or if the lock is free by now.
func Holder(ctx context.Context, pool *pgxpool.Pool, cause error) (session string) {
	busy, ok := errors.AsType[*busyError](cause)
	if !ok {
		return ""
	}
	ctx, cancel := txn.Afterwards(ctx)
	defer cancel()
	// The name only adds to a message, so an error is as good as no answer.
	_ = pool.QueryRow(ctx, `select `+table.SessionSQL+` from pg_locks l join pg_stat_activity a using (pid)
		where l.locktype = 'advisory' and l.objsubid = 1 and l.granted and a.datname = current_database()
		  and (l.classid::bigint << 32 | l.objid::bigint) in (select rowmill.lock_key(unnest($1::text[])))
		order by pid limit 1`, busy.names).Scan(&session)
	return session
}
