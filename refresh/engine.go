// Package refresh does the work on a dataset's table: refreshing, verifying, reverting, replaying and erasing. It knows
// nothing of schedules or jobs.
//
// Start with [Engine.Run] and refreshOnce below it, which show the whole of a refresh. The steps only connect the
// packages below this one, and docs/architecture.md says what each of those does.
//
// # Words
//
// docs/glossary.md defines the words that users see, such as batch, cursor and held. The code adds these:
//   - A unit is the datasets that are refreshed together: one dataset, or a group. Each of them is a member.
//   - A call is one call of a method of the Engine, for one unit.
//   - A round is the batches that commit in one transaction. Most calls make one round.
//   - A task is the work on one member in one round, and becomes one batch.
//   - A catch-up is a run of batches that follow each other at once, because max_rows or max_window cut them short.
//   - A fill gives the table's older rows their values in a column that the source has gained.
//
// For example, a refresh of a group with the datasets orders and items is one call, with one round of two tasks.
//
// # Steps
//
// Each step takes the values of the step before, and returns a type that embeds them:
//
//	task     has a plan, and a batch that is recorded as running
//	resumed  has loaded the dataset's state and looked up its table
//	fetched  has begun to read the source
//	fitted   has matched the source's columns with the table's
//	opened   has the table ready in the round's transaction
//	written  has its rows in the table, not yet committed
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

// Engine refreshes and maintains the datasets of one warehouse. It is safe for concurrent use.
type Engine struct {
	// Pool provides connections for the work that cannot use a batch's own, such as recording the batch's failure after
	// that connection was lost.
	Pool *pgxpool.Pool
	// Log and Now default to slog.Default and time.Now.
	Log *slog.Logger
	Now func() time.Time
	// Limits are the sizes at which the engine changes how it works. A field that is zero has its default.
	Limits Limits
}

// Limits are the sizes at which the engine changes how it works. Tests lower them, to reach with a handful of rows what a large load would.
type Limits struct {
	Cursor cursor.Limits
	// ManyRows is the number of rows from which an upsert deletes and inserts rows instead of updating them, which is
	// faster. The default is 5,000.
	ManyRows int64
	// LargeTable is the size in bytes from which only the changed rows of a Postgres table are read, as
	// feed.RowVersions describes. The default is 8 MiB.
	LargeTable int64
}

// Run refreshes a unit on conn, and makes a batch for each member. The rows, cursors and records of those batches
// commit together.
//
// A batch that fails is recorded as failed, and loads nothing. drivers.IsRetryable tells whether the error is worth
// another attempt.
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

// runRounds makes the batches of a call that holds its unit's locks, one round after another.
//
// There is usually one round. In a group, a delete check or a backfill comes after a round that refreshes the members.
// If a delete check finds rows missing from a table, one more round loads them.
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

// makeBatches runs a round whose batches are recorded as running. It commits them, or records that they failed.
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

// refreshRound calls refreshOnce, and calls it again if the warehouse refuses a row. See withRowTrial.
func refreshRound(ctx context.Context, c *call, r round) (outcomes []Outcome, err error) {
	err = withRowTrial(ctx, c, func(triesRows bool) error {
		outcomes, err = refreshOnce(ctx, c, r, triesRows)
		return err
	})
	return outcomes, err
}

// refreshOnce takes a round through every step of a refresh, from loading the datasets' states to the commit.
func refreshOnce(ctx context.Context, c *call, r round, triesRows bool) ([]Outcome, error) {
	scratch := &rows.Scratch{}
	defer scratch.Close()

	// Find each dataset's state and table, and stop if its cursor is in doubt.
	resumed, err := resumeAll(ctx, c, r, scratch)
	if err != nil {
		return nil, err
	}
	// A dataset with for_each sends a request for each row of its parent. If the parent is in this round, it is fetched
	// and fitted first, so that its new rows are known.
	ready, resumed, err := readyParents(ctx, c, r, resumed, scratch, triesRows)
	if err != nil {
		return nil, err
	}
	// Start reading the sources. Each feed says what its rows mean, and where the next refresh is to start.
	fetched, err := fetchAll(ctx, c, r, resumed, scratch, triesRows)
	if err != nil {
		return nil, err
	}
	// Match the source's columns with each table's, and alter the tables that need it.
	fitted, err := fitAll(ctx, c, r, fetched, scratch)
	if err == nil {
		// If a table has gained a column, also read the values of its older rows in that column.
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

// withRowTrial runs work with triesRows false. If the warehouse refuses a row without saying which, as a CHECK
// constraint may, it runs work again with triesRows true. The source is then read again, and the rows are tried before
// they are written, so that the bad one can be named in the error, or rejected if on_bad_value says so.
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

// WarmUp opens a connection of the pool, and has it plan the query with which every refresh looks its table up. On a new
// connection, those two steps take longer than the rest of a small refresh's work in the warehouse.
func (e *Engine) WarmUp(ctx context.Context) error {
	return e.Pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		_, err := table.Inspect(ctx, conn.Conn(), table.Name{})
		return err
	})
}

// Deliver sends the rows and notifications that are waiting for a dataset or group, oldest first. It returns ErrBusy if
// another session is sending them.
func (e *Engine) Deliver(ctx context.Context, to Recipient) error {
	return e.Pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return delivery.Send(ctx, conn.Conn(), to) })
}

// Prune deletes the kept rows that have expired. It also deletes the records of the batches that are older than
// keepHistory and own no rows.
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
