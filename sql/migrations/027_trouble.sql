-- Why a daemon refused its config, and since when a kind of work has been failing.

-- +goose Up
alter table rowmill.process add config_error text, add config_refused_at timestamptz;
comment on column rowmill.process.config_error is 'It is kept with the process, so that only that process clears it, and it ends when the process does.';

create or replace view rowmill.daemons as
select p.id, p.conf, nullif(p.loaded_at, '-infinity') as loaded_at, p.seen_at,
       count(d.name) as datasets, count(*) filter (where o.hash <> d.hash and o.location = d.location) as outdated_datasets,
       p.seen_at > now() - interval '3 seconds'
           or p.seen_at > now() - interval '1 minute' and exists (select from pg_stat_activity where application_name = p.id) as alive,
       coalesce(array_agg(d.name order by d.name) filter (where o.location <> d.location), '{}') as source_elsewhere,
       p.config_error, p.config_refused_at
from rowmill.process p
left join rowmill.offer o on o.process = p.id
left join rowmill.definition d on d.name = o.name and not d.is_group
where p.daemon
group by p.id;
comment on column rowmill.daemons.config_error is 'Why the daemon refused the config that it last read, and still runs the one from loaded_at. NULL if it took that config.';

-- rowmill.record_failure leaves this column alone when it replaces an earlier failure.
alter table rowmill.failure add since timestamptz not null default now();
comment on column rowmill.failure.since is 'When the first of these failures in a row happened.';

update rowmill.failure f
set since = least(f.failed_at, (
    select min(b.finished_at) from rowmill.batch b
    where b.dataset = f.name and b.kind = f.kind and b.status in ('failed', 'held') and b.id > (
        select coalesce(max(id), 0) from rowmill.batch where dataset = f.name and kind in (f.kind, 'full') and status in ('succeeded', 'reverted'))));

create or replace function rowmill.move_failures(old_name text, new_name text) returns void language sql as
$$  with moved as (delete from rowmill.failure where name = old_name returning *)
    insert into rowmill.failure select new_name, kind, error, failed_at, job, configured, since from moved on conflict do nothing $$;

-- The first release recorded a cancellation in its job queue's own words.
update rowmill.batch set error = 'cancelled' where status = 'cancelled' and error like 'cancelled: JobCancelError%';
