-- Whose rows a revert has put back in place of a file's.

-- +goose Up
alter table rowmill.file add column restored jsonb;
comment on column rowmill.file.restored is 'Set while the batch that read the file is reverted. The name, size, digest and first batch of the file that it had taken the place of.';
