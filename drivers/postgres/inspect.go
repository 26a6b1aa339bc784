package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/drivers/pgstream"
	"github.com/rowmill/rowmill/drivers/sqlsource"
)

// inspectTemplate compares relations as the snapshot sees them with what they are now.
// A catalog table is read through the snapshot, while pg_identify_object, pg_relation_filenode
// and has_column_privilege see the latest commit, as the planner does.
//
// DDL shows as a catalog row whose xmax has committed. That xmax has 32 bits, and is widened by its distance
// from the snapshot's xmin. A table that gains a parent has its rows in pg_attribute replaced. The row in pg_class
// is also replaced by harmless commands such as GRANT, so it counts as a redefinition only if there is a new column.
//
// The first parameter lists the OIDs to leave out, and the second is that of narrowed. The columns are those of relation.
const inspectTemplate = `
select l.oid, o.type, o.identity, c.relhassubclass or replaced.class,
  case when o.type in ('table', 'view') then
    pg_catalog.has_table_privilege(l.oid, 'select') and pg_catalog.has_schema_privilege(pg_catalog.to_regnamespace(o.schema), 'usage') end,
  nullif(c.relfilenode, 0) is distinct from pg_catalog.pg_relation_filenode(l.oid),
  o.identity is distinct from (
    select pg_catalog.quote_ident(nspname) || '.' || pg_catalog.quote_ident(c.relname) from pg_catalog.pg_namespace where oid = c.relnamespace
  ) or replaced.part or replaced.class and exists (
    select from (select pg_catalog.generate_series(c.relnatts + 1, 1600) as number) added
    where pg_catalog.has_column_privilege(l.oid, number::smallint, 'select') is not null
  ),
  replaced.class
from (%s) l
cross join pg_catalog.pg_identify_object('pg_catalog.pg_class'::pg_catalog.regclass, l.oid, 0) o
left join lateral (
  select xmax as ended, relname, relnamespace, relfilenode, relhassubclass, relnatts from pg_catalog.pg_class where oid = l.oid offset 0
) c on true
cross join lateral (
  -- These are never NULL, which would not spare the search for a new column.
  select pg_catalog.count(*) filter (where is_class) > 0 as class, pg_catalog.count(*) filter (where not is_class) > 0 as part
  from (
    select c.ended, true as is_class
    union all select xmax, false from pg_catalog.pg_attribute where attrelid = l.oid
    union all select xmax, false from pg_catalog.pg_inherits where inhparent = l.oid
    union all select xmax, false from pg_catalog.pg_rewrite where ev_class = l.oid and o.type = 'view'
    offset 0
  ) definition,
  pg_catalog.txid_snapshot_xmin(pg_catalog.txid_current_snapshot()) oldest,
  lateral (select (ended::text::bigint - oldest) & 4294967295 as ahead) distance
  where case when not ended = '0' and ahead < 2147483648 then pg_catalog.txid_status(oldest + ahead) = 'committed' end
) replaced
where l.oid >= 16384 and l.oid <> all ($1::pg_catalog.oid[])`

const lockedSQL = `select relation as oid from pg_catalog.pg_locks where pid = pg_catalog.pg_backend_pid() and locktype = 'relation'`

// narrowed gives just the table $2 in place of a query's relations, if that table leads to no others and its row in pg_class is untouched.
// $2 is NULL unless only statements on that table have run since the last inspection.
// A session that reads many tables would otherwise list all of their locks again for each one.
func narrowed(relationsSQL string) string {
	return `
with sole as (
  select oid from pg_catalog.pg_class
  where oid = pg_catalog.to_regclass($2::text) and relkind = 'r' and not relhassubclass and not relrowsecurity and xmax = '0'
)
select oid from sole union all select oid from (` + relationsSQL + `) every where not exists (select 1 from sole)`
}

// inspectAdopted is a cheaper inspectLocked, for a read of a table that had no children. Any other table that it locks has become one since.
var inspectAdopted = `
select l.oid, o.type, o.identity, false, false, false, true, true
from (` + narrowed(lockedSQL) + `) l
cross join pg_catalog.pg_identify_object('pg_catalog.pg_class'::pg_catalog.regclass, l.oid, 0) o
where l.oid >= 16384 and l.oid <> all ($1::pg_catalog.oid[]) and o.type in ('table', 'foreign table')`

var (
	// inspectLocked looks at the relations that this session has locked.
	inspectLocked = fmt.Sprintf(inspectTemplate, narrowed(lockedSQL))
	// inspectTouched serves a role that may not read pg_locks. It looks at every table and view whose catalog rows have been touched.
	inspectTouched = fmt.Sprintf(inspectTemplate, narrowed(`
select oid from pg_catalog.pg_class
where relpersistence <> 't' and relkind in ('r', 'p', 'v', 'm')
  and (not xmax = '0' or oid in (select attrelid from pg_catalog.pg_attribute where not xmax = '0'))`))
)

