// Package drivers is the contract between a refresh and the system it reads.
//
// A driver turns Settings into a Source. A refresh begins one Session on it,
// describes the dataset's Selection, and reads one or more Queries, one at a
// time. The driver names a Postgres type for each column and appends rows, in
// Postgres's binary COPY format, to the buffer it is given. The refresh does
// the rest: cursors, late rows, strategies and everything in the warehouse.
//
// A driver promises that:
//
//   - It only reads. Values reach the source as bound parameters, names quoted.
//   - A value arrives exact, or is recorded as a pgcopy.BadValue. Time finer than a
//     microsecond is rounded down.
//   - io.EOF means that the result was whole. A cut one is an error.
//   - A table that is replaced in one transaction is read as it was before or after, never in part.
//   - A cancelled context stops the query at the source.
//   - Its memory does not grow with the result.
//   - An error worth another attempt is marked with Retryable, and no error holds a secret.
//
// Package drivertest holds a driver to these, and package all registers it.
package drivers

import (
	"context"
	"time"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Driver is one kind of source.
type Driver struct {
	// Name is what a source's "driver" key says to choose it.
	Name string
	// Schemes are the URL schemes that choose it.
	Schemes []string
	// Open checks the settings and returns a Source. It connects to nothing.
	Open func(Settings) (Source, error)
}

// Source is a configured system to read from. It is safe for concurrent use.
type Source interface {
	// Traits tells a refresh how to plan its reads.
	Traits() Traits
	// Check finds what is wrong with a selection without connecting. A
	// *SettingError says which key is at fault.
	Check(Selection) error
	// Begin connects. Where the engine offers it, all of a session's reads see one snapshot.
	Begin(context.Context) (Session, error)
	// Close frees idle connections. Sessions under way may finish.
	Close() error
}

// Traits are the ways in which a source differs from a SQL database.
type Traits struct {
	// Unfiltered says that the source ignores a Query's Range, Only, Ordered and
	// Limit. It heeds just Vars, and the refresh drops the rows it did not want.
	Unfiltered bool
	// Schemaless says that columns are known only from the rows. Describe then
	// need report no more than the key, and a refresh makes a single Read.
	Schemaless bool
	// Billed says that each query costs money, so a refresh makes as few as it can.
	Billed bool
	// Files says that a selection may have Files. Its sessions are then FileSessions.
	Files bool
}

// Session is one refresh's connection. It is used by one goroutine at a time,
// and has at most one Rows open. It may serve several selections: describe them
// all before the first Read. Until that Read returns, a session whose snapshot
// proves unusable may take another. After it, the session fails with a Retryable error.
type Session interface {
	// Describe reports the result's shape without reading its rows. Of the
	// query it heeds the Selection, Vars, Known, Skips and Masks.
	Describe(context.Context, Query) (Shape, error)
	// Read starts the query. The context governs the Rows until they are closed.
	// Pages are the driver's concern: the Rows are the whole result.
	Read(context.Context, Query) (Rows, error)
	Close() error
}

// Rows is a result being read.
type Rows interface {
	Columns() []Column
	// Next appends whole rows to the buffer, until it is Full or the source has
	// no more at hand. After the last row it returns io.EOF, which may come with rows.
	Next(*pgcopy.Buffer) error
	// Close stops the query if it is still running.
	Close() error
}

// Shape is what a selection yields.
type Shape struct {
	Columns []Column
	// PrimaryKey is the source's own, reported when the selection is a table.
	PrimaryKey []string
	// Partial says that the table has further columns, which the login may not read and which the source does not describe.
	// Describe accepts such a table only from a query that has Skips.
	Partial bool
}

// MaxColumns is the most that a result may have. It leaves room, within Postgres's 1,600, for those that rowmill adds.
const MaxColumns = 1500

// Column is one column of a result.
type Column struct {
	// Name is spelled as the source spells it.
	Name string `json:"name"`
	// Type is built into Postgres 15. A value's bytes are what Postgres would
	// send back for it, so a decimal has exactly the scale of its type.
	Type pgcopy.Type `json:"type"`
	// Native is the source's own name for the type.
	Native string `json:"native,omitempty"`
	// Unmasked is the type that the values had before they were hashed. A driver neither sets nor sees it.
	Unmasked pgcopy.Type `json:"unmasked,omitempty"`
}

// EarlyConnector is a Source that can open a connection before a session needs it.
type EarlyConnector interface {
	// ConnectEarly starts to connect, and returns at once. The next call that needs a connection waits for this one, and
	// reports its error if it fails. It begins no session, and so takes no snapshot.
	ConnectEarly(context.Context)
}

// TransactionLister is a Source that can tell which transactions are open in it. A refresh asks before it
// begins its Session, since the rows that those transactions write may commit with keys below its cursor.
type TransactionLister interface {
	// OpenTransactions lists the transactions that are open when it is called, and are
	// still open when it returns. It waits up to patience for them to end.
	OpenTransactions(ctx context.Context, patience time.Duration) ([]Transaction, error)
}

// Transaction is a transaction that is open at a source.
type Transaction struct {
	// ID stays the same for as long as the transaction is open, and no later one has it.
	ID string
	// Session names it for an operator, as in `process 4711 of the role "app"`.
	Session string
	// Age is how long it has been open, or 0 if the source does not tell.
	Age time.Duration
}

// Explainer is a Session that can show what it would send.
type Explainer interface {
	// Explain returns the statement or request with its parameters, and no secret.
	Explain(context.Context, Query) (string, error)
}

// Cataloger is a Session that can list what there is to read.
type Cataloger interface {
	// Tables lists every table and view that the login can see. Finding a table's Shape takes a request of its own,
	// so it is left empty unless describes, which is given the table without it, is nil or returns true.
	Tables(ctx context.Context, describes TableTest) ([]Table, error)
}

// TableTest chooses among tables.
type TableTest func(Table) bool

// Chooses reports whether the test holds for a table. The nil test holds for all.
func (test TableTest) Chooses(table Table) bool { return test == nil || test(table) }

// Table is a table, view or collection that a Cataloger found.
type Table struct {
	// Name is what a dataset's "table" key would say.
	Name string
	View bool
	// Rows is the engine's estimate, or 0.
	Rows int64
	Shape
	// Unreadable is why the table could not be described, as a broken view cannot, or one that the login may not read.
	Unreadable error
	// Denied are the columns that the source names, but that the login may not read. A dataset has to skip them.
	Denied []string
	// Indexed are the columns that lead an index.
	Indexed []string
	// Heirs name the tables that inherit from it, at any depth. Reading it reads their rows too.
	Heirs []string
	// OwnRows is set if it has heirs. It is plain SQL, not a template, and leaves their rows out.
	OwnRows string
}
