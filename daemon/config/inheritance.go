package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
)

// family describes the Postgres table inheritance among the tables that a pattern has matched. An heir of a table is
// one that inherits from it. A query on a table also returns the rows of its heirs, so those would be loaded twice if
// both had a dataset.
type family struct {
	pattern *Pattern
	// readers counts, for each heir, the matched tables that it inherits from.
	readers map[string]int
}

func (p *Pattern) familyOf(tables []Match) family {
	f := family{p, map[string]int{}}
	for _, m := range tables {
		for _, heir := range m.Heirs {
			f.readers[heir]++
		}
	}
	return f
}

// decides reports whether the definition says what becomes of a table: it loads it, or it excludes it.
func (f family) decides(table string) bool {
	name, list := parseTable(table), f.pattern.list
	return f.pattern.Matches(table) || list.names(name) || list.excludes(name)
}

// wouldRepeatRows reports whether reading the table with its heirs would load rows that are excluded, or that another dataset loads.
func (f family) wouldRepeatRows(m Match) bool {
	return slices.ContainsFunc(m.Heirs, func(heir string) bool { return f.decides(heir) || f.readers[heir] > 1 })
}

// unloadedHeirs returns an error that names the heirs whose rows no dataset loads if the table is read without them. It
// returns nil if there are none.
func (f family) unloadedHeirs(m Match) []error {
	heirs := slices.DeleteFunc(slices.Clone(m.Heirs), f.decides)
	if len(heirs) == 0 {
		return nil
	}
	return []error{fmt.Errorf("%s is loaded without the tables that inherit from it, so no dataset has the rows of %s; add each to tables or to exclude",
		m.Table, strings.Join(heirs, ", "))}
}

// readOwnRows has the dataset read its table without the heirs.
func (d matched) readOwnRows() (err error) {
	d.Table = ""
	if len(d.PrimaryKey) == 0 {
		d.PrimaryKey = d.Match.PrimaryKey
	}
	d.rehash(fmt.Sprintf("own rows %q", d.PrimaryKey))
	d.Text, err = drivers.ParseTemplate(AsTemplate(d.Match.OwnRows))
	return err
}

// AsTemplate escapes a query so that it can be parsed as a template. It puts an empty template comment after each "{",
// so that "{{" cannot start an action.
func AsTemplate(query string) string { return strings.ReplaceAll(query, "{", "{ {{- /**/}}") }
