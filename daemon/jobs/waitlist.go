package jobs

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// longestRereadPause is the most time between two readings of all the units that have waiting jobs.
	longestRereadPause = 10 * time.Second
	// refusalPause is the wait before another try at a job that could not be started, for example because a user's
	// transaction has locked its row.
	refusalPause = 100 * time.Millisecond
)

// queued is a job that has not finished, as it was last read.
type queued struct {
	// ID is that of its row in River's table, and Job the one that users know. Place orders jobs by when they were asked for.
	ID, Job, Place int64
	Queue          string
	Kind           Kind
	Running        bool
	Attempt        int
	ScheduledAt    time.Time
	AttemptedAt    *time.Time
	Args           args
	Metadata       metadata

	// The rest are set for a waiting job. unit is its definition in force, which is empty if the warehouse has none.
	unit inForce
	// workable says that this process has that definition. wanted says that it is meant to work the job: a daemon wants
	// all jobs, and a command only its own.
	workable, wanted bool
	// stale says that some of the job's datasets have left its unit, or are no longer to be worked.
	stale bool
	// background says that it is a reconcile that runs only by default, and gives way to other jobs.
	background bool
	// ahead is zero unless an older job goes first.
	ahead ahead
}

// isLive reports whether a waiting job is neither stale nor cancelled.
func (j *queued) isLive() bool { return !j.stale && j.Metadata.CancelledAt.IsZero() }

const selectQueued = `select id, job, place, queue, kind, state = 'running', attempt, scheduled_at, attempted_at, args, metadata from rowmill.jobs_in`

// inForce is a row of rowmill.definition.
type inForce struct {
	Name, Unit, Hash, RenamedFrom string
	Sources                       map[string]int
	Targets                       []string
	Paused, Renamed               bool
	// Enabled and Sends are false for a definition that was removed from the config.
	Enabled, Sends bool
	Reconciles     bool
	// HasProcess and HasDaemon say who offers it. They are read only for a command.
	HasProcess, HasDaemon bool
}

const selectInForce = `select name, unit, hash, coalesce(renamed_from, ''), sources, targets, paused, renamed, enabled and not removed, sends and not removed,
	reconcile_schedule is not null, $2 and exists (select from rowmill.offer o where o.name = d.name),
	$2 and exists (select from rowmill.offer o join rowmill.process p on p.id = o.process where o.name = d.name and p.daemon) from rowmill.definition d `

// situation is all that the choice of the next jobs depends on.
type situation struct {
	// now is by the warehouse's clock.
	now time.Time
	// waiting are the jobs in their units' queues, and started those in the queue of any process.
	waiting, started []*queued
	// backgroundSeen is when a background job was last seen under way.
	backgroundSeen time.Time
}

// waitlist is a process's cache of the waiting jobs. Notifications name the units to read again, and the sweep adds any
// that were missed. Without it, each choice would search River's whole index, which grows with every job while any
// transaction in the warehouse stays open. The zero value is ready to use.
type waitlist struct {
	mu sync.Mutex
	// unread are the units whose jobs have changed, and discovered those that the sweep found waiting.
	unread, discovered []string
	announced          signal

	// Only the dispatcher touches the rest.
	byUnit         map[string][]*queued
	reread         scan
	backgroundSeen time.Time
}

func (w *waitlist) changed() signal {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.announced == nil {
		w.announced = newSignal()
	}
	return w.announced
}

// await returns after the next announcement, or after longest. It reports false if the context has ended.
func (w *waitlist) await(ctx context.Context, longest time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-w.changed():
	case <-time.After(longest):
	}
	return ctx.Err() == nil
}

// announce asks for these units' jobs to be read again, and for a new choice.
func (w *waitlist) announce(units ...string) {
	w.mu.Lock()
	w.unread = append(w.unread, units...)
	w.mu.Unlock()
	w.changed().raise()
}

// discover notes units that have waiting jobs, for the next time that all are read.
func (w *waitlist) discover(units []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.discovered = units
}

// remove forgets a job that was chosen. If it did not start, its unit's jobs are out of date, and are read again shortly.
func (w *waitlist) remove(j *queued, started bool) {
	unit := j.Args.Unit
	w.byUnit[unit] = slices.DeleteFunc(w.byUnit[unit], func(other *queued) bool { return other == j })
	if !started || len(w.byUnit[unit]) == 0 {
		delete(w.byUnit, unit)
	}
	if !started {
		time.AfterFunc(refusalPause, func() { w.announce(unit) })
	}
}

// hasNoJob reports whether a unit has been read since it was last announced, and has no job left to start.
func (w *waitlist) hasNoJob(unit string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.byUnit[unit]) == 0 && !slices.Contains(w.unread, unit)
}

