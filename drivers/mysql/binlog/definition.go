// Package binlog turns the binary log of MySQL and MariaDB into the changes of package drivers.
//
// A stream yields the log's events. A scanner groups them into transactions, and keeps the steps that concern a followed table.
// Only the end of a transaction tells whether it was rolled back, in whole or to a savepoint, so the Reader decodes
// its steps then. A transaction that is too large to keep is read from the server a second time.
//
// The log names no columns, and does not say how to read their bytes. A Definition does, and package mysql makes one from the catalog.
package binlog

import (
	"strings"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Name is a table's name. Both parts are in lower case on a server that ignores their case.
type Name struct {
	Schema string `json:"schema"`
	Table  string `json:"table"`
}

func (n Name) String() string { return n.Schema + "." + n.Table }

// Definition is how to read one table's changes. It is stored as JSON.
type Definition struct {
	Name Name `json:"name"`
	// Layout is a hash of the table's columns as the catalog gave them.
	Layout string `json:"layout"`
	// Columns are in the table's order, which is that of both the log and a read.
	Columns []Column `json:"columns"`
	// Identity lists the places of the columns that tell rows apart, unless it takes all of them.
	Identity []int `json:"identity,omitempty"`
	// RowEnd is the place of the column that ends a row's version, in a system-versioned table. It may lie past the Columns.
	RowEnd int `json:"row_end,omitempty"`
	// StoresSessionValues says that a stored generated column depends on the session, and so may change when the table is rebuilt.
	StoresSessionValues bool `json:"stores_session_values,omitempty"`
	// Ancestors are the tables from which a change can cascade to this one.
	Ancestors []Ancestor `json:"ancestors,omitempty"`
	// Unlogged is how far the server has replicated transactions that it does not log.
	Unlogged string `json:"unlogged,omitempty"`
}

// Column is what the log does not say about a column.
type Column struct {
	// DataType is the catalog's word for the type, such as "mediumint".
	DataType string `json:"data_type"`
	Unsigned bool   `json:"unsigned,omitempty"`
	// Charset is empty for bytes.
	Charset string `json:"charset,omitempty"`
	// Width is the length to which a read pads a BINARY or CHAR, or the number of a YEAR's digits if that is two.
	Width int `json:"width,omitempty"`
	// Labels are the values of an ENUM or SET, as a read gives them. If there are none, they are taken from the log.
	Labels    []string `json:"labels,omitempty"`
	Generated bool     `json:"generated,omitempty"`
	// Skipped says that the column is always delivered as NULL.
	Skipped bool `json:"skipped,omitempty"`
	// To is the type that is delivered.
	To pgcopy.Type `json:"to"`
}

// Ancestor is a table that foreign keys lead to, and the changes of it that cascade.
type Ancestor struct {
	Name    Name `json:"name"`
	Deletes bool `json:"deletes,omitempty"`
	// Versioned says that the table is system-versioned, and so logs a delete as an update.
	Versioned bool `json:"versioned,omitempty"`
	// Columns are those whose updates cascade, and Places are where they stand in the table.
	Columns []string `json:"columns,omitempty"`
	Places  []int    `json:"places,omitempty"`
}

// Server is what a Reader must know of the server that wrote the log.
type Server struct {
	IsMariaDB bool
	// FoldsNames says that it ignores the case of tables' names.
	FoldsNames bool
	// UTF8Collations has the numbers of the collations of UTF-8.
	UTF8Collations map[uint16]bool
}

// Name spells a table's name so that it equals every other spelling of it.
func (s Server) Name(schema, table string) Name {
	if s.FoldsNames {
		return Name{strings.ToLower(schema), strings.ToLower(table)}
	}
	return Name{schema, table}
}
