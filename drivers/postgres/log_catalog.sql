-- What following needs to know of each table in $1, under the publication $2. It locks none of them.
with recursive publication as (
    select p.*, p.xmin::text as version from pg_catalog.pg_publication p where pubname = $2
), asked as (
    select a.n, c.oid, c.relkind, c.relowner, c.relispartition, c.relnamespace, c.relname
    from rows from (pg_catalog.json_to_recordset($1) as (schema text, name text)) with ordinality a (schema, name, n)
    left join pg_catalog.pg_class c on c.relname = a.name::name and case when a.schema = '' then pg_catalog.pg_table_is_visible(c.oid)
        else c.relnamespace = (select oid from pg_catalog.pg_namespace where nspname = a.schema::name) end
)
select pg_catalog.json_agg(pg_catalog.json_build_object(
    'OID', t.oid::bigint,
    'Name', t.relnamespace::regnamespace::text || '.' || pg_catalog.quote_ident(t.relname),
    'Kind', t.relkind,
    'IsOwned', pg_catalog.pg_has_role(t.relowner, 'usage'),
    'MayRead', pg_catalog.has_any_column_privilege(t.oid, 'select'),
    'ClosedSchema', case when not pg_catalog.has_schema_privilege(t.relnamespace, 'usage') then t.relnamespace::regnamespace::text end,
    'IsSecured', pg_catalog.row_security_active(t.oid),
    'IsPartition', t.relispartition,
    'HasHeirs', t.relkind = 'r' and exists (select from pg_catalog.pg_inherits where inhparent = t.oid),
    'Columns', (
        select pg_catalog.json_agg(pg_catalog.json_build_object(
            'Name', attname, 'Number', attnum, 'Type', atttypid::bigint, 'Modifier', atttypmod, 'Generated', attgenerated, 'Version', xmin::text) order by attnum)
        from pg_catalog.pg_attribute where attrelid = t.oid and attnum > 0 and not attisdropped),
    'PrimaryKey', array(
        select attname from pg_catalog.unnest(key.conkey) with ordinality k (number, position)
        join pg_catalog.pg_attribute on attrelid = t.oid and attnum = k.number order by position),
    'DefersKey', key.condeferrable,
    'Spellings', types.spellings,
    'TextOnlyType', types.text_only,
    'Leaves', (
        with recursive tree (oid) as (
            select t.oid union all select inhrelid from pg_catalog.pg_inherits, tree where inhparent = tree.oid and not inhdetachpending)
        select pg_catalog.json_agg(pg_catalog.json_build_object(
            'OID', c.oid::bigint,
            'Name', c.relnamespace::regnamespace::text || '.' || pg_catalog.quote_ident(c.relname),
            'IsLogged', c.relkind = 'r' and c.relpersistence = 'p',
            'Storage', c.relfilenode::bigint,
            'Attachment', (select min(xmin::text) from pg_catalog.pg_inherits where inhrelid = c.oid),
            'IsFull', c.relreplident = 'f',
            'Identity', array(
                select attname from pg_catalog.pg_index i
                join pg_catalog.pg_attribute on attrelid = c.oid and attnum = any ((i.indkey::int2[])[0:i.indnkeyatts - 1])
                where indrelid = c.oid and indisvalid and indimmediate and case c.relreplident when 'd' then indisprimary when 'i' then indisreplident end
                order by attname)) order by c.oid)
        from tree join pg_catalog.pg_class c using (oid) where c.relkind <> 'p'),
    'Publication', (
        with recursive line (oid) as (
            select t.oid union all select inhparent from pg_catalog.pg_inherits, line where inhrelid = line.oid and t.relispartition)
        select pg_catalog.json_build_object(
            'IsWhole', pubinsert and pubupdate and pubdelete and pubtruncate,
            'ViaRoot', pubviaroot,
            'SendsGenerated', pg_catalog.to_jsonb(p) ->> 'pubgencols' = 's',
            'IsFiltered', exists (select from pg_catalog.pg_publication_rel where prpubid = p.oid and prrelid in (table line) and (prqual is not null or prattrs is not null)),
            'Entry', p.version || ' ' || case when puballtables then 'all' else coalesce(
                (select min(oid)::text from pg_catalog.pg_publication_rel where prpubid = p.oid and prrelid = t.oid),
                (select min(oid)::text from pg_catalog.pg_publication_rel where prpubid = p.oid and prrelid in (table line)),
                (select min(oid)::text from pg_catalog.pg_publication_namespace where pnpubid = p.oid and pnnspid = t.relnamespace)) end,
            'IsListed', exists (select from pg_catalog.pg_publication_rel where prpubid = p.oid and prrelid = t.oid))
        from publication p)
) order by t.n)
from asked t
left join pg_catalog.pg_constraint key on key.conrelid = t.oid and key.contype = 'p'
cross join lateral (
    -- A value's text changes with the labels of an enum, and with the fields of a composite type.
    with recursive used (oid) as (
        select atttypid from pg_catalog.pg_attribute where attrelid = t.oid and attnum > 0 and not attisdropped and (atttypid >= 10000 or atttypid in (1033, 1034))
        union
        select part from used join pg_catalog.pg_type y using (oid), lateral (
            select y.typbasetype union all select y.typelem
            union all select atttypid from pg_catalog.pg_attribute where attrelid = y.typrelid and attnum > 0 and not attisdropped
            union all select rngsubtype from pg_catalog.pg_range where y.oid in (rngtypid, rngmultitypid)) parts (part)
        where part <> 0)
    select array(
               select e.oid || ' ' || md5(enumlabel) from used join pg_catalog.pg_enum e on enumtypid = used.oid
               union all
               select attrelid || ' ' || pg_catalog.string_agg(attnum::text, ' ' order by attnum)
               from used join pg_catalog.pg_type y using (oid) join pg_catalog.pg_attribute on attrelid = y.typrelid and attnum > 0 and not attisdropped group by attrelid
               order by 1) as spellings,
           (select min(pg_catalog.format_type(y.oid, null)) from used join pg_catalog.pg_type y using (oid) where typsend = 0 or typreceive = 0) as text_only
) types
