-- A waiting job names whoever has its dataset's lock. The public views gain what a command with no config needs to follow a job.

-- +goose Up
-- It does not call rowmill.jobs_in, since the reader of a view needs a grant of its own for each function in it.
create view rowmill.started_job as
select job, unit, kind, args, attempted_at, p.id as process
from rowmill.process p, unnest(p.queues) listed (name), lateral (select * from rowmill.unfinished_job where queue = listed.name offset 0) j
where state = 'running';
comment on view rowmill.started_job is 'Internal. The running jobs, each with the process that works it.';

create or replace view rowmill.jobs as
select job as id, args ->> 'unit' as dataset, kind, shown_state as state,
       attempt, max_attempts, args ->> 'trigger' as trigger, scheduled_at,
       attempted_at as started_at, finished_at, attempted_by[cardinality(attempted_by)] as process, last_error,
       batch_ids[1] as batch_id, next_job_id, delivery_job_ids[1] as delivery_job_id, batch_ids, delivery_job_ids, blocked_by,
       -- A delivery takes no lock of its dataset. The subquery does not depend on j, so it runs once however many jobs wait.
       case when shown_state in ('available', 'retryable') and kind <> 'deliver' then coalesce(
           (select jsonb_object_agg(s.unit, format('job %s (%s), which "%s" has worked since %s', s.job, s.kind, s.process,
                                                   to_char(s.attempted_at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"')))
            from rowmill.started_job s where s.kind <> 'deliver' and s.attempted_at is not null) ->> (args ->> 'unit'),
           -- A job that found the lock taken tries again each second, so an older note is out of date.
           case when scheduled_at > now() - interval '3 seconds' then metadata ->> 'holder' end) end as waits_for,
       -- A daemon that is stopping offers nothing, and still finishes what it has begun.
       case when finished_at is null then
           exists (select from rowmill.offer o join rowmill.definition d using (name, hash)
                   where o.name = j.args ->> 'unit' and o.process = any (array(select id from rowmill.daemons where alive)))
           or state = 'running' and attempted_by[cardinality(attempted_by)] = any (array(select id from rowmill.daemons where alive)) end is true as has_daemon
from rowmill.job j;
comment on column rowmill.jobs.waits_for is 'The job or session that has the dataset''s lock, while this job waits for it.';
comment on column rowmill.jobs.has_daemon is 'The job has not ended, and a running daemon works it or has its dataset.';

create or replace view rowmill.logs as
select source, name, checkpoint ->> 'text' as position,
       case when not is_left_over then lag + case when seen_at < now() - interval '15 seconds' then now() - seen_at else '0' end end as lag,
       retained_bytes, seen_at, error, is_left_over as left_over, nullif(removal, '') as removal,
       array(select f.dataset from rowmill.followed f join rowmill.dataset_state using (dataset) join rowmill.managed_table m on m.id = table_id
             where f.source = log.source and f.reason is not null and exists (select from pg_constraint where conrelid = m.relation and contype = 'f')
             order by f.dataset) as unsettled
from rowmill.log;
comment on column rowmill.logs.unsettled is 'The datasets that are to be compared with the source, and whose tables have a foreign key that may have changed them.';
