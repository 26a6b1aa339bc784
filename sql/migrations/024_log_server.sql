-- What tells a physical copy of the warehouse from the warehouse, and a followed table's passing fault from a lasting one.

-- +goose Up
alter table rowmill.log add server_started_at timestamptz;
comment on column rowmill.log.server_started_at is 'When the warehouse''s server had started that last opened the log. NULL while the log is being opened.';

alter table rowmill.followed add is_fault_retryable boolean not null default false;
comment on column rowmill.followed.is_fault_retryable is 'The next look at the source may not meet the fault.';
