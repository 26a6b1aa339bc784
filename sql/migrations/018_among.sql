-- A batch that replaces only the rows with some values, such as those of three files, keeps the values for its replay.

-- +goose Up
alter table rowmill.kept drop constraint kept_purpose_check,
    add constraint kept_purpose_check check (purpose in ('displaced', 'fetched', 'rejected', 'reverted', 'withheld', 'delivery', 'listed'));
