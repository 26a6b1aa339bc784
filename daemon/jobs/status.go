package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/rivertype"
)

// Status is where a job stands. The State of one that waits for another attempt is retryable.
type Status struct {
	Job int64
	// Unit is the job's dataset or group.
	Unit        string
	Kind        Kind
	State       rivertype.JobState
	Attempt     int
	MaxAttempts int
	Error       string
	// Blocker is the session whose lock on a table the job waits for, or empty.
	Blocker string
	// Holder is the job or session that has the lock of the job's dataset, or empty.
	Holder string
	// Behind names the older job that must end before this one starts, as in "job 7 (revert)", or is empty.
	Behind string
	// DueIn is how long it is until the next attempt is due, or 0.
	DueIn time.Duration
	// Unclaimed says that no running process has the job's dataset or group.
	Unclaimed bool
	// Batches are those of the last attempt that ended.
	Batches []int64
	// Queued are the jobs that this one queued: a catch-up's next batch, and deliveries.
	Queued []int64
	// Progress has each dataset of a running job, and Elapsed is how long the job has run.
	Progress []Progress
	Elapsed  time.Duration
	// Rewind says that a revert also moves the cursor back.
	Rewind bool
	// Since says that a revert takes back all batches since a time.
	Since bool
	// Earlier says that the job is another request's, which the command worked because it was ahead of its own.
	Earlier bool `db:"-"`
}

// Progress is how far a running job has come with one dataset.
type Progress struct {
	Dataset string `json:"dataset"`
	Rows    int64  `json:"rows_read"`
	// Expected is how many rows it will likely read, or 0.
	Expected int64 `json:"expected"`
}

// Ended reports whether a command should stop waiting for the job. It does not wait for a delivery whose endpoint is
// down.
func (s Status) Ended() bool {
	switch s.State {
	case rivertype.JobStateCompleted, rivertype.JobStateDiscarded, rivertype.JobStateCancelled:
		return true
	default:
		return s.Kind == Deliver && (s.Unclaimed || s.Error != "" && s.DueIn > 0)
	}
}

var errJobDeleted = errors.New("a job was deleted from the queue; see rowmill.batches for what became of it")

// readStatuses returns the statuses of some jobs, in the order of their ids.
func readStatuses(ctx context.Context, pool *pgxpool.Pool, jobs []int64) ([]Status, error) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	// A short command looks only once, when its jobs have completed. That spares it the full query, which is slow to plan.
	rows, _ := pool.Query(ctx, `
		select job, args ->> 'unit' as unit, kind, shown_state as state, attempt, max_attempts, coalesce(last_error, '') as error,
		       batch_ids as batches, array_remove(delivery_job_ids || next_job_id, null) as queued,
		       args @> '{"rewind": true}' as rewind, args ? 'since' as since
		from rowmill.job where job = any ($1) and shown_state = 'completed' order by job`, jobs)
	completed, err := pgx.CollectRows(rows, pgx.RowToStructByNameLax[Status])
	if err != nil || len(completed) == len(jobs) {
		return completed, err
	}
	return readFullStatuses(ctx, pool, jobs)
}

// readFullStatuses also tells what each job waits for, and how far it has come.
func readFullStatuses(ctx context.Context, pool *pgxpool.Pool, jobs []int64) ([]Status, error) {
	// The planner cannot estimate the number of jobs, and might join two lists of them by nested loops. So one list is
	// made into a JSON object.
	rows, _ := pool.Query(ctx, `
		with held (behind) as materialized (
			select jsonb_object_agg(id, 'job ' || ahead || ' (' || ahead_kind || ')') from rowmill.jobs_ahead(array(
				select distinct rowmill.queue_of(args ->> 'unit') from rowmill.job where job = any ($1) and shown_state = 'available'))),
		holders (waits) as materialized (select jsonb_object_agg(id, waits_for) from rowmill.jobs where id = any ($1))
		select j.job, j.unit, j.kind, j.shown_state, j.attempt, j.max_attempts, coalesce(ahead.error, last_error, ''), coalesce(j.blocked_by, ''),
		       coalesce((select waits from holders) ->> j.job::text, ''),
		       coalesce((select behind from held) ->> j.id::text, ''),
		       greatest(coalesce(ahead.due_at, j.scheduled_at) - now(), '0'),
		       not exists (select from rowmill.offer where name = j.unit), batch_ids, array_remove(delivery_job_ids || next_job_id, null),
		       (select json_agg(p) from (
		            select name as dataset, (rowmill.progress(name)).* from jsonb_array_elements_text(j.args -> 'datasets') name
		            where j.shown_state = 'running' order by 1) p),
		       coalesce(now() - j.attempted_at, '0'), j.args @> '{"rewind": true}', j.args ? 'since'
		from (select *, args ->> 'unit' as unit from rowmill.job where job = any ($1)) j
		-- Deliveries go in order, so one that waits behind another fares as that one does, once that has been tried since.
		left join lateral (
			select w.metadata ->> 'last_error' as error, w.scheduled_at as due_at from rowmill.unfinished_job w
			where j.kind = 'deliver' and j.finished_at is null and w.queue = rowmill.queue_of(j.unit) and w.kind = j.kind and w.job < j.job and not w.metadata ? 'cancelled_at'
			  and (w.attempted_at > j.scheduled_at or (w.metadata ->> 'not_before')::timestamptz > now())
			limit 1
		) ahead on true
		order by j.job`, jobs)
	statuses, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Status])
	if err == nil && len(statuses) < len(jobs) {
		return nil, errJobDeleted
	}
	return statuses, err
}
