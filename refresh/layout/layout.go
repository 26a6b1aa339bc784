// Package layout works out how a batch's columns get from the source into the table, and alters the table to match.
//
// There are three steps:
//
//   - NewShape gives the source's columns their warehouse names and types, and passes them through the transform. The
//     columns that come out are called the result.
//   - Fit matches the result with the table's columns. It returns a [Layout], and lists the changes that the table
//     needs.
//   - PrepareTable makes those changes.
//
// For example, with snake_case the source's "OrderID" becomes "order_id" in the result. If it is a bigint and the
// table's column is an integer, Fit lists a change that widens the column.
//
// The loaded columns are those of the result that are written to the table. The key is the dataset's key, such as
// updated_at, and never means the primary key.
package layout

import (
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// Rules are what a batch's plan requires of the columns and the table.
type Rules struct {
	// EnforcesPrimaryKey makes the primary key, if there is one, a constraint on the table.
	EnforcesPrimaryKey bool
	// PicksLatest says that, of several rows with one primary key, the one with the highest key wins. That needs a
	// primary key, and it needs the key column even if the config skips it.
	PicksLatest bool
	// KeepsVersions says that the table has a row for each version of a source's row.
	KeepsVersions bool
	// OnlyAdds says that no refresh updates or deletes a row.
	OnlyAdds bool
	// ReplacesRows says that the batch makes the table's rows match the rows that it read. It can then use a primary
	// key that the table already has.
	ReplacesRows bool
	// ChangesTypes lets the batch change a column's type to one that is not wider.
	ChangesTypes bool
	// KeysOnly says that just the primary key is wanted.
	KeysOnly bool
	// KeyIsCursor says that the feed reads the source by the key, which the table need not have as a column. KeyIsRange
	// says that the batch finds rows in the table by the key.
	KeyIsCursor, KeyIsRange bool
	// Named says that the rows were kept by an earlier batch, so their columns already have their warehouse names.
	// Transformed says that they have been through the transform too.
	Named, Transformed bool
	// Copies are the source's columns that a transform must pass on unchanged.
	Copies []string
	// Origin, if set, is the column that tells where each row came from. It is loaded whatever on_new_column says, and a change in it makes no new version.
	Origin string
}

// Input is what a layout is made from.
type Input struct {
	Dataset *spec.Dataset
	Rules
	// Conn is nil in a preview that has no warehouse. Types are then not overridden, and there is no transform.
	Conn   *pgx.Conn
	Table  *table.Table
	Traits drivers.Traits
	// Columns and PrimaryKey are the source's, and Previous are its columns as the last batch read them.
	Columns, Previous []drivers.Column
	PrimaryKey        []string
	// LastResult is what Incoming returned for the last batch.
	LastResult []drivers.Column
	// Partial says that the batch covers only some of the dataset's rows.
	Partial bool
	// Among are the source's columns whose values say which rows the batch covers, such as the name of a file. Searches
	// says that the batch looks up the table's rows by those values.
	Among    []drivers.Column
	Searches bool
	// Started is when the batch began, if it is recorded.
	Started time.Time
	// Rehashed are the table's columns whose hashes the batch replaces, though the source's values may be the same.
	Rehashed []string
}

// Conversion describes how rows of the columns From become rows of the columns To, by dropping, renaming and casting.
type Conversion struct {
	From []drivers.Column
	// Keep are the positions in From of the columns that are kept, in ascending order. To[i] is what From[Keep[i]]
	// becomes.
	Keep []int
	To   []drivers.Column
}

// Add keeps the column at a position, under a name and type.
func (c *Conversion) Add(position int, as drivers.Column) {
	c.Keep = append(c.Keep, position)
	c.To = append(c.To, drivers.Column{Name: as.Name, Type: as.Type})
}

// Layout is how a batch's columns get from the source into the table.
type Layout struct {
	Rules
	Shape
	// Loaded converts the Shape's Result into the table's columns.
	Loaded Conversion
	// Own are the columns that rowmill fills itself.
	Own []drivers.Column

	// PrimaryKey and Key are among the loaded columns. Either may be missing.
	PrimaryKey []string
	Key        string
	// Constraint is the primary key that the table must have, constants included, or nil.
	Constraint []string
	// Current are the columns of the unique index on the current versions, if the table keeps versions.
	Current []string
	Indexes [][]string
	// Among are the table's columns that correspond to Input.Among.
	Among []drivers.Column
	// Retypes are changes of type to which the table's present rows cannot be converted. They are made after those rows
	// have been deleted.
	Retypes []table.Change

	// Versions says which of several loaded rows with one primary key is the latest.
	Versions table.Versions
	// FetchedVersions is like Versions, but for the rows of {{fetched}}. It is nil unless the key column is dropped
	// before the rows are loaded.
	FetchedVersions *table.Versions
}

// Identity returns the loaded columns that identify a row, if any do. Those are the primary key, and also the key if
// the table can hold several versions of a row.
func (l *Layout) Identity() []string {
	if l.Key == "" || l.Constraint != nil || slices.Contains(l.PrimaryKey, l.Key) {
		return l.PrimaryKey
	}
	return append(slices.Clone(l.PrimaryKey), l.Key)
}

// Version returns the loaded columns that tell one version of a row from another: the primary key and the key, or else all of them.
func (l *Layout) Version() []string {
	version := slices.Clone(l.PrimaryKey)
	if l.Key != "" && !slices.Contains(version, l.Key) {
		version = append(version, l.Key)
	}
	if len(version) == 0 {
		return rows.Names(l.Loaded.To)
	}
	return version
}

// Incoming returns the result's columns with the types that they have before any cast to the table's. The loaded ones
// are named as the table names them.
func (l *Layout) Incoming() (columns []drivers.Column) {
	for position, column := range l.Result {
		if at := slices.Index(l.Loaded.Keep, position); at >= 0 {
			column.Name = l.Loaded.To[at].Name
		}
		if !table.IsOwnColumn(column.Name) && column.Name != l.skippedKey {
			columns = append(columns, drivers.Column{Name: column.Name, Type: column.Type})
		}
	}
	return columns
}

// Untracked returns the loaded columns in which a change makes no new version.
func (l *Layout) Untracked(d *spec.Dataset) (names []string) {
	for name, override := range d.Columns {
		if override.Track == nil || *override.Track {
			continue
		}
		// The column may be absent, if the source is schemaless or a transform drops it.
		if position, err := l.names.Find(l.Loaded.To, name); err == nil {
			names = append(names, l.Loaded.To[position].Name)
		}
	}
	if l.Origin != "" {
		names = append(names, l.Origin)
	}
	return append(names, l.rehashed...)
}

// Former returns the result that an earlier list of source columns would give under the dataset's present definition.
// It returns nil if the dataset has a transform, whose result cannot be worked out here.
func (l *Layout) Former(d *spec.Dataset, source []drivers.Column, t *table.Table) (result []drivers.Column) {
	if l.Transform != "" {
		return nil
	}
	names := d.Names(source)
	for _, column := range source {
		override := names.Override(column.Name)
		as := drivers.Column{Name: names.Warehouse(column.Name), Type: column.Type}
		if inTable, ok := names.InTable(t, as.Name); ok {
			as.Name = inTable.Name
			if override.Type != "" {
				as.Type = inTable.Type
			}
		}
		if !override.Skip && !table.IsOwnColumn(as.Name) {
			result = append(result, as)
		}
	}
	return result
}
