package fileformat

import (
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
)

// Naming is what a dataset says about the names of its columns.
type Naming struct {
	// SnakeCase says that names which are the same in snake case, as "Order ID" and "order_id" are, mean one column.
	SnakeCase bool
	// Configured are the names for which the dataset has settings. Such a column keeps its name, so that they apply.
	Configured []string
}

// areOne reports whether two names can mean one column.
func (n Naming) areOne(a, b string) bool {
	return strings.EqualFold(a, b) || n.SnakeCase && drivers.SnakeCase(a) == drivers.SnakeCase(b)
}

func (n Naming) isConfigured(name string) bool {
	return slices.ContainsFunc(n.Configured, func(other string) bool { return strings.EqualFold(name, other) })
}

// columnSet is columns that can be found by name.
type columnSet struct {
	columns []drivers.Column
	// known is how many of them the table has already.
	known int
	// exact, folded and snake give positions by name, by lower-case name and by the name in snake case.
	exact, folded, snake map[string]int
}

func newColumnSet(columns []drivers.Column) *columnSet {
	s := &columnSet{known: len(columns), exact: map[string]int{}, folded: map[string]int{}, snake: map[string]int{}}
	for _, column := range columns {
		at := s.add(column.Name)
		s.columns[at] = column
	}
	return s
}

func (s *columnSet) add(name string) int {
	at := len(s.columns)
	s.columns = append(s.columns, drivers.Column{})
	s.setName(at, name)
	return at
}

func (s *columnSet) setName(at int, name string) {
	s.columns[at].Name = name
	s.exact[name] = at
	if _, isTaken := s.folded[strings.ToLower(name)]; !isTaken {
		s.folded[strings.ToLower(name)] = at
	}
	if _, isTaken := s.snake[drivers.SnakeCase(name)]; !isTaken {
		s.snake[drivers.SnakeCase(name)] = at
	}
}

// match returns the position of each of a part's columns, or -1. No two get the same one.
func (s *columnSet) match(part Part) []int {
	positions := slices.Repeat([]int{-1}, len(part.table.Columns))
	taken := make([]bool, len(s.columns))
	matchBy := func(index map[string]int, spell func(string) string) {
		for i, column := range part.table.Columns {
			if positions[i] >= 0 {
				continue
			}
			if at, found := index[spell(column.Name)]; found && !taken[at] {
				positions[i], taken[at] = at, true
			}
		}
	}
	matchBy(s.exact, func(name string) string { return name })
	matchBy(s.folded, strings.ToLower)
	if part.naming.SnakeCase {
		matchBy(s.snake, drivers.SnakeCase)
	}
	return positions
}

// takeName reports whether a column can stand for a part's column that was matched with it. It takes that one's name if the dataset has settings for it.
func (s *columnSet) takeName(at int, name string, naming Naming) bool {
	present := s.columns[at].Name
	switch {
	case strings.EqualFold(present, name), !naming.isConfigured(name):
		return true
	case at < s.known, naming.isConfigured(present):
		return false
	}
	s.setName(at, name)
	return true
}
