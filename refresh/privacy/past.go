package privacy

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/spec"
)

// Past records how the table's older rows differ from its newer ones, so that an erasure can warn of rows that it
// cannot search. It names a column as the source does, or as the table does if a transform computes it.
type Past struct {
	// Loaded are the columns whose values reached the table in the last batch.
	Loaded []string `json:"loaded,omitempty"`
	// Changed has, for a column, the last batch that began to load it or loaded it into another column. The rows of
	// earlier batches may lack its values, or have them elsewhere.
	Changed map[string]int64 `json:"changed,omitempty"`
	// Former has, for a warehouse column, the source columns that it held before its present one. "" stands for a
	// computed value.
	Former map[string][]string `json:"former,omitempty"`
	// ReloadedBy is the last batch that replaced the values of all the table's current rows.
	ReloadedBy int64 `json:"reloaded_by,omitempty"`
}

// FormerHolders names the warehouse columns that once held this source column, and now hold something else. If source
// is "", it names those that once held a computed value.
func (p Past) FormerHolders(source string) (names []string) {
	for name, sources := range p.Former {
		if containsFold(sources, source) {
			names = append(names, name)
		}
	}
	return names
}

// heldIn returns the source column that the table's column of this name holds, or "" if the transform computes it. It
// reports false if the Record does not know the column.
func (r Record) heldIn(name string) (string, bool) {
	if origin, ok := r.Origins[name]; ok {
		return origin, true
	}
	if at := r.index(name); at >= 0 && r.Columns[at].Source != "" {
		return r.Columns[at].Source, true
	}
	return "", false
}

// pastAfter returns the Past once a batch has turned one record into another.
func (p Policy) pastAfter(before, after Record, load Load) Past {
	past := Past{Loaded: p.loaded(load), Changed: map[string]int64{}, Former: map[string][]string{}, ReloadedBy: before.Past.ReloadedBy}
	maps.Copy(past.Changed, before.Past.Changed)
	maps.Copy(past.Former, before.Past.Former)
	if load.ReplacesAll {
		past.ReloadedBy = load.Batch
	}
	for _, name := range past.Loaded {
		if before.Columns != nil && !containsFold(before.Past.Loaded, name) {
			past.Changed[name] = load.Batch
		}
	}
	note := func(name, was, is string) {
		if strings.EqualFold(was, is) {
			return
		}
		past.Changed[cmp.Or(was, name)], past.Changed[cmp.Or(is, name)] = load.Batch, load.Batch
		if !slices.Contains(past.Former[name], was) {
			past.Former[name] = append(slices.Clone(past.Former[name]), was)
		}
	}
	names := slices.Collect(maps.Keys(before.Origins))
	for _, column := range before.Columns {
		names = append(names, column.Name)
		if column.Source != "" {
			note(column.Name, column.Source, after.Columns[after.index(column.Name)].Source)
		}
	}
	for _, name := range names {
		if was, known := before.heldIn(name); known {
			is, _ := after.heldIn(name)
			note(name, was, is)
		}
	}
	return past
}

// loaded returns the columns whose values a batch has brought to the table.
func (p Policy) loaded(load Load) (columns []string) {
	names, origins := p.Dataset.Names(load.Columns), slices.Collect(maps.Values(load.Origins))
	for _, column := range load.Columns {
		override := names.Override(column.Name)
		if !override.Skip && override.Mask != spec.MaskNull && (load.Origins == nil || slices.Contains(origins, column.Name)) {
			columns = append(columns, column.Name)
		}
	}
	for name, origin := range load.Origins {
		if origin == "" {
			columns = append(columns, name)
		}
	}
	slices.Sort(columns)
	return columns
}

// isInAnothersPlace reports whether a source column has left values in a warehouse column that is now loaded from a
// different source column.
func (p Policy) isInAnothersPlace(r Record, column string, source []drivers.Column) bool {
	return len(r.Past.FormerHolders(column)) > 0 || slices.ContainsFunc(r.Columns, func(c Column) bool {
		return c.Source == column && c.Mask == "" && isLoadedAs(p.Dataset.Names(source), source, c.Name)
	})
}
