package follow

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/rowmill/rowmill/drivers"
)

// inspection is the result of a query of the source's catalog. It is acted on once the log has been read up to its End,
// so that earlier changes are decoded with the columns of their time.
type inspection struct {
	drivers.Inspection
	// of is the roster that was inspected. If the roster has changed since, the inspection is discarded.
	of *roster
	// began is when the inspection began, by this process's clock. answers is a time shortly before that, by the
	// warehouse's clock. Reading the log up to End satisfies any CatchUp to that time.
	began, answers time.Time
}

// inspector inspects the source on a goroutine of its own. A table that must be taken out of the publication is then
// taken out promptly, even during a long commit.
type inspector struct {
	log    drivers.Log
	roster atomic.Pointer[roster]
	// asked is the warehouse's time as it was last read.
	asked atomic.Pointer[time.Time]
	wake  chan struct{}
	// found has the latest inspection that has not been taken.
	found chan inspection
}

func newInspector(log drivers.Log, r *roster, now time.Time) *inspector {
	in := &inspector{log: log, wake: make(chan struct{}, 1), found: make(chan inspection, 1)}
	in.roster.Store(r)
	in.asked.Store(&now)
	return in
}

func (in *inspector) inspect(ctx context.Context) (inspection, error) {
	result := inspection{of: in.roster.Load(), answers: *in.asked.Load(), began: time.Now()}
	tables := make([]drivers.FollowedTable, len(result.of.entries))
	for i, e := range result.of.entries {
		tables[i] = drivers.FollowedTable{Query: QueryOf(e.dataset), Known: e.table}
	}
	err := askSource(ctx, longestInspection+time.Duration(len(tables))*time.Second, func(ctx context.Context) (err error) {
		result.Inspection, err = in.log.Inspect(ctx, tables)
		return err
	})
	return result, err
}

// askSource runs a query of the source with a time limit.
func askSource(ctx context.Context, limit time.Duration, query func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := query(limited)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = errNoAnswer
	}
	return atSource(err)
}

var errNoAnswer = drivers.Retryable(errors.New("it took too long to answer a query of its catalog"))

// longestInspection is the timeout of an inspection. A second is added to it for each table.
const longestInspection = time.Minute

// ask has the source inspected now.
func (in *inspector) ask() {
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

func (in *inspector) run(ctx context.Context, every time.Duration) (err error) {
	defer drivers.Recover(&err)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-in.wake:
		case <-time.After(every):
		}
		result, err := in.inspect(ctx)
		if err == nil {
			// An inspection must not answer a CatchUp if its server is no longer the source.
			err = askSource(ctx, longestInspection, in.log.CheckAddress)
		}
		if ctx.Err() != nil {
			return nil //nolint:nilerr // Whatever has ended the session is the error to report.
		}
		if err != nil {
			return err
		}
		select {
		case <-in.found:
		default:
		}
		in.found <- result
	}
}
