-- The refusal of a revert names only a command that would be accepted.

-- +goose Up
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
