-- A dataset is late when its deliveries fall behind, even though none of them fails.
-- A hint spells a dataset's name as a shell takes it.

-- +goose Up
create or replace view rowmill.datasets as
select name, source, strategy, target, schedule, enabled, paused, removed, coalesce(log.position, cursor) as cursor, last_status, last_batch,
       succeeded_at as last_success_at, coalesce(log.error, facts.error) as last_error,
       next_run_at, due_since, kept_bytes, description, coalesce(tags, '{}') as tags, case when not removed then group_name end as "group", blocked_by,
       verdict[1] as health, verdict[2] as health_detail, compared_at as last_compared_at, stale_after,
       reconcile_schedule as reconcile, next_reconcile_at, rejected_rows, log.lag,
       coalesce(undelivered.batches, 0) as undelivered_batches
from rowmill.dataset_facts facts
left join rowmill.follow_facts log on log.dataset = facts.name and not facts.removed
left join (
    select b.dataset, count(*), min(coalesce(b.replayed_at, b.finished_at))
    from rowmill.kept k join rowmill.batch b on b.id = k.batch_id where k.purpose = 'delivery' group by 1
) undelivered (dataset, batches, since) on undelivered.dataset = facts.name
cross join lateral (select greatest(last_success_at, log.current_at)) latest (succeeded_at)
-- The name as a shell takes it, as spec.ShellWord writes it. A function would need a grant of its own.
cross join lateral (select case when name ~ '^[A-Za-z0-9_.:+/@-]+$' then name else '''' || replace(name, '''', '''\''''') || '''' end) shell (word)
cross join lateral (select case
    when removed then array['removed', format('It is gone from the config. "rowmill forget %s" deletes its cursor and history.', word)]
    when not enabled then array['disabled', 'Its config has enabled = false.']
    when paused then array['paused', format('Its schedule is held until "rowmill resume %s".', word)]
    when blocked_by is not null then array['failing', format('It is waiting for a lock held by %s, and goes on once that is released.', blocked_by)]
    when log.has_fault then array['failing', 'Its table cannot be followed. Once the cause is fixed, a daemon loads it by itself.']
    when log.error is not null then array['failing', 'Its source''s log cannot be read. A daemon keeps trying, and misses nothing once it can.']
    when failed_kind is not null then array['failing', format(case failed_kind
        when 'refresh' then 'A refresh failed, and none has succeeded since. Once the cause is fixed, run "rowmill refresh %s".'
        when 'deletes' then 'A delete check failed, so the table may hold deleted rows. Once the cause is fixed, run "rowmill refresh %s --deletes".'
        when 'reconcile' then 'A reconcile failed, so the table may differ from its source. Once the cause is fixed, run "rowmill refresh %s --reconcile".'
        when 'deliver' then 'A delivery or notification failed, and is kept. A daemon tries again, and so does "rowmill refresh %s".'
        else 'Its last batch, of kind %2$s, failed. "rowmill batches %1$s" shows it.' end, word, failed_kind)]
    when due_since < now() - interval '15 minutes' then array['late',
        'A scheduled refresh has not succeeded 15 minutes after it fell due. See that a daemon is running, and what rowmill.jobs has waiting.']
    when log.is_continuous and log.lag > interval '15 minutes' then array['late',
        'It is more than 15 minutes behind its source''s log. See that a daemon is running, and what rowmill.jobs has waiting.']
    when coalesce(succeeded_at, added_at) + stale_after < now() then array['late',
        format('No refresh has succeeded within its stale_after. Check whatever starts its refreshes, or run "rowmill refresh %s".', word)]
    -- Rows also stay for a while after deliver is taken out of the config. They have no job then, and nobody waits for them.
    when undelivered.since < now() - interval '15 minutes' and exists (
        select from rowmill.unfinished_job where kind = 'deliver' and unit = facts.name) then array['late',
        'A batch has waited 15 minutes to be delivered. See that a daemon is running, and that the endpoint keeps up.']
    when log.reason is not null and succeeded_at is not null then array['incomplete',
        format('It is to be compared with its source, because %s. A daemon does that by itself, and so does "rowmill refresh %s".', log.reason, word)]
    when log.dataset is null and succeeded_at is not null and exists (
        select from rowmill.offer o join rowmill.process p on p.id = o.process where o.name = facts.name and p.daemon and o.definition ? 'follows') then array['incomplete',
        'It is to follow its source''s log, and no daemon has taken it on. All the followed datasets of a source must be in one config folder.']
    when incomplete <> '' then array['incomplete', incomplete]
    when is_all_reverted and log.dataset is null then array['incomplete',
        format('Every batch that loaded rows was reverted. "rowmill refresh %s --full" loads them again.', word)]
    when rejected_rows > 0 then array['rejects', format('%s kept out of the table for a bad value. The view rowmill.rejects says why.',
                                                        case rejected_rows when 1 then '1 row is' else rejected_rows || ' rows are' end)]
    when succeeded_at is null then array['new', format('It has not been loaded yet. "rowmill refresh %s" does that now.', word)]
    else array['ok', null] end) judged (verdict);
comment on column rowmill.datasets.undelivered_batches is 'The batches whose rows have yet to be accepted by the deliver endpoint.';
