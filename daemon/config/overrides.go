package config

import "fmt"

// overrideTables is the value of "overrides". Each entry is read later, as a definition of its own.
type overrideTables struct{}

func (*overrideTables) decode(d decoder, n *node, key string) bool {
	if n.fields == nil {
		return d.mismatch(n, key, "a table")
	}
	ok := true
	for _, table := range n.order {
		if entry := n.fields[table]; entry.fields == nil {
			ok = d.mismatch(entry, fmt.Sprintf("%s.%q", key, table), "a table of a dataset's keys")
		}
	}
	return ok
}

func (*overrideTables) schema() *schema {
	return &schema{Type: []string{"object"}, Others: refer("dataset")}
}

// readOverrides makes a definition of each entry of "overrides". Each inherits this definition's keys, as a dataset
// inherits [defaults].
func (def *definition) readOverrides() {
	def.only("overrides", def.has("tables"), `needs "tables"; for a single table, set the keys on the dataset itself`)
	if !def.usable("overrides") {
		return
	}
	entries := def.node.fields["overrides"]
	// The overrides inherit every key but this one.
	def.drop("overrides")
	inheritedSize := def.node.withoutLists().size()
	for _, table := range entries.order {
		if err := def.count(inheritedSize); err != nil {
			def.failAt(entries.fields[table], "%v, with the dataset's keys counted for each override", err)
			return
		}
		d := def.decoder
		d.subject += fmt.Sprintf(", override %q", table)
		if d.refuseUnquoted(table, entries.fields[table]) {
			continue
		}
		override := d.readDefinition(def.name, entries.fields[table])
		override.table = table
		override.refuse("cannot be set for one table of a list", "source", "sources", "table", "tables", "request", "files", "exclude", "overrides")
		override.inherit(def)
		def.overrides = append(def.overrides, override)
	}
}

// refuseUnquoted reports whether an entry was written as overrides.public.staff, which TOML takes as a table within a table.
func (d decoder) refuseUnquoted(schema string, entry *node) bool {
	for _, name := range entry.order {
		if _, known := datasetKeySet.fields[name]; !known && entry.fields[name].fields != nil && IsDefaultSchema(schema) {
			return !d.failAt(entry.fields[name], "unknown key %q; write the table's whole name in quotes, as in overrides.%s", name, TOMLKey(schema+"."+name))
		}
	}
	return false
}
