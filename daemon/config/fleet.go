package config

import (
	"maps"
	"path"
)

// madeDataset is a dataset and the definition that made it.
type madeDataset struct {
	*Dataset
	def *definition
}

// member is one of the sources or tables for which a definition makes a dataset. It has nothing to do with the members
// of a group.
type member struct {
	// written is the source's name, or the table as the definition spells it.
	written string
	// short is what {source} or {table} stands for.
	short string
	// schema is what {schema} stands for, or empty.
	schema string
	// suffix is what it adds to the dataset's name, such as ".orders". It is empty unless it comes from "sources" or
	// "tables".
	suffix string
	at     *node
}

// expandAll makes a dataset of each definition, or one for each of its sources and tables.
func (l *loader) expandAll(definitions []*definition) {
	defined := map[string]*definition{}
	for _, def := range definitions {
		if earlier := defined[def.name]; earlier != nil {
			def.fail("", "it is already defined at %s", earlier.node)
			continue
		}
		defined[def.name] = def
		if !def.makeDatasets() {
			def.fail("", "there are more than %d datasets", maxDatasets)
			return
		}
	}
}

// makeDatasets makes the datasets that the definition names, and its patterns. It returns false if there would be too many.
func (def *definition) makeDatasets() bool {
	def.readOverrides()
	list := def.readList()
	sources := def.sources()
	if len(def.config.written)+len(def.config.Patterns)+len(sources)*(len(list.tables)+min(len(list.patterns), 1)) > maxDatasets {
		return false
	}
	for _, source := range sources {
		for _, table := range list.tables {
			list.recipeFor(table).addDataset(source, table)
		}
		if list.patterns != nil {
			def.addPattern(list, source)
		}
	}
	return true
}

// failOnce is like failAt, but adds one fault for each node and format. It is for a fault that each of a definition's
// datasets would report with its own name.
func (def *definition) failOnce(at *node, format string, args ...any) {
	if def.first(at, "once: "+format) {
		def.failAt(at, format, args...)
	}
}

func (def *definition) sources() (sources []member) {
	key := def.oneOf(alternatives[0], "it needs a source")
	if !def.usable(key) {
		return nil
	}
	list := def.node.fields[key]
	if key == "source" {
		if def.sourcesAt[list.text] == nil {
			def.unknownSource(list)
			return nil
		}
		return []member{{written: list.text, short: list.text, at: list}}
	}
	matched := map[string]*node{}
	for _, pattern := range list.items {
		if def.sourcesAt[pattern.text] != nil {
			matched[pattern.text] = pattern
			continue
		}
		found := false
		for name := range def.sourcesAt {
			if matches, _ := path.Match(pattern.text, name); matches {
				matched[name], found = pattern, true
			}
		}
		if !found {
			def.unknownSource(pattern)
		}
	}
	for _, name := range sortedKeys(matched) {
		sources = append(sources, member{written: name, short: name, suffix: "." + name, at: matched[name]})
	}
	return sources
}

func (def *definition) unknownSource(n *node) {
	if !def.incomplete {
		def.failAt(n, "no source is named %q%s", n.text, def.nameHint(n.text, maps.Keys(def.sourcesAt)))
	}
}
