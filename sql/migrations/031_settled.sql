-- Settling a held batch clears the failures that it caused, and a full refresh makes up for a revert even if it finds no rows.
-- A dataset is also incomplete if its only load was held, and then discarded by a revert.

-- +goose Up
alter table rowmill.batch add stopped_by bigint;
comment on column rowmill.batch.stopped_by is 'The held batch that this one failed to replay, before it read anything itself.';

-- +goose StatementBegin
create or replace function rowmill.record_work(job_kind text, began timestamptz, names text[], compared text[], batches bigint[]) returns void language plpgsql as $$
begin
    if job_kind in ('refresh', 'full') then
        insert into rowmill.last_success as s select name, began, statement_timestamp(), case when name = any (compared) then began end from unnest(names) name
        on conflict (name) do update
        set started_at = excluded.started_at, finished_at = excluded.finished_at, compared_at = coalesce(excluded.compared_at, s.compared_at);
    elsif compared <> '{}' then
        update rowmill.last_success set compared_at = began where name = any (compared);
    end if;

    if job_kind in ('revert', 'replay') then
        -- Either one settles the batch that a refresh left held, and so the failure of any refresh that this batch stopped.
        delete from rowmill.failure where name = any (names) and kind = 'refresh' and job in (
            select job_id from rowmill.batch where id = any (batches) or dataset = any (names) and stopped_by = any (batches));
    else
        delete from rowmill.failure
        where name = any (names) and (kind = job_kind or job_kind = 'full' and kind <> 'deliver' or job_kind = 'repair' and kind = 'reconcile');
    end if;
end $$;
-- +goose StatementEnd

create or replace view rowmill.dataset_facts as
select d.name, d.source, d.strategy, d.target, u.schedule, d.enabled, u.paused, d.removed, d.description, d.tags, d.group_name,
       d.stale_after, d.added_at, d.reconcile_schedule, state.cursor,
       last.status as last_status, last.id as last_batch, success.finished_at as last_success_at, success.compared_at,
       case when d.enabled and not d.removed then u.next_run_at end as next_run_at,
       case when d.enabled and not d.removed then u.due_since end as due_since,
       case when d.enabled and not d.removed then u.blocked_by end as blocked_by,
       case when d.enabled and not d.removed and not u.paused then reconcile.due_at end as next_reconcile_at,
       coalesce(kept.bytes, 0) as kept_bytes,
       coalesce(lone.kind, standing.kind) as failed_kind, coalesce(lone.error, standing.error) as error,
       state.state ->> 'incomplete' as incomplete,
       coalesce((state.state #>> '{rejects,count}')::bigint, 0) as rejected_rows,
       coalesce(loaded.is_all_reverted, false) as is_all_reverted
from rowmill.definition d
join rowmill.unit u on u.name = case when d.removed then d.name else d.unit end
left join rowmill.dataset_state state on state.dataset = d.name
left join rowmill.last_success success on success.name = d.name
left join rowmill.timer reconcile on reconcile.name = d.name and reconcile.kind = 'reconcile'
left join rowmill.standing_failure standing on standing.name = d.name
left join (select dataset, sum(bytes)::bigint as bytes from rowmill.kept_size group by 1) kept on kept.dataset = d.name
-- The row comparisons hold the planner to the index on (dataset, id); it might otherwise walk all batches by id.
left join lateral (
    select id, status from rowmill.batch
    where dataset >= d.name and (dataset, id) <= (d.name, 9223372036854775807) order by dataset desc, id desc limit 1
) last on true
-- Work that does not recur, such as a full refresh, is not in rowmill.failure. It counts until another batch ends.
left join lateral (
    select kind, error from (
        select * from rowmill.batch
        where last.status in ('running', 'failed', 'held')
          and dataset >= d.name and (dataset, id) <= (d.name, last.id - (last.status = 'running')::integer) order by dataset desc, id desc limit 1
    ) ended
    where status in ('failed', 'held') and (kind <> 'deletes' or d.checks_deletes) and (standing.kind = 'deliver' or finished_at > standing.failed_at) is not false
      and not exists (select from rowmill.failure f where f.name = d.name and f.job = ended.job_id offset 0)
      and (kind <> 'refresh' or stopped_by is null or exists (select from rowmill.batch where id = ended.stopped_by and status = 'held' offset 0))
    offset 0
) lone on true
left join lateral (
    -- A comparison since the revert has loaded all that there is to load, even if that was nothing. It takes a refresh too,
    -- since a comparison leaves the files and windows of a rewound batch to the next refresh.
    select status = 'reverted' and (success.compared_at > coalesce(reverted_at, finished_at) and success.started_at > coalesce(reverted_at, finished_at)) is not true
       and not exists (
        select from rowmill.batch where dataset = d.name and applied is not null and status = 'succeeded' and rows_inserted + rows_updated > 0 offset 0
    ) as is_all_reverted
    from rowmill.batch
    -- A reverted batch has an error only if it was held. It wrote no rows, but the cursor has passed the ones that it read.
    where dataset = d.name and applied is not null and (rows_inserted + rows_updated > 0 or status = 'reverted' and error is not null and rows_read > 0)
    order by applied desc limit 1
) loaded on true
where not d.renamed and not d.is_group;
