// Package refresh is what one refresh does. It knows nothing of when refreshes run, or of jobs.
//
// Engine.Run, and refreshOnce below it, show the whole of a refresh. Each step takes the values of
// the step before and returns new ones: a task is resumed, then fetched, then fitted, then written.
// The steps only connect the packages below this one, and docs/architecture.md says what each of those does.
package refresh

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/refresh/cursor"
	"github.com/rowmill/rowmill/refresh/delivery"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/plan"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/undo"
	"github.com/rowmill/rowmill/refresh/usersql"
)

// Engine does the work on a warehouse's datasets. It is safe for concurrent use.
type Engine struct {
	// Pool serves what must not depend on a batch's own connection, such as recording its failure.
	Pool *pgxpool.Pool
	// Log and Now default to slog.Default and time.Now.
	Log *slog.Logger
	Now func() time.Time
	// Limits may be left zero.
	Limits Limits
}

// Limits are the sizes at which the engine changes how it works. Tests lower them, to reach with a handful of rows what a large load would.
type Limits struct {
	Cursor cursor.Limits
	// ManyRows is where an upsert starts to delete and insert, in place of updating. The default is 5,000.
	ManyRows int64
	// LargeTable is the size in bytes from which a Postgres table is read by its row versions. The default is 8 MiB.
	LargeTable int64
}

// Run makes a batch for each member of a unit, on conn. Their rows, cursors and records commit together.
// Batches that fail are recorded as such, and change nothing else. drivers.IsRetryable tells whether the error is worth another attempt.
func (e *Engine) Run(ctx context.Context, conn *pgx.Conn, unit Unit, request Request) ([]Outcome, error) {
	asked := plan.Request{Kind: cmp.Or(request.Kind, KindRefresh), Ends: feed.Ends{From: request.From, To: request.To}, Named: request.Named}
	rounds, err := plan.Rounds(unit.datasets(), asked)
	if err != nil {
		return nil, err
	}
	if p := rounds[0][0]; p.Follows {
		return e.runFollowed(ctx, conn, unit, request, p)
	}
	ctx, c, err := e.lock(ctx, conn, unit, request)
	if err != nil {
		return nil, err
	}
	defer c.end()
	return runRounds(ctx, c, rounds)
}

// runRounds makes the batches of a call that has its unit's locks.
// There is one round, except that a delete check or a backfill follows a group's refresh, and a delete check may be followed by a load of the rows that it finds missing.
func runRounds(ctx context.Context, c *call, rounds [][]plan.Plan) ([]Outcome, error) {
	var outcomes []Outcome
	for len(rounds) > 0 {
		r, err := recordRound(ctx, c, rounds[0])
		if err != nil {
			return outcomes, c.explain(ctx, err)
		}
		rounds = rounds[1:]
		r.isLast, r.earlier = len(rounds) == 0, outcomes
		made, err := makeBatches(ctx, c, r)
		outcomes = append(outcomes, made...)
		if err != nil {
			return outcomes, err
		}
		if datasets := lacking(made); datasets != nil {
			restoring, err := plan.Restoring(c.unit.datasets(), datasets)
			if err != nil {
				return outcomes, err
			}
			rounds = append(rounds, restoring)
		}
	}
	return outcomes, nil
}

// makeBatches takes a recorded round to its commit, or else records its failure.
func makeBatches(ctx context.Context, c *call, r round) (outcomes []Outcome, err error) {
	err = c.guard(ctx, func() error {
		released, err := releaseHeld(ctx, c, r)
		if err != nil {
			return err
		}
		outcomes, err = refreshRound(ctx, c, released)
		return err
	})
	if err != nil {
		return recordFailure(ctx, c, r, outcomes, err)
	}
	return outcomes, nil
}

// refreshRound is refreshOnce, made a second time if the warehouse refuses a row.
func refreshRound(ctx context.Context, c *call, r round) (outcomes []Outcome, err error) {
	err = withRowTrial(ctx, c, func(triesRows bool) error {
		outcomes, err = refreshOnce(ctx, c, r, triesRows)
		return err
	})
	return outcomes, err
}

// refreshOnce is the whole of a refresh.
func refreshOnce(ctx context.Context, c *call, r round, triesRows bool) ([]Outcome, error) {
	scratch := &rows.Scratch{}
	defer scratch.Close()

	// Find each dataset's state and table, and stop if its cursor is in doubt.
	resumed, err := resumeAll(ctx, c, r, scratch)
	if err != nil {
		return nil, err
	}
	// In a group, a child's requests are made of its parent's new rows, so the parent takes the next two steps first.
	ready, resumed, err := readyParents(ctx, c, r, resumed, scratch, triesRows)
	if err != nil {
		return nil, err
	}
	// Start reading the sources. Each feed says what its rows mean, and where to go on from next time.
	fetched, err := fetchAll(ctx, c, r, resumed, scratch, triesRows)
	if err != nil {
		return nil, err
	}
	// Match the columns with each table's, and change the tables that need it.
	fitted, err := fitAll(ctx, c, r, fetched, scratch)
	if err == nil {
		// If a table has gained a column, read its older rows' values too.
		fitted, err = fetchFills(ctx, c, r, fitted, scratch)
	}
	if err == nil {
		fitted, err = joinInWritingOrder(ready, fitted)
	}
	var outcomes []Outcome
	if err == nil {
		// In one transaction, write the rows by each dataset's strategy, and store the cursors and records.
		outcomes, err = commit(ctx, c, r, fitted, scratch)
	}
	if broken, ok := errors.AsType[*usersql.TransformError](err); ok && r.mayHold() && fetched[0].Parts[0].Range.Among == nil {
		return hold(ctx, c, r, fetched[0], broken, scratch)
	}
	return outcomes, err
}

// withRowTrial runs work. If the warehouse refuses a row without saying which, it runs it again, from the
// source, with each row tried first. The row is then named in the error, or rejected if on_bad_value says so.
func withRowTrial(ctx context.Context, c *call, work func(triesRows bool) error) error {
	err := work(false)
	_, atSource := errors.AsType[*feed.SourceError](err)
	_, inUsersSQL := errors.AsType[*usersql.Error](err)
	_, inTransform := errors.AsType[*usersql.TransformError](err)
	if !table.RefusesRow(err) || atSource || inUsersSQL || inTransform || ctx.Err() != nil {
		return err
	}
	c.sources.Close()
	return work(true)
}

// Deliver sends the rows and notifications that wait for a dataset or group, oldest first. It returns ErrBusy if another session is at it.
func (e *Engine) Deliver(ctx context.Context, to Recipient) error {
	return e.Pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return delivery.Send(ctx, conn.Conn(), to) })
}

// Prune lets go of kept rows that have expired, and deletes the batches older than keepHistory that own no rows.
func (e *Engine) Prune(ctx context.Context, keepHistory time.Duration) error {
	if err := undo.Expire(ctx, e.Pool); err != nil {
		return err
	}
	if err := delivery.ExpireAbandoned(ctx, e.Pool); err != nil {
		return err
	}
	return ledger.Prune(ctx, e.Pool, keepHistory)
}

func (e *Engine) now() time.Time {
	if e.Now == nil {
		return time.Now()
	}
	return e.Now()
}

func (e *Engine) log() *slog.Logger { return cmp.Or(e.Log, slog.Default()) }
