package refresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/follow"
	"github.com/rowmill/rowmill/refresh/plan"
	"github.com/rowmill/rowmill/refresh/txn"
)

// catchUp brings a followed table up to the time of the request, if the log can. It reports false if the table must be compared with its source.
// Its outcomes are the batches that the log's changes have gone into meanwhile.
func (e *Engine) catchUp(ctx context.Context, conn *pgx.Conn, unit Unit, request Request, p plan.Plan) (outcomes []Outcome, isDone bool, err error) {
	member := unit.Members[0]
	if member.Dataset.Fault != nil {
		return nil, false, nil
	}
	if member.Follower == nil {
		return nil, false, errors.New("the source has no log to follow")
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
		if err == nil && need.HasBacklog && p.OnlyIfNeeded {
			err = e.locked(limited, conn, unit, request, func(ctx context.Context, _ *call) error { return joining.Drain(ctx) })
			if err == nil {
				need, err = joining.Need(limited)
			}
		}
		if err := cmp.Or(err, need.Fault); err != nil || need.Reason != "" || !p.OnlyIfNeeded {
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
	return outcomes, isDone, err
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
