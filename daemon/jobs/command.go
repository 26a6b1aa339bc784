package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/riverqueue/river/rivertype"

	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/spec"
)

const (
	// reloadPatience is how long a command waits for a daemon to load the same definition, or to be found dead.
	reloadPatience = 4 * time.Second
	// otherDefinition is the SQLSTATE with which rowmill.register says that a daemon has another definition.
	otherDefinition = "42710"
	// permissionDenied is the SQLSTATE that a role gets from rowmill.register unless it is rowmill's own.
	permissionDenied = "42501"

	firstPoll, slowestPoll = 4 * time.Millisecond, 200 * time.Millisecond
	// lookPausePerItem is added to the pause between two looks for each open job and each running dataset, since a look
	// reads them all. Otherwise a command's time would grow with the square of its jobs, or of a group's members.
	lookPausePerItem = 500 * time.Microsecond
)

// errNotOwner means that a command which may do the work itself was run by another role than rowmill's own, such as an operator's.
var errNotOwner = errors.New(`this command may do the work itself, so it must connect as the role that owns the schema rowmill
An operator's role can ask a daemon instead, with "rowmill refresh --no-config", or in SQL with rowmill.revert, revert_since, replay or set_cursor`)

// Request is what a command asks for: one job for each unit.
type Request struct {
	Kind Kind
	// Names are the names of datasets and groups. A group and its members all stand for one job, but Force, a reconcile
	// and a backfill cover only the members that are named. A revert since a time takes one name, which the config need
	// not have.
	Names []string
	Options
	// Retries, if set, overrides the datasets' own.
	Retries *int
}

// Do queues the request's jobs, and waits until they and the jobs that they queue have ended. It works the jobs that no
// daemon can, and first any older jobs that those wait for. It calls report each time that it has read their statuses.
//
// If Do ends early, rowmill.abandon_jobs decides what becomes of the jobs.
func (p *Process) Do(ctx context.Context, request Request, report func([]Status) error) (err error) {
	if len(request.Names) == 0 {
		return nil
	}
	conf := p.loaded.Load()
	names := slices.Clone(request.Names)
	// The warehouse locks definitions in this order too.
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(conf.unitOf(a), conf.unitOf(b)) })
	names = slices.CompactFunc(names, func(a, b string) bool { return conf.unitOf(a) == conf.unitOf(b) })
	for _, name := range names {
		p.only = append(p.only, conf.unitOf(name))
	}
	if err := p.includeFormerMembers(ctx, conf); err != nil {
		return err
	}
	// A command aborts its runner, so it never waits this long.
	runner, err := p.NewRunner(time.Minute)
	if err != nil {
		return err
	}
	defer p.warmUp(ctx)()
	if err := p.offerWhenAgreed(ctx); err != nil {
		return err
	}
	// The workers must outlive ctx until their jobs are marked as cancelled. Otherwise the jobs would be put back in
	// the queue.
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	c := command{Process: p, runner: runner, open: map[int64]bool{}, earlier: map[int64]bool{}}
	var heartbeat sync.WaitGroup
	heartbeat.Go(func() { p.KeepAlive(working, func(error) {}) })
	defer func() {
		cleanup := context.WithoutCancel(ctx)
		if err != nil {
			err = cmp.Or(ctx.Err(), err)
			// A refusal is shown without its SQLSTATE only if it is not wrapped.
			if abandonErr := p.exec(cleanup, `select rowmill.abandon_jobs($1)`, p.ID); abandonErr != nil {
				err = errors.Join(err, abandonErr)
			}
		}
		warehouse.Warn(cleanup, p.Log, "could not stop the workers", runner.Abort(cleanup))
		stop()
		heartbeat.Wait()
		warehouse.Warn(cleanup, p.Log, "could not sign off", p.Leave(cleanup))
	}()

	if err := c.run(ctx, working, names, request, report); err != nil {
		return err
	}
	return c.settleChildren(ctx, working, request.Retries, report)
}

// run queues a request's job for each name, and follows them to their end.
func (c *command) run(ctx, working context.Context, names []string, request Request, report func([]Status) error) error {
	rows, _ := c.Control.Query(ctx, `select rowmill.request(name, $2, $3, $4::jsonb || jsonb_build_object('askers', array[$5], 'named', $6::text[]), $7)
		from unnest($1::text[]) name`, names, request.Kind, byCommand, request.Options, c.ID, request.Names, request.Retries)
	queued, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return err
	}
	for _, job := range queued {
		c.open[job] = true
	}
	return c.follow(ctx, working, report)
}

// includeFormerMembers makes the command also offer the datasets that have left its groups, so that their waiting jobs
// move to their new units.
func (p *Process) includeFormerMembers(ctx context.Context, conf *loaded) error {
	if !slices.ContainsFunc(p.only, func(unit string) bool { return conf.Groups[unit] != nil }) {
		return nil
	}
	var members []string
	err := p.Control.QueryRow(ctx, `select array(select name from rowmill.definition where group_name = any ($1) and not removed)`, p.only).Scan(&members)
	for _, name := range members {
		p.only = append(p.only, conf.unitOf(name))
	}
	slices.Sort(p.only)
	p.only = slices.Compact(p.only)
	return err
}

