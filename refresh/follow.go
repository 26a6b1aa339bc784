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

// errCompared means that another job has compared a table while this one waited for its lock.
var errCompared = errors.New("the table has been compared meanwhile")

// runFollowed is Run for a followed dataset.
func (e *Engine) runFollowed(ctx context.Context, conn *pgx.Conn, unit Unit, request Request, p plan.Plan) ([]Outcome, error) {
	for {
		outcomes, related, isDone, err := e.catchUp(ctx, conn, unit, request, p)
		if isDone || err != nil {
			return outcomes, err
		}
		outcomes, err = e.compareFollowed(ctx, conn, unit, request, p, related)
		if member := unit.Members[0]; table.BreaksReference(err) {
			// If they cannot be listed, the first error stands.
			wider, _ := member.Follower.Join(conn, member.Dataset, member.Source).RelatedOrReached(ctx)
			if len(wider) > len(related) {
				outcomes, err = e.compareFollowed(ctx, conn, unit, request, p, wider)
			}
		}
		isSettled := err == nil || errors.Is(err, ErrBusy) || errors.Is(err, errCompared) || ctx.Err() != nil || conn.IsClosed()
		if !isSettled && len(related) > 0 {
			// The fault may be another table's, which must not hold this one up.
			outcomes, err = e.compareFollowed(ctx, conn, unit, request, p, nil)
		}
		if table.BreaksReference(err) {
			// The other table may be behind or ahead of the snapshot just now.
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

// catchUp brings a followed table up to the time of the request, if the log can. Its outcomes are the batches that the log's changes have gone into meanwhile.
// It reports false if the table must be compared with its source, and then lists the datasets to compare with it.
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
			// An earlier attempt may have found the fault, and only a new look at the source shows that it has passed.
			// The log's session also writes all the backlogs in one transaction, which Drain does not.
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

// caughtUp has an outcome for each batch of the log since a time. They have no status, since the log's own session has reported them.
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

// joinLog has a task that follows a log read its source at a known place in it. The call has the dataset's lock.
func joinLog(c *call, t task) task {
	if t.plan.Follows && t.Follower != nil {
		t.joining = t.Follower.Join(c.conn, t.Dataset, t.Source)
		t.Source = t.joining
	}
	return t
}

// settleLogs brings each followed table up to now before rows are erased from it, so that no older change can bring one back.
// The datasets' locks are held. A table that cannot be brought up to now is taken out of step, to the same effect.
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
