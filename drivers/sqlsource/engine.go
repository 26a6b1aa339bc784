// Package sqlsource is the drivers.Source that every SQL driver shares. It owns
// the pool, templates, key ranges, paging, Explain and the catalog. A driver's
// Open returns
//
//	sqlsource.New(settings, sqlsource.Engine{Dialect: dialect, Connect: connect, ...})
//
// and supplies three things:
//
//   - A Dialect, which says how the engine spells SQL. Its zero value is standard
//     SQL with "?" placeholders and LIMIT; set only what differs.
//   - A Conn, which runs one Statement at a time and yields drivers.Rows. For a
//     database/sql driver, Adapter.Connect is one: it needs only an Encoder for
//     each column type. Connections are to be made with Dial(settings).
//   - PrimaryKey and Catalog, usually one call to Texts each.
//
// A Conn stops the query at the server when its context ends, and reports a cut
// result as an error. It may return the client library's errors as they are:
// Engine.Classify sees each, and Engine.Secrets are then removed from its text.
//
// Hooks that build SQL are given names already quoted, and write a value by
// calling Bind, in any order and as often as they like. Placeholders are
// numbered once the statement is whole.
package sqlsource

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/rowmill/rowmill/drivers"
)

// Engine is what one driver adds to this package. Connect is required.
type Engine struct {
	Dialect Dialect
	Traits  drivers.Traits
	// Connect opens a connection. The context governs only the opening.
	Connect func(context.Context) (Conn, error)
	// PrimaryKey lists the columns of a table's primary key, in order.
	PrimaryKey func(context.Context, Conn, TableName) ([]string, error)
	// AllColumns lists a table's columns in order, if it has one that "select *" leaves out. Otherwise it lists none.
	AllColumns func(context.Context, Conn, TableName) ([]string, error)
	// Grants, if set, tells which of a table's columns the login may read. It is asked after a statement has failed, and for the catalog.
	Grants func(context.Context, Conn, TableName) (Grants, error)
	// Catalog lists the tables and views that the user may read.
	Catalog func(context.Context, Conn) ([]Relation, error)
	// Transactions, if set, makes the source a drivers.TransactionLister. It lists the
	// transactions that are open now, and is given a Conn on which no session has begun.
	Transactions func(context.Context, Conn) ([]drivers.Transaction, error)
	// ChangeLog, if set, lets datasets follow the source's log. It connects to nothing.
	ChangeLog func(Reader) drivers.ChangeLog
	// LooseTimes says that a Conn delivers each column as Statement.Known says, so
	// that cursor_type can make a time of a key that is stored as text or a number.
	LooseTimes bool
	// Classify marks an error with drivers.Retryable where it deserves it, and may reword it.
	Classify func(error) error
	// Secrets are removed from every error, as is Settings.Password.
	Secrets []string
}

// Conn is a connection. It is pooled, and serves one session at a time.
type Conn interface {
	// Begin starts a session: read-only and on one snapshot, as far as the engine allows.
	// If it fails on a connection that has been used before, another is tried.
	Begin(context.Context) error
	// Query runs a statement. Its Rows are closed before the next call.
	Query(context.Context, Statement) (drivers.Rows, error)
	// End ends the session. After an error the connection is closed instead of kept.
	End(context.Context) error
	Close() error
}

// Describer is a Conn that can tell a statement's columns without running it.
// Any other is sent the statement wrapped in a condition that no row meets.
type Describer interface {
	Describe(context.Context, Statement) ([]drivers.Column, error)
}

// Statement is SQL with its placeholders in place.
type Statement struct {
	SQL string
	// Args are the placeholders' values, in order. A zero one is NULL.
	Args []drivers.Value
	// Selection is the one that the statement describes or reads. It is zero for any other statement.
	Selection SelectionID
	// Known are the types that the selection's columns were last found to have,
	// for an engine that tells types from values.
	Known []drivers.Column
	// Columns are those that the statement returns, if it reads a selection that has been described.
	Columns []drivers.Column
	// Table, if set, is the quoted name of a dataset's table. The statement reads or looks up only that, and holds no SQL of the user's.
	Table string
}

// Relation is a table or view that Engine.Catalog found.
type Relation struct {
	// Name is spelled as the catalog spells it.
	Name TableName
	View bool
	// Rows is the engine's estimate, or 0.
	Rows int64
	// Indexed are the columns that lead an index.
	Indexed []string
	// Restricted says that the login may be unable to read some of its columns, even though they can be described.
	Restricted bool
	// Heirs and OwnRows are as in drivers.Table.
	Heirs   []TableName
	OwnRows string
}

// ConnectTimeout bounds the opening of a connection to a host that does not answer.
const ConnectTimeout = 30 * time.Second

// URLError is the error for a URL that cannot be parsed. It does not repeat the URL, which may hold a password.
func URLError(example string) error {
	return &drivers.SettingError{Key: "url", Err: errors.New("is not of the form " + example +
		"; if the password has special characters, percent-encode them or give it as password")}
}

// Dial returns the function that makes a source's network connections.
func Dial(settings drivers.Settings) func(ctx context.Context, network, address string) (net.Conn, error) {
	if settings.Dial != nil {
		return settings.Dial
	}
	return (&net.Dialer{Timeout: ConnectTimeout}).DialContext
}