// due returns the units to read now. Those are the ones that have changed or, if all is set, every unit that may have a
// job.
func (w *waitlist) due(all bool) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	units := w.unread
	w.unread = nil
	if all {
		units = slices.AppendSeq(append(units, w.discovered...), maps.Keys(w.byUnit))
		w.discovered = nil
	}
	return units
}

// read brings the list up to date, and returns it with the jobs that have started. Those are read only if a job waits.
func (w *waitlist) read(ctx context.Context, pool *pgxpool.Pool, conf *loaded, isDaemon bool) (s situation, err error) {
	began, all := time.Now(), w.reread.wait() <= 0
	if err := w.readUnits(ctx, pool, w.due(all), conf, isDaemon); err != nil {
		return s, err
	}
	if all {
		w.reread.done(began, longestRereadPause)
	}
	s.waiting = w.all()
	if len(s.waiting) == 0 {
		return s, nil
	}
	var statements pgx.Batch
	statements.Queue(selectQueued + `(array(select unnest(queues) from rowmill.process))`).Query(collect(&s.started, pgx.RowToAddrOfStructByPos[queued]))
	statements.Queue(`select clock_timestamp()`).QueryRow(func(row pgx.Row) error { return row.Scan(&s.now) })
	if err := pool.SendBatch(ctx, &statements).Close(); err != nil {
		return s, err
	}
	if slices.ContainsFunc(s.started, func(j *queued) bool { return j.Metadata.Background }) {
		w.backgroundSeen = s.now
	}
	s.backgroundSeen = w.backgroundSeen
	if units := orderOf(s).outdated(); units != nil {
		err = w.readUnits(ctx, pool, units, conf, isDaemon)
		s.waiting = w.all()
	}
	return s, err
}

func (w *waitlist) all() (jobs []*queued) {
	for _, ofUnit := range w.byUnit {
		jobs = append(jobs, ofUnit...)
	}
	return jobs
}

func (w *waitlist) readUnits(ctx context.Context, pool *pgxpool.Pool, units []string, conf *loaded, isDaemon bool) error {
	if len(units) == 0 {
		return nil
	}
	slices.Sort(units)
	units = slices.Compact(units)
	const queues = `(array(select rowmill.queue_of(unnest($1::text[]))))`
	var (
		jobs        []*queued
		held        []ahead
		definitions []inForce
		statements  pgx.Batch
	)
	statements.Queue(selectQueued+queues, units).Query(collect(&jobs, pgx.RowToAddrOfStructByPos[queued]))
	statements.Queue(`select id, ahead, ahead_unit from rowmill.jobs_ahead`+queues, units).Query(collect(&held, pgx.RowToStructByPos[ahead]))
	statements.Queue(selectInForce+`where name = any ($1) or unit = any ($1)`, units, !isDaemon).Query(collect(&definitions, pgx.RowToStructByPos[inForce]))
	if err := pool.SendBatch(ctx, &statements).Close(); err != nil {
		w.readLater(units...)
		return err
	}
	aheadOf := map[int64]ahead{}
	for _, row := range held {
		aheadOf[row.ID] = row
	}
	for _, j := range jobs {
		j.ahead = aheadOf[j.ID]
	}
	w.replace(units, jobs, byName(definitions), conf)
	return nil
}

func (w *waitlist) readLater(units ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unread = append(w.unread, units...)
}

// replace sets the units' jobs to those just read.
func (w *waitlist) replace(units []string, jobs []*queued, definitions map[string]inForce, conf *loaded) {
	if w.byUnit == nil {
		w.byUnit = map[string][]*queued{}
	}
	for _, unit := range units {
		delete(w.byUnit, unit)
	}
	for _, j := range jobs {
		j.unit = definitions[j.Args.Unit]
		j.workable = j.Kind == Revert || conf.mayWork(j.Args.Unit, definitions)
		j.stale, j.background = isStale(j, definitions), conf.isBackground(j)
		w.byUnit[j.Args.Unit] = append(w.byUnit[j.Args.Unit], j)
		if j.Running {
			// River is about to end the attempt, and does not announce that.
			w.readLater(j.Args.Unit)
		}
	}
}

// mayWork reports whether this config has the definition that is in force for a dataset, or for a group and all its
// members. In a command it reports false if a daemon has that definition, since the daemon then does the work.
func (l *loaded) mayWork(name string, definitions map[string]inForce) bool {
	outdated := func(name string) bool {
		own, current := l.definitions[name], definitions[name]
		return own == nil || own.Hash != current.Hash || current.Renamed || current.HasDaemon
	}
	group := l.Groups[name]
	return !outdated(name) && (group == nil || !slices.ContainsFunc(group.Members, outdated))
}

func byName(definitions []inForce) map[string]inForce {
	named := make(map[string]inForce, len(definitions))
	for _, d := range definitions {
		named[d.Name] = d
	}
	return named
}

func collect[T any](into *[]T, scan pgx.RowToFunc[T]) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*into, err = pgx.CollectRows(rows, scan)
		return err
	}
}
