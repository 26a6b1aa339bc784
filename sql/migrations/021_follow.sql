-- The logs that are followed, and how each followed table stands to its log.

-- +goose Up
create table rowmill.log (
    source         text primary key,
    name           text not null,
    removal        text not null,
    checkpoint     jsonb not null default '{}',
    members        text,
    asked_at       timestamptz,
    complete_to    timestamptz,
    seen_at        timestamptz not null default now(),
    lag            interval not null default '0',
    retained_bytes bigint,
    is_continuous  boolean not null,
    is_left_over   boolean not null default false,
    error          text,
    failed_at      timestamptz
) with (fillfactor = 20);
comment on table rowmill.log is 'Internal. Each source whose log is followed. Read it through rowmill.logs.';
comment on column rowmill.log.checkpoint is 'Where reading goes on from. It commits with the rows.';
comment on column rowmill.log.members is 'A hash of the definitions that the log was last read for.';
comment on column rowmill.log.asked_at is 'The latest time up to which someone waits for the log to be read.';
comment on column rowmill.log.complete_to is 'Every transaction that had committed by then is in the tables, or in their backlogs.';
comment on column rowmill.log.lag is 'As it was at seen_at.';
comment on column rowmill.log.is_continuous is 'A daemon has followed it, so it is late if none does.';

create function rowmill.log_lock_key(source text) returns bigint language sql immutable
return hashtextextended('rowmill log ' || source, 0);
comment on function rowmill.log_lock_key is 'Internal. The advisory lock of the session that reads a source''s log.';

create sequence rowmill.follow_epoch;
comment on sequence rowmill.follow_epoch is 'Internal. See rowmill.followed.epoch.';

create table rowmill.followed (
    dataset      text primary key,
    source       text not null references rowmill.log on delete cascade,
    shape        text not null,
    upkeep       text not null,
    table_in_log jsonb,
    fault        text,
    revised_at   timestamptz not null default now(),
    is_in_step   boolean not null default false,
    reason       text,
    aside_since  timestamptz default now(),
    epoch        bigint not null default nextval('rowmill.follow_epoch'),
    snapshot     jsonb not null default '{}',
    version_time timestamptz
);
create index followed_source on rowmill.followed (source);
comment on table rowmill.followed is 'Internal. Each dataset that follows a log.';
comment on column rowmill.followed.shape is 'A hash of the keys that decide what becomes of a logged row. upkeep is one of the keys that only a comparison acts on.';
comment on column rowmill.followed.table_in_log is 'The source''s table, as its changes are decoded.';
comment on column rowmill.followed.is_in_step is 'The table takes the log''s changes. Otherwise they are dropped until it has been compared with its source.';
comment on column rowmill.followed.reason is 'Why the table is to be compared with its source, or NULL.';
comment on column rowmill.followed.epoch is 'Changes whenever the table falls out of step or into doubt, so that a comparison that began before cannot put it back.';
comment on column rowmill.followed.snapshot is 'The transactions that the table''s last comparison saw, which are passed over in the log.';
comment on column rowmill.followed.version_time is 'The latest time by which a version was dated.';

create table rowmill.backlog (
    dataset  text   not null references rowmill.followed on delete cascade,
    id       bigint generated always as identity,
    saved_at timestamptz not null default now(),
    piece    bytea  not null,
    primary key (dataset, id)
);
alter table rowmill.backlog alter piece set storage external;
comment on table rowmill.backlog is 'Internal. The changes of a followed table that wait while it is being loaded, or is locked.';

alter table rowmill.batch add is_followed boolean not null default false, add reason text;
create or replace view rowmill.batches as
select id, dataset, status, kind, trigger, strategy, target, started_at, finished_at,
       rows_read, rows_inserted, rows_updated, rows_deleted, rows_rejected, rows_mended,
       cursor_from, cursor_to, error, job_id, used_by, used_at, undo_until, rows_rechecked, rows_filled, parents_not_found, reason
from rowmill.batch;
comment on column rowmill.batches.reason is 'Why a table that follows a log was compared with its source.';

-- +goose StatementBegin
create function rowmill.enrol(dataset_name text, source_name text, shape_now text, upkeep_now text) returns rowmill.followed language plpgsql as $$
declare
    f rowmill.followed;
begin
    select * into f from rowmill.followed where dataset = dataset_name;
    if not found then
        insert into rowmill.followed (dataset, source, shape, upkeep, reason)
        values (dataset_name, source_name, shape_now, upkeep_now, 'it began to follow the log') returning * into f;
    elsif f.shape <> shape_now then
        delete from rowmill.backlog where dataset = dataset_name;
        update rowmill.followed
        set source = source_name, shape = shape_now, upkeep = upkeep_now, table_in_log = null, fault = null, revised_at = now(), is_in_step = false,
            reason = 'its definition changed', aside_since = coalesce(aside_since, now()), epoch = default
        where dataset = dataset_name returning * into f;
    elsif f.upkeep <> upkeep_now then
        update rowmill.followed set upkeep = upkeep_now, revised_at = now(), reason = coalesce(reason, 'its definition changed')
        where dataset = dataset_name returning * into f;
    end if;
    return f;
