package refresh

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgstream"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
)

// maxErrorLength limits the stored text of an error, which may quote a large row or HTTP response.
const maxErrorLength = 4000

// failure is an error whose text is safe to show and store.
type failure struct {
	text  string
	cause error
}

func (f *failure) Error() string { return f.text }
func (f *failure) Unwrap() error { return f.cause }

// explain prepares an error for users. It classifies the error, adds Postgres's detail and hint, removes secrets and
// shortens the text.
func (c *call) explain(ctx context.Context, err error) error {
	if err == nil || errors.Is(err, ErrBusy) {
		return err
	}
	err = c.classify(ctx, err)
	text := drivers.Describe(err)
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		for _, more := range []string{server.Detail, server.Hint} {
			if !strings.Contains(text, more) {
				text += "\n" + more
			}
		}
		if strings.HasPrefix(server.Where, "COPY ") && !strings.Contains(text, server.Where) {
			text += "\nIn " + server.Where
		}
	}
	if panicked, ok := errors.AsType[*drivers.Panic](err); ok {
		c.log().Error("a refresh panicked", "stack", c.redact(panicked.Stack))
	}
	return &failure{rows.Shorten(c.redact(text), maxErrorLength), err}
}

// classify replaces an error that only follows from a cancellation or a timeout with that cause. It marks the errors
// that another attempt may not meet, such as a lost connection, as retryable.
func (c *call) classify(ctx context.Context, err error) error {
	cause := context.Cause(ctx)
	_, atSource := errors.AsType[*feed.SourceError](err)
	_, blocked := errors.AsType[*table.BlockedError](err)
	switch {
	case errors.Is(cause, context.Canceled):
		return &failure{"cancelled", cause}
	case errors.Is(ctx.Err(), context.Canceled):
		return &failure{"cancelled: " + cause.Error(), errors.Join(cause, context.Canceled)}
	case cause != nil:
		return cause
	case atSource:
		return err
	case c.conn != nil && c.conn.IsClosed():
		return drivers.Retryable(fmt.Errorf("warehouse: %w", err))
	case blocked:
		return drivers.Retryable(err)
	case table.IsLockTimeout(err):
		return drivers.Retryable(&table.BlockedError{Session: c.blockers.blocker(), Err: err})
	default:
		return pgstream.Classify(err)
	}
}

// recordFailure records a round's batches as failed or cancelled, and returns their outcomes and the error.
//
// The commit may have gone through in spite of the error, as when the connection is lost just after COMMIT was sent.
// The outcomes are then those in committing, and there is no error unless the batch was held.
func recordFailure(ctx context.Context, c *call, r round, committing []Outcome, cause error) ([]Outcome, error) {
	status := Failed
	if errors.Is(cause, context.Canceled) {
		status = Cancelled
	}
	var stoppedBy int64
	if held, ok := errors.AsType[*stillHeldError](cause); ok {
		stoppedBy = held.batch
	}
	failures := make([]ledger.Failure, len(r.tasks))
	for i, t := range r.tasks {
		failures[i] = ledger.Failure{Attempt: t.batch, Status: status, Error: cause.Error(), Read: t.Progress.Rows.Load(), StoppedBy: stoppedBy}
	}
	var db ledger.Sender = c.conn
	if c.conn.IsClosed() {
		db = c.engine.Pool
	}
	ctx, cancel := txn.Afterwards(ctx)
	defer cancel()
	status, err := ledger.Fail(ctx, db, failures)
	if err != nil {
		c.log().Warn("could not record a failed batch", "batch", failures[0].ID, "error", c.redact(err.Error()))
	}
	switch status {
	case Succeeded:
		return committing, nil
	case Held:
		return committing, cause
	}
	outcomes := make([]Outcome, len(r.tasks))
	for i, t := range r.tasks {
		outcomes[i] = Outcome{Dataset: t.Dataset.Name, Batch: t.batch.ID, Status: status, Counts: Counts{Read: failures[i].Read}, Duration: c.elapsed()}
	}
	return outcomes, cause
}
