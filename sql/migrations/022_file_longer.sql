-- What a file had before a shorter one took its name.

-- +goose Up
alter table rowmill.file add column longer jsonb;
comment on column rowmill.file.longer is 'The size, digest and first batch of each longer file that had this name before. An upload that is being repeated may grow back into one.';
