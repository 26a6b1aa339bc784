package oracle

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/drivers/sqlsource"
	"github.com/rowmill/rowmill/drivers/sqlsource/link"
)

// server is what a source's connections share.
type server struct {
	target
	settings drivers.Settings
	library  library
	// nationalUTF8 says that a login has found the national character set not to be AL16UTF16.
	nationalUTF8 atomic.Bool
}

// setup makes comparisons and conversions the same whatever the database's defaults.
var setup = []string{
	"alter session set time_zone = '+00:00'",
	"alter session set nls_calendar = 'GREGORIAN' nls_numeric_characters = '.,' nls_sort = binary nls_comp = binary",
}

const nationalSQL = "select value from nls_database_parameters where parameter = 'NLS_NCHAR_CHARACTERSET'"

func (s *server) connect(ctx context.Context) (sqlsource.Conn, error) {
	c := &conn{server: s, fetchSize: cmp.Or(s.fetchSize, rowsPerFetch)}
	linked, err := s.logIn(ctx, c)
	if err != nil {
		return nil, err
	}
	c.Conn = linked
	return c, nil
}

// logIn must name the decoder of national text before it can ask which one is right. If it guessed wrong, it logs in again.
func (s *server) logIn(ctx context.Context, c *conn) (*link.Conn, error) {
	socket := link.NewSocket(s.settings)
	l, err := s.login(socket, c.fetchSize)
	if err != nil {
		return nil, err
	}
	if !s.nationalUTF8.Load() {
		l.national = newStrictUTF16()
	}
	connector, err := s.library(l)
	if err != nil {
		return nil, err
	}
	linked, err := socket.Connect(ctx, &sqlsource.Adapter{
		Connector: connector, Column: c.column, Arg: arg, Setup: setup,
		// The library refuses TxOptions.ReadOnly, and its transaction only switches autocommit off.
		Tx: &driver.TxOptions{}, Begin: []string{"set transaction read only"},
	})
	if err != nil || l.national == nil {
		return linked, err
	}
	national, err := sqlsource.Names(ctx, linked, nationalSQL)
	if err != nil {
		return nil, errors.Join(err, linked.Close())
	}
	if slices.Contains(national, utf16Name) {
		return linked, nil
	}
	s.nationalUTF8.Store(true)
	if err := linked.Close(); err != nil {
		return nil, err
	}
	return s.logIn(ctx, c)
}

type conn struct {
	// Conn is nil after a failure to log in again.
	*link.Conn
	server    *server
	fetchSize int
	// reading says that the session has begun to read a selection's rows, and so must keep its snapshot.
	reading bool
	// hasLOBs says that a selection which the session has described has a large object.
	hasLOBs bool
	// table is the one that the session has last looked up in the catalog.
	table table
	// cataloged has the session's selections whose columns' types the catalog has told.
	cataloged map[sqlsource.SelectionID]bool
	// selection is that of the latest statement.
	selection sqlsource.SelectionID
}

func (c *conn) Begin(ctx context.Context) error {
	c.reading, c.hasLOBs, c.table = false, false, table{}
	c.cataloged = map[sqlsource.SelectionID]bool{}
	return c.Conn.Begin(ctx)
}

func (c *conn) End(ctx context.Context) error {
	if c.Conn == nil {
		return driver.ErrBadConn
	}
	return c.Conn.End(ctx)
}

func (c *conn) Close() error {
	if c.Conn == nil {
		return nil
	}
	return c.Conn.Close()
}

// plainStart matches SQL that the library is sure to take for a query. It sends any other as a
// statement of another kind, and is misled by a quote in a comment or a space after a parenthesis.
var plainStart = regexp.MustCompile(`(?i)^\s*(select|with)\b`)

func (c *conn) Query(ctx context.Context, statement sqlsource.Statement) (drivers.Rows, error) {
	if statement.Columns != nil && !c.reading {
		if err := c.suitFetchSize(ctx); err != nil {
			return nil, err
		}
		c.reading = true
	}
	if c.Conn == nil {
		return nil, driver.ErrBadConn
	}
	if !plainStart.MatchString(statement.SQL) {
		statement.SQL = "select * from (" + statement.SQL + "\n) rowmill_q"
	}
	// A table is described right after it is looked up.
	describesTable := statement.Table != "" && statement.Columns == nil
	if describesTable {
		c.cataloged[statement.Selection] = len(c.table.columns) > 0
	}
	c.selection = statement.Selection
	rows, err := c.Conn.Query(ctx, statement)
	if err != nil {
		return nil, err
	}
	columns := rows.Columns()
	for i, column := range columns {
		columns[i].Native = types[column.Native].native
		// The library describes JSON as a BLOB.
		if describesTable && slices.Contains(c.table.jsonColumns, column.Name) {
			columns[i].Type, columns[i].Native = pgcopy.Text, "JSON"
		}
	}
	c.hasLOBs = c.hasLOBs || slices.ContainsFunc(columns, isLarge)
	return rows, nil
}

// The rows per round trip. The library holds a whole fetch in memory, with its large objects.
const (
	rowsPerFetch         = 1000
	rowsPerFetchWithLOBs = 32
)

// suitFetchSize logs in again and begins anew if the connection's fetch size does not suit the session's selections. The library takes a size only at login.
func (c *conn) suitFetchSize(ctx context.Context) (err error) {
	size := rowsPerFetch
	if c.hasLOBs {
		size = rowsPerFetchWithLOBs
	}
	if c.server.fetchSize != 0 || c.fetchSize == size {
		return nil
	}
	// The old connection goes first, since the user may be allowed only one.
	err = c.Close()
	c.Conn, c.fetchSize = nil, size
	if err != nil {
		return drivers.Retryable(err)
	}
	if c.Conn, err = c.server.logIn(ctx, c); err != nil {
		return err
	}
	return c.Conn.Begin(ctx)
}

func isLarge(c drivers.Column) bool {
	return c.Native == "LONG" || strings.HasSuffix(c.Native, "LOB") || readAs[c.Native] != ""
}