end $$;
-- +goose StatementEnd
comment on function rowmill.enrol is 'Internal. Notes that a dataset follows a log under a definition.';

create function rowmill.may_have_lost_table(dataset_name text) returns boolean language sql stable as
$$  select c.oid is null or c.relkind = 'r' and c.reltuples <= 0 and pg_stat_get_live_tuples(c.oid) = 0
                            and s.state ? 'filled' and c.relfilenode::text <> s.state ->> 'storage'
    from rowmill.dataset_state s
    left join rowmill.managed_table m on m.id = s.table_id
    left join pg_class c on c.oid = m.relation
    where s.dataset = dataset_name $$;
comment on function rowmill.may_have_lost_table is 'Internal. Whether a dataset''s table looks dropped or truncated. It locks no table, and a refresh finds out for certain.';

-- +goose StatementBegin
create function rowmill.queue_comparisons(source_name text) returns void language plpgsql set jit = off as $$
begin
    -- After a failure, the wait is a quarter of the time that the table has been out of step, from 5 seconds to 15 minutes.
    perform rowmill.enqueue(due.dataset, 'refresh', 'schedule')
    from (
        select f.dataset from rowmill.followed f
        join rowmill.definition d on d.name = f.dataset and d.enabled and not (d.paused or d.removed or d.renamed)
        left join rowmill.failure failed on failed.name = f.dataset and failed.kind = 'refresh'
        where f.source = source_name and f.fault is null and (f.reason is not null or failed.name is not null or rowmill.may_have_lost_table(f.dataset))
          and (failed.name is null or failed.failed_at < f.revised_at
               or failed.failed_at < now() - least(greatest((now() - coalesce(f.aside_since, f.revised_at)) / 4, '5 seconds'), '15 minutes'))
        offset 0
    ) due
    where not exists (select from rowmill.jobs_in(array[rowmill.queue_of(due.dataset)]) where kind = 'refresh' and not metadata ? 'cancelled_at')
      and due.dataset not in (select unit from rowmill.jobs_in(array(select unnest(queues) from rowmill.process)) where kind <> 'deliver');
end $$;
-- +goose StatementEnd
comment on function rowmill.queue_comparisons is 'Internal. Queues a refresh for each table of a log that needs one, and has none.';

-- +goose StatementBegin
create function rowmill.complete_follow_batches(datasets text[], age interval) returns setof rowmill.batch language plpgsql as $$
declare
    b rowmill.batch;
begin
    for b in
        update rowmill.batch set status = 'succeeded', finished_at = clock_timestamp()
        where id in (select id from rowmill.batch
                     where status = 'running' and kind = 'follow' and dataset = any (datasets) and started_at <= clock_timestamp() - age for no key update skip locked)
        returning *
    loop
        perform pg_notify('rowmill_batch', json_build_object('id', b.id, 'dataset', b.dataset, 'status', b.status,
            'target', b.target, 'rows_inserted', b.rows_inserted, 'rows_updated', b.rows_updated, 'rows_deleted', b.rows_deleted)::text);
        if b.rows_inserted + b.rows_updated + b.rows_deleted > 0 and (select sends and not removed from rowmill.definition where name = b.dataset) then
            insert into rowmill.notification (name, body)
            select b.dataset, json_build_object('name', b.dataset, 'batches', json_agg(figures))
            from (select b.id, b.dataset, b.status, b.kind, b.target, b.rows_read, b.rows_inserted, b.rows_updated, b.rows_deleted, b.rows_rejected) figures;
            perform rowmill.enqueue(b.dataset, 'deliver', 'schedule');
        end if;
        return next b;
    end loop;
end $$;
-- +goose StatementEnd
comment on function rowmill.complete_follow_batches is 'Internal. Completes the batches that a log''s commits have gone into for so long, and announces them.';

-- +goose StatementBegin
create or replace function rowmill.sweep(out taken integer, out waiting text[]) language plpgsql set enable_seqscan = off set jit = off as $$
declare
    job    record;
    orphan record;
