package erase

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/privacy"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// phase is how far rows have come on their way from the source to the table. A column may have another name in each.
type phase int

const (
	atSource phase = iota
	// inInput is in {{fetched}}, before the transform.
	inInput
	inTable
)

// column is one of a dataset's columns, with all the names that it has had in each phase.
type column struct {
	// name is the name that the user gave. source is the source's name, and is empty if only the table has the column.
	name, source    string
	fetched, loaded []string
	// recorded are the forms in which the column has reached the warehouse. mask is the mask that the config gives it
	// now.
	recorded []privacy.Column
	mask     spec.Mask
	// types are those that its clear values have had. The first is the present one.
	types []pgcopy.Type
}

func (c column) namesAt(p phase) []string {
	switch {
	case p == inTable:
		return c.loaded
	case p == inInput:
		return c.fetched
	case c.source == "" || c.mask == spec.MaskNull:
		return nil
	default:
		return []string{c.source}
	}
}

func (c column) isAmong(columns []column) bool {
	return slices.ContainsFunc(columns, func(other column) bool { return slices.Equal(other.loaded, c.loaded) })
}

func (c column) wasHashed() bool {
	return slices.ContainsFunc(c.recorded, func(r privacy.Column) bool { return r.Mask == spec.MaskHash })
}

// findColumn finds a column by its name in the table or at the source. The table's meaning comes first, since a transform may have given the name to other values.
func (t Target) findColumn(name string) (column, bool) {
	c, names := column{name: name, source: t.sourceOf(name)}, t.Dataset.Names(t.Source.Columns)
	if c.source == "" {
		have, ok := t.Table.ColumnInAnyCase(name)
		c.loaded, c.types = []string{have.Name}, []pgcopy.Type{have.Type}
		return c, ok
	}
	c.fetched = []string{names.Warehouse(c.source)}
	c.mask = privacy.Policy{Dataset: t.Dataset}.MaskOf(c.source, t.Source.Columns)
	if at, err := drivers.Find(t.Source.Columns, c.source); err == nil {
		c.types = append(c.types, privacy.ClearType(t.Source.Columns[at]))
	}
	for _, recorded := range t.Record.Columns {
		if strings.EqualFold(recorded.Source, c.source) {
			c.recorded, c.fetched, c.types = append(c.recorded, recorded), append(c.fetched, recorded.Name), append(c.types, recorded.Types...)
		}
	}
	for _, name := range slices.Concat(c.fetched, t.Record.Copies(c.source)) {
		if origin, transformed := t.Record.Origins[name]; transformed && origin != c.source {
			continue
		}
		if have, ok := names.InTable(t.Table, name); ok {
			name = have.Name
			if !c.wasHashed() {
				c.types = slices.Insert(c.types, 0, have.Type)
			}
		}
		c.loaded = append(c.loaded, name)
	}
	if len(c.types) == 0 {
		c.types = []pgcopy.Type{pgcopy.Text}
	}
	return c, true
}

// sourceOf returns the source's column that a name stands for, or "".
func (t Target) sourceOf(name string) string {
	if have, ok := t.Table.ColumnInAnyCase(name); ok {
		if origin, transformed := t.Record.Origins[have.Name]; transformed {
			return origin
		}
	}
	if at, err := drivers.Find(t.Source.Columns, name); err == nil {
		return t.Source.Columns[at].Name
	}
	names := t.Dataset.Names(t.Source.Columns)
	for _, c := range t.Source.Columns {
		if names.Warehouse(c.Name) == name {
			return c.Name
		}
	}
	for _, c := range t.Record.Columns {
		if c.Name == name || strings.EqualFold(c.Source, name) {
			return c.Source
		}
	}
	return ""
}

// tableColumns returns the table's columns that hold a column's values.
func (t Target) tableColumns(c column) (columns []drivers.Column) {
	for _, name := range c.loaded {
		if have, ok := t.Table.Column(name); ok && !slices.Contains(columns, have.Column) {
			columns = append(columns, have.Column)
		}
	}
	return columns
}

// wanted is a Condition as it applies to one dataset.
type wanted struct {
	column
	// texts are the values that match: the one given, as the table spells it if it must, and its hashes if the column is masked.
	texts []string
	// respelled is the value as a reject's text is compared with it.
	respelled string
}

// want applies a condition to the dataset. It refuses a value that is not valid for the column's type, since that is
// more likely a mistake than a reason to find nothing.
func (s *Search) want(ctx context.Context, condition Condition) (wanted, error) {
	c, found := s.findColumn(condition.Column)
	if !found {
		return wanted{}, &NoColumnError{condition.Column}
	}
	w, hasher := wanted{column: c, texts: []string{condition.Value}}, privacy.NewHasher(s.Dataset.MaskKey)
	spellings, isValid := []string{condition.Value}, false
	for _, t := range c.types {
		text, valid, err := table.Respell(ctx, s.conn, condition.Value, t)
		if err != nil {
			return w, err
		}
		if valid {
			spellings, isValid = append(spellings, equalSpellings(t, text)...), true
		}
	}
	if !isValid {
		return w, fmt.Errorf("the value is not one of the column %q, which is of type %s", c.name, c.types[0])
	}
	inTable, err := s.convertToTable(ctx, c, condition.Value)
	if err != nil {
		return w, err
	}
	w.texts = append(w.texts, inTable...)
	// A transform may compute a column from a hashed one, and leave the hash as it is.
	if c.mask == spec.MaskHash || c.wasHashed() || c.source == "" && s.Record.KeyID != "" {
		slices.Sort(spellings)
		for _, text := range slices.Compact(spellings) {
			w.texts = append(w.texts, string(hasher.Text([]byte(text))))
		}
	}
	w.respelled, err = s.respell(ctx, condition.Value, c)
	return w, err
}

// convertToTable is for a text that is valid in the source's type but not in the table's. It returns the value that a
// load would store: "7" for "7.00", if a numeric is loaded into an integer column. For any other text it returns
// nothing.
func (s *Search) convertToTable(ctx context.Context, c column, text string) (texts []string, err error) {
	for _, t := range c.types {
		conversion := s.conversionOf(c, t)
		if _, valid, err := table.Respell(ctx, s.conn, text, conversion.To); valid || err != nil {
			return nil, err
		}
		converted, valid, err := conversion.Text(ctx, text)
		if err != nil {
			return nil, err
		}
		if valid {
			texts = append(texts, converted)
		}
	}
	return texts, nil
}
