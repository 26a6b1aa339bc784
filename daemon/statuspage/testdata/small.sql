-- A few datasets: one that is failing, one with batches of every sort, a group, and one that follows a log.
insert into rowmill.process (id, daemon, conf, loaded_at, seen_at, config_refused_at)
values ('rowmill a 1', true, '/etc/rowmill/conf.d', now(), now() + interval '1 day', now());
insert into rowmill.definition (name, hash, source, strategy, target, retries, enabled, conf, loaded_at, is_group, group_name)
select name, '', 'shop', 'upsert', 'shop.' || name, 5, true, '', now(), name = 'billing', case when name in ('invoices', 'payments') then 'billing' end
from unnest('{alpha,beta,billing,invoices,payments,stock}'::text[]) name;
insert into rowmill.last_success (name, started_at, finished_at) select name, at, at from rowmill.definition, lateral (select now() - interval '181 min') s (at);
insert into rowmill.failure (name, kind, error, failed_at, since) values ('invoices', 'refresh', 'connection refused', now(), '2026-03-01 10:00Z');

insert into rowmill.log (source, name, removal, lag, retained_bytes, is_continuous, seen_at) values ('shop', 'slot', '', '42s', 3000000, true, now() + interval '1 day');
insert into rowmill.followed (dataset, source, shape, upkeep, is_in_step, aside_since) values ('stock', 'shop', '', '', true, null);

insert into rowmill.batch (dataset, status, kind, trigger, strategy, target, started_at, finished_at, rows_read, rows_inserted, error, reverted_by, reverted_at)
select 'alpha', status, 'refresh', 'schedule', 'upsert', 'shop.alpha', now(), now() + n * interval '1 ms', n, n,
       case status when 'failed' then repeat('a long error ', 12) || repeat('x', 80) end,
       case status when 'reverted' then 'operator' end, case status when 'reverted' then timestamptz '2026-03-02 09:30Z' end
from (values ('succeeded', 50000), ('succeeded', 3), ('reverted', 700), ('failed', 20), ('succeeded', 450)) b (status, n);
insert into rowmill.schema_change (dataset, batch_id, column_name, change, action) values ('alpha', 2, '<b>tier', 'added', 'added to the table');
