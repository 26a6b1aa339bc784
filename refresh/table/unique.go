package table

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
)

// uniqueIndex is a unique index that is not deferrable, so Postgres checks it after each row of a statement.
type uniqueIndex struct {
	Columns []string
	// Nullable are those of them in which any number of rows can have NULL.
	Nullable []string
}

const uniqueIndexesSQL = `select array_agg(attname::text order by attnum),
		array_agg(attname::text order by attnum) filter (where not attnotnull and not indnullsnotdistinct)
	from pg_index join pg_attribute on attrelid = indrelid and attnum = any ((indkey::int2[])[:indnkeyatts - 1])
	where indrelid = $1 and indisunique and indimmediate and not indisprimary and indexprs is null and indpred is null
	group by indexrelid`

// FreeUniqueValues lets staged rows take unique values that other rows still have, as when two users have exchanged
// their email addresses. It gives those other rows temporary values. It changes only rows that the stage is about to
// overwrite, or that are about to be deleted, whose primary keys are in gone.
func (w *Writer) FreeUniqueValues(ctx context.Context, stage, gone *Stage, primaryKey []string) error {
	t := w.Table
	found, _ := t.conn.Query(ctx, uniqueIndexesSQL, t.OID)
	indexes, err := pgx.CollectRows(found, pgx.RowToStructByPos[uniqueIndex])
	if err != nil || stage.Rows == 0 {
		return err
	}
	leaving := "select " + list("", primaryKey) + " from " + stage.SQL
	if gone.Rows > 0 {
		leaving += " union all select " + list("", primaryKey) + " from " + gone.SQL
	}
	for _, index := range indexes {
		columns := except(index.Columns, ConstantNames(w.Constants))
		column, spare := t.spareValue(index, except(columns, primaryKey), stage)
		if spare == "" || len(except(columns, rows.Names(stage.Columns))) > 0 {
			continue
		}
		s := t.statement()
		holders := "select " + list("t.", primaryKey) + ", row_number() over () as _rowmill_n from " + stage.SQL + " s join " + t.Name.SQL() + " t on " + joinOn(columns) +
			" where not (" + joinOn(primaryKey) + ") and (" + list("t.", primaryKey) + ") in (" + leaving + ") and " + t.where(s, Scope{Constants: w.Constants})
		freed, err := s.exec(ctx, "update "+t.Name.SQL()+" t set "+quote(column)+" = "+spare+" from ("+holders+") s where "+w.sameRow(s, primaryKey))
		if err != nil {
			return err
		}
		for _, cascade := range t.Cascades {
			if freed > 0 && cascade.passesOn(column) && !slices.Contains(w.UpdateCascadedTo, cascade.Child) {
				w.UpdateCascadedTo = append(w.UpdateCascadedTo, cascade.Child)
			}
		}
	}
	return nil
}

// spareValue picks one of some columns of an index, and returns an expression for a value that no row has in it, or "" if there is none.
// The expression may use s._rowmill_n, which numbers the rows from 1.
func (t *Table) spareValue(index uniqueIndex, columns []string, stage *Stage) (column, spare string) {
	for _, name := range columns {
		// NULL is the simplest spare value. But if a foreign key passed it on, the referring rows would lose their
		// parent for good.
		isPassedOn := slices.ContainsFunc(t.Cascades, func(c Cascade) bool { return c.passesOn(name) })
		if slices.Contains(index.Nullable, name) && !isPassedOn {
			return name, "null"
		}
	}
	for _, name := range columns {
		highest := func(relation string) string { return "(select max(" + quote(name) + ") from " + relation + ")" }
		switch have, _ := t.Column(name); {
		case have.Type.IsInteger(), have.Type.Base() == pgcopy.Numeric:
			return name, "greatest(" + highest(t.Name.SQL()) + ", " + highest(stage.SQL) + ") + s._rowmill_n"
		case have.Type.IsText(), have.Type == pgcopy.UUID:
			// The cast cuts the text to the column's length.
			return name, "gen_random_uuid()::" + string(have.Type)
		}
	}
	return "", ""
}

// passesOn reports whether an update of a column reaches the rows that refer to it.
func (c Cascade) passesOn(column string) bool {
	return c.OnUpdate && slices.Contains(c.Referenced, column)
}

// DeferConstraints has the constraints that are deferrable checked only at the commit.
func (t *Table) DeferConstraints(ctx context.Context) error {
	return script(ctx, t.conn, "set constraints all deferred")
}