begin
    set local synchronous_commit = off;
    taken := 0;
    waiting := '{}';
    -- A worker takes its job's lock just after the job is started, and holds it until just before River ends the attempt.
    for job in
        select id, unit, queue, state, metadata -> 'moved_at' as moved_at,
               greatest((metadata ->> 'moved_at')::timestamptz, attempted_at) < now() - interval '3 seconds' as old
        from rowmill.unfinished_job
    loop
        if job.queue like 'unit-%' and job.state <> 'running' then
            waiting := waiting || job.unit;
        elsif job.old and pg_try_advisory_xact_lock(rowmill.job_lock_key(job.id)) then
            -- The job may have moved on since the loop's query began.
            perform from rowmill.river_job
            where id = job.id and state::text = job.state::text and metadata -> 'moved_at' is not distinct from job.moved_at for update skip locked;
            continue when not found;
            perform rowmill.take_back(job.id);
            taken := taken + 1;
        end if;
    end loop;

    for orphan in select id, dataset, kind from rowmill.batch where status = 'running' and started_at < now() - interval '3 seconds' loop
        -- What a log's batch counts has committed, whatever became of its session.
        if orphan.kind = 'follow' then
            perform from rowmill.complete_follow_batches(array[orphan.dataset], '1 minute');
            continue;
        end if;
        continue when not pg_try_advisory_xact_lock(rowmill.lock_key(orphan.dataset));
        update rowmill.batch
        set status = 'failed', finished_at = now(), error = 'the process that ran the batch died or lost its connection'
        where id = (select id from rowmill.batch where id = orphan.id and status = 'running' for no key update skip locked);
    end loop;
end $$;
-- +goose StatementEnd

