package statuspage

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/daemon/warehouse"
)

// failure is what a failing dataset's page says besides the error. What is not known is nil.
type failure struct {
	Since *time.Time
	// IsRunning says that another attempt is under way.
	IsRunning bool
	// RetryAt is when the job that waits is due, and ScheduledAt when a schedule will queue another.
	RetryAt, ScheduledAt *time.Time
	// IsOfLog says that the dataset's log cannot be followed, which a daemon retries without a job.
	IsOfLog bool
}

// selectFailure reads a failure. Its "since" tries the causes in the same order as the view rowmill.datasets.
const selectFailure = `
	select coalesce(
	           case when log.fault is not null then log.aside_since when log.error is not null then log.seen_at end,
	           (select min(since) from rowmill.failure where name in ($1, $2) and kind = facts.failed_kind),
	           (select finished_at from rowmill.batch where facts.failed_kind is not null and dataset >= $1 and dataset <= $1 and status in ('failed', 'held')
	            order by dataset desc, id desc limit 1)) as since,
	       coalesce(job.state = 'running', false) as is_running,
	       job.scheduled_at as retry_at,
	       (select due_at from rowmill.timer where kind = facts.failed_kind and name = case kind when 'refresh' then $2 else $1 end) as scheduled_at,
	       coalesce(log.fault, log.error) is not null as is_of_log
	from rowmill.dataset_facts facts
	left join (select * from rowmill.followed join rowmill.log using (source)) log on log.dataset = facts.name
	left join lateral (
	    select state, scheduled_at from rowmill.unfinished_job
	    where unit in ($1, $2) and not metadata ? 'cancelled_at' and (kind = facts.failed_kind or metadata ->> 'blocker' is not null)
	    order by state <> 'running', place limit 1
	) job on true
	where facts.name = $1`

func (s *site) failureOf(ctx context.Context, d warehouse.Dataset) (*failure, error) {
	rows, _ := s.Warehouse.Query(ctx, selectFailure, d.Name, d.Unit())
	return pgx.CollectOneRow(rows, pgx.RowToAddrOfStructByName[failure])
}
