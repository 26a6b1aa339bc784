package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
)

// ErrBusy means that another session holds a dataset's lock. Nothing was done or recorded.
var ErrBusy = errors.New("the dataset is being refreshed")

// Lock is the advisory locks of some datasets. It is held by the connection that writes their tables, so a process that
// loses the lock cannot commit either. While it is held, the connection's lock_timeout is txn.LockTimeout.
type Lock struct {
	// Process is the process id of the connection's Postgres backend.
	Process int32

	conn        *pgx.Conn
	names       []string
	lockTimeout string
}

// TryLock takes the locks of all these names, or else returns ErrBusy and holds none.
func TryLock(ctx context.Context, conn *pgx.Conn, names ...string) (*Lock, error) {
	lock := &Lock{conn: conn}
	// "offset 0" stops Postgres from inlining the subquery, so the old setting is read before the new one is set.
	err := conn.QueryRow(ctx, `select array(select name from unnest($1::text[]) name where pg_try_advisory_lock(rowmill.lock_key(name))),
			pg_backend_pid(), before, set_config('lock_timeout', $2, false)
		from (select current_setting('lock_timeout') offset 0) setting (before)`, names, txn.LockTimeout).
		Scan(&lock.names, &lock.Process, &lock.lockTimeout, nil)
	if err != nil {
		return nil, err
	}
	if len(lock.names) < len(names) {
		lock.Unlock(ctx)
		return nil, &busyError{names}
	}
	return lock, nil
}

// Unlock gives the locks up, even if the context has ended.
func (l *Lock) Unlock(ctx context.Context) {
	txn.Unlock(ctx, l.conn, `select array(select pg_advisory_unlock(rowmill.lock_key(name)) from unnest($1::text[]) name),
		set_config('lock_timeout', $2, false)`, l.names, l.lockTimeout)
}

// AwaitLock is like TryLock, but waits up to txn.LockTimeout for its turn. The session that follows a log takes its
// datasets' locks many times a second, so TryLock might never find them free.
func AwaitLock(ctx context.Context, conn *pgx.Conn, names ...string) (lock *Lock, err error) {
	err = txn.Commit(ctx, conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `set local lock_timeout = '`+txn.LockTimeout+`'`); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `select pg_advisory_xact_lock(rowmill.lock_key(name)) from unnest($1::text[]) name`, slices.Sorted(slices.Values(names))); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `set local lock_timeout to default`); err != nil {
			return err
		}
		lock, err = TryLock(ctx, conn, names...)
		return err
	})
	if table.IsLockTimeout(err) {
		return nil, &busyError{names}
	}
	return lock, err
}
