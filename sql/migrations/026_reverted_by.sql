-- A batch records who reverted it, and when.

-- +goose Up
alter table rowmill.batch add reverted_by text, add reverted_at timestamptz;
create or replace view rowmill.batches as
select id, dataset, status, kind, trigger, strategy, target, started_at, finished_at,
       rows_read, rows_inserted, rows_updated, rows_deleted, rows_rejected, rows_mended,
       cursor_from, cursor_to, error, job_id, used_by, used_at, undo_until, rows_rechecked, rows_filled, parents_not_found, reason,
       reverted_by, reverted_at
from rowmill.batch;
comment on column rowmill.batches.reverted_by is 'The login role that asked for the batch''s last revert. A replay leaves it.';
comment on column rowmill.batches.reverted_at is 'When the batch was last reverted. A replay leaves it.';

-- A revert's job says who asked for it, since another process may work it under another role.
-- A followed dataset's job says when it was last asked for, so that one reading of the log can serve many jobs.
create or replace function rowmill.enqueue(unit_name text, job_kind text, cause text, options jsonb default '{}', retry_limit integer default null)
returns bigint language sql as
$$  select rowmill.enqueue_quietly(unit_name, job_kind, cause, options || case
               when job_kind = 'revert' then jsonb_build_object('asked_by', session_user)
               when exists (select from rowmill.offer where name = unit_name and definition ? 'follows')
               then jsonb_build_object('asked_at', to_char(clock_timestamp() at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')) else '{}' end, retry_limit)
    from rowmill.wake(unit_name) $$;

-- +goose StatementBegin
create or replace function rowmill.record_success(river_id bigint, attempt_began timestamptz, names text[], compared text[] default null, batches bigint[] default null)
returns boolean language plpgsql set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    job_kind text;
    asked_by text;
begin
    select kind, args ->> 'asked_by' into job_kind, asked_by from rowmill.river_job
    where id = river_id and attempted_at = attempt_began and state::text = 'running' and not metadata ? 'cancelled_at' for update;
    if not found then
        return false;
    end if;
    if job_kind = 'revert' then
        update rowmill.batch set reverted_by = asked_by, reverted_at = statement_timestamp() where id = any (batches);
    end if;
    perform rowmill.record_work(job_kind, attempt_began, names, compared, batches);
    perform rowmill.wake();
    return true;
end $$;
-- +goose StatementEnd
