package drivers

import (
	"fmt"
	"strings"
)

// Selection is what a dataset's definition says to read. Exactly one of Table,
// Text, Request and Files is set. Columns are named as the user wrote them; Find resolves them.
type Selection struct {
	// Table is "name" or "schema.name". A part in double quotes is taken as it stands.
	Table   string
	Text    *Template
	Request *Request
	// Files is a pattern of files' names. Format is set with it.
	Files  string
	Format FileFormat
	// Records is a jq program that yields the records of an HTTP reply.
	Records string
	Paging  Paging
	// Params are the values of {{param "name"}}.
	Params map[string]Param

	Key        string
	PrimaryKey []string
	// CursorType is empty where the source tells the key's type.
	CursorType CursorType
	// CursorFormat spells a time for an API.
	CursorFormat string

	// PageSize, if set, is the most rows to ask for in one query.
	PageSize int
	// PageBy are unique columns to page by. The default is Key plus PrimaryKey.
	PageBy []string
	// PageByOffset pages by position instead.
	PageByOffset bool

	// Placed lists the variables that the query or request uses.
	Placed Variables
}

// Param is one entry of a dataset's params: a value, or a list for {{range}}.
type Param struct {
	Value Value
	// List is not nil for a list, even an empty one.
	List []Value
}

// CursorType says how to read a key whose source does not tell.
type CursorType string

// The values of cursor_type.
const (
	CursorInteger      CursorType = "integer"
	CursorTimestamp    CursorType = "timestamp"
	CursorDate         CursorType = "date"
	CursorEpochSeconds CursorType = "epoch-seconds"
	CursorEpochMillis  CursorType = "epoch-millis"
	CursorText         CursorType = "text"
)

// Query is one read of a Selection.
type Query struct {
	Selection
	Vars Vars
	// KeyColumn is the key as Describe reported it. It is zero during Describe, and without a key.
	KeyColumn Column
	// OnlyFiles, if not nil, are the files to read, as they were listed. Otherwise all that match now are read.
	OnlyFiles []File
	// Range, if set, keeps only the rows whose key is in it.
	Range *Range
	// Subset narrows a table's rows. It is set only for a VersionedSession.
	Subset Subset
	// Only, if set, names the columns to return, in order, as the source spells them.
	Only []string
	// Packed asks a VersionedSession to spare the network, if it can, by sending many rows as one value. The rows that it returns
	// are the same. Only must name columns of the table's primary key, and nothing but Subset may narrow or order the rows.
	Packed bool
	// Skips, if set, reports whether the reader must not be sent a column, which it names as the source spells it.
	// A SQL database then leaves the column out of its statement if the selection is a table, and so needs no privilege on it.
	// Describe and Read still report the column, and its values are NULL, unless Shape.Partial is set.
	// The key is read all the same. From any other selection or source, the values may arrive too.
	Skips ColumnTest
	// Masks, if set, reports whether the reader hides a column's values. Like those of a skipped column, they may
	// stand in no error and in no readable temporary file. A pgcopy.BadValue still has its value.
	// Both are nil for a dataset that hides nothing, since an error may otherwise have to say less.
	Masks ColumnTest
	// Ordered asks for the rows in the source's ascending order of the key.
	Ordered bool
	// Limit, if set, is the most rows to return.
	Limit int64
	// Known are the columns of the dataset's last refresh. A schemaless source
	// keeps a known column's type for as long as the values fit it.
	Known []Column
	// Identity is set if the reader keeps only one row for each primary key. It finds that key among the selection's columns.
	// A source may refuse rows that would be mistaken for versions of each other.
	Identity func(Shape) []Column
	// Identifies, if set, reports whether a column is in the primary key, and has no type that the reader has chosen.
	// A source that infers types from files must then keep values that are spelled differently apart.
	Identifies ColumnTest
}

// ColumnTest reports whether something holds for one of a selection's columns.
type ColumnTest func(column string, all []Column) bool

// Holds is false for a nil test.
func (t ColumnTest) Holds(column string, all []Column) bool { return t != nil && t(column, all) }

// Hides reports whether a column is skipped or masked.
func (q Query) Hides(column string, all []Column) bool {
	return q.Skips.Holds(column, all) || q.Masks.Holds(column, all)
}

// HasPrivateValues reports whether any column may be skipped or masked.
func (q Query) HasPrivateValues() bool { return q.Skips != nil || q.Masks != nil }

// Vars are the values of a template's variables, paging aside.
type Vars struct {
	FirstRun bool
	// Cursor is zero when there is none yet. A database driver then binds the
	// lowest value of the key's type, and an HTTP parameter is left out.
	Cursor Value
	// WindowStart is zero when the window has no start, and is then treated as Cursor is.
	WindowStart, WindowEnd Value
}

// Range is a stretch of keys, compared as the source compares them. For
// integers and times that must agree with the values as they are delivered.
type Range struct {
	// Low and High are the ends. A nil one is open. NULL lies between no two ends.
	Low, High *Bound
	// Nulls adds the rows whose key is NULL.
	Nulls bool
	// OnlyNulls asks for those rows and no others.
	OnlyNulls bool
}

// Bound is one end of a Range. Its value has the key's type, but may lie
// outside what the source's column can hold.
type Bound struct {
	Value     Value
	Inclusive bool
}

// Find returns the position of the column that a user means by name: the one
// spelled exactly so, or else the only one that differs just in letter case.
func Find(columns []Column, name string) (int, error) {
	var alike []int
	names := make([]string, len(columns))
	for i, column := range columns {
		if column.Name == name {
			return i, nil
		}
		if strings.EqualFold(column.Name, name) {
			alike = append(alike, i)
		}
		names[i] = column.Name
	}
	switch len(alike) {
	case 0:
		return -1, fmt.Errorf("the result has no column %q; its columns are %s", name, strings.Join(names, ", "))
	case 1:
		return alike[0], nil
	default:
		return -1, fmt.Errorf("%q could be column %q or %q; spell it exactly", name, names[alike[0]], names[alike[1]])
	}
}
