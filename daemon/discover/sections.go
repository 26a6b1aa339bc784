package discover

import (
	"slices"
	"strings"

	"github.com/rowmill/rowmill/daemon/config"
)

// section is one [dataset.NAME], for the proposals in one of the source's schemas.
type section struct {
	name string
	// schema is the warehouse's.
	schema string
	// patterns and named are the entries of "tables".
	patterns, named, exclude []string
	tables                   []placed
}

// placed is a proposal in a section.
type placed struct {
	Proposal
	// exact is the table's name, written so that the config cannot take it for another table.
	exact string
	// target is its name in the warehouse.
	target string
}

// sections arranges the proposals, with names and warehouse tables that no other dataset has.
func (plan *Plan) sections() (sections []section) {
	names, targets := plan.taken()
	exact := exactNames(plan.all)
	tables := make([]placed, len(plan.Proposals))
	// The tables that can keep their own names take them first.
	for i, p := range plan.Proposals {
		tables[i] = placed{Proposal: p, exact: exact[p.Table]}
		if tidy(p.name.table) == p.name.table && targets.take(p.schema, p.name.table) {
			tables[i].target = p.name.table
		}
	}
	position := map[string]int{}
	for _, t := range tables {
		if t.target == "" {
			t.target = targets.takeLike(t.schema, tidy(t.name.table))
		}
		prefix, _ := cutLastPart(t.Table)
		if _, begun := position[prefix]; !begun {
			position[prefix] = len(sections)
			sections = append(sections, section{name: names.takeLike("", t.schema), schema: t.schema})
		}
		s := &sections[position[prefix]]
		s.tables = append(s.tables, t)
	}
	for i := range sections {
		plan.list(&sections[i], exact)
	}
	return sections
}

// taken returns the names and the warehouse tables that the rest of the config has.
func (plan *Plan) taken() (names, targets register) {
	names, targets = register{}, register{}
	for _, dataset := range plan.others {
		names.take("", dataset.Definition)
		targets.take(dataset.Into.Schema, dataset.Into.Name)
	}
	for _, p := range plan.request.Config.Patterns {
		if p.Source != plan.request.Source || plan.request.New {
			names.take("", p.Definition)
		}
	}
	for name := range plan.request.Config.Groups {
		names.take("", name)
	}
	return names, targets
}

// exactNames returns each table's name for the config. That is its name in the catalog, in quotes if it would otherwise
// be read as a pattern, or could mean a table in another letter case.
func exactNames(all []Proposal) map[string]string {
	namesakes := map[string]int{}
	folded := func(p Proposal) string { return strings.ToLower(config.QuoteTable(p.Table)) }
	for _, p := range all {
		namesakes[folded(p)]++
	}
	exact := map[string]string{}
	for _, p := range all {
		exact[p.Table] = p.Table
		if config.IsPattern(p.Table) || namesakes[folded(p)] > 1 {
			exact[p.Table] = config.QuoteTable(p.Table)
		}
	}
	return exact
}

// list fills in a section's "tables" and "exclude", so that together they select exactly its proposals.
func (plan *Plan) list(s *section, exact map[string]string) {
	s.patterns = plan.patternsFor(s)
	own := map[string]bool{}
	for _, t := range s.tables {
		own[t.Table] = true
		if !s.matches(t.Proposal) {
			s.named = append(s.named, t.exact)
		}
	}
	if s.patterns == nil {
		return
	}
	s.exclude = slices.DeleteFunc(slices.Clone(plan.request.Exclude), func(name string) bool { return !config.IsPattern(name) })
	asked := s.exclude
	for _, p := range plan.all {
		if s.matches(p) && !own[p.Table] && !matchesAny(asked, p.Table) {
			s.exclude = append(s.exclude, exact[p.Table])
		}
	}
}

// patternsFor narrows the request's patterns to the section's schema, as from "*" to "sales.*". It leaves out a pattern
// that matches none of the section's tables. It also leaves out one that matches a table which the config already loads
// or excludes, since two definitions would then compete for new tables.
func (plan *Plan) patternsFor(s *section) (patterns []string) {
	prefix, _ := cutLastPart(s.tables[0].Table)
	asked := plan.request.Patterns
	if len(asked) == 0 {
		asked = []string{"*"}
	}
	for _, wide := range asked {
		_, last := cutLastPart(wide)
		pattern := prefix + last
		isOwn := func(t placed) bool { return !t.View && config.TableMatches(wide, t.Table) }
		isSettled := func(p Proposal) bool {
			return plan.settled[p.Table] && !p.View && config.TableMatches(pattern, p.Table)
		}
		if config.IsPattern(last) && !config.IsPattern(prefix+"name") && !slices.Contains(patterns, pattern) &&
			slices.ContainsFunc(s.tables, isOwn) && !slices.ContainsFunc(plan.all, isSettled) {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

func (s *section) matches(p Proposal) bool { return !p.View && matchesAny(s.patterns, p.Table) }

// needsQuery reports whether a table's override must have the query that leaves out its heirs. That is not needed if
// the section's patterns match the table and all its heirs, because package config then does it.
func (s *section) needsQuery(p Proposal) bool {
	isBeyond := func(heir string) bool { return !matchesAny(s.patterns, heir) }
	return p.Query != "" && (!s.matches(p) || slices.ContainsFunc(p.heirs, isBeyond))
}
