package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rowmill/rowmill/daemon/schedule"
)

// Pattern is a definition whose "tables" has patterns, for one of its sources. It is never changed once loaded.
type Pattern struct {
	// Name is the name of the pattern's stand-in, such as "shop.*".
	Name               string
	Definition, Source string
	// Schedule is when the catalog is read: the definition's or its group's, or each minute if it Follows. It may be nil.
	Schedule *schedule.Schedule
	// Timeout bounds a reading of the catalog. Zero is no limit.
	Timeout time.Duration
	// Enabled says that some of its datasets would be enabled, and Follows that one of those would follow a log. Groups
	// and Tags are those that any of its datasets would have.
	Enabled, Follows bool
	Groups, Tags     []string
	// Fingerprint changes when any key or secret of the definition or of its groups does. It can be compared only
	// within this process.
	Fingerprint string

	list   *tableList
	source member
}

func (def *definition) addPattern(list *tableList, source member) {
	if def.traits[source.written].Unfiltered {
		def.failOnce(def.node.find("tables"), "the source %q has no list of tables for a pattern to match; name each table", source.written)
		return
	}
	common := &list.recipe.common
	p := &Pattern{
		Name: def.name + source.suffix + ".*", Definition: def.name, Source: source.written,
		Schedule: def.config.scheduleOf(common), Timeout: common.IdleTimeout, Tags: []string{def.name}, list: list, source: source,
	}
	secret := slices.Clone(def.node.sum(true))
	for _, r := range list.recipes() {
		p.Enabled = p.Enabled || r.common.Enabled
		p.Follows = p.Follows || r.common.Enabled && r.common.Follow
		secret = fmt.Appendf(secret, "%q %x", r.def.table, r.privateSum)
		p.Tags = append(p.Tags, r.common.Tags...)
		if group, ok := def.config.writtenGroups[r.common.Group]; ok && !slices.Contains(p.Groups, group.Name) {
			p.Groups = append(p.Groups, group.Name)
			secret = append(secret, group.Fingerprint...)
		}
		r.tryOut(source)
	}
	if p.Follows {
		p.Schedule = eachMinute
	}
	p.Fingerprint = privateHash(secret)
	def.config.Patterns = append(def.config.Patterns, p)
}

// recipes lists the definition's own, and then its overrides'.
func (list *tableList) recipes() []*recipe {
	recipes := []*recipe{list.recipe}
	for _, key := range slices.Sorted(maps.Keys(list.overrides)) {
		recipes = append(recipes, list.overrides[key]...)
	}
	return recipes
}

// tryOut makes a dataset for an example table, to report the faults that the recipe would have with any table.
func (r *recipe) tryOut(source member) {
	d, err := r.dataset(source, member{written: "example", short: "example", schema: "example"})
	if err != nil {
		r.def.failOnce(r.def.node.find("into"), "%s", err)
	}
	if r.selection != "" {
		r.def.askSource(&d, r.selection)
	}
}

// Matches reports whether the pattern makes a dataset for a table of the catalog. It makes none for a table that is
// excluded, or that the list also names directly and that therefore has a dataset already.
func (p *Pattern) Matches(table string) bool {
	name := parseTable(table)
	return slices.ContainsFunc(p.list.patterns, name.matches) && !p.list.excludes(name) && !p.list.names(name)
}

// Excludes reports whether "exclude" keeps the pattern from a table that it would match.
func (p *Pattern) Excludes(table string) bool {
	name := parseTable(table)
	return slices.ContainsFunc(p.list.patterns, name.matches) && p.list.excludes(name)
}

// DatasetOf is the name of the dataset for a table that the pattern matches.
func (p *Pattern) DatasetOf(table string) string {
	return p.Definition + p.source.suffix + parseTable(table).suffix()
}

// Covers reports whether a name could be that of one of the pattern's datasets, or is the name of its definition or of
// one of its groups.
func (p *Pattern) Covers(name string) bool {
	return name == p.Definition || slices.Contains(p.Groups, name) || strings.HasPrefix(name, strings.TrimSuffix(p.Name, "*"))
}
