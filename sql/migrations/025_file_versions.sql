-- The earlier versions of a file stay, since they tell which bytes the table's rows came from.

-- +goose Up
alter table rowmill.file
    drop column longer,
    drop column restored,
    add column former_name text    not null default '',
    add column reverted    boolean not null default false,
    add column lasting     boolean not null default false;
drop index rowmill.file_modified, rowmill.file_dropped;
create index file_modified on rowmill.file (dataset, modified);
create index file_dropped on rowmill.file (dataset) where dropped_by is not null and not lasting;
create index file_version on rowmill.file (dataset, name, added_by);
comment on table rowmill.file is 'Internal. Each file as it was last read, and as it was before. Read it through rowmill.files.';
comment on column rowmill.file.since is 'The first batch whose rows of this name are this version''s.';
comment on column rowmill.file.former_name is 'The name under which the table had the rows before, if the file was renamed.';
comment on column rowmill.file.reverted is 'The batch that loaded it is reverted.';
comment on column rowmill.file.lasting is 'It stays although it is dropped, since the table may have its rows, or get them back by a revert.';
