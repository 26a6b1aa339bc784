// Package table has all the SQL that reads and writes a dataset's table in the warehouse. It knows nothing of
// strategies or sources. Its calls run in whatever transaction their connection is in, unless they say otherwise.
//
// A [Table] describes a table, and reads it. A [Writer] changes its rows for one batch, and a [Change] alters its
// definition.
//
// # Words
//
//   - A [Scope] is some of a table's rows, such as those with tenant = 'acme' whose key is in March.
//   - A [Stage] is a temporary table with rows on their way into the table.
//   - A row is live unless it is marked deleted or is a past version in a history table.
//   - A row is displaced when a batch deletes or overwrites it. It is then kept, so that a revert can put it back.
//   - A cascade is a delete or an update that a foreign key passes on to the rows of another table.
//
// In the SQL that this package builds, the alias t stands for the table, and s for a stage. Where a function takes "a
// from clause", that includes the WHERE, as in ` from orders t where t.id = 7`.
package table

import (
	"context"
	_ "embed"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
)

// The columns that rowmill adds.
const (
	// BatchColumn holds the batch that wrote the row.
	BatchColumn = "_rowmill_batch"
	// DeletedColumn holds when the row was found gone from the source.
	DeletedColumn = "_rowmill_deleted_at"
	// ValidFromColumn and ValidToColumn hold when a version of a row began and ended. Only a Versioned table has them as its own.
	ValidFromColumn = "_rowmill_valid_from"
	ValidToColumn   = "_rowmill_valid_to"
)

// IsOwnColumn reports whether a name is BatchColumn or DeletedColumn, which are rowmill's in any table. Table.Own also
// knows the columns of a Versioned table.
func IsOwnColumn(name string) bool { return name == BatchColumn || name == DeletedColumn }

// Name is a table's name, spelled exactly as the catalog has it.
type Name struct{ Schema, Name string }

func (n Name) String() string { return n.Schema + "." + n.Name }

// SQL is the name, quoted.
func (n Name) SQL() string { return pgx.Identifier{n.Schema, n.Name}.Sanitize() }

// Table is a relation as the catalog described it at one time.
type Table struct {
	Name Name `json:"-"`
	// OID is 0 if there is no such relation.
	OID uint32
	// Kind is pg_class.relkind.
	Kind string
	// Inherited says that the table has partitions or child tables. Estimate is the planner's estimate of its number of
	// rows.
	Inherited bool
	Estimate  int64

	// ID is its id in rowmill.managed_table, or 0 if rowmill may not write it. Adopted says that someone else created
	// it, and OwnsPrimaryKey that rowmill added its primary key.
	ID             int64
	Adopted        bool
	OwnsPrimaryKey bool
	// Versioned says that it keeps each version of a row.
	Versioned bool
	// Moved says that the table was renamed or restored since its row in rowmill.managed_table was written. Alterable
	// says that rowmill's role has the rights of its owner. ReplicaIdentity is pg_class.relreplident.
	Moved bool

	Alterable       bool
	ReplicaIdentity string
	// Storage identifies the table's files, and so changes when the table is truncated or rewritten.
	Storage int64
	// Watched says that the table has a trigger, foreign key, rule, partition or publication. Any of those could tell
	// an UPDATE from a DELETE and an INSERT, so changed rows must be updated in place.
	Watched bool
	// HasOtherUnique says that it has a unique or exclusion index besides its primary key.
	HasOtherUnique bool
	// Parents are the OIDs of the tables that its foreign keys refer to.
	Parents []uint32
	// Cascades are the foreign keys through which deleting or updating one of its rows deletes or changes others.
	Cascades []Cascade
	// AmendsRows says that a trigger can change a row before it is written.
	AmendsRows bool
	Columns    []Column
	Indexes    []Index
	// CurrentIndex is a Versioned table's unique index on its current rows. It has no columns if there is none.
	CurrentIndex Index

	conn *pgx.Conn
}

// Column is a column of a Table.
type Column struct {
	drivers.Column
	Generated bool
	// Fixed says that the column is GENERATED ALWAYS AS IDENTITY, and so cannot be updated.
	Fixed   bool
	NotNull bool
	// Required says that a row cannot be inserted without it.
	Required bool
	// Nondeterministic says that its collation takes some different texts for equal, such as 'a' and 'A'.
	Nondeterministic bool
}

// hasOneSpelling reports whether equal values of the column are known to be identical. Those of a numeric with no scale
// are not, since 1.0 equals 1.00. Nor are those of a bpchar with no length, which ignores trailing spaces.
func (c Column) hasOneSpelling() bool {
	isScaled := c.Type.Base() == pgcopy.Numeric && len(c.Type.Modifiers()) > 0
	isExactText := c.Type.IsText() && c.Type != "bpchar" && !c.Nondeterministic
	return c.Type.IsInteger() || c.Type.IsTime() || c.Type == pgcopy.UUID || isScaled || isExactText
}

