-- A dataset with for_each counts the parents that its source did not find. With changed = true, it remembers those that it has asked for.

-- +goose Up
create table rowmill.parent (
    dataset  text   not null,
    id       bytea  not null,
    version  bigint,
    batch_id bigint not null,
    reverted boolean not null default false,
    primary key (dataset, id)
);
comment on table rowmill.parent is 'Internal. Hashes of the parents that a dataset has asked for, and of their rows at that time. One that has no version, or whose batch is reverted, is asked for again.';

alter table rowmill.batch add parents_not_found bigint not null default 0;

create or replace view rowmill.batches as
select id, dataset, status, kind, trigger, strategy, target, started_at, finished_at,
       rows_read, rows_inserted, rows_updated, rows_deleted, rows_rejected, rows_mended,
       cursor_from, cursor_to, error, job_id, used_by, used_at, undo_until, rows_rechecked, rows_filled, parents_not_found
from rowmill.batch;
comment on column rowmill.batches.parents_not_found is 'The parents that the source did not find. Their children stay as they were.';
