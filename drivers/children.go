package drivers

import (
	"context"
	"iter"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// ChildReader is a Session that can run a query once for each of many parents, as in a request for each ticket's comments.
type ChildReader interface {
	// ReadChildren returns the results of all the parents as one, in no particular order. Each row
	// starts with the parents' Columns. It may ask for several parents at once, and is done with them when it returns.
	// With a Limit, it may ask for only some.
	ReadChildren(context.Context, Query, Parents) (Rows, error)
}

// Parents are the rows for which a query is run.
type Parents struct {
	// Columns are those that each child gets from its parent, such as parent_id.
	Columns []Column
	// All yields each parent once. It ends after an error.
	All iter.Seq2[Parent, error]
	// Done is told of each parent that was asked for, one at a time, and its error ends the read.
	// miss is nil if all of the parent's children were read, and otherwise none of them was.
	Done func(parent Parent, miss *Miss) error
}

// Parent is one row of a parent's table.
type Parent struct {
	// Values are those of {{parent "NAME"}}, by name. None is NULL.
	Values map[string]Value
	// Row starts with the values of the Columns. Any further fields are the reader's own.
	Row pgcopy.Row
}

// Miss is why the source says nothing about one parent's children, although it may well about the others'.
type Miss struct {
	// Err names the parent and the cause.
	Err error
	// BadValue says that the parent has a value which the query cannot carry. Otherwise the source does not know the parent.
	BadValue bool
}
