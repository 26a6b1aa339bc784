package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/refresh/spec"
)

type forEachKeys struct {
	Dataset string `toml:"dataset" required:"true" doc:"The parent: the dataset for each of whose rows the request is sent."`
	Changed bool   `toml:"changed" doc:"Ask only for the parents that were written since the last refresh."`
}

// readForEach returns nil unless the definition has a usable for_each. The request must have been read.
func (def *definition) readForEach() *spec.ForEach {
	if !def.usable("for_each") || def.keys.ForEach == nil {
		return nil
	}
	columns := slices.Compact(slices.Sorted(slices.Values(def.parentColumns)))
	return &spec.ForEach{Dataset: def.keys.ForEach.Dataset, Columns: columns, Changed: def.keys.ForEach.Changed}
}

// checkParents finds each dataset's parent, and refuses what would keep their rows from being matched.
func (l *loader) checkParents() {
	children := slices.DeleteFunc(slices.Clone(l.config.written), func(d madeDataset) bool { return d.ForEach == nil })
	for _, d := range children {
		d.checkOwnColumns()
		if parent := l.findParent(d); parent != nil {
			forEach := *d.ForEach
			forEach.Dataset, d.ForEach = parent.Name, &forEach
			d.checkParentColumns(parent)
		}
	}
	// Look for cycles by walking up from each child. A walk stops at a dataset that an earlier walk has visited, so
	// that each cycle is reported once.
	walkedBy := map[string]string{}
	for _, d := range children {
		var line []string
		ancestor := d.Dataset
		for ancestor != nil && ancestor.ForEach != nil && walkedBy[ancestor.Name] == "" {
			walkedBy[ancestor.Name] = d.Name
			line = append(line, ancestor.Name)
			ancestor = l.config.Datasets[ancestor.ForEach.Dataset]
		}
		if ancestor != nil && walkedBy[ancestor.Name] == d.Name && line != nil {
			cycle := append(line[slices.Index(line, ancestor.Name):], ancestor.Name)
			d.def.failOnce(d.def.node.find("for_each"), "for_each goes in a circle, so that none of these could be loaded first: %s", strings.Join(cycle, " needs "))
		}
	}
}

// findParent returns a child's parent, or nil after a fault. If the parent's definition has "sources", the parent is
// its dataset on the child's own source.
func (l *loader) findParent(d madeDataset) *Dataset {
	name := d.ForEach.Dataset
	if parent := l.config.Datasets[name]; parent != nil {
		return parent
	}
	if parent := l.config.Datasets[name+"."+d.Source]; parent != nil {
		return parent
	}
	at := d.def.node.find("for_each.dataset")
	sibling := slices.IndexFunc(l.config.written, func(other madeDataset) bool { return other.Name == name+"."+other.Source })
	switch {
	case l.incomplete:
	case sibling >= 0:
		d.def.failOnce(at, `for_each: %q has no dataset on this child's source %q; add that source to its "sources", or name one of its datasets, such as %q`,
			name, d.Source, l.config.written[sibling].Name)
	default:
		d.def.failOnce(at, "for_each: no dataset is named %q%s", name, l.nameHint(name, maps.Keys(l.config.Datasets)))
	}
	return nil
}

// checkOwnColumns refuses to hide a column by which a child is matched with its parent.
func (d madeDataset) checkOwnColumns() {
	for _, column := range d.ForEach.ChildColumns() {
		key := "columns"
		if !slices.ContainsFunc(d.OnlyColumns, func(name string) bool { return strings.EqualFold(name, column) }) && d.OnlyColumns != nil {
			key = "only_columns"
		}
		if override := d.Names(nil).Override(column); override.Skip || override.Mask != "" {
			d.def.fail(key, "%s: the column %q tells whose child a row is, so it must be loaded, and cannot be masked", key, column)
		}
	}
}

// checkParentColumns refuses a request that uses a column whose values the parent's table does not have.
func (d madeDataset) checkParentColumns(parent *Dataset) {
	for _, source := range sortedKeys(parent.Columns) {
		override, inTable := parent.Columns[source], parent.Names(nil).Warehouse(source)
		isUsed := slices.ContainsFunc(d.ForEach.Columns, func(name string) bool { return strings.EqualFold(name, inTable) })
		if isUsed && (override.Mask != "" || override.Skip && parent.Transform == "") {
			d.def.failOnce(d.def.node.find("request"), "request uses {{parent %q}}, but dataset %q masks or skips that column, so its table has no value to send", inTable, parent.Name)
		}
	}
}
