package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/refresh/spec"
)

// leastMaskKey is the minimum length of a mask_key, in bytes. A shorter one could be found by brute force, and the
// hashed values with it.
const leastMaskKey = 16

// readColumns reads the keys that choose, rename and mask columns, and reports those that contradict each other.
func (def *definition) readColumns(d *spec.Dataset) {
	k := &def.keys
	for _, index := range def.node.find("indexes").items {
		def.distinct(index, "an index")
	}
	d.Columns, d.SnakeCase, d.OnlyColumns = maps.Clone(k.Columns), k.ColumnNames == "snake_case", k.OnlyColumns
	if def.usable("only_columns") {
		def.checkOnlyColumns(d.Names(nil))
	}
	if def.has("columns") && !def.usable("columns") {
		return
	}
	if def.has("columns") {
		def.checkNewNames()
		for _, name := range def.node.fields["columns"].order {
			def.checkColumn(d.Names(nil), name)
			d.Columns[name] = def.withTrackChecked(d.Names(nil), name)
		}
	}
	d.MaskKey = def.readMaskKey()
}

// listsColumn reports whether one of the listed names means the column. The config may use the source's name or the warehouse's, in any letter case.
func listsColumn(names spec.Names, listed []string, column string) bool {
	return slices.ContainsFunc(listed, func(name string) bool {
		return strings.EqualFold(name, column) || strings.EqualFold(names.Warehouse(name), names.Warehouse(column))
	})
}

func (def *definition) columnAt(name string) *node { return def.node.fields["columns"].fields[name] }

func (def *definition) inheritsColumn(name string) bool {
	return def.inherited["columns"] || def.inherited[subkey("columns", name)]
}

func (def *definition) checkNewNames() {
	renamed := map[string]string{}
	for _, name := range def.node.fields["columns"].order {
		newName, at := def.keys.Columns[name].Name, def.columnAt(name).find("name")
		if newName == "" {
			continue
		}
		if err := checkColumnName(newName); err != nil {
			def.failAt(at, "columns.%s.name: %v", name, err)
		}
		if other, taken := renamed[newName]; taken {
			def.failAt(at, "columns.%s and columns.%s are both named %q", other, name, newName)
		}
		renamed[newName] = name
	}
}

// checkColumn refuses an entry of "columns" that contradicts itself or the dataset's keys.
func (def *definition) checkColumn(names spec.Names, name string) {
	k := &def.keys
	column, at := k.Columns[name], def.columnAt(name)
	switch {
	case column.Skip && (column.Type != "" || column.Name != ""):
		def.failAt(at, "columns.%s is skipped, so its type and name have no effect", name)
	case column.Skip && column.Mask != "":
		def.failAt(at, "columns.%s is both skipped and masked; keep one", name)
	case column.Mask == spec.MaskHash && column.Type != "":
		def.failAt(at, "columns.%s is hashed, which makes it text; leave out its type", name)
	case column.Mask != "" && listsColumn(names, []string{k.Key}, name):
		def.failAt(at, "columns.%s cannot be masked, since it is the key, whose highest value is stored as the cursor", name)
	case column.Mask == spec.MaskNull && listsColumn(names, k.PrimaryKey, name):
		def.failAt(at, `columns.%s is in the primary key, so it cannot be NULL; use mask = "hash"`, name)
	}
}

// withTrackChecked returns an entry of "columns". It refuses a "track" that can have no effect, or drops it if it came from [defaults].
func (def *definition) withTrackChecked(names spec.Names, name string) spec.Override {
	column := def.keys.Columns[name]
	if column.Track == nil || !def.usable("strategy") {
		return column
	}
	var reason string
	switch {
	case !def.keepsVersions():
		reason = `needs strategy = "history"`
	case column.Skip:
		reason = "has no effect, since the column is skipped"
	case listsColumn(names, def.keys.PrimaryKey, name):
		reason = "cannot be set on the primary key, which says whose version a row is"
	default:
		return column
	}
	if !def.inheritsColumn(name) {
		def.failAt(def.columnAt(name).find("track"), "columns.%s.track %s", name, reason)
	}
	column.Track = nil
	return column
}

// checkStillHidden reports an entry of "columns" that replaces an inherited entry with a mask or a skip, and sets
// neither itself. It would reveal the column by accident. A skip in [defaults] is exempt, because released configs may
// rely on an entry undoing it.
func (def *definition) checkStillHidden(parent *definition) {
	for _, hidden := range sortedKeys(parent.keys.Columns) {
		column := parent.keys.Columns[hidden]
		if column.Mask == "" && (!column.Skip || def.table == "") {
			continue
		}
		for name, at := range def.node.fields["columns"].fields {
			if strings.EqualFold(name, hidden) && !at.unusable && at.fields["mask"] == nil && at.fields["skip"] == nil {
				def.failAt(at, "columns.%s replaces the entry at %s, which hides the column; repeat its mask, or write skip = false to load it as it is",
					name, parent.columnAt(hidden))
			}
		}
	}
}

// checkOnlyColumns refuses a list that leaves out a column which the table must have.
func (def *definition) checkOnlyColumns(names spec.Names) {
	k := &def.keys
	def.distinct(def.node.fields["only_columns"], "only_columns")
	// A transform may make the columns itself.
	if def.has("transform") {
		return
	}
	loaded := slices.AppendSeq(slices.Clone(k.OnlyColumns), maps.Keys(k.Constants))
	for _, name := range k.PrimaryKey {
		if def.usable("primary_key") && !listsColumn(names, loaded, name) {
			def.fail("only_columns", "only_columns leaves out %q, which is in the primary key", name)
		}
	}
	if def.has("restate") && def.usable("key") && !listsColumn(names, loaded, k.Key) {
		def.fail("only_columns", "only_columns leaves out the key %q, by which restate finds the table's rows", k.Key)
	}
}

func (def *definition) hashedColumns() (hashed []string) {
	for _, name := range sortedKeys(def.keys.Columns) {
		if def.keys.Columns[name].Mask == spec.MaskHash {
			hashed = append(hashed, name)
		}
	}
	return hashed
}

// readMaskKey returns "" unless a column is hashed.
func (def *definition) readMaskKey() string {
	hashed := def.hashedColumns()
	if def.usable("mask_key") && len(def.keys.MaskKey) < leastMaskKey {
		def.fail("mask_key", "mask_key must have at least %d bytes; make one with: openssl rand -hex 32", leastMaskKey)
	}
	if hashed == nil && slices.ContainsFunc(def.overrides, func(override *definition) bool { return override.hashedColumns() != nil }) {
		def.drop("mask_key")
	}
	def.only("mask_key", hashed != nil, `has no effect, since no column has mask = "hash"`)
	if hashed != nil && !def.has("mask_key") {
		def.failAt(def.columnAt(hashed[0]), `columns.%s is hashed, which needs a secret, as in mask_key = "${MASK_KEY}"`, hashed[0])
	}
	return def.keys.MaskKey
}
