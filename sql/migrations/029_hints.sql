-- A hint names only a command that would be accepted, and spells a dataset's name as a shell takes it.

-- +goose Up
create or replace view rowmill.datasets as
select name, source, strategy, target, schedule, enabled, paused, removed, coalesce(log.position, cursor) as cursor, last_status, last_batch,
       succeeded_at as last_success_at, coalesce(log.error, facts.error) as last_error,
       next_run_at, due_since, kept_bytes, description, coalesce(tags, '{}') as tags, case when not removed then group_name end as "group", blocked_by,
       verdict[1] as health, verdict[2] as health_detail, compared_at as last_compared_at, stale_after,
       reconcile_schedule as reconcile, next_reconcile_at, rejected_rows, log.lag
from rowmill.dataset_facts facts
left join rowmill.follow_facts log on log.dataset = facts.name and not facts.removed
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

create function rowmill.has_lost_displaced(batch bigint) returns boolean language sql stable as
$$  select rows_updated + rows_deleted > 0 and not exists (select from rowmill.kept where batch_id = b.id and purpose = 'displaced')
    from rowmill.batch b where b.id = batch $$;
comment on function rowmill.has_lost_displaced is 'Internal. Whether a batch overwrote or deleted rows that are no longer kept.';
revoke execute on function rowmill.has_lost_displaced from public;

-- +goose StatementBegin
create or replace function rowmill.unfollowed_revert_refusal(batch bigint, rewind boolean, force boolean) returns text language plpgsql stable as $$
declare
    b      rowmill.batch;
    later  bigint[];
    stuck  bigint;
    advice text;
begin
    select * into b from rowmill.batch stored where stored.id = batch;
    if not found then
        return format('there is no batch %s', batch);
    elsif b.status not in ('succeeded', 'held') then
        return format('batch %s is %s, so it has no rows to take out', batch, b.status);
    elsif not exists (select from rowmill.committed_with(batch) where applied is not null) then
        return format('batch %s changed no rows, so there is nothing to revert', batch);
    end if;

    -- What cannot be overcome is told first, so that no one reverts later batches in vain.
    for b in select * from rowmill.committed_with(batch) where applied is not null loop
        if rowmill.has_lost_displaced(b.id) then
            return format('batch %s cannot be reverted: the rows that it displaced are no longer kept (see undo and undo_max_age)', b.id);
        end if;

        select array_agg(l.id order by l.applied desc) into later
        from rowmill.batch l
        where l.dataset = b.dataset and (l.applied > b.applied or rewind and l.applied is not null and l.id > b.id) and l.status in ('succeeded', 'held')
          and (rewind or l.status = 'succeeded' and b.status = 'succeeded' and (
              (b.undo ->> 'covers_table')::boolean or l.kind = 'full'
              or l.rows_updated + l.rows_deleted > 0 and coalesce(b.id = any (l.overwrote), true)));
        select max(id) into stuck from unnest(later) id where rowmill.has_lost_displaced(id);
        if stuck is not null then
            return format('batch %s cannot be reverted%s: the changes of batch %s stand on it, and the rows that those displaced are no longer kept (see undo and undo_max_age)',
                          b.id, case when rewind then ' with --rewind' end, stuck);
        elsif rewind and b.undo #> '{recent,before}' is null then
            return format('batch %s is too old for --rewind (see undo and undo_max_age); %s', b.id, coalesce(
                'without it, ' || rowmill.unfollowed_revert_refusal(batch, false, force),
                'revert it without' || case when b.cursor_to is not null then ', then move the cursor with "rowmill cursor"' else '' end));
        elsif later is not null then
            advice := coalesce(advice, format('batch %s cannot be reverted%s while later changes stand on it; first revert %s',
                                              b.id, case when rewind then ' with --rewind' end, rowmill.name_batches(later)));
        end if;
    end loop;
    if advice is not null then
        return advice;
    end if;

    -- These come last, so that --force is offered only where it is enough.
    for b in select * from rowmill.committed_with(batch) loop
        if b.used_by is not null and not force then
            return format('batch %s was used by %s; use --force to revert it all the same', b.id, b.used_by);
        elsif b.undo ? 'cascaded_to' and not force then
            return format('a foreign key passed the deletes of batch %s on to %s, whose rows cannot be put back; use --force to revert it all the same',
                          b.id, b.undo ->> 'cascaded_to');
        end if;
    end loop;
    return null;
end $$;
-- +goose StatementEnd
