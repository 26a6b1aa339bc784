package privacy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
)

// CheckSpelling guards a schemaless source against a misspelled name in the config, which would let the real field
// through in the clear. For example, it fails if the config masks "emial" and no record has ever had that field. It
// also fails if the records have a new field that differs from a hidden one only in letter case.
func (p Policy) CheckSpelling(result rows.Result) error {
	if result.Empty {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(p.Dataset.Columns)) {
		override := p.Dataset.Columns[name]
		if twin := p.clearTwin(name, result.Columns); twin != "" && (override.Skip || override.Mask != "") {
			return fmt.Errorf("columns.%s: the records also have the field %q, which would be loaded in the clear. Nothing was loaded. "+
				"Mask or skip that too, or else set columns.%[2]q.skip = false", name, twin)
		}
		wasSeen := hasAlike(result.Columns, name) || hasAlike(p.Known, name) || p.Record.HasSource(name)
		if wasSeen || !override.Skip && override.Mask == "" || containsFold(p.Dataset.OnlyColumns, name) {
			continue
		}
		if override.Mask != "" && !override.Optional {
			return fmt.Errorf("columns.%s: no record has had a value in this field; their fields are %s. Nothing was loaded. "+
				"Correct the name, or if it is right, list it in only_columns with the other fields to load", name, strings.Join(rows.Names(result.Columns), ", "))
		}
		for _, column := range result.Columns {
			if p.arrivesUnasked(column.Name) && mayBeMisspelling(name, column.Name) {
				return fmt.Errorf("columns.%s: no record has had a value in this field, but they have the field %q. Nothing was loaded. "+
					"Correct the name, or else set columns.%[2]q.skip = false", name, column.Name)
			}
		}
	}
	return nil
}

// clearTwin returns a new field that differs from a name only in letter case, and that the config neither hides nor names, or "".
func (p Policy) clearTwin(name string, columns []drivers.Column) string {
	for i, mask := range p.MasksOf(columns) {
		field := columns[i].Name
		_, isNamed := p.Dataset.Columns[field]
		if mask == "" && !isNamed && strings.EqualFold(field, name) && !slices.Contains(rows.Names(p.Known), field) && field != p.Dataset.Key {
			return field
		}
	}
	return ""
}

// mayBeMisspelling reports whether two names differ by at most one letter, or by two if name has at least five.
func mayBeMisspelling(name, other string) bool {
	const longName = 5
	distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(other))
	return distance <= 1 || distance == 2 && len(name) >= longName
}

// CheckSparse is like Check, for a schemaless source, whose records may lack a field for no special reason. A hidden
// field counts as renamed if no record has it, and the records have a new field that the config does not name.
// CheckSparse returns the rows as a Stream that fails in that case.
func (p Policy) CheckSparse(result rows.Result) rows.Stream {
	successor := p.unnamed(result.Columns)
	if successor == "" || result.Empty {
		return result.Rows
	}
	var absent []int
	for i, mask := range p.MasksOf(result.Columns) {
		if mask != "" && hasAlike(p.Known, result.Columns[i].Name) {
			absent = append(absent, i)
		}
	}
	// No row may pass until that is decided. So the first buffer decides, since looking further would mean writing rows
	// to disk in the clear.
	return result.Rows.Tee(func(buf *pgcopy.Buffer) error {
		for i := range buf.Len() {
			absent = slices.DeleteFunc(absent, func(at int) bool { return buf.Row(i).Field(at) != nil })
		}
		if len(absent) == 0 {
			return nil
		}
		return fmt.Errorf("columns.%s: the records lack this field, and have the new field %q, which may be its successor. Nothing was loaded. "+
			"Mask or skip the new field, or else set columns.%[2]q.skip = false", result.Columns[absent[0]].Name, successor)
	})
}

// unnamed returns a column that is new since the last batch, and that would be loaded without the config naming it, or "".
func (p Policy) unnamed(columns []drivers.Column) string {
	at := slices.IndexFunc(columns, func(c drivers.Column) bool { return p.arrivesUnasked(c.Name) })
	if at < 0 || len(p.Known) == 0 {
		return ""
	}
	return columns[at].Name
}

func (p Policy) arrivesUnasked(column string) bool {
	return p.Dataset.OnlyColumns == nil && !hasAlike(p.Known, column) && !containsFold(slices.Collect(maps.Keys(p.Dataset.Columns)), column)
}

func containsFold(names []string, wanted string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, wanted) })
}

// Respelled says why a schemaless source's values would no longer get the hashes that they have in the table, or
// returns "". A value is hashed as text, and that text depends on the type that is inferred for its field.
func (p Policy) Respelled(columns []drivers.Column) string {
	for i, mask := range p.MasksOf(columns) {
		at, err := drivers.Find(p.Known, columns[i].Name)
		if err != nil || mask != spec.MaskHash {
			continue
		}
		if was, is := ClearType(p.Known[at]), columns[i].Type; !keepsSpelling(was, is) {
			return fmt.Sprintf("the hashed field %q has changed from %s to %s, so equal values may no longer get the same hash", columns[i].Name, was, is)
		}
	}
	return ""
}

func keepsSpelling(was, is pgcopy.Type) bool {
	return was == is || was == pgcopy.Int8 && (is == pgcopy.Numeric || is == pgcopy.Text)
}
