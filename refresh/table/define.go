package table

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/txn"
)

// Reserve keeps other sessions from creating or altering the table until
// release is called, and reads the catalog again. It is not for use in a transaction.
func (t *Table) Reserve(ctx context.Context) (release func(), err error) {
	const key = `(hashtextextended('rowmill table ' || $1, 0))`
	name := t.Name.SQL()
	if _, err := t.conn.Exec(ctx, "select pg_advisory_lock"+key, name); err != nil {
		return func() {}, err
	}
	return func() { txn.Unlock(ctx, t.conn, "select pg_advisory_unlock"+key, name) }, t.Reload(ctx)
}

const lockSchemaSQL = `select pg_advisory_xact_lock(hashtextextended('rowmill schema ' || $1, 0))`

// CreateSchema makes the table's schema if there is none. It is not for use in a transaction.
func (t *Table) CreateSchema(ctx context.Context) error {
	return pgx.BeginFunc(ctx, t.conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, lockSchemaSQL, t.Name.Schema); err != nil {
			return err
		}
		found, err := tx.Exec(ctx, `select from pg_namespace where nspname = $1`, t.Name.Schema)
		if err != nil || found.RowsAffected() > 0 {
			return err
		}
		return script(ctx, t.conn, "create schema "+quote(t.Name.Schema))
	})
}

// Create makes the table, without indexes. The columns of the coming primary key are NOT NULL.
func (t *Table) Create(ctx context.Context, columns []drivers.Column, primaryKey []string) error {
	create := "create table " + t.Name.SQL() + " (" + each(columns, ", ", func(c drivers.Column) string {
		if slices.Contains(primaryKey, c.Name) {
			return definitions([]drivers.Column{c}) + " not null"
		}
		return definitions([]drivers.Column{c})
	}) + ")"
	comment := "comment on column " + t.Name.SQL() + "." + BatchColumn + " is 'The batch that wrote the row: see rowmill.batches.'"
	if err := script(ctx, t.conn, create, comment); err != nil {
		return err
	}
	return t.register(ctx, false)
}

// FirstDuplicate returns a value of these columns that several rows share or that holds a NULL, or "".
func (t *Table) FirstDuplicate(ctx context.Context, columns []string) (string, error) {
	row := "row(" + list("", columns) + ")"
	found, err := t.statement().texts(ctx, "select "+row+" from "+t.Name.SQL()+" group by "+list("", columns)+
		" having count(*) > 1 or not "+row+" is not null limit 1")
	return strings.Join(found, ""), err
}

// Analyze gathers statistics, which commit with the rows. It does nothing if a vacuum or another session has the table
// locked.
//
// It takes a small sample, and a smaller one the more columns there are. That serves until autovacuum, which the same
// load sets off, takes a full one.
func (t *Table) Analyze(ctx context.Context) error {
	target := min(max(300/len(t.Columns), 2), 20)
	return script(ctx, t.conn, fmt.Sprint("set local default_statistics_target = ", target), "analyze (skip_locked) "+t.Name.SQL())
}

// Drop drops the table, and fails if anything depends on it.
func (t *Table) Drop(ctx context.Context) error {
	return t.Apply(ctx, Change{Summary: "drop it", apply: func(ctx context.Context) error {
		if _, err := t.conn.Exec(ctx, `delete from rowmill.managed_table where id = $1`, t.ID); err != nil {
			return err
		}
		return script(ctx, t.conn, "drop table "+t.Name.SQL())
	}})
}

// View returns a SQL name under which transforms, checks and hooks see just the rows with these constants. The caller
// must call done afterwards, to drop the view.
func (t *Table) View(ctx context.Context, constants []Constant) (name string, done func() error, err error) {
	if len(constants) == 0 {
		return t.Name.SQL(), func() error { return nil }, nil
	}
	view := "pg_temp." + temporaryName("own_rows")
	err = script(ctx, t.conn, "create temp view "+view+" as select * from "+t.Name.SQL()+" where "+
		each(constants, " and ", func(c Constant) string { return quote(c.Name) + " = " + literal(c.Value.Text) }))
	return view, func() error { return script(ctx, t.conn, "drop view "+view) }, err
}
