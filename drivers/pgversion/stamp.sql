-- The signature, horizon and next transaction of the table named $1.
-- A catalog row's xmin stands for all that the row says. Unlike that, it also shows a change that has been taken back.
with recursive relations (oid) as (
    select pg_catalog.to_regclass($1::text)::pg_catalog.oid
  union
    select inhrelid from relations join pg_catalog.pg_inherits on inhparent = oid
),
classes as (
    select c.* from pg_catalog.pg_class c where c.oid = any (array(select oid from relations))
),
columns as (
    select attrelid, attnum, atttypid, attgenerated, attisdropped, xmin as version
    from pg_catalog.pg_attribute where attrelid = any (array(select oid from relations)) and attnum > 0
),
-- A domain leads to its base, and an array to its element.
types (oid) as (
    select atttypid from columns where not attisdropped
  union
    select (select case when typtype = 'd' then typbasetype when typinput = 'pg_catalog.array_in'::pg_catalog.regproc then typelem end
            from pg_catalog.pg_type t where t.oid = types.oid)
    from types
),
doubts as (
    select from classes c
    where not (relkind = 'p' or relkind = 'r' and relam = (select oid from pg_catalog.pg_am where amname = 'heap'))
       -- A primary key does not hold across inheritance.
       or oid <> pg_catalog.to_regclass($1::text) and not relispartition
       or pg_catalog.row_security_active(oid)
       -- Extensions that mask values are configured by labels.
       or exists (select from pg_catalog.pg_seclabel where objoid = c.oid)
  union all
    select from columns where attgenerated = 'v'
  union all
    -- The text of a composite, a regclass, an aclitem or an extension's type can depend on the catalog.
    select from pg_catalog.pg_type
    where oid = any (array(select oid from types)) and not (
        typtype in ('d', 'e') or typinput = 'pg_catalog.array_in'::pg_catalog.regproc
        or oid < 10000 and typtype in ('b', 'r', 'm') and typname !~ '^(reg|aclitem)'
        or typtype = 'b' and typname in ('citext', 'hstore', 'ltree'))
  union all
    -- A user's cast to text, text[], numeric or numeric[] would decide what is read.
    select from pg_catalog.pg_cast
    where castsource = any (array(select oid from types where oid >= 16384)) and castfunc <> 0 and casttarget in (25, 1009, 1700, 1231)
),
facts (fact) as (
    -- A server that was restored, or has crashed, may give out transaction ids again. A crash resets its statistics, even if it does not restart.
    select pg_catalog.concat_ws(' ', 'server', extract(epoch from pg_catalog.pg_postmaster_start_time()),
        extract(epoch from pg_catalog.pg_stat_get_bgwriter_stat_reset_time()), pg_catalog.pg_is_in_recovery(),
        (select oid from pg_catalog.pg_database where datname = pg_catalog.current_database()), pg_catalog.current_setting('lc_monetary'))
  union all
    select pg_catalog.concat_ws(' ', 'relation', oid, relfilenode, (select pg_catalog.min(xmin::text) from pg_catalog.pg_inherits where inhrelid = c.oid)) from classes c
  union all
    select pg_catalog.concat_ws(' ', 'column', attrelid, attnum, version) from columns
  union all
    select pg_catalog.concat_ws(' ', 'label', oid, xmin) from pg_catalog.pg_enum where enumtypid = any (array(select oid from types))
)
select
    case when exists (select from classes) and not exists (select from doubts) then (
        select pg_catalog.encode(pg_catalog.sha256(pg_catalog.textsend(pg_catalog.string_agg(fact, ',' order by fact collate "C"))), 'hex') from facts
    ) else '' end,
    pg_catalog.txid_snapshot_xmin(pg_catalog.txid_current_snapshot()),
    pg_catalog.txid_snapshot_xmax(pg_catalog.txid_current_snapshot())
