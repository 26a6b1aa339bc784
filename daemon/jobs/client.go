package jobs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/rivertype"

	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/drivers"
)

// Client asks the daemons for refreshes, and waits for them. Unlike a Process it has no config and works no job.
// It uses only the views and functions that the manual grants to an operator.
//
// A request joins only a job that has yet to start, so a job that a Client waits for reads its source after it was asked for.
type Client struct {
	Pool *pgxpool.Pool
	// Patience is how long a job may be without a daemon, as while one restarts, before the client stops waiting.
	Patience time.Duration
	// Report is called with the jobs' statuses each time that they are read.
	Report func([]Status) error

	// open has the jobs that have not ended, each with when it was last seen to have a daemon.
	open map[int64]time.Time
	// completed are the units whose jobs have completed.
	completed []string
}

// Do queues a job for each of the request's names, and follows them, and the jobs that they queue, to their end.
// If no running daemon has one of the names, it queues nothing. If it stops early, the jobs stay, and Open lists them.
func (c *Client) Do(ctx context.Context, request Request) error {
	c.open = map[int64]time.Time{}
	if err := c.run(ctx, request); err != nil {
		return err
	}
	return refreshUnsettled(ctx, c.Pool, &c.completed, func(names []string) error { return c.run(ctx, Request{Kind: Refresh, Names: names}) })
}

// Open lists the jobs that had not ended when Do returned.
func (c *Client) Open() []int64 { return slices.Sorted(maps.Keys(c.open)) }

func (c *Client) run(ctx context.Context, request Request) error {
	if err := c.queue(ctx, request); err != nil {
		return err
	}
	for poll, reached := firstPoll, time.Now(); len(c.open) > 0; poll = min(poll+poll/4, slowestPoll) {
		if !drivers.Sleep(ctx, max(poll, time.Duration(len(c.open))*lookPausePerItem)) {
			return ctx.Err()
		}
		statuses, err := readPublicStatuses(ctx, c.Pool, c.Open())
		if warehouse.IsDown(err) && time.Since(reached) < frozenAfter {
			continue
		}
		if err != nil {
			return err
		}
		reached = time.Now()
		deserted := c.note(statuses)
		if err := c.Report(statuses); err != nil {
			return err
		}
		if deserted != nil {
			return fmt.Errorf("no running daemon has had %s for %s", SomeOf(deserted), c.Patience)
		}
	}
	return nil
}

// queue commits the request's jobs only if a daemon can work each of them.
func (c *Client) queue(ctx context.Context, request Request) error {
	call, arguments, err := callFor(request)
	if err != nil {
		return err
	}
	tx, err := c.Pool.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback(context.WithoutCancel(ctx)) //nolint:errcheck // It fails after the commit.
	var queued []int64
	if err := tx.QueryRow(ctx, `select array(select `+call+` from unnest($1::text[]) name)`, arguments...).Scan(&queued); err != nil {
		return err
	}
	var (
		unclaimed []string
		anyDaemon bool
	)
	err = tx.QueryRow(ctx, `select array(select distinct dataset from rowmill.jobs where id = any ($1) and not has_daemon order by 1),
		exists (select from rowmill.daemons where alive)`, queued).Scan(&unclaimed, &anyDaemon)
	switch {
	case err != nil:
		return err
	case len(unclaimed) > 0 && !anyDaemon:
		return fmt.Errorf("%w: no daemon is running", ErrNotQueued)
	case len(unclaimed) > 0:
		return fmt.Errorf("%w: no running daemon has %s", ErrNotQueued, SomeOf(unclaimed))
	}
	// An interrupt in the middle of the commit would leave it unknown whether there are jobs.
	committing, cancel := context.WithTimeout(context.WithoutCancel(ctx), statementTimeout)
	defer cancel()
	if err := tx.Commit(committing); err != nil {
		return err
	}
	for _, job := range queued {
		c.open[job] = time.Now()
	}
	return nil
}

// ErrNotQueued means that a Client found no daemon to ask.
var ErrNotQueued = errors.New("nothing was queued")

// callFor returns the SQL that asks for one name's job. The first argument is the list of names.
func callFor(request Request) (call string, arguments []any, err error) {
	switch request.Kind {
	case Refresh, Full:
		return `rowmill.refresh(name, $2::boolean, $3::boolean)`, []any{request.Names, request.Kind == Full, request.Force}, nil
	case Reconcile:
		return `rowmill.reconcile(name)`, []any{request.Names}, nil
	case Backfill:
		return `rowmill.backfill(name, nullif($2, ''), nullif($3, ''), $4)`, []any{request.Names, request.From, request.To, request.Force}, nil
	default:
		return "", nil, fmt.Errorf("no SQL function queues a job of kind %q", request.Kind)
	}
}

// note replaces the jobs that have ended with what they queued. It returns the units whose jobs have been without a daemon for too long.
func (c *Client) note(statuses []Status) (deserted []string) {
	for _, status := range statuses {
		for _, job := range status.Queued {
			c.open[job] = time.Now()
		}
	}
	for _, status := range statuses {
		switch {
		case status.Ended():
			delete(c.open, status.Job)
		case !status.Unclaimed:
			c.open[status.Job] = time.Now()
		case time.Since(c.open[status.Job]) >= c.Patience:
			deserted = append(deserted, status.Unit)
		}
		if status.State == rivertype.JobStateCompleted && status.Kind != Deliver {
			c.completed = append(c.completed, status.Unit)
		}
	}
	return deserted
}

// readPublicStatuses is readStatuses for a role that may read only the public views.
func readPublicStatuses(ctx context.Context, pool *pgxpool.Pool, jobs []int64) ([]Status, error) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	rows, _ := pool.Query(ctx, `
		with running (progress) as materialized (
			select jsonb_object_agg(job_id, members) from (
				select job_id, jsonb_agg(jsonb_build_object('dataset', dataset, 'rows_read', rows_read) order by dataset) as members
				from rowmill.batches where status = 'running' and job_id is not null group by 1) by_job)
		select j.id as job, j.dataset as unit, j.kind, j.state, j.attempt, j.max_attempts, coalesce(ahead.last_error, j.last_error, '') as error,
		       coalesce(j.blocked_by, '') as blocker, coalesce(j.waits_for, '') as holder, not j.has_daemon as unclaimed,
		       greatest(coalesce(ahead.scheduled_at, j.scheduled_at) - now(), '0') as due_in,
		       j.batch_ids as batches, array_remove(j.delivery_job_ids || j.next_job_id, null) as queued,
		       (select progress from running) -> j.id::text as progress, coalesce(now() - j.started_at, '0') as elapsed
		from rowmill.jobs j
		-- Deliveries go in order, so one that waits behind another that has failed fares as that one does.
		left join lateral (
			select w.last_error, w.scheduled_at from rowmill.jobs w
			where j.kind = 'deliver' and j.state = 'available' and w.kind = j.kind and w.dataset = j.dataset and w.id < j.id and w.state = 'retryable'
			limit 1
		) ahead on true
		where j.id = any ($1) order by j.id`, jobs)
	statuses, err := pgx.CollectRows(rows, pgx.RowToStructByNameLax[Status])
	if err == nil && len(statuses) < len(jobs) {
		return nil, errJobDeleted
	}
	return statuses, err
}
