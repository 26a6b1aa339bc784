package refresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/follow"
	"github.com/rowmill/rowmill/refresh/plan"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
)

// errCompared means that another job compared a table while this one waited for its lock, so no comparison is needed
// any more.
var errCompared = errors.New("the table has been compared meanwhile")

// runFollowed is Run for a dataset that follows a log. It first waits for the log to bring the table up to date. If
// that is not enough, or a comparison was asked for, it compares the table with its source.
func (e *Engine) runFollowed(ctx context.Context, conn *pgx.Conn, unit Unit, request Request, p plan.Plan) ([]Outcome, error) {
	for {
		outcomes, related, isDone, err := e.catchUp(ctx, conn, unit, request, p)
		if isDone || err != nil {
			return outcomes, err
		}
		outcomes, err = e.compareFollowed(ctx, conn, unit, request, p, related)
		if member := unit.Members[0]; table.BreaksReference(err) {
			// A foreign key refused the result, so try again with more of the related tables. If those cannot be
			// listed, the first error is kept.
			wider, _ := member.Follower.Join(conn, member.Dataset, member.Source).RelatedOrReached(ctx)
			if len(wider) > len(related) {
				outcomes, err = e.compareFollowed(ctx, conn, unit, request, p, wider)
			}
		}
		isSettled := err == nil || errors.Is(err, ErrBusy) || errors.Is(err, errCompared) || ctx.Err() != nil || conn.IsClosed()
		if !isSettled && len(related) > 0 {
			// One of the related tables may have caused the error, and must not hold this one up. Compare this one
			// alone.
			outcomes, err = e.compareFollowed(ctx, conn, unit, request, p, nil)
		}
		if table.BreaksReference(err) {
			// The table at the other end of the foreign key may be behind or ahead of the snapshot just now.
			return outcomes, drivers.Retryable(referenceAdvice(err))
		}
		if !errors.Is(err, errCompared) {
			return outcomes, err
		}
	}
}

func referenceAdvice(err error) error {
	return fmt.Errorf("%w\nA foreign key in the warehouse must hold at the source too, and both its tables must be kept up to date. "+
		"If rows have exchanged the values that it refers to, it must be deferrable, or have on update cascade", err)
}

// compareFollowed compares a followed table with its source, and the tables of some related datasets in the same transaction.
func (e *Engine) compareFollowed(ctx context.Context, conn *pgx.Conn, unit Unit, request Request, p plan.Plan, related []*spec.Dataset) ([]Outcome, error) {
	member, plans := unit.Members[0], []plan.Plan{p}
	unit = Alone(member)
	for _, d := range related {
		other, err := plan.For(d, KindRefresh)
		if err != nil {
			return nil, err
		}
		plans = append(plans, other)
		unit.Members = append(unit.Members, Member{Dataset: d, Source: member.Source, Follower: member.Follower})
	}
	ctx, c, err := e.lock(ctx, conn, unit, request)
	if err != nil {
		return nil, err
	}
	defer c.end()
	if p.OnlyIfNeeded && member.Dataset.Fault == nil {
		isCompared, err := member.Follower.Join(conn, member.Dataset, member.Source).IsCompared(ctx)
		if err != nil {
			return nil, c.explain(ctx, err)
		}
		if isCompared {
			return nil, errCompared
		}
	}
	return runRounds(ctx, c, [][]plan.Plan{plans})
}

// catchUp brings a followed table up to the time of the request by means of the log. Its outcomes are the batches into
// which the log's changes went meanwhile.
//
// isDone is false if the table must be compared with its source. related then lists the datasets to compare in the same
// transaction.
func (e *Engine) catchUp(ctx context.Context, conn *pgx.Conn, unit Unit, request Request, p plan.Plan) (outcomes []Outcome, related []*spec.Dataset, isDone bool, err error) {
	member := unit.Members[0]
	if member.Dataset.Fault != nil {
		return nil, nil, false, nil
	}
	if member.Follower == nil {
		return nil, nil, false, errors.New("the source has no log to follow")
	}
	limited, c := e.begin(ctx, conn, unit, request)
	defer c.end()
	joining := member.Follower.Join(conn, member.Dataset, member.Source)
	err = c.guard(limited, func() error {
		since, err := member.Follower.CatchUp(limited, request.AskedAt)
		if err != nil {
			return err
		}
		need, err := joining.Need(limited)
		if err == nil && (drivers.IsRetryable(need.Fault) || need.HasBacklog && need.IsWatched) {
			// Wait for the log once more, for one of two reasons. A retryable fault may be left from an earlier
			// attempt, and only a new look at the source shows that it has passed. Or a foreign key may need several
			// tables' backlogs written in one transaction, which the log's session does and Drain does not.
			if _, err = member.Follower.CatchUp(limited, time.Time{}); err == nil {
				need, err = joining.Need(limited)
			}
		}
		if err == nil && need.HasBacklog && p.OnlyIfNeeded {
			err = e.locked(limited, conn, unit, request, func(ctx context.Context, _ *call) error { return joining.Drain(ctx) })
			if err == nil {
				need, err = joining.Need(limited)
			}
		}
		if err := cmp.Or(err, need.Fault); err != nil {
			return err
		}
		if need.Reason != "" || !p.OnlyIfNeeded {
			related, err = joining.Related(limited)
			return err
		}
		isDone = true
		return txn.Commit(limited, conn, func(tx pgx.Tx) error {
			outcomes, err = caughtUp(limited, joining, member, since)
			if err != nil || request.BeforeCommit == nil {
				return err
			}
			return request.BeforeCommit(limited, tx, outcomes)
		})
	})
	return outcomes, related, isDone, err
}

// caughtUp returns an outcome for each batch that the log has completed since a time, or one empty outcome if there are
// none. They have no status, since the log's own session has reported them.
func caughtUp(ctx context.Context, joining *follow.Joining, member Member, since time.Time) ([]Outcome, error) {
	batches, hasNotifications, err := joining.BatchesSince(ctx, since)
	outcomes := make([]Outcome, max(len(batches), 1))
	for i := range outcomes {
		outcomes[i].Dataset = member.Dataset.Name
	}
	for i, batch := range batches {
		outcomes[i].Batch = batch
	}
	if hasNotifications {
		outcomes[0].Unsent = []string{member.Dataset.Name}
	}
	return outcomes, err
}

// joinLog makes a followed task read its source from a snapshot whose position in the log is known. It returns any
// other task unchanged. The call must hold the dataset's lock.
func joinLog(c *call, t task) task {
	if t.plan.Follows && t.Follower != nil {
		t.joining = t.Follower.Join(c.conn, t.Dataset, t.Source)
		t.Source = t.joining
	}
	return t
}

// settleLogs applies each followed table's pending changes before rows are erased from it, so that an older change
// cannot bring an erased row back. If the log cannot be read that far, the table is marked as needing a comparison, and
// its pending changes are dropped. The call must hold the datasets' locks.
func settleLogs(ctx context.Context, c *call) error {
	var now time.Time
	if err := c.conn.QueryRow(ctx, `select clock_timestamp()`).Scan(&now); err != nil {
		return err
	}
	for _, member := range c.unit.Members {
		if member.Follower == nil {
			continue
		}
		if err := member.Follower.Join(c.conn, member.Dataset, member.Source).Settle(ctx, now); err != nil {
			return fmt.Errorf("%s: %w", member.Dataset.Name, err)
		}
	}
	return nil
}
