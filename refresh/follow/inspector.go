package follow

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/rowmill/rowmill/drivers"
)

// inspection is a look at the source, which is acted on once the log has been read up to its End.
type inspection struct {
	drivers.Inspection
	// of is the roster that it was made for. A later one makes it worthless.
	of *roster
	// began is by this process's clock. answers, by the warehouse's, is a time before it began.
	began, answers time.Time
}

// inspector looks at the source on a goroutine of its own, so that not even a long commit keeps a table published that must not be.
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
	limited, cancel := context.WithTimeout(ctx, longestInspection+time.Duration(len(tables))*time.Second)
	defer cancel()
	var err error
	result.Inspection, err = in.log.Inspect(limited, tables)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = errNoAnswer
	}
	return result, atSource(err)
}

var errNoAnswer = drivers.Retryable(errors.New("it took too long to answer a query of its catalog"))

// longestInspection is when a source that does not answer is given up, before a second is added for each table.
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
