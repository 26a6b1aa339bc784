package cursor

import (
	"fmt"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Options are what a Tracker needs to know of a dataset and of one refresh.
type Options struct {
	Key    Key
	Traits drivers.Traits
	// Initial is initial_cursor, or empty. A refresh starts there only until it has a Position. ReadAll always does.
	Initial string
	// Lookback is how late a row may commit and still be found. A row may commit later than that if the source lists
	// its transaction as open.
	Lookback time.Duration
	// MaxRows is about the most unseen rows to read in one batch. Zero is no limit.
	MaxRows int64
	// Updates also passes on an unsettled row that has changed, as an upsert needs.
	Updates bool
	// Afresh ignores the stored fingerprints, and replaces them.
	Afresh bool
	// Started is when the refresh began, before it asked the source anything.
	Started time.Time
	// Transactions are those that the source listed as open just before this refresh's snapshot.
	Transactions []drivers.Transaction
	// Seen keeps the fingerprints between refreshes.
	Seen Store
	// Limits are left zero, except by tests.
	Limits Limits

	// Open runs a query at the source.
	Open func(drivers.Query) (rows.Result, error)
	// PrimaryKey finds the primary key, if there is one, among a result's columns.
	PrimaryKey func([]drivers.Column) ([]int, error)
	// Recall reads the warehouse table's rows from a point on, and those with a NULL key, in these columns. It is used
	// to rebuild the fingerprints. It returns nil if the table does not show what was read.
	Recall func(columns []drivers.Column, from *Point) rows.Stream
}

// canProbe reports whether the unsettled rows can be rechecked by their keys and primary keys alone, in a query of its own.
func (o *Options) canProbe() bool {
	return !o.Updates && !o.Traits.Schemaless && !o.Traits.Billed && !o.Traits.Unfiltered
}

// initialPoint is where initial_cursor starts the dataset, or nil. placed are the variables that its query uses.
func (o *Options) initialPoint(placed drivers.Variables) (*Point, error) {
	if o.Initial == "" {
		return nil, nil
	}
	point, err := o.Key.Parse(o.Initial)
	if err != nil {
		return nil, fmt.Errorf("initial_cursor: %w", err)
	}
	// A query that uses {{cursor_value}} is given exactly this value. Its own > or >= then decides about the rows that
	// have it.
	point.Before = point.Value
	point.Exclusive = !placed.Has(drivers.CursorValue)
	return &point, nil
}
