package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// definition is a [dataset.NAME] or [defaults] table, or an entry of a dataset's "overrides".
type definition struct {
	decoder
	name string
	// node's fields are the keys in force, the dataset's own and those that it inherits.
	node *node
	keys datasetKeys
	// inherited are the keys that come from [defaults]. They include the entries of a merged table, such as
	// "columns.email". cleared are the keys that are set to "" so that they are not inherited.
	inherited, cleared map[string]bool
	// overrides are the definitions in this one's "overrides". In an override, table is the table that it applies to.
	overrides []*definition
	table     string
	// lacksParam says that the query uses a param that is not set, and so cannot be rendered.
	lacksParam bool
	// parentColumns are the columns that its templates name in {{parent "..."}}.
	parentColumns []string
}

// alternatives are groups of keys of which a dataset has exactly one.
var alternatives = [][]string{
	{"source", "sources"},
	{"query", "query_file", "table", "tables", "request", "files"},
}

var datasetKeySet = keysOf(reflect.TypeFor[datasetKeys]())

func (d decoder) readDefinition(name string, n *node) *definition {
	def := &definition{decoder: d, name: name, node: n, keys: builtInDefaults, inherited: map[string]bool{}, cleared: map[string]bool{}}
	if n.fields == nil {
		d.failAt(n, "write it as [defaults], in single brackets")
		return def
	}
	def.cleared = removeCleared(n, datasetKeySet)
	d.table(n, "", reflect.ValueOf(&def.keys).Elem())
	for _, key := range []string{"key", "into", "table", "query_file", "files", "schedule", "initial_cursor", "source", "group", "reconcile"} {
		if def.usable(key) && n.fields[key].text == "" {
			n.fields[key].unusable = !def.fail(key, "%s is empty once its variables are expanded", key)
		}
	}

	secrets := d.config.secrets
	for _, key := range []string{"request", "params"} {
		secrets.hideIn(n.fields[key], false)
	}
	if strings.Contains(def.keys.Files, "=") {
		// The path of a file on an HTTP source may have a query.
		secrets.AddURL("http://host/" + def.keys.Files)
	}
	secrets.hideWhole(n.fields["mask_key"])
	if def.keys.Request != nil {
		secrets.hideInJSON(n.find("request.body"))
	}
	d.hideEndpointSecrets(n.fields["deliver"])
	d.hideEndpointSecrets(n.fields["notify"])
	return def
}

// removeCleared takes the keys that are set to "" out of a table, and returns them.
func removeCleared(table *node, keys keySet) map[string]bool {
	cleared := map[string]bool{}
	table.order = slices.DeleteFunc(table.order, func(key string) bool {
		if _, known := keys.fields[key]; known && table.fields[key].value == "" {
			cleared[key] = true
			delete(table.fields, key)
		}
		return cleared[key]
	})
	return cleared
}

func (def *definition) has(key string) bool { return def.node.fields[key] != nil }

// usable reports whether the key is set and has no fault so far, so that further checks make sense.
func (def *definition) usable(key string) bool { return def.has(key) && !def.node.fields[key].unusable }

// fail adds a fault at a dotted key, or at the table's header if the key is not set.
func (def *definition) fail(key, format string, args ...any) bool {
	return def.failAt(def.node.find(key), format, args...)
}

func (k *datasetKeys) field(key string) reflect.Value {
	return reflect.ValueOf(k).Elem().FieldByIndex(datasetKeySet.fields[key].Index)
}

// drop makes it as if the key had not been set.
func (def *definition) drop(key string) {
	delete(def.node.fields, key)
	def.keys.field(key).Set(builtInDefaults.field(key))
}

// refuse drops keys that cannot be set in this kind of table.
func (def *definition) refuse(reason string, keys ...string) {
	for _, key := range keys {
		if def.has(key) {
			def.fail(key, "%s %s", key, reason)
			def.drop(key)
		}
	}
}

func (def *definition) inherit(defaults *definition) {
	for _, group := range alternatives {
		if slices.ContainsFunc(group, def.has) {
			for _, key := range group {
				def.cleared[key] = true
			}
		}
	}
	// A key that [defaults] sets to "" counts as cleared here too. That matters for "reconcile", which is on unless it
	// is cleared.
	for key := range defaults.cleared {
		def.cleared[key] = def.cleared[key] || !def.has(key) && !defaults.has(key)
	}
	for key, n := range defaults.node.fields {
		if _, known := datasetKeySet.fields[key]; !known || def.cleared[key] {
			continue
		}
		own, shared := def.keys.field(key), defaults.keys.field(key)
		if !def.has(key) {
			own.Set(shared)
			def.node.fields[key], def.inherited[key] = n, true
		} else if own.Kind() == reflect.Map && !own.IsNil() {
			table := def.node.fields[key]
			if key == "columns" {
				def.checkStillHidden(defaults)
			}
			table.unusable = table.unusable || n.unusable
			for name := range maps.Keys(n.fields) {
				if entry := reflect.ValueOf(name); table.fields[name] == nil {
					own.SetMapIndex(entry, shared.MapIndex(entry))
					table.set(name, n.fields[name])
					def.inherited[subkey(key, name)] = true
				}
			}
		}
	}
}

// oneOf returns the one key of the group that is set. If none or several are, it adds a fault and returns "".
func (def *definition) oneOf(group []string, missing string) string {
	set := slices.DeleteFunc(slices.Clone(group), func(key string) bool { return !def.has(key) })
	switch {
	case len(set) == 0:
		def.fail("", "%s", missing)
	case len(set) == 1:
		return set[0]
	case def.usable(set[0]) && def.usable(set[1]):
		def.fail(set[1], "it has both %s and %s; keep one", set[0], set[1])
	}
	return ""
}

// only drops a key unless applies is true. If the definition sets the key itself, it also adds a fault with the reason.
// A key that came from [defaults] is dropped silently.
func (def *definition) only(key string, applies bool, reason string) {
	if applies || !def.has(key) {
		return
	}
	if !def.inherited[key] && (def.usable(key) || def.node.fields[key].value != nil && def.NoEnv) {
		def.fail(key, "%s %s", key, reason)
	}
	def.drop(key)
}