// Index is an index of a Table on plain columns, without expressions.
type Index struct {
	Name    string
	Primary bool
	Columns []string
}

//go:embed inspect.sql
var inspectSQL string

// Inspect looks a table up. One that does not exist is no error.
func Inspect(ctx context.Context, conn *pgx.Conn, name Name) (*Table, error) {
	t := &Table{}
	// The query takes several times longer to plan than to run. Left to itself, Postgres plans it anew each time once the catalog has grown.
	statements := &pgx.Batch{}
	statements.Queue(`select set_config('plan_cache_mode', 'force_generic_plan', true)`)
	statements.Queue(inspectSQL, name.Schema, name.Name).Query(func(found pgx.Rows) error {
		_, err := pgx.ForEachRow(found, []any{t}, func() error { return nil })
		return err
	})
	statements.Queue(`select set_config('plan_cache_mode', null, true)`)
	err := conn.SendBatch(ctx, statements).Close()
	t.Name, t.conn = name, conn
	return t, err
}

// Reload reads the catalog again.
func (t *Table) Reload(ctx context.Context) error {
	fresh, err := Inspect(ctx, t.conn, t.Name)
	if err == nil {
		*t = *fresh
	}
	return err
}

// ErrAltered means that a table is no longer as it was described.
var ErrAltered = drivers.Retryable(errors.New("the table's columns were changed during the refresh"))

// Pin takes a lock that keeps the table's columns from changing until the transaction ends, and reads the catalog
// again. It returns ErrAltered unless these columns still have their types, since binary COPY would take one type's
// bytes for another's.
func (t *Table) Pin(ctx context.Context, columns []drivers.Column) error {
	oid, storage := t.OID, t.Storage
	if err := script(ctx, t.conn, "lock table "+t.Name.SQL()+" in access share mode"); err != nil {
		return err
	}
	if err := t.Reload(ctx); err != nil {
		return err
	}
	// Keep the old value, so that the next refresh notices if the table was truncated meanwhile.
	t.Storage = storage
	if t.OID != oid || !t.Has(columns) {
		return ErrAltered
	}
	return nil
}

// AwaitWritable returns once no other session holds a lock that would keep rowmill from writing the table. It is not for use in a transaction.
func (t *Table) AwaitWritable(ctx context.Context) error {
	if !t.IsTable() {
		return nil
	}
	// LOCK is allowed only in a transaction block, and two statements in one message make one.
	return script(ctx, t.conn, "lock table "+t.Name.SQL()+" in row exclusive mode", "select")
}

// Clone returns a copy that can be reloaded in a transaction, and be forgotten if that rolls back.
func (t *Table) Clone() *Table {
	clone := *t
	return &clone
}

// Exists reports whether there is a relation of this name.
func (t *Table) Exists() bool { return t.OID != 0 }

// IsTable reports whether the relation is a plain or partitioned table.
func (t *Table) IsTable() bool { return t.Kind == "r" || t.Kind == "p" }

// Column finds a column by its exact name.
func (t *Table) Column(name string) (Column, bool) {
	i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
	if i < 0 {
		return Column{}, false
	}
	return t.Columns[i], true
}

// ColumnInAnyCase finds the column of this name, or else the only one whose name differs just in letter case.
func (t *Table) ColumnInAnyCase(name string) (Column, bool) {
	if column, ok := t.Column(name); ok {
		return column, true
	}
	stored := t.Stored()
	position, err := drivers.Find(stored, name)
	if err != nil {
		return Column{}, false
	}
	return t.Column(stored[position].Name)
}

// Has reports whether the table has all these columns, in these types.
func (t *Table) Has(columns []drivers.Column) bool {
	return !slices.ContainsFunc(columns, func(want drivers.Column) bool {
		have, _ := t.Column(want.Name)
		return have.Type != want.Type
	})
}

// HasNamed reports whether the table has columns of all these names.
func (t *Table) HasNamed(names []string) bool { return len(except(names, rows.Names(t.Stored()))) == 0 }

// Own reports whether rowmill fills the column of this name itself.
func (t *Table) Own(name string) bool {
	return IsOwnColumn(name) || t.Versioned && (name == ValidFromColumn || name == ValidToColumn)
}

// Stored returns the table's columns, without the generated ones and those named in except.
func (t *Table) Stored(except ...string) []drivers.Column {
	var columns []drivers.Column
	for _, column := range t.Columns {
		if !column.Generated && !slices.Contains(except, column.Name) {
			columns = append(columns, column.Column)
		}
	}
	return columns
}

// PrimaryKey is the table's primary key. It has no columns if there is none.
func (t *Table) PrimaryKey() Index {
	for _, index := range t.Indexes {
		if index.Primary {
			return index
		}
	}
	return Index{}
}

// HasIndex reports whether some index starts with these columns.
func (t *Table) HasIndex(columns []string) bool {
	return slices.ContainsFunc(t.Indexes, func(index Index) bool {
		return len(index.Columns) >= len(columns) && slices.Equal(index.Columns[:len(columns)], columns)
	})
}
