package config

import (
	"slices"
	"strings"

	"github.com/rowmill/rowmill/refresh/spec"
)

// tableList is what a definition's "table" or "tables" says, with the recipes for those tables. It is never changed once made.
type tableList struct {
	// tables are those that are named without a pattern. A dataset that reads no table has one entry with no name.
	tables []member
	// named has the same tables, parsed, by tableName.key.
	named             map[string][]tableName
	patterns, exclude []tableName

	recipe *recipe
	// overrides are the recipes of the overrides, by the tableName.key of their tables.
	overrides map[string][]*recipe
	// hidden are the columns that any of the recipes masks or skips.
	hidden []string
}

func (def *definition) readList() *tableList {
	list := &tableList{named: map[string][]tableName{}, overrides: map[string][]*recipe{}}
	var nodes []*node
	switch {
	case def.usable("tables") && def.distinct(def.node.fields["tables"], "tables"):
		nodes = def.node.fields["tables"].items
	case def.usable("table"):
		nodes = []*node{def.node.fields["table"]}
	case !def.has("tables") && !def.has("table"):
		list.tables = []member{{at: def.node}}
	}
	isKnown := nodes != nil || list.tables != nil
	for _, n := range nodes {
		switch name := def.readTableName(n, n.text); {
		case name == nil:
			isKnown = false
		case def.has("tables") && name.isPattern():
			list.patterns = append(list.patterns, name)
		default:
			list.tables = append(list.tables, name.member(n.text, n, def.has("tables")))
			list.named[name.key()] = append(list.named[name.key()], name)
		}
	}
	def.only("exclude", list.patterns != nil || !isKnown, `has no effect without a pattern in "tables", such as "public.*"`)
	if def.usable("exclude") {
		for _, n := range def.node.fields["exclude"].items {
			list.exclude = append(list.exclude, def.readTableName(n, n.text))
		}
	}
	list.recipe = def.newRecipe(def, list.patterns != nil)
	for _, override := range def.overrides {
		list.addOverride(override.newRecipe(def, list.patterns != nil), isKnown)
	}
	list.checkTargetsDiffer()
	list.hidden = list.hiddenColumns()
	return list
}

// readTableName returns nil after a fault.
func (def *definition) readTableName(at *node, text string) tableName {
	name := splitName(text)
	if name == nil {
		def.failAt(at, "%q is not a table's name; write name or schema.name, with double quotes around a part that holds a dot", text)
		return nil
	}
	if err := CheckPattern(text); err != nil && def.has("tables") {
		def.failAt(at, "%v, and double quotes around a name that holds one of them", err)
		return nil
	}
	return name
}

// addOverride adds an override's recipe. It reports an override that can apply to no table, but only if isKnown says
// that the list itself has no fault.
func (list *tableList) addOverride(r *recipe, isKnown bool) {
	def := r.def
	r.table = def.readTableName(def.node, def.table)
	if r.table == nil {
		return
	}
	key := r.table.key()
	switch {
	case r.table.isPattern():
		def.fail("", "an override is for one table, so its name cannot be a pattern")
	case slices.ContainsFunc(list.overrides[key], func(other *recipe) bool { return slices.Equal(other.table, r.table) }):
		def.fail("", "the table has another override")
	case !isKnown || slices.ContainsFunc(list.named[key], r.table.mayBe):
	case list.excludes(r.table):
		def.fail("", "it has no effect, since the table is excluded")
	case !slices.ContainsFunc(list.patterns, func(pattern tableName) bool { return pattern.mayBe(r.table) }):
		def.fail("", `it has no effect, since "tables" has no such table`)
	}
	list.overrides[key] = append(list.overrides[key], r)
}

// recipeFor returns the override that names the table most exactly, or else the definition's own recipe.
func (list *tableList) recipeFor(table member) *recipe {
	name := parseTable(table.written)
	best, highest := list.recipe, -1
	for _, r := range list.overrides[name.key()] {
		exactness := 2 * min(len(r.table), len(name))
		if r.table.short() == name.short() {
			exactness++
		}
		if r.table.mayBe(name) && exactness > highest {
			best, highest = r, exactness
		}
	}
	return best
}

// names reports whether the list names a table of the catalog directly, and not by a pattern.
func (list *tableList) names(table tableName) bool {
	return slices.ContainsFunc(list.named[table.key()], func(written tableName) bool { return written.means(table) })
}

func (list *tableList) excludes(table tableName) bool {
	return slices.ContainsFunc(list.exclude, table.matches)
}

// checkTargetsDiffer reports tables such as a.orders and b.orders, if "into" would put both in one warehouse table.
func (list *tableList) checkTargetsDiffer() {
	r := list.recipe
	if r.into == nil || !strings.Contains(r.into[0].text+r.into[1].text, "{table}") || r.keyUsing("{schema}") != "" {
		return
	}
	seen := map[string]string{}
	for _, table := range list.tables {
		if list.recipeFor(table) != r {
			continue
		}
		if other, taken := seen[spec.FoldName(table.short)]; taken {
			r.def.failAt(table.at, `%s and %s would go into the same table; put {schema} in "into", or give one an override`, other, table.written)
			r.into = nil
			return
		}
		seen[spec.FoldName(table.short)] = table.written
	}
}
