package privacy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/spec"
)

// Record says in which form each of a source's columns has reached the warehouse. It is stored as JSON.
type Record struct {
	Columns []Column `json:"columns,omitempty"`
	// KeyID identifies the mask_key with which the hashed columns were hashed.
	KeyID string `json:"key_id,omitempty"`
	// Origins maps each column that a transform has given the table to the source column that it copies, or to "" if it
	// is computed.
	Origins map[string]string `json:"origins,omitempty"`
	// Hidden are the source's columns that were masked or skipped in the last batch.
	Hidden []string `json:"hidden,omitempty"`
	Past   Past     `json:"past,omitzero"`
}

// Column is a column whose values the table or its kept rows may have. It stays in the Record after it has left the source.
type Column struct {
	// Name is the column's warehouse name. Source is its source name, if that is known.
	Name   string `json:"name"`
	Source string `json:"source,omitempty"`
	// Mask is the mask that the stored values have. It is empty if they are in the clear.
	Mask spec.Mask `json:"mask,omitempty"`
	// Types are the types that the values had when they were hashed. The type decides the text of a value, and
	// therefore its hash.
	Types []pgcopy.Type `json:"types,omitempty"`
	// RehashedBy is the last batch that replaced the column's hashes, either with hashes under another key or with
	// clear values. A history table's past versions, and the rows kept for that batch and earlier ones, still have the
	// old hashes.
	RehashedBy int64 `json:"rehashed_by,omitempty"`
}

// WithType returns the column with t added to its Types.
func (c Column) WithType(t pgcopy.Type) Column {
	if !slices.Contains(c.Types, t) {
		c.Types = append(slices.Clone(c.Types), t)
	}
	return c
}

// HasSource reports whether a column of the source has ever been loaded under this name, in any letter case.
func (r Record) HasSource(name string) bool {
	return slices.ContainsFunc(r.Columns, func(c Column) bool { return strings.EqualFold(c.Source, name) })
}

// Copies returns the table's columns into which a transform has copied one of the source's.
func (r Record) Copies(source string) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(r.Origins)) {
		if source != "" && r.Origins[name] == source {
			names = append(names, name)
		}
	}
	return names
}

// HidesMoreThan reports whether a column is hidden that was not in an earlier record.
func (r Record) HidesMoreThan(earlier Record) bool {
	return slices.ContainsFunc(r.Hidden, func(name string) bool { return !slices.Contains(earlier.Hidden, name) })
}

// With returns the record with a column in place of any that has its name.
func (r Record) With(column Column) Record {
	r.Columns = slices.Clone(r.Columns)
	if at := r.index(column.Name); at >= 0 {
		r.Columns[at] = column
	} else {
		r.Columns = append(r.Columns, column)
	}
	return r
}

// WithHashesOf returns r with the hashed columns and the KeyID of an earlier record, as a revert needs. A column that
// has since been set to NULL stays as it is.
func (r Record) WithHashesOf(earlier Record) Record {
	for _, column := range earlier.Columns {
		if at := r.index(column.Name); column.Mask == spec.MaskHash && at >= 0 && r.Columns[at].Mask != spec.MaskNull {
			column.RehashedBy = r.Columns[at].RehashedBy
			r = r.With(column)
			r.KeyID = earlier.KeyID
		}
	}
	return r
}

func (r Record) index(name string) int {
	return slices.IndexFunc(r.Columns, func(c Column) bool { return c.Name == name })
}

// Load is what a batch has loaded.
type Load struct {
	Batch int64
	// Columns are the source's, once masked.
	Columns []drivers.Column
	// Origins is as in a Record. It is nil if there is no transform.
	Origins map[string]string
	// ReplacesAll says that the batch has replaced the values of all the table's current rows.
	ReplacesAll bool
}

// AfterLoading returns the record as a batch leaves it.
func (p Policy) AfterLoading(r Record, load Load) Record {
	before, names, replacesAll := r, p.Dataset.Names(load.Columns), load.ReplacesAll
	if replacesAll {
		p.Known = load.Columns
		for _, column := range p.stale(r) {
			column.RehashedBy = load.Batch
			r = r.With(column)
		}
	}
	r.Origins, r.Hidden = maps.Clone(r.Origins), nil
	for _, source := range load.Columns {
		override, column := names.Override(source.Name), Column{Name: names.Warehouse(source.Name)}
		if override.Skip || override.Mask != "" {
			r.Hidden = append(r.Hidden, source.Name)
		}
		if override.Skip {
			continue
		}
		if at := r.index(column.Name); at >= 0 {
			column = r.Columns[at]
		}
		column.Source = source.Name
		if column.Mask != spec.MaskHash || replacesAll {
			column.Mask = override.Mask
		}
		if override.Mask == spec.MaskHash {
			column = column.WithType(ClearType(source))
		}
		r = r.With(column)
		if p.Dataset.Transform == "" {
			delete(r.Origins, column.Name)
		}
	}
	if r.Origins == nil {
		r.Origins = load.Origins
	} else {
		maps.Copy(r.Origins, load.Origins)
	}
	r.Past = p.pastAfter(before, r, load)
	if r.KeyID == "" || replacesAll {
		r.KeyID = ""
		if slices.ContainsFunc(r.Columns, func(c Column) bool { return c.Mask == spec.MaskHash }) && p.Dataset.MaskKey != "" {
			r.KeyID = KeyID(p.Dataset.MaskKey)
		}
	}
	return r
}

