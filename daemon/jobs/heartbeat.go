package jobs

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/drivers"
)

const (
	beatEvery = time.Second
	// frozenAfter is how long a process may miss its heartbeat before the others cut it off.
	frozenAfter = time.Minute
)

var errCutOff = errors.New("the warehouse has not been reached for a minute")

// KeepAlive sends the process's heartbeat and takes over the jobs of dead processes, until the context ends. It calls
// report with the result of each heartbeat.
func (p *Process) KeepAlive(ctx context.Context, report func(error)) {
	var background sync.WaitGroup
	defer background.Wait()
	// The sweeper may wait for locks, which must not delay the heartbeat.
	background.Go(func() { (&sweeper{Process: p}).run(ctx) })

	for lastBeat := time.Now(); drivers.Sleep(ctx, beatEvery); {
		running := p.attempts.list()
		err := p.beat(ctx, running)
		p.unreachable.Store(warehouse.IsDown(err))
		if err == nil {
			lastBeat = time.Now()
		}
		if time.Since(lastBeat) > frozenAfter {
			// The jobs are another daemon's by now, and the source's connections are needed for them.
			for _, a := range running {
				a.cancel(errCutOff)
			}
		}
		if ctx.Err() == nil {
			report(err)
		}
	}
}

// beat records the attempts' progress, and stops those whose jobs are no longer theirs.
func (p *Process) beat(ctx context.Context, running []*attempt) error {
	var jobs, batches, rows []int64
	for _, a := range running {
		jobs = append(jobs, a.job.ID)
		for i := range a.progress {
			batches = append(batches, a.progress[i].Batch.Load())
			rows = append(rows, a.progress[i].Rows.Load())
		}
	}

	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	var (
		known bool
		lost  []int64
	)
	if err := p.Control.QueryRow(ctx, `select known, lost from rowmill.beat($1, $2, $3, $4)`, p.ID, jobs, batches, rows).Scan(&known, &lost); err != nil {
		return err
	}
	for _, a := range running {
		if slices.Contains(lost, a.job.ID) {
			a.cancel(errLost)
		}
	}
	if !known && p.offering.TryLock() {
		p.offered, p.sentRefusal = nil, nil
		p.offering.Unlock()
	}
	return nil
}
