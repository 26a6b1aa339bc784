// Package txn runs the engine's transactions in the warehouse. Each one sets its own isolation level, time zone and
// timeouts, so that a refresh behaves the same whatever defaults the server or the role has.
package txn

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// LockTimeout is how long the engine waits for a lock that another session holds. After
// that the batch fails and is tried again later, so that it does not keep a worker waiting.
const LockTimeout = "2s"

// beginSQL keeps the session's own settings from changing what a batch writes, or from cutting it short.
const beginSQL = `begin isolation level read committed;
	set local timezone = 'UTC'; set local datestyle = 'ISO'; set local jit = off; set local work_mem = '32MB'; set local synchronize_seqscans = off;
	set local statement_timeout = 0; set local idle_in_transaction_session_timeout = 0`

// Commit runs work in a transaction, and commits it unless work fails.
func Commit(ctx context.Context, conn *pgx.Conn, work func(pgx.Tx) error) error {
	tx, err := conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: beginSQL})
	if err != nil {
		return err
	}
	defer rollBack(ctx, tx)
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// Discard runs work in a transaction that is always rolled back.
func Discard(ctx context.Context, conn *pgx.Conn, work func() error) error {
	tx, err := conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: beginSQL})
	if err != nil {
		return err
	}
	defer rollBack(ctx, tx)
	return work()
}

// Read runs work that only reads, in the transaction that the connection is in, or else in one of its own.
func Read(ctx context.Context, conn *pgx.Conn, work func() error) error {
	const idle = 'I'
	if conn.PgConn().TxStatus() != idle {
		return work()
	}
	return Discard(ctx, conn, work)
}

func rollBack(ctx context.Context, tx pgx.Tx) {
	ctx, cancel := Afterwards(ctx)
	defer cancel()
	_ = tx.Rollback(ctx) // If it fails, pgx closes the connection, which rolls back too.
}

// Afterwards returns a context for cleanup, such as a rollback. It has a short timeout of its own, and works even if
// ctx has been cancelled.
func Afterwards(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}

// Unlock runs a statement that gives up a session's locks, even if the context
// has ended. If it cannot, it closes the connection, which has the same effect.
func Unlock(ctx context.Context, conn *pgx.Conn, sql string, args ...any) {
	ctx, cancel := Afterwards(ctx)
	defer cancel()
	if _, err := conn.Exec(ctx, sql, args...); err != nil {
		_ = conn.Close(ctx)
	}
}
