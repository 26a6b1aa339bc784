package feed

import (
	"fmt"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/cursor"
	"github.com/rowmill/rowmill/refresh/privacy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
)

// Describe returns the columns and primary key of a dataset's first read, without reading any rows.
func Describe(in Input) (drivers.Shape, error) {
	query := newQuery(in, true)
	if in.Dataset.Placed.Has(drivers.WindowEnd) {
		query.Vars.WindowEnd = windowsOf(in).value(in.Started)
	}
	shape, err := in.describe(query)
	return withOwnPrimaryKey(in.Dataset, shape), err
}

// newQuery is the dataset's query, before any cursor or window is applied.
func newQuery(in Input, firstRun bool) drivers.Query {
	query := drivers.Query{Selection: in.Dataset.Selection, Known: in.Columns, Vars: drivers.Vars{FirstRun: firstRun}}
	if len(in.Dataset.PrimaryKey) > 0 {
		query.Identifies = in.Dataset.IsUntypedKey
	}
	if in.EnforcesPrimaryKey {
		query.Identity = in.Dataset.Identity
	}
	return query
}

// describeKeys returns the primary key of a query and, if the dataset has a key, its columns. It asks the source only
// if the config does not tell enough, or if hidden columns must be checked.
func describeKeys(in Input, query drivers.Query) (drivers.Shape, error) {
	d := in.Dataset
	mustCheck := in.privacy().HidesAny() && !in.Session.Traits().Schemaless
	if d.Key == "" && (d.Table == "" || len(d.PrimaryKey) > 0) && !mustCheck {
		return drivers.Shape{PrimaryKey: d.PrimaryKey}, nil
	}
	shape, err := in.describe(query)
	return withOwnPrimaryKey(d, shape), err
}

func withOwnPrimaryKey(d *spec.Dataset, shape drivers.Shape) drivers.Shape {
	if len(d.PrimaryKey) > 0 {
		shape.PrimaryKey = d.PrimaryKey
	}
	return shape
}

// describeKey is describeKeys for a dataset that must have a key, which it finds among the columns.
func describeKey(in Input, query drivers.Query) (drivers.Shape, cursor.Key, error) {
	shape, err := describeKeys(in, query)
	if err != nil {
		return shape, cursor.Key{}, err
	}
	key, err := findKey(in, shape.Columns)
	return shape, key, err
}

func findKey(in Input, columns []drivers.Column) (cursor.Key, error) {
	d := in.Dataset
	if in.Session.Traits().Schemaless {
		// A schemaless source that has no rows just now cannot show its key's column. Use the columns of the last
		// batch, or else assume text.
		for _, fallback := range [][]drivers.Column{in.Columns, {{Name: d.Key, Type: pgcopy.Text}}} {
			if _, err := drivers.Find(columns, d.Key); err != nil {
				columns = fallback
			}
		}
	}
	position, err := drivers.Find(columns, d.Key)
	if err != nil {
		return cursor.Key{}, fmt.Errorf("key: %w", err)
	}
	column := columns[position]
	if !pgcopy.CanFormat(column.Type) {
		return cursor.Key{}, fmt.Errorf("key: %q is of type %s, which a cursor cannot hold; cast it in the query to a number, a time or text", column.Name, column.Type)
	}
	return cursor.NewKey(column, d.CursorType), nil
}

// findPrimaryKey returns the positions of the primary key among the source's columns. It returns none if the primary
// key names a column that only the transform makes.
func findPrimaryKey(d *spec.Dataset, columns []drivers.Column, primaryKey []string) ([]int, error) {
	positions, err := rows.Positions(columns, privacy.Policy{Dataset: d}.UsableKey(primaryKey, columns))
	if err != nil && d.Transform == "" {
		return nil, fmt.Errorf("primary_key: %w", err)
	}
	return positions, nil
}
