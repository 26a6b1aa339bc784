package postgres

import (
	"context"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/sqlsource"
)

// lookUp asks the catalog about a table, whose quoted name is the first parameter.
func (c *conn) lookUp(ctx context.Context, sql, table string, more ...string) ([][]string, error) {
	statement := sqlsource.Statement{SQL: sql, Table: table, Args: []drivers.Value{drivers.TextValue(table)}}
	for _, arg := range more {
		statement.Args = append(statement.Args, drivers.TextValue(arg))
	}
	return sqlsource.TextsOf(ctx, plain{c}, statement)
}

// primaryKeySQL has a row for each column of the key, or one with NULL if there is none. Each says whether the table has heirs.
const primaryKeySQL = `
select (select attname from pg_catalog.pg_attribute where attrelid = c.oid and attnum = key.number), c.relkind <> 'p' and c.relhassubclass
from pg_catalog.pg_class c
left join lateral pg_catalog.unnest((select conkey from pg_catalog.pg_constraint where conrelid = c.oid and contype = 'p'))
  with ordinality key (number, position) on true
where c.oid = $1::text::regclass
order by key.position`

// primaryKey also notes, for HasHeirs, whether other tables inherit from this one.
func primaryKey(ctx context.Context, pooled sqlsource.Conn, table sqlsource.TableName) (names []string, err error) {
	c, name := pooled.(*conn), table.Quoted(quote)
	rows, err := c.lookUp(ctx, primaryKeySQL, name)
	for _, row := range rows {
		c.parents[name] = row[1] == "t"
		if row[0] != "" {
			names = append(names, row[0])
		}
	}
	return names, err
}

const grantsSQL = `
select attname, pg_catalog.has_column_privilege(attrelid, attnum, 'select') from pg_catalog.pg_attribute
where attrelid = $1::text::regclass and attnum > 0 and not attisdropped order by attnum`

func grants(ctx context.Context, conn sqlsource.Conn, table sqlsource.TableName) (found sqlsource.Grants, err error) {
	rows, err := sqlsource.Texts(ctx, conn, grantsSQL, table.Quoted(quote))
	for _, row := range rows {
		found.Add(row[0], row[1] == "t")
	}
	return found, err
}

func catalog(ctx context.Context, conn sqlsource.Conn) ([]sqlsource.Relation, error) {
	relations, err := sqlsource.Relations(catalogSQL)(ctx, conn)
	if err != nil {
		return nil, err
	}
	return relations, addHeirs(ctx, conn, relations)
}

const catalogSQL = `
select n.nspname, c.relname, (c.relkind in ('v', 'm'))::int, c.reltuples::bigint, a.attname,
  (not pg_catalog.has_table_privilege(c.oid, 'select'))::int
from pg_catalog.pg_class c
join pg_catalog.pg_namespace n on n.oid = c.relnamespace
left join pg_catalog.pg_index i on i.indrelid = c.oid and i.indisvalid and i.indpred is null
left join pg_catalog.pg_attribute a on a.attrelid = c.oid and a.attnum = i.indkey[0]
where c.relkind in ('r', 'p', 'v', 'm', 'f') and not c.relispartition
  and n.nspname <> 'information_schema' and n.nspname !~ '^pg_'
order by 1, 2, a.attnum`
