-- What a refresh needs to know of the table $2 in the schema $1. No row means no such relation.
select json_build_object(
    'OID', c.oid::bigint,
    'Kind', c.relkind,
    'Inherited', c.relhassubclass,
    'Estimate', greatest(c.reltuples, 0)::bigint,
    'ID', m.id,
    'Adopted', m.adopted,
    'OwnsPrimaryKey', m.owns_primary_key,
    'Versioned', m.versioned,
    'Moved', (m.origin, m.schema_name, m.table_name) <> (m.here, $1::text, $2::text),
    'Alterable', pg_has_role(c.relowner, 'usage'),
    'ReplicaIdentity', c.relreplident,
    'Storage', case c.relkind
        when 'p' then (select sum(pg_relation_filenode(relid)::bigint) from pg_partition_tree(c.oid))
        else c.relfilenode::bigint
    end,
    'HasOtherUnique', exists (select from pg_index where indrelid = c.oid and not indisprimary and (indisunique or indisexclusion)),
    'Watched', c.relhastriggers or c.relhasrules or c.relhassubclass
        or exists (select from pg_publication where puballtables)
        or exists (select from pg_publication_rel where prrelid = c.oid)
        or exists (select from pg_publication_namespace where pnnspid = c.relnamespace),
    'Parents', case when c.relhastriggers then array(select confrelid::bigint from pg_constraint where conrelid = c.oid and contype = 'f') end,
    'Cascades', case when c.relhastriggers then (
        select json_agg(json_build_object(
            'Child', conrelid::regclass::text,
            'OnDelete', confdeltype in ('c', 'n', 'd'),
            'OnUpdate', confupdtype in ('c', 'n', 'd'),
            'Readable', has_table_privilege(conrelid, 'select') and has_schema_privilege(connamespace, 'usage'),
            'Columns', array(select attname from unnest(conkey) with ordinality k (n, i) join pg_attribute on (attrelid, attnum) = (conrelid, n) order by i),
            'Referenced', array(select attname from unnest(confkey) with ordinality k (n, i) join pg_attribute on (attrelid, attnum) = (c.oid, n) order by i)
        ))
        from pg_constraint where confrelid = c.oid and (confdeltype in ('c', 'n', 'd') or confupdtype in ('c', 'n', 'd')) and conparentid = 0
    ) end,
    -- The low bits of tgtype are ROW and BEFORE, and 4 and 16 are INSERT and UPDATE.
    'AmendsRows', (c.relhastriggers or c.relhassubclass) and exists (
        select from pg_trigger
        where (tgrelid = c.oid or tgrelid in (select relid from pg_partition_tree(c.oid))) and tgtype & 3 = 3 and tgtype & 20 <> 0
    ),
    'Columns', (
        select json_agg(json_build_object(
            'name', attname,
            -- A domain takes the bytes of its base type, and checks them itself.
            'type', (select case typtype when 'd' then (
                         with recursive base (depth, type, modifier) as (
                             select 1, typbasetype, typtypmod
                             union all
                             select depth + 1, d.typbasetype, d.typtypmod from base join pg_type d on d.oid = base.type and d.typtype = 'd'
                         )
                         select format_type(type, modifier) from base order by depth desc limit 1
                     ) else format_type(atttypid, atttypmod) end
                     from pg_type where oid = atttypid),
            'Fixed', attidentity = 'a',
            'Generated', attgenerated <> '',
            'Nondeterministic', (select not collisdeterministic from pg_collation where oid = attcollation),
            'NotNull', attnotnull,
            'Required', attnotnull and not atthasdef and attidentity = ''
        ) order by attnum)
        from pg_attribute
        where attrelid = c.oid and attnum > 0 and not attisdropped
    ),
    'Indexes', indexes.plain,
    'CurrentIndex', indexes.current -> 0
)
from pg_class c
cross join lateral (
    select json_agg(described) filter (where predicate is null) as plain,
           json_agg(described) filter (where indisunique and predicate = '(_rowmill_valid_to IS NULL)') as current
    from (
        select i.indisunique, pg_get_expr(i.indpred, i.indrelid) as predicate, json_build_object(
            'Name', (select relname from pg_class where oid = i.indexrelid),
            'Primary', i.indisprimary,
            'Columns', array(
                select (select attname from pg_attribute where attrelid = c.oid and attnum = i.indkey[n])
                from generate_series(0, i.indnkeyatts - 1) n
            )
        ) as described
        from pg_index i
        where i.indrelid = c.oid and i.indisvalid and i.indexprs is null
    ) each_index
) indexes
-- See managed.go for how a table is recognised.
left join lateral (
    select m.*, here from (select rowmill.origin() offset 0) o (here), rowmill.managed_table m
    where (m.relation = c.oid or m.table_name = $2 and m.schema_name = $1)
      and case m.origin when here then m.relation = c.oid else m.table_name = $2 and m.schema_name = $1
          and (m.adopted or exists (select from pg_attribute where attrelid = c.oid and attname = '_rowmill_batch')) end
    order by m.origin = here desc, m.id desc limit 1
) m on true
where c.relname = $2::text::name and c.relnamespace = (select oid from pg_namespace where nspname = $1::text::name)
