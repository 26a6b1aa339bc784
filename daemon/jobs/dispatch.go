package jobs

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/drivers"
)

const (
	// recheckEvery is how often waiting jobs are looked at when nothing else happens, since a backoff may have ended.
	recheckEvery = 250 * time.Millisecond
	// After each round the dispatcher rests for restFactor times as long as the round took, up to longestRest. The
	// busier the machine or the warehouse is, the more jobs then share the cost of the next round.
	restFactor  = 2
	longestRest = 100 * time.Millisecond
)

// Dispatch starts each waiting job as soon as it may, until the context ends.
func (r *Runner) Dispatch(ctx context.Context) {
	p := r.process
	var listener sync.WaitGroup
	defer listener.Wait()
	listener.Go(func() {
		for again := true; again; again = drivers.Sleep(ctx, beatEvery) {
			warehouse.Warn(ctx, p.Log, "could not listen for jobs", p.listen(ctx))
		}
	})
	for p.waitlist.await(ctx, recheckEvery) {
		began := time.Now()
		_, err := r.dispatch(ctx, func(*queued) bool { return true })
		warehouse.Warn(ctx, p.Log, "could not start the jobs that wait", err)
		warehouse.Warn(ctx, p.Log, "could not tell the other daemons of the jobs that wait", p.handOver(ctx, headStart))
		drivers.Sleep(ctx, min(restFactor*time.Since(began), longestRest))
	}
	leaving := context.WithoutCancel(ctx)
	warehouse.Warn(leaving, p.Log, "could not tell the other daemons of the jobs that wait", p.handOver(leaving, 0))
}

// dispatch brings the waitlist up to date, and starts those jobs that may start and are wanted, or that a wanted job
// waits for. It returns the jobs that it started.
func (r *Runner) dispatch(ctx context.Context, wanted func(*queued) bool) ([]*queued, error) {
	p := r.process
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	conf := p.loaded.Load()
	now, err := p.waitlist.read(ctx, p.Control, conf, p.isDaemon())
	if err != nil || len(now.waiting) == 0 {
		return nil, err
	}
	for _, j := range now.waiting {
		j.wanted = wanted(j)
		warehouse.Warn(ctx, p.Log, "could not cancel or reassign a job", r.tidy(ctx, j))
	}
	if !p.isDaemon() {
		if err := refuseEndlessWait(now); err != nil {
			return nil, err
		}
	}
	inUse := func(queue string) bool {
		return p.attempts.useQueue(queue) || slices.ContainsFunc(now.started, func(j *queued) bool { return j.Queue == queue })
	}
	warehouse.Warn(ctx, p.Log, "could not move on to a new queue", r.queues.renew(ctx, r.river.Queues(), inUse))
	return r.start(ctx, choose(now, capacity{queues: r.queues.names, workers: p.Workers, keepsReserve: p.isDaemon() && conf.severalSources}))
}

// start moves the chosen jobs to this process's queue. The warehouse refuses any whose unit or sources another process has just taken.
func (r *Runner) start(ctx context.Context, chosen []choice) ([]*queued, error) {
	if len(chosen) == 0 {
		return nil, nil
	}
	p := r.process
	ids, notes := make([]int64, len(chosen)), make([]startNotes, len(chosen))
	for i, c := range chosen {
		ids[i], notes[i] = c.job.ID, c.notes
	}
	var started []int64
	err := p.Control.QueryRow(ctx, `select array(select id from unnest($3::bigint[], $4::jsonb[]) chosen (id, notes) where rowmill.start($1, $2, id, notes))`,
		p.ID, r.queues.names, ids, notes).Scan(&started)
	if err != nil {
		return nil, err
	}
	var jobs []*queued
	for _, c := range chosen {
		hasStarted := slices.Contains(started, c.job.ID)
		p.waitlist.remove(c.job, hasStarted)
		if hasStarted {
			jobs = append(jobs, c.job)
		}
	}
	if len(started) < len(chosen) {
		// Other jobs may be able to use the workers that these did not take.
		p.waitlist.announce()
	}
	r.queues.started += len(started)
	return jobs, nil
}

// listen passes what rowmill.wake announces to the waitlist, until its connection breaks.
func (p *Process) listen(ctx context.Context) error {
	pooled, err := p.Control.Acquire(ctx)
	if err != nil {
		return err
	}
	conn := pooled.Hijack()
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, `listen rowmill_jobs`); err != nil {
		return err
	}
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		if unit := notification.Payload; unit != "" {
			p.waitlist.announce(unit)
		} else {
			p.waitlist.announce()
		}
	}
}

// signal wakes one receiver. Raising it again before it is received does nothing more.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
