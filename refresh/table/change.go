package table

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/txn"
)

// A change waits only briefly for its lock, because new readers queue behind it meanwhile. It then pauses and tries
// again.
const (
	changeLockTimeout = "500ms"
	lockPause         = time.Second
	// triesBeforeLoad is how often a change asks for its lock before any rows are written, when the refresh loses
	// little by failing. triesDuringLoad is how often it asks afterwards.
	triesBeforeLoad = 3
	triesDuringLoad = 20
)

// Change is one change of a table's definition.
type Change struct {
	// Summary says what it is, as in `add column "note" text`.
	Summary string
	apply   func(context.Context) error
	// builds says that it builds an index, which takes long but lets readers go on.
	builds bool
	// rewrites says that Postgres may have to rewrite the whole table.
	rewrites bool
}

func (t *Table) alter(summary string, actions ...string) Change {
	return Change{Summary: summary, apply: func(ctx context.Context) error {
		return script(ctx, t.conn, "alter table "+t.Name.SQL()+" "+strings.Join(actions, ", "))
	}}
}

// AddColumn adds a column, which is NULL in the existing rows.
func (t *Table) AddColumn(column drivers.Column) Change {
	action := "add column " + definitions([]drivers.Column{column})
	return t.alter(action, action)
}

// Retype changes a column's type. See Casting for schemaless.
func (t *Table) Retype(column Column, to pgcopy.Type, schemaless bool) Change {
	action := "alter column " + quote(column.Name) + " type " + string(to)
	switch {
	case schemaless && column.Type == pgcopy.Bytea && to.IsText():
		// This is how such a source itself writes bytes that are mixed with strings.
		action += " using " + literal(`\x`) + " || encode(" + quote(column.Name) + ", 'hex')"
	case !Holds(to, column.Type):
		action += " using " + convert(quote(column.Name), column.Type, to, schemaless)
	}
	change := t.alter(fmt.Sprintf("change column %q from %s to %s", column.Name, column.Type, to), action)
	change.rewrites = !SameBytes(column.Type, to) || column.Type.Base() == pgcopy.Char
	return change
}

// RetypeEmpty changes a column's type in a table that has no rows, whether or not there is a cast.
func (t *Table) RetypeEmpty(column Column, to pgcopy.Type) Change {
	change := t.alter(t.Retype(column, to, false).Summary, "alter column "+quote(column.Name)+" type "+string(to)+" using null")
	change.rewrites = true
	return change
}

// Rename gives the table another name in its schema.
func (t *Table) Rename(to string) Change {
	return t.alter("rename it to "+quote(to), "rename to "+quote(to))
}

// DropPrimaryKey drops the primary key, and lets its columns be NULL again.
func (t *Table) DropPrimaryKey() Change {
	key := t.PrimaryKey()
	actions := []string{"drop constraint " + quote(key.Name), "replica identity full"}
	for _, name := range key.Columns {
		actions = append(actions, "alter column "+quote(name)+" drop not null")
	}
	return t.alter("drop the primary key ("+list("", key.Columns)+")", actions...)
}

// IdentifyByRow sets REPLICA IDENTITY FULL. Without it, Postgres refuses to update or delete the rows of a published
// table that has no primary key.
func (t *Table) IdentifyByRow() Change {
	return t.alter("set replica identity full", "replica identity full")
}

// AddIndex adds a plain index.
func (t *Table) AddIndex(columns []string) Change {
	return Change{Summary: "add an index on (" + list("", columns) + ")", builds: true, apply: func(ctx context.Context) error {
		return script(ctx, t.conn, "create index on "+t.Name.SQL()+" ("+list("", columns)+")")
	}}
}

// AddPrimaryKey adds a primary key. Unless the table is new or Inherited, it builds the index first, so that readers
// wait only while that is attached.
func (t *Table) AddPrimaryKey(columns []string, isNew bool) Change {
	return Change{Summary: "add the primary key (" + list("", columns) + ")", builds: true, apply: func(ctx context.Context) error {
		alter := "alter table " + t.Name.SQL() + " "
		steps := []string{alter + "add primary key (" + list("", columns) + ")"}
		if !isNew && !t.Inherited {
			index := quote(fmt.Sprintf("%.10s_%d_pkey", t.Name.Name, t.OID))
			steps = []string{
				"create unique index " + index + " on " + t.Name.SQL() + " (" + list("", columns) + ")",
				alter + "add primary key using index " + index + ", replica identity default",
			}
		}
		if err := script(ctx, t.conn, steps...); err != nil {
			return err
		}
		_, err := t.conn.Exec(ctx, `update rowmill.managed_table set owns_primary_key = true where id = $1`, t.ID)
		return err
	}}
}

// Alter makes changes before a load, in transactions of its own, and adopts the table if rowmill did not create it. It
// must not be called in a transaction.
//
// The changes that block readers commit first, so that no reader waits while an index is built.
func (t *Table) Alter(ctx context.Context, changes []Change) error {
	brief := slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return c.builds })
	err := txn.Commit(ctx, t.conn, func(pgx.Tx) error {
		if err := t.Adopt(ctx); err != nil {
			return err
		}
		return t.apply(ctx, brief, triesBeforeLoad)
	})
	for _, change := range changes {
		if err == nil && change.builds {
			err = txn.Commit(ctx, t.conn, func(pgx.Tx) error { return t.apply(ctx, []Change{change}, triesBeforeLoad) })
		}
	}
	if err != nil {
		return err
	}
	return t.Reload(ctx)
}

// Apply makes changes in the current transaction. After an error the transaction can go on.
func (t *Table) Apply(ctx context.Context, changes ...Change) error {
	return t.apply(ctx, changes, triesDuringLoad)
}

func (t *Table) apply(ctx context.Context, changes []Change, tries int) error {
	if len(changes) == 0 {
		return nil
	}
	rewrites := slices.ContainsFunc(changes, func(c Change) bool { return c.rewrites })
	for try := 1; ; try++ {
		if rewrites {
			if err := t.awaitOlderSnapshots(ctx); err != nil {
				return err
			}
		}
		err := Attempt(ctx, t.conn, func() error { return t.applyOnce(ctx, changes) })
		if try == tries || !hasState(err, stateLockRefused, stateDeadlock) {
			return err
		}
		if !drivers.Sleep(ctx, min(lockPause, time.Duration(try)*lockPause/5)) {
			return ctx.Err()
		}
	}
}

func (t *Table) applyOnce(ctx context.Context, changes []Change) error {
	if err := script(ctx, t.conn, "set local lock_timeout = '"+changeLockTimeout+"'", "set local maintenance_work_mem = '256MB'"); err != nil {
		return err
	}
	for _, change := range changes {
		if err := change.apply(ctx); err != nil {
			return fmt.Errorf("table %s: cannot %s: %w", t.Name, change.Summary, err)
		}
	}
	return script(ctx, t.conn, "set local lock_timeout = '"+txn.LockTimeout+"'")
}
