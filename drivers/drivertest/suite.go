// Package drivertest is the conformance suite that every driver runs:
//
//	func TestMain(m *testing.M) { testserver.Main(m) }
//	func TestConformance(t *testing.T) { drivertest.Suite{...}.Run(t) }
//
// A driver says how to make tables on its server (SQL does that for most), and
// lists its types. The suite copies what the driver delivers into a real
// Postgres. A test whose field is left zero is skipped, and says so.
package drivertest

import (
	"os"
	"strings"
	"testing"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Suite is one driver on one server. Driver, Settings and Create are required.
type Suite struct {
	Driver   drivers.Driver
	Settings drivers.Settings
	// Create makes a table with these rows, and returns what a dataset's "table" would say.
	Create func(*testing.T, Table) string
	// Insert adds rows to a table that Create made. It shows that a session reads one snapshot.
	Insert func(*testing.T, Table)

	// Values are the engine's types at their extremes.
	Values []Value
	// Store makes a selection with one row, whose last column holds the value.
	Store func(*testing.T, Value) drivers.Selection

	// Quote, if set, says that the source takes SQL, and quotes a name.
	Quote func(string) string
	// Limit ends a query so that it returns at most so many rows. The default is "limit " + rows.
	Limit func(rows string) string
	// Writes are queries that would change the table {table}, whose columns are
	// id, at, n and word. Each must be refused, by Check or by the server.
	Writes []string

	// Slow runs for minutes, and Running reports whether the server is at work on it.
	Slow    drivers.Selection
	Running func(*testing.T) bool
	// WrongPassword returns settings that log in with this password, which is wrong.
	WrongPassword func(password string) drivers.Settings

	// Cannot gives, for a test or subtest such as "Cut" or "Queries/CTE", the reason why this server cannot show it.
	// The name is the one that "go test" prints, with "_" for a space.
	Cannot map[string]string
}

// Table is a fixture. Its name is different in each run.
type Table struct {
	Name string
	// Columns have the types pgcopy.Int8, pgcopy.Text (of at most 200 characters) and
	// pgcopy.Timestamp (of whole milliseconds).
	Columns    []drivers.Column
	PrimaryKey []string
	// Rows hold int64, string and time.Time values in UTC, and nil for NULL.
	Rows [][]any
}

// Value is one value of one of the engine's types.
type Value struct {
	// Native is the type and Literal the value, as Store takes them.
	Native, Literal string
	// Type is the Postgres type that must be delivered.
	Type pgcopy.Type
	// Want is the value as Postgres prints it in UTC, or "NULL".
	Want string
	// BadValue, if set, is part of the reason of the pgcopy.BadValue that must be recorded.
	BadValue string
}

// URL is $ROWMILL_TEST_<DRIVER>_URL, which names a real server to run the suite on, or "".
func URL(driver drivers.Driver) string {
	return os.Getenv("ROWMILL_TEST_" + strings.ToUpper(strings.ReplaceAll(driver.Name, "-", "_")) + "_URL")
}

// Run runs every test.
func (s Suite) Run(t *testing.T) {
	if s.Limit == nil {
		s.Limit = func(rows string) string { return "limit " + rows }
	}
	r := &run{Suite: s, root: t.Name() + "/", source: Open(t, s.Driver, s.Settings), events: eventsTable()}
	r.table = s.Create(t, r.events)
	r.test(t, "Values", r.values)
	r.test(t, "Text", r.text)
	r.test(t, "Names", r.names)
	r.test(t, "Describe", r.describe)
	r.test(t, "Ranges", r.ranges)
	r.test(t, "Paging", r.paging)
	r.test(t, "Skips", r.skips)
	r.test(t, "Queries", r.queries)
	r.test(t, "OwnLimit", r.ownLimit)
	r.test(t, "BadQueries", r.badQueries)
	r.test(t, "Catalog", r.catalog)
	r.test(t, "Snapshot", r.snapshot)
	r.test(t, "ReadOnly", r.readOnly)
	r.test(t, "Cancel", r.cancel)
	r.test(t, "EarlyClose", r.earlyClose)
	r.test(t, "Cut", r.cut)
	r.test(t, "WrongPassword", r.wrongPassword)
}

type run struct {
	Suite
	root   string
	source drivers.Source
	// table is the source's name for events.
	events Table
	table  string
}

func (r *run) test(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		if reason, ok := r.Cannot[strings.TrimPrefix(t.Name(), r.root)]; ok {
			t.Skip(reason)
		}
		test(t)
	})
}

func need(t *testing.T, field string, set bool) {
	if !set {
		t.Skipf("the driver's suite has no %s", field)
	}
}