-- A followed dataset's job says when it was last asked for, so that one reading of the log can serve many jobs.
create or replace function rowmill.enqueue(unit_name text, job_kind text, cause text, options jsonb default '{}', retry_limit integer default null)
returns bigint language sql as
$$  select rowmill.enqueue_quietly(unit_name, job_kind, cause, options || case
               when exists (select from rowmill.offer where name = unit_name and definition ? 'follows')
               then jsonb_build_object('asked_at', to_char(clock_timestamp() at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')) else '{}' end, retry_limit)
    from rowmill.wake(unit_name) $$;

create function rowmill.follow_refusal(batch bigint) returns text language sql stable as
$$  select format('batch %s cannot be %%s, because "%s" follows its source''s log, or has since; to keep each version of a row, use strategy = "history"',
                  b.id, replace(b.dataset, '%', '%%'))
    from rowmill.committed_with(batch) b
    where exists (select from rowmill.followed where dataset = b.dataset)
       or exists (select from rowmill.batch l where l.dataset = b.dataset and l.id >= b.id and l.is_followed)
    limit 1 $$;
comment on function rowmill.follow_refusal is 'Internal. Why a log keeps a batch from being reverted or replayed, with a place for the verb, or NULL.';

alter function rowmill.revert_refusal rename to unfollowed_revert_refusal;
create function rowmill.revert_refusal(batch bigint, rewind boolean, force boolean) returns text language sql stable as
$$ select coalesce(format(rowmill.follow_refusal(batch), 'reverted'), rowmill.unfollowed_revert_refusal(batch, rewind, force)) $$;
comment on function rowmill.revert_refusal is 'Internal. Why a batch, with those that committed with it, cannot be reverted, or NULL if it can.';

alter function rowmill.replay_refusal rename to unfollowed_replay_refusal;
create function rowmill.replay_refusal(batch bigint) returns text language sql stable as
$$ select coalesce(format(rowmill.follow_refusal(batch), 'replayed'), rowmill.unfollowed_replay_refusal(batch)) $$;
comment on function rowmill.replay_refusal is 'Internal. Why a batch, with those that committed with it, cannot be replayed, or NULL if it can.';

-- A log that is being read is stored every ten seconds at least.
create view rowmill.logs as
select source, name, checkpoint ->> 'text' as position,
       case when not is_left_over then lag + case when seen_at < now() - interval '15 seconds' then now() - seen_at else '0' end end as lag,
       retained_bytes, seen_at, error, is_left_over as left_over, nullif(removal, '') as removal
from rowmill.log;
comment on view rowmill.logs is 'Each source whose log is followed, or whose replication slot is left over.';
comment on column rowmill.logs.name is 'The name of the replication slot, and of the publication unless the source names another.';
comment on column rowmill.logs.lag is 'How far the tables that are in step are behind the source.';
comment on column rowmill.logs.retained_bytes is 'How much log the source had to keep for rowmill at seen_at.';
comment on column rowmill.logs.left_over is 'No dataset follows it any more, and what was made at the source could not be removed.';
comment on column rowmill.logs.removal is 'The SQL that removes what was made at the source.';

create view rowmill.follow_facts as
select f.dataset, shown.position, f.reason, l.is_continuous, coalesce(f.fault, l.error) as error, f.fault is not null as has_fault,
       greatest(shown.lag, now() - f.aside_since, now() - waiting.saved_at) as lag,
       case when f.is_in_step and waiting.saved_at is null then l.seen_at - l.lag end as current_at
from rowmill.followed f
join rowmill.log l using (source)
join rowmill.logs shown using (source)
left join lateral (select saved_at from rowmill.backlog where dataset = f.dataset order by id limit 1) waiting on true;
comment on view rowmill.follow_facts is 'Internal. What a log adds to the health of its datasets.';

create or replace view rowmill.datasets as
select name, source, strategy, target, schedule, enabled, paused, removed, coalesce(log.position, cursor) as cursor, last_status, last_batch,
       succeeded_at as last_success_at, coalesce(log.error, facts.error) as last_error,
       next_run_at, due_since, kept_bytes, description, coalesce(tags, '{}') as tags, case when not removed then group_name end as "group", blocked_by,
       verdict[1] as health, verdict[2] as health_detail, compared_at as last_compared_at, stale_after,
       reconcile_schedule as reconcile, next_reconcile_at, rejected_rows, log.lag
from rowmill.dataset_facts facts
left join rowmill.follow_facts log on log.dataset = facts.name and not facts.removed
cross join lateral (select greatest(last_success_at, log.current_at)) latest (succeeded_at)
cross join lateral (select case
    when removed then array['removed', format('It is gone from the config. "rowmill forget %s" deletes its cursor and history.', name)]
    when not enabled then array['disabled', 'Its config has enabled = false.']
    when paused then array['paused', format('Its schedule is held until "rowmill resume %s".', name)]
    when blocked_by is not null then array['failing', format('It is waiting for a lock held by %s, and goes on once that is released.', blocked_by)]
    when log.has_fault then array['failing', 'Its table cannot be followed. Once the cause is fixed, a daemon loads it by itself.']
    when log.error is not null then array['failing', 'Its source''s log cannot be read. A daemon keeps trying, and misses nothing once it can.']
    when failed_kind is not null then array['failing', format(case failed_kind
        when 'refresh' then 'A refresh failed, and none has succeeded since. Once the cause is fixed, run "rowmill refresh %s".'
        when 'deletes' then 'A delete check failed, so the table may hold deleted rows. Once the cause is fixed, run "rowmill refresh %s --deletes".'
        when 'reconcile' then 'A reconcile failed, so the table may differ from its source. Once the cause is fixed, run "rowmill refresh %s --reconcile".'
        when 'deliver' then 'A delivery or notification failed, and is kept. A daemon tries again, and so does "rowmill refresh %s".'
        else 'Its last batch, of kind %2$s, failed. "rowmill batches %1$s" shows it.' end, name, failed_kind)]
    when due_since < now() - interval '15 minutes' then array['late',
        'A scheduled refresh has not succeeded 15 minutes after it fell due. See that a daemon is running, and what rowmill.jobs has waiting.']
    when log.is_continuous and log.lag > interval '15 minutes' then array['late',
        'It is more than 15 minutes behind its source''s log. See that a daemon is running, and what rowmill.jobs has waiting.']
    when coalesce(succeeded_at, added_at) + stale_after < now() then array['late',
        format('No refresh has succeeded within its stale_after. Check whatever starts its refreshes, or run "rowmill refresh %s".', name)]
    when log.reason is not null and succeeded_at is not null then array['incomplete',
        format('It is to be compared with its source, because %s. A daemon does that by itself, and so does "rowmill refresh %s".', log.reason, name)]
    when log.dataset is null and succeeded_at is not null and exists (
        select from rowmill.offer o join rowmill.process p on p.id = o.process where o.name = facts.name and p.daemon and o.definition ? 'follows') then array['incomplete',
        'It is to follow its source''s log, and no daemon has taken it on. All the followed datasets of a source must be in one config folder.']
    when incomplete <> '' then array['incomplete', incomplete]
    when is_all_reverted and log.dataset is null then array['incomplete',
        format('Every batch that loaded rows was reverted. "rowmill refresh %s --full" loads them again.', name)]
    when rejected_rows > 0 then array['rejects', format('%s kept out of the table for a bad value. The view rowmill.rejects says why.',
                                                        case rejected_rows when 1 then '1 row is' else rejected_rows || ' rows are' end)]
    when succeeded_at is null then array['new', format('It has not been loaded yet. "rowmill refresh %s" does that now.', name)]
    else array['ok', null] end) judged (verdict);
comment on column rowmill.datasets.lag is 'How far a table that follows a log is behind its source.';

revoke execute on function rowmill.log_lock_key, rowmill.enrol, rowmill.may_have_lost_table, rowmill.queue_comparisons, rowmill.complete_follow_batches,
    rowmill.follow_refusal, rowmill.revert_refusal, rowmill.replay_refusal from public;
