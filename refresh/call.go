package refresh

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/rows"
)

// call holds what the steps of one call of an Engine method share, such as the connection and the sessions at the
// sources. Its fields do not change once the call has started.
type call struct {
	engine  *Engine
	conn    *pgx.Conn
	unit    Unit
	request Request
	started time.Time
	sources *feed.Sessions
	// blockers is nil unless the call holds the locks of the unit's datasets.
	blockers *blockerWatch
	// resources are the temporary files and cleanup functions that last until end is called.
	resources *rows.Scratch
}

// begin starts a call that takes no lock. The context that it returns ends at the unit's timeout.
func (e *Engine) begin(ctx context.Context, conn *pgx.Conn, unit Unit, request Request) (context.Context, *call) {
	c := &call{engine: e, conn: conn, unit: unit, request: request, started: e.now(), sources: &feed.Sessions{}, resources: &rows.Scratch{}}
	if limit := timeoutOf(unit); limit > 0 {
		cause := fmt.Errorf("stopped after %s, the dataset's timeout", limit)
		if unit.Group != nil {
			cause = fmt.Errorf("stopped after %s, the sum of the timeouts of the group's datasets", limit)
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, cause)
		c.resources.OnClose(cancel)
	}
	return ctx, c
}

// lock starts a call that holds the advisory lock of each of the unit's datasets. If it returns an error, it has
// already ended the call.
func (e *Engine) lock(ctx context.Context, conn *pgx.Conn, unit Unit, request Request) (context.Context, *call, error) {
	ctx, c := e.begin(ctx, conn, unit, request)
	names, err := lockNames(ctx, conn, unit)
	if err != nil {
		defer c.end()
		return nil, nil, c.explain(ctx, err)
	}
	take := ledger.TryLock
	if slices.ContainsFunc(unit.Members, func(m Member) bool { return m.Dataset.Follow }) {
		take = ledger.AwaitLock
	}
	lock, err := take(ctx, conn, names...)
	if err != nil {
		defer c.end()
		return nil, nil, c.explain(ctx, err)
	}
	c.resources.OnClose(func() { lock.Unlock(ctx) })
	c.blockers = watchBlockers(ctx, e.Pool, lock.Process, c.log())
	c.resources.OnClose(c.blockers.stop)
	return ctx, c, nil
}

// lockNames lists the unit's datasets, and the followed datasets that foreign keys tie to them.
func lockNames(ctx context.Context, conn *pgx.Conn, unit Unit) (names []string, err error) {
	for _, member := range unit.Members {
		if slices.Contains(names, member.Dataset.Name) {
			continue
		}
		names = append(names, member.Dataset.Name)
		if member.Follower == nil {
			continue
		}
		tied, err := member.Follower.TiedTo(ctx, conn, member.Dataset.Name)
		if err != nil {
			return nil, err
		}
		names = append(names, tied...)
	}
	return names, nil
}

// locked runs work in a call that holds the locks of the unit's datasets, and then ends the call.
func (e *Engine) locked(ctx context.Context, conn *pgx.Conn, unit Unit, request Request, work func(context.Context, *call) error) error {
	ctx, c, err := e.lock(ctx, conn, unit, request)
	if err != nil {
		return err
	}
	defer c.end()
	return c.guard(ctx, func() error { return work(ctx, c) })
}

// timeoutOf is the sum of the members' timeouts, or 0 if one of them has none.
func timeoutOf(unit Unit) (sum time.Duration) {
	for _, member := range unit.Members {
		if member.Dataset.Timeout == 0 {
			return 0
		}
		sum += min(member.Dataset.Timeout, math.MaxInt64-sum)
	}
	return sum
}

func (c *call) end() {
	c.sources.Close()
	c.resources.Close()
}

// guard runs work. It turns a panic into an error, and passes any error through explain.
func (c *call) guard(ctx context.Context, work func() error) (err error) {
	defer func() { err = c.explain(ctx, err) }()
	defer drivers.Recover(&err)
	return work()
}

func (c *call) elapsed() time.Duration { return c.engine.now().Sub(c.started) }

func (c *call) log() *slog.Logger {
	if c.unit.Group != nil {
		return c.engine.log().With("group", c.unit.Group.Name)
	}
	return c.engine.log().With("dataset", c.unit.Members[0].Dataset.Name)
}

func (c *call) redact(text string) string {
	if c.request.Redact == nil {
		return text
	}
	return c.request.Redact(text)
}
