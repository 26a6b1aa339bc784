package jobs

import (
	"context"
	"hash/fnv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/daemon/schedule"
	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/drivers"
)

// shortestTick lets timers that are due close together share a statement.
const shortestTick = 100 * time.Millisecond

// longestTimerPause is the most time between two readings of the timers.
const longestTimerPause = 10 * time.Second

// timer is a row of rowmill.timer that is new, or soon due.
type timer struct {
	// Name is a unit's name, or a dataset's for a delete check or a reconcile. Unit is the unit whose job the timer
	// queues.
	Name, Unit, Hash string
	Kind             Kind
	// Due is nil if the schedule is new or has changed.
	Due          *time.Time
	HasSucceeded bool
	// Now is the warehouse's clock, the only one that counts.
	Now time.Time
}

// Schedule queues a job for each run that falls due, until the context ends. Any number of daemons may do so at once.
func (p *Process) Schedule(ctx context.Context) {
	var (
		reading scan
		timers  []timer
		readAt  time.Time
	)
	for {
		var err error
		if began := time.Now(); reading.wait() <= 0 {
			// Read the timers that can fall due before the next reading.
			timers, err = p.readTimers(ctx, 2*shortestPause+min(scanShare*reading.took, longestTimerPause))
			readAt = time.Now()
			reading.done(began, longestTimerPause)
		}
		wait := shortestPause
		if err == nil {
			wait, err = p.fireDue(ctx, timers, time.Since(readAt))
		}
		if err != nil {
			warehouse.Warn(ctx, p.Log, "could not queue the runs that are due", err)
			timers, reading = nil, scan{next: time.Now().Add(shortestPause)}
		}
		if !drivers.Sleep(ctx, max(min(wait, reading.wait()), shortestTick)) {
			return
		}
	}
}

func (p *Process) readTimers(ctx context.Context, ahead time.Duration) ([]timer, error) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	rows, _ := p.Control.Query(ctx, `
		select t.name, d.unit, d.hash, t.kind, t.due_at,
		       t.due_at is null and exists (select from rowmill.last_success where name = t.name), now()
		from rowmill.timer t join rowmill.definition d on d.name = t.name join rowmill.definition unit on unit.name = d.unit
		where (t.due_at is null or t.due_at < now() + $1) and not unit.paused and not d.renamed`, ahead)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[timer])
}

// fireDue queues the jobs of the timers that are due and advances those timers. age is how long ago they were read. It
// returns the time until the next one is due. The warehouse ignores a timer that has changed since it was read, and the
// next reading corrects it here.
func (p *Process) fireDue(ctx context.Context, timers []timer, age time.Duration) (time.Duration, error) {
	var (
		conf     = p.loaded.Load()
		wait     = shortestPause
		names    []string
		kinds    []Kind
		wereDue  []*time.Time
		nextDue  []time.Time
		starting []bool
	)
	for i, t := range timers {
		t.Now = t.Now.Add(age)
		defined := conf.definitions[t.Name]
		if defined == nil || defined.Hash != t.Hash {
			continue
		}
		plan := defined.schedules[t.Kind]
		if plan == nil {
			continue
		}
		if t.Due != nil && t.Due.After(t.Now) {
			wait = min(wait, t.Due.Sub(t.Now))
			continue
		}
		loadsAtOnce := t.Kind == Refresh && !t.HasSucceeded && !defined.startScheduled
		timers[i].Due = new(t.next(plan).Truncate(time.Microsecond))
		names, kinds, wereDue = append(names, t.Name), append(kinds, t.Kind), append(wereDue, t.Due)
		nextDue, starting = append(nextDue, *timers[i].Due), append(starting, t.Due != nil || loadsAtOnce)
	}
	if names == nil {
		return wait, nil
	}
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	var queued []string
	if err := p.Control.QueryRow(ctx, `select array(select rowmill.fire($1, $2, $3, $4, $5))`, names, kinds, wereDue, nextDue, starting).Scan(&queued); err != nil {
		return wait, err
	}
	if len(queued) > 0 {
		p.waitlist.announce(queued...)
		p.headStarts.begin(queued)
	}
	return wait, nil
}

// next returns when the timer is due again. Runs that were missed are skipped.
func (t timer) next(plan *schedule.Schedule) time.Time {
	next := plan.Next(t.Now)
	if !strings.HasPrefix(strings.ToLower(plan.String()), "@every") {
		return next
	}
	interval := next.Sub(t.Now)
	name := fnv.New64a()
	name.Write([]byte(t.Unit))
	switch {
	case t.Kind == Reconcile:
		// Each unit has its own fixed offset in the interval. That spreads the runs over all of it, and makes a group's
		// members fall due together.
		place := time.Duration(name.Sum64() % uint64(interval)).Truncate(time.Millisecond)
		return next.Add(-place).Truncate(interval).Add(place)
	case t.Due != nil:
		return next.Add(-(t.Now.Sub(*t.Due) % interval))
	default:
		// Spread the units that start together over their interval, or over its last minute if it is longer. They keep
		// that spacing from then on.
		return next.Add(-time.Duration(name.Sum64() % uint64(min(interval, time.Minute))))
	}
}
