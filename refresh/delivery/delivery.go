// Package delivery sends a dataset's rows, and the notifications of datasets and groups, to HTTP endpoints.
//
// A batch stores what is to be sent in its own transaction, with an [Outbox] or [QueueNotification]. After the commit,
// [Send] sends it in order and at least once. For example, if the endpoint accepts two of five requests and then fails,
// the next Send begins with the third.
package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/spec"
)

// Recipient is where the rows and notifications of a dataset or group are sent. Either address may be nil.
type Recipient struct {
	// Name is the dataset's or the group's.
	Name    string
	Deliver *spec.Endpoint
	Notify  *spec.Notification
}

// Send sends everything that waits for a recipient. A request that is repeated has the same Idempotency-Key. Send
// returns ledger.ErrBusy if another session is sending for the recipient, and an *Error if an endpoint fails.
func Send(ctx context.Context, conn *pgx.Conn, to Recipient) error {
	lock, err := TryLock(ctx, conn, to.Name)
	if err != nil {
		return err
	}
	defer lock.Unlock(ctx)
	// One endpoint that is down does not hold up the other.
	client := &client{}
	err = errors.Join(sendRows(ctx, conn, client, to), sendNotifications(ctx, conn, client, to))
	if err != nil {
		return &Error{err, client.retryAfter, client.accepted > 0}
	}
	return nil
}

// TryLock keeps other sessions from sending for these recipients. It returns ledger.ErrBusy if one is already doing so.
func TryLock(ctx context.Context, conn *pgx.Conn, recipients ...string) (*ledger.Lock, error) {
	names := make([]string, len(recipients))
	for i, recipient := range recipients {
		names[i] = "\ndelivery of " + recipient // No dataset's name starts with a line break.
	}
	return ledger.TryLock(ctx, conn, names...)
}

// Error is a failure to send all that waits.
type Error struct {
	err        error
	retryAfter time.Duration
	progress   bool
}

func (e *Error) Error() string { return e.err.Error() }
func (e *Error) Unwrap() error { return e.err }

// RetryAfter is the wait that the endpoint asked for in a Retry-After header, or 0.
func (e *Error) RetryAfter() time.Duration { return e.retryAfter }

// MadeProgress reports whether a request was accepted before the failure.
func (e *Error) MadeProgress() bool { return e.progress }

// Backlog is what waits to be sent for a recipient.
type Backlog struct{ Rows, Notifications bool }

// Tidy discards what waits for an address that a recipient no longer has, and returns what is left. Notifications are
// discarded at once. Rows stay for maxAge after their batch, in case "deliver" was only removed from the config for a
// while.
func Tidy(ctx context.Context, conn *pgx.Conn, to Recipient, maxAge time.Duration) (backlog Backlog, err error) {
	statements := &pgx.Batch{}
	if to.Deliver == nil {
		statements.Queue(`delete from rowmill.kept k using rowmill.batch b
			where k.purpose = 'delivery' and b.id = k.batch_id and b.dataset = $1 and b.finished_at < clock_timestamp() - $2::interval`, to.Name, maxAge)
	}
	if to.Notify == nil {
		statements.Queue(`delete from rowmill.notification where name = $1`, to.Name)
	}
	statements.Queue(`select exists (select from rowmill.kept k join rowmill.batch b on b.id = k.batch_id where k.purpose = 'delivery' and b.dataset = $1),
		exists (select from rowmill.notification where name = $1)`, to.Name).
		QueryRow(func(row pgx.Row) error { return row.Scan(&backlog.Rows, &backlog.Notifications) })
	err = conn.SendBatch(ctx, statements).Close()
	return backlog, err
}

// ExpireAbandoned discards the rows that wait for a dataset that was removed from the config, once their batch is too old to be reverted.
func ExpireAbandoned(ctx context.Context, pool *pgxpool.Pool) error {
	_, err := pool.Exec(ctx, `delete from rowmill.kept k using rowmill.batch b, rowmill.definition d
		where k.purpose = 'delivery' and b.id = k.batch_id and d.name = b.dataset and d.removed and not d.renamed
		  and b.finished_at < now() - coalesce((b.undo ->> 'max_age')::bigint / 1000 * interval '1 microsecond', '7 days')`)
	return err
}
