-- A thousand datasets, one in each state, and one with a long history.
create temporary table markup as select $$z"'></a></title><img src=x onerror=alert(1)>&/../?#$$ as text;

insert into rowmill.definition (name, hash, source, strategy, target, schedule, retries, enabled, conf, loaded_at, tags)
select name, '', source, 'upsert', source || '.' || name, '*/5 * * * *', 5, true, '', now(), tags
from (select unnest('{orders,retried,stale,busy,unloaded,resting,gone}'::text[]), 'shop', '{sales}'::text[]
      union all select to_char(n, '"t"FM0000'), 'crm', null from generate_series(1, 992) n
      union all select text, text, array[text] from markup) d (name, source, tags);
update rowmill.definition set paused = name = 'resting', removed = name = 'gone',
    description = case name when 'orders' then 'Each order as it now stands.' when (table markup) then name end;

insert into rowmill.process (id, daemon, conf, loaded_at, seen_at) values ('rowmill a 1', true, '', now(), now() + interval '1 day');
insert into rowmill.timer (name, kind, schedule, due_at, owed_since)
select name, 'refresh', schedule, now() + '299 min', case when name in ('stale', 'resting', 'gone') then now() - interval '115 min' end from rowmill.definition;
insert into rowmill.last_success (name, started_at, finished_at)
select name, at, at from rowmill.definition, lateral (select now() - case name when 'stale' then '125 min' else interval '1 min' end) s (at)
where name <> 'unloaded';
insert into rowmill.dataset_state (dataset, table_id, cursor, state)
select name, 1, case name when (table markup) then name || repeat('x', 2000) else '4711' end,
       case name when 't0001' then '{"incomplete": "The column tier is not filled."}' when 't0002' then '{"rejects": {"count": 2}}' else '{}' end::jsonb
from rowmill.definition where name <> 'unloaded';

insert into rowmill.batch (dataset, status, kind, trigger, strategy, target, started_at, finished_at, rows_read, rows_inserted, rows_updated, cursor_to, error)
select 'orders', case when failed then 'failed' else 'succeeded' end, 'refresh', 'schedule', 'upsert', 'shop.orders',
       at, at + (400 + n * 37 % 900) * interval '1 ms', read, read / 4, read / 3, n, case when failed then 'the password hunter2 was refused' end
from generate_series(1, 20000) n,
     lateral (select n % 25 = 0, now() - (20001 - n) * interval '5 min', case when n % 25 = 0 then 0 else 900 + n * 613 % 2800 end) b (failed, at, read);
insert into rowmill.batch (dataset, status, kind, trigger, strategy, target, finished_at, error)
select dataset, status, 'refresh', 'schedule', 'upsert', '', case when status <> 'running' then clock_timestamp() end, error
from (values ('retried', 'failed', 'connection reset'), ('retried', 'running', null), ('busy', 'running', null), ('resting', 'failed', 'no such table'),
             ((table markup), 'failed', (table markup) || repeat('x', 2000))) b (dataset, status, error);
analyze rowmill.batch;