func (p *Process) offerWhenAgreed(ctx context.Context) error {
	for began := time.Now(); ; {
		err := p.Offer(ctx)
		refusal, ok := errors.AsType[*pgconn.PgError](err)
		if ok && refusal.Code == permissionDenied {
			return errNotOwner
		}
		if !ok || refusal.Code != otherDefinition || time.Since(began) > reloadPatience || !drivers.Sleep(ctx, slowestPoll) {
			return err
		}
	}
}

// command is the state of one call of Do.
type command struct {
	*Process
	runner *Runner
	// open are the jobs that have not ended.
	open map[int64]bool
	// earlier are the jobs of other requests that were started here, and have not ended. Each is true while it runs.
	earlier map[int64]bool
	// running is the number of datasets whose jobs ran at the last look.
	running int
	// completed are the units whose jobs have completed.
	completed []string
	// working is set once River has been started. A command whose jobs a daemon works never starts it.
	working bool
}

func (c *command) follow(ctx, working context.Context, report func([]Status) error) error {
	c.announceUnits()
	for poll, reached := firstPoll, time.Now(); c.isFollowing(); poll = min(poll+poll/4, slowestPoll) {
		started, err := c.start(working)
		if err != nil && !warehouse.IsDown(err) {
			return err
		}
		if started > 0 {
			// A worker says when it is done. Polling would only open another connection.
			poll = slowestPoll
		}
		pause := poll
		if started+len(c.attempts.list()) >= len(c.open) {
			// Every job runs here, so until one ends, only the heartbeat changes their statuses.
			pause = beatEvery
		}
		select {
		case <-c.runner.worked:
			poll = firstPoll
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
		if time.Since(reached) < time.Duration(len(c.open)+c.running)*lookPausePerItem {
			continue
		}

		c.announceUnits()
		statuses, err := c.look(ctx)
		if warehouse.IsDown(err) && time.Since(reached) < frozenAfter {
			continue
		}
		if err != nil {
			return err
		}
		reached = time.Now()
		if err := report(statuses); err != nil {
			return err
		}
	}
	return nil
}

func (c *command) isFollowing() bool {
	return len(c.open) > 0 || slices.Contains(slices.Collect(maps.Values(c.earlier)), true)
}

// refuseEndlessWait returns an error if one of a command's jobs waits for a job that no running process can work.
func refuseEndlessWait(s situation) error {
	order := orderOf(s)
	for _, j := range s.waiting {
		if !j.wanted || !j.workable || !j.isLive() {
			continue
		}
		if first := order.first(j); first != nil && !first.workable && !first.unit.HasProcess {
			remedy := fmt.Sprintf(`drop it with "rowmill cancel %s"`, spec.ShellWord(first.Args.Unit))
			if first.unit.Enabled {
				remedy = fmt.Sprintf(`run "rowmill refresh %s" or a daemon to work it, or %s`, spec.ShellWord(first.Args.Unit), remedy)
			}
			return fmt.Errorf("job %d (%s) of %q was asked for earlier and goes first, but no running process has that dataset or group; %s",
				first.Job, first.Kind, first.Args.Unit, remedy)
		}
	}
	return nil
}

// announceUnits has the waiting jobs of the command's units read again, since a command does not LISTEN for
// notifications.
func (c *command) announceUnits() {
	conf := c.loaded.Load()
	for _, unit := range c.only {
		c.waitlist.announce(unit)
		if group := conf.Groups[unit]; group != nil {
			// A member's deliveries wait under its own name.
			c.waitlist.announce(group.Members...)
		}
	}
}

// start has River work those of the open jobs that may start here, and returns how many it started.
func (c *command) start(ctx context.Context) (int, error) {
	started, err := c.runner.dispatch(ctx, func(j *queued) bool { return c.open[j.Job] })
	for _, j := range started {
		if !c.open[j.Job] && j.Kind != Deliver {
			c.earlier[j.Job] = true
		}
	}
	if err != nil || len(started) == 0 || c.working {
		return len(started), err
	}
	c.connectEarly(ctx, started)
	if err := c.runner.Start(ctx); err != nil {
		return 0, err
	}
	c.working = true
	return len(started), nil
}

// look reads the statuses of the open and the earlier jobs. An open job that has ended is replaced by the jobs that it
// queued.
func (c *command) look(ctx context.Context) ([]Status, error) {
	followed := maps.Clone(c.earlier)
	maps.Copy(followed, c.open)
	statuses, err := readStatuses(ctx, c.Control, slices.Collect(maps.Keys(followed)))
	if err != nil {
		return nil, err
	}
	c.running = 0
	for i := range statuses {
		c.running += len(statuses[i].Progress)
		statuses[i].Earlier = !c.open[statuses[i].Job]
	}
	clear(c.open)
	clear(c.earlier)
	for _, status := range statuses {
		if status.Earlier {
			continue
		}
		if status.State == rivertype.JobStateCompleted && status.Kind != Deliver {
			c.completed = append(c.completed, status.Unit)
		}
		for _, job := range status.Queued {
			c.open[job] = true
		}
	}
	for _, status := range statuses {
		switch {
		case status.Ended():
		case status.Earlier:
			c.earlier[status.Job] = status.State == rivertype.JobStateRunning
		default:
			c.open[status.Job] = true
			// The config does not always tell a job's unit. A revert has none, and a job may be reassigned.
			c.waitlist.announce(status.Unit)
		}
	}
	return statuses, nil
}