// wanted returns the mask that the config now asks for a recorded column. Unlike MaskOf, it returns spec.MaskNull for a
// skipped key too.
func (p Policy) wanted(column Column) spec.Mask {
	names := p.Dataset.Names(p.Known)
	if column.Source == "" {
		at := slices.IndexFunc(p.Known, func(c drivers.Column) bool { return names.Warehouse(c.Name) == column.Name })
		if at < 0 {
			return ""
		}
		column.Source = p.Known[at].Name
	}
	override := names.Override(column.Source)
	if override.Skip {
		return spec.MaskNull
	}
	return override.Mask
}

// Pending returns the columns whose stored values reveal more than the config now allows, each with the mask that it
// needs.
//
// source are the source's columns. A table that was adopted, or loaded by a release that kept no Record, may have one
// of them although the Record does not. Such a column needs its mask too. If it is only skipped, it is cleared only if
// restarts is set, because someone else may be filling that column of the table.
func (p Policy) Pending(r Record, source []drivers.Column, inTable func(name string) bool, restarts bool) (pending []Column) {
	names := p.Dataset.Names(source)
	for _, column := range source {
		override, name := names.Override(column.Name), names.Warehouse(column.Name)
		needsMask := inTable(name) && (override.Mask != "" || override.Skip && restarts) ||
			(override.Mask != "" || override.Skip) && p.isInAnothersPlace(r, column.Name, source)
		if r.index(name) < 0 && needsMask && !isLoadedAs(names, source, name) {
			r = r.With(Column{Name: name, Source: column.Name})
		}
	}
	for _, column := range r.Columns {
		wanted := p.wanted(column)
		if wanted != "" && wanted != column.Mask && column.Mask != spec.MaskNull && !isLoadedAs(names, source, column.Name) {
			column.Mask = wanted
			pending = append(pending, column)
		}
	}
	return pending
}

// isLoadedAs reports whether one of the source's columns is loaded under a name with no mask.
func isLoadedAs(names spec.Names, source []drivers.Column, name string) bool {
	return slices.ContainsFunc(source, func(c drivers.Column) bool {
		override := names.Override(c.Name)
		return names.Warehouse(c.Name) == name && !override.Skip && override.Mask == ""
	})
}

// Revealed returns the columns that were NULL or cleared, and are now to have values. Their older rows need filling.
func (p Policy) Revealed(r Record) (names []string) {
	for _, column := range r.Columns {
		if column.Mask == spec.MaskNull && p.wanted(column) != spec.MaskNull {
			names = append(names, r.namesOf(column)...)
		}
	}
	return names
}

// namesOf returns a column's name, and those of its copies.
func (r Record) namesOf(column Column) []string {
	copies := slices.DeleteFunc(r.Copies(column.Source), func(name string) bool { return name == column.Name })
	return append(copies, column.Name)
}

// stale returns the hashed columns whose stored values would not match new ones, because the mask_key has changed or
// the mask has been removed.
func (p Policy) stale(r Record) (columns []Column) {
	keyChanged := p.Dataset.MaskKey != "" && r.KeyID != KeyID(p.Dataset.MaskKey)
	for _, column := range r.Columns {
		if column.Mask == spec.MaskHash && (p.isUnmasked(column) || keyChanged && p.wanted(column) != spec.MaskNull) {
			columns = append(columns, column)
		}
	}
	return columns
}

// isUnmasked reports whether clear values are now to be loaded into a column.
func (p Policy) isUnmasked(column Column) bool {
	return isLoadedAs(p.Dataset.Names(p.Known), p.Known, column.Name)
}

// Stale names the table's columns whose stored hashes would not match new values, including the copies that a transform
// has made.
func (p Policy) Stale(r Record) (names []string) {
	for _, column := range p.stale(r) {
		names = append(names, r.namesOf(column)...)
	}
	return names
}

// Doubt says why the stored hashes would not match new values. It returns "" if they would.
func (p Policy) Doubt(r Record) string {
	stale := p.stale(r)
	if len(stale) == 0 {
		return ""
	}
	if at := slices.IndexFunc(stale, p.isUnmasked); at >= 0 {
		return fmt.Sprintf("the column %q is no longer masked, and the table has its values hashed", stale[at].Source)
	}
	return "its mask_key changed, and the table has values that were hashed with the former one"
}
