package privacy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
)

// Policy says which of a source's columns a dataset hides.
type Policy struct {
	Dataset *spec.Dataset
	// Known are the source's columns as the last batch read them.
	Known []drivers.Column
	// Record says in which form the warehouse has each of the source's columns.
	Record Record
}

// HidesAny reports whether the dataset may have a column that is masked or skipped.
func (p Policy) HidesAny() bool {
	for _, override := range p.Dataset.Columns {
		if override.Skip || override.Mask != "" {
			return true
		}
	}
	return p.Dataset.OnlyColumns != nil
}

// MaskOf returns the mask of one of a source's columns. A skipped column has spec.MaskNull, except that the key has no
// mask even then, because the cursor needs its values.
func (p Policy) MaskOf(column string, all []drivers.Column) spec.Mask {
	override := p.Dataset.Names(all).Override(column)
	if at, err := drivers.Find(all, p.Dataset.Key); err == nil && all[at].Name == column {
		return ""
	}
	if override.Skip {
		return spec.MaskNull
	}
	return override.Mask
}

// MasksOf returns the masks of a result's columns. Those may be only some of the source's.
func (p Policy) MasksOf(columns []drivers.Column) Masks {
	all := slices.Clone(columns)
	for _, column := range p.Known {
		// A new column whose name differs from a known one's only in letter case is the same column, and must get its
		// mask.
		isSame := func(c drivers.Column) bool {
			return c.Name == column.Name || strings.EqualFold(c.Name, column.Name) && !slices.Contains(rows.Names(p.Known), c.Name)
		}
		if !slices.ContainsFunc(columns, isSame) {
			all = append(all, column)
		}
	}
	masks := make(Masks, len(columns))
	for i, column := range columns {
		masks[i] = p.MaskOf(column.Name, all)
	}
	return masks
}

// Restrict returns the query with the columns that the driver is to skip or mask. It also gives the Known columns their
// types from before the hashing. Otherwise a driver would read a hashed column as text, which could write a value
// differently and so change its hash.
func (p Policy) Restrict(query drivers.Query) drivers.Query {
	query.Known = slices.Clone(query.Known)
	for i, column := range query.Known {
		query.Known[i].Type, query.Known[i].Unmasked = ClearType(column), ""
	}
	if p.HidesAny() {
		query.Skips = func(column string, all []drivers.Column) bool { return p.MaskOf(column, all) == spec.MaskNull }
		query.Masks = func(column string, all []drivers.Column) bool { return p.MaskOf(column, all) == spec.MaskHash }
	}
	return query
}

// Shape returns a source's shape as it is after masking. The primary key is dropped if one of its columns is always
// NULL.
func (p Policy) Shape(shape drivers.Shape) (_ drivers.Shape, err error) {
	masks := p.MasksOf(shape.Columns)
	shape.PrimaryKey = p.UsableKey(shape.PrimaryKey, shape.Columns)
	shape.Columns, err = masks.Columns(shape.Columns)
	return shape, err
}

// UsableKey returns a primary key, or nil if one of its columns is always NULL.
func (p Policy) UsableKey(primaryKey []string, columns []drivers.Column) []string {
	positions, _ := rows.Positions(columns, primaryKey)
	if slices.ContainsFunc(positions, func(at int) bool { return p.MaskOf(columns[at].Name, columns) == spec.MaskNull }) {
		return nil
	}
	return primaryKey
}

// Check fails if the source lacks a column that the config hides, because it may have been renamed and would then be
// loaded in the clear. It also fails if the source lacks a column of only_columns.
func (p Policy) Check(shape drivers.Shape) error {
	d := p.Dataset
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(d.Columns)) {
		override := d.Columns[name]
		_, err := drivers.Find(shape.Columns, name)
		_, unknown := drivers.Find(p.Known, name)
		switch {
		case err == nil || !override.Skip && override.Mask == "":
		case override.Optional && unknown != nil && !hasAlike(shape.Columns, name):
		case unknown != nil && p.Record.HasSource(name):
			// The column had left the source before the config named it. The entry is there to hide its old values.
		case override.Skip && shape.Partial:
			// The source's catalog may omit the columns that this login cannot read.
		default:
			faults = append(faults, fmt.Errorf("columns.%s: %w. Nothing was read, since the column may have been renamed; name its successor, or remove the entry", name, err))
		}
	}
	return errors.Join(append(faults, p.CheckListed(shape.Columns))...)
}

// CheckListed fails if only_columns lists a name that is not among these columns.
func (p Policy) CheckListed(columns []drivers.Column) error {
	if _, err := rows.Positions(columns, p.Dataset.OnlyColumns); err != nil {
		return fmt.Errorf("only_columns: %w", err)
	}
	return nil
}

func hasAlike(columns []drivers.Column, name string) bool {
	return slices.ContainsFunc(columns, func(c drivers.Column) bool { return strings.EqualFold(c.Name, name) })
}
