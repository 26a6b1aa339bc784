package jobs

import (
	"context"
	"slices"
	"sync"
	"time"
)

// headStart is how long a daemon waits before it tells the others of a scheduled job that it has queued. Most jobs
// start within that time, so the other daemons need not read them and compete for them.
const headStart = 250 * time.Millisecond

// headStarts are the units whose scheduled jobs the other daemons have not been told of. Its zero value is ready to use.
type headStarts struct {
	mu    sync.Mutex
	since map[string]time.Time
}

func (h *headStarts) begin(units []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.since == nil {
		h.since = map[string]time.Time{}
	}
	for _, unit := range units {
		if _, begun := h.since[unit]; !begun {
			h.since[unit] = time.Now()
		}
	}
}

// end removes and returns the units whose head starts began at least "lasted" ago.
func (h *headStarts) end(lasted time.Duration) (units []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for unit, since := range h.since {
		if time.Since(since) >= lasted {
			units = append(units, unit)
			delete(h.since, unit)
		}
	}
	return units
}

// handOver tells every daemon of the jobs that still wait after a head start of "after". If that fails, or the process
// dies first, a sweep finds the jobs.
func (p *Process) handOver(ctx context.Context, after time.Duration) error {
	units := slices.DeleteFunc(p.headStarts.end(after), p.waitlist.hasNoJob)
	if len(units) == 0 {
		return nil
	}
	return p.exec(ctx, `select rowmill.wake(unnest($1::text[]))`, units)
}
