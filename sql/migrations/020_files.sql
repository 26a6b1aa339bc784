-- Which files each dataset has read.

-- +goose Up
create table rowmill.file (
    dataset    text        not null,
    name       text        not null,
    size       bigint      not null,
    modified   timestamptz not null,
    version    text        not null,
    digest     text        not null,
    since      bigint      not null,
    loaded_by  bigint      not null,
    added_by   bigint      not null,
    dropped_by bigint
);
create index file_name on rowmill.file (dataset, name) where dropped_by is null;
create index file_modified on rowmill.file (dataset, modified) where dropped_by is null;
create index file_dropped on rowmill.file (dataset) where dropped_by is not null;
comment on table rowmill.file is 'Internal. Each file as it was last read, and as it was before for as long as a rewind could need that. Read it through rowmill.files.';
comment on column rowmill.file.since is 'The first batch that read the file since it was last overwritten.';

create view rowmill.files as
select dataset, name, size, nullif(modified, '0001-01-01 00:00+00') as modified_at, loaded_by as batch_id
from rowmill.file where dropped_by is null;
comment on view rowmill.files is 'The files that each dataset has read, as they were then.';