// chooseInspectSQL returns "" for a server that only speaks Postgres's protocol, and lacks its catalogs.
func chooseInspectSQL(ctx context.Context, pg *pgconn.PgConn) (string, error) {
	for _, sql := range []string{inspectLocked, inspectTouched} {
		_, err := pg.ExecParams(ctx, sql, [][]byte{[]byte("{}"), nil}, nil, nil, nil).Close()
		if !isUnavailable(err) {
			return sql, err
		}
	}
	return "", nil
}

// isUnavailable reports whether the server lacks, or forbids, something that a statement names.
func isUnavailable(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains([]string{"42", "0A", "3F"}, refusal.Code[:min(2, len(refusal.Code))])
}

// relation is a table, view, index or the like that the session has locked.
type relation struct {
	oid uint32
	// kind is as pg_identify_object spells it, and is empty if the relation has been dropped.
	kind string
	// name is qualified and quoted.
	name        string
	hasChildren bool
	// lockable says that this role may name it in LOCK TABLE.
	lockable bool
	// rewritten says that its rows have moved to a new file since the snapshot was taken.
	rewritten bool
	// redefined says that it has since been created or renamed, has lost a child or gained a parent, or has other columns or another query.
	redefined bool
	// altered says that its row in pg_class has since been replaced, perhaps harmlessly.
	altered bool
	// accepted says that it is a materialized view which was refreshed before any row was handed out.
	accepted bool
}

func parseRelation(row pgcopy.Row) relation {
	isTrue := func(i int) bool { return string(row.Field(i)) == "\x01" }
	return relation{
		oid: uint32(pgcopy.Integer(row.Field(0))), kind: string(row.Field(1)), name: string(row.Field(2)),
		hasChildren: isTrue(3), lockable: isTrue(4), rewritten: isTrue(5), redefined: isTrue(6), altered: isTrue(7),
	}
}

const materializedView = "materialized view"

func (r relation) holdsRows() bool {
	return r.kind == "table" || r.kind == materializedView || r.kind == "foreign table"
}

// changed reports whether a query could get other rows from it than the snapshot should show.
func (r relation) changed() bool {
	return (r.holdsRows() || r.kind == "view" || r.kind == "") && (r.rewritten || r.redefined)
}

// staleError says that a relation was replaced after the snapshot was taken.
type staleError struct{ name string }

func (e staleError) Error() string {
	return e.name + " was truncated, altered or replaced while the refresh was reading"
}

// inspection is the command that checks the relations which have been locked since the last one, and by a statement that is about to run.
func (c *conn) inspection(sql string, statement sqlsource.Statement) []pgstream.Command {
	if sql == "" {
		return nil
	}
	known := []byte("{0")
	for oid := range c.snapshot.locked {
		known = strconv.AppendUint(append(known, ','), uint64(oid), 10)
	}
	var sole []byte
	if c.snapshot.coversAllBut(statement.Table) && c.snapshot.hasDescribed(statement.Table) {
		sole = []byte(statement.Table)
	}
	return []pgstream.Command{{SQL: sql, Prepared: c.prepared[sql], Params: [][]byte{append(known, '}'), sole}, Inspect: c.inspect}}
}

// inspect fails if a newly locked relation has changed. One that has not is safe for as long as the lock is held.
func (c *conn) inspect(result *pgcopy.Buffer) error {
	s := &c.snapshot
	if s.locked == nil {
		s.locked = map[uint32]relation{}
	}
	for i := range result.Len() {
		found := parseRelation(result.Row(i))
		if _, known := s.locked[found.oid]; !known && (found.changed() || found.altered || c.inspectSQL == inspectLocked) {
			s.locked[found.oid] = found
		}
	}
	s.inspected, s.uninspected = c.inspectSQL == inspectLocked, ""
	var changed []relation
	holders := 0
	for _, r := range s.locked {
		if r.holdsRows() {
			holders++
		}
		if r.changed() || r.altered && s.takesNoChances() {
			changed = append(changed, r)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	// Every snapshot sees all the rows of a refreshed materialized view. They are sound unless they meet older rows.
	first := changed[0]
	refreshedAlone := len(changed) == 1 && holders == 1 && first.kind == materializedView && !first.redefined
	if refreshedAlone && (!s.handedOut || first.accepted) {
		first.accepted = true
		s.locked[first.oid] = first
		return nil
	}
	c.contended.remember(s.first, s.lockOrder())
	return drivers.Retryable(staleError{cmp.Or(first.name, "a table")})
}
