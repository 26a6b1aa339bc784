package table

import (
	"context"
	"strconv"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgversion"
)

// Stamp returns the table's stamp as of now. If the table does not exist, the stamp is not trusted, but still has a
// horizon.
func (t *Table) Stamp(ctx context.Context) (stamp drivers.Stamp, err error) {
	err = t.conn.QueryRow(ctx, pgversion.StampSQL, t.Name.SQL()).Scan(&stamp.Signature, &stamp.Horizon, &stamp.Next)
	return stamp, err
}

// CountEdited counts the rows in a scope, and those of them that were written since a horizon by a transaction that is not among own.
// It must come before any write of its transaction.
func (t *Table) CountEdited(ctx context.Context, scope Scope, horizon int64, own []int64) (all, edited int64, err error) {
	s := t.statement()
	ids := s.bind("{" + each(own, ",", func(id int64) string { return strconv.FormatUint(uint64(uint32(id)), 10) }) + "}")
	isEdited := pgversion.Condition(drivers.Subset{WrittenSince: horizon}) + " and xmin <> all (" + ids + "::xid[])"
	counts, err := s.texts(ctx, "select unnest(array[count(*), count(*) filter (where "+isEdited+")])"+t.from(s, scope))
	if err != nil {
		return 0, 0, err
	}
	if all, err = strconv.ParseInt(counts[0], 10, 64); err != nil {
		return 0, 0, err
	}
	edited, err = strconv.ParseInt(counts[1], 10, 64)
	return all, edited, err
}

// DigestKeys returns a digest for each bucket that has rows in a scope.
func (t *Table) DigestKeys(ctx context.Context, scope Scope, buckets drivers.Buckets) ([]string, error) {
	s := t.statement()
	return s.texts(ctx, pgversion.DigestSQL(buckets, t.from(s, scope)))
}

// soleWriterSQL looks for anything that could have written the table $1 under this transaction's id without rowmill
// knowing:
//   - a trigger or a rule on it, or on any table outside the schema rowmill that the transaction has written
//   - a volatile function of the user's that a constraint or default of those tables calls, or a domain's constraint
//   - a foreign key whose action updates the table
const soleWriterSQL = `
with own (oid) as (select to_regclass($1)::oid union select relid from pg_partition_tree(to_regclass($1))),
written (oid) as (
    select oid from own
  union
    select c.oid from pg_locks l join pg_class c on c.oid = l.relation
    where l.pid = pg_backend_pid() and l.mode = 'RowExclusiveLock' and c.relnamespace <> 'rowmill'::regnamespace
),
expressions (classid, objid) as (
    select tableoid, oid from pg_constraint where conrelid = any (array(select oid from written)) or contypid <> 0
  union all
    select tableoid, oid from pg_attrdef where adrelid = any (array(select oid from written))
)
select txid_current(),
    not exists (select from pg_trigger where tgrelid = any (array(select oid from written)) and not tgisinternal)
    and not exists (select from pg_rewrite where ev_class = any (array(select oid from written)) and rulename <> '_RETURN')
    and not exists (select from expressions join pg_depend using (classid, objid) join pg_proc p on (p.tableoid, p.oid) = (refclassid, refobjid)
        where provolatile = 'v' and prolang not in (select oid from pg_language where lanname in ('c', 'internal')))
    and not exists (select from pg_constraint where conrelid = any (array(select oid from own)) and (confupdtype in ('c', 'n', 'd') or confdeltype in ('n', 'd')))`

// SoleWriter returns the id of the present transaction, and reports whether the table's rows that carry that id can only have been written by rowmill itself.
func (t *Table) SoleWriter(ctx context.Context) (id int64, isSole bool, err error) {
	err = t.conn.QueryRow(ctx, soleWriterSQL, t.Name.SQL()).Scan(&id, &isSole)
	return id, isSole, err
}
