package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/spec"
)

// recipe is a validated definition. It can make the dataset for any source and table, even after Load has returned.
type recipe struct {
	def *definition
	// table is nil unless the definition is an override.
	table tableName
	// common is what all of its datasets have.
	common Dataset
	// selection is the key that says what is read, or "" if that key has a fault.
	selection string
	// into is the schema and the table, with their placeholders, or nil if they are not known.
	into []namePart
	// publicSum and privateSum are digests of the definition without its lists of sources and tables, so that adding a
	// table does not change the hashes of the other datasets.
	publicSum, privateSum []byte
}

// newRecipe validates the definition. root is the [dataset.NAME] of which def is an override, or else def itself.
func (def *definition) newRecipe(root *definition, hasPatterns bool) *recipe {
	r := &recipe{def: def}
	r.common, r.selection = def.build()
	r.into = def.readInto(root.has("tables"))
	def.checkConstants()
	for _, name := range []string{"{table}", "{schema}"} {
		if key := r.keyUsing(name); key != "" && !root.has("table") && !root.has("tables") {
			def.fail(key, `%s uses %s, which needs "table" or "tables"`, key, name)
			r.into = nil
		}
	}
	for name, column := range r.common.Columns {
		if def != root && column == (spec.Override{}) {
			// An empty entry in an override only cancels the root's entry.
			delete(r.common.Columns, name)
			continue
		}
		column.Optional = hasPatterns && (def == root || def.inheritsColumn(name))
		r.common.Columns[name] = column
	}
	withoutLists := def.node.withoutLists()
	r.publicSum, r.privateSum = withoutLists.sum(false), withoutLists.sum(true)
	return r
}

// withoutLists is a definition's table, less the keys that say which datasets it makes.
func (n *node) withoutLists() *node {
	rest := &node{fields: maps.Clone(n.fields)}
	for _, key := range []string{"sources", "tables", "exclude", "overrides"} {
		delete(rest.fields, key)
	}
	return rest
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

func (def *definition) readInto(isList bool) []namePart {
	switch {
	case !def.has("into") && isList:
		return []namePart{{text: "{source}"}, {text: "{table}"}}
	case !def.has("into"):
		return []namePart{{text: "{source}"}, {text: def.name}}
	case !def.usable("into"):
		return nil
	}
	into := splitName(def.keys.Into)
	if len(into) != 2 {
		def.fail("into", `into must be schema.table, as in "sales.orders"`)
		return nil
	}
	for _, name := range placeholder.FindAllString(def.keys.Into, -1) {
		if !slices.Contains([]string{"{source}", "{schema}", "{table}"}, name) {
			def.fail("into", "into has %s, but only {source}, {schema} and {table} can be used", name)
			return nil
		}
	}
	return into
}

func (def *definition) checkConstants() {
	seen := map[string]bool{}
	for _, name := range sortedKeys(def.keys.Constants) {
		key := subkey("constants", name)
		if err := checkColumnName(name); err != nil {
			def.fail(key, "constants: %v", err)
		} else if seen[spec.FoldName(name)] {
			def.fail(key, "constants has %q twice", spec.FoldName(name))
		}
		seen[spec.FoldName(name)] = true
	}
}

// keyUsing returns a key whose value has a placeholder such as {table}, or "".
func (r *recipe) keyUsing(name string) string {
	k := &r.def.keys
	texts := map[string]string{"into": k.Into, "renamed_from": k.RenamedFrom}
	for constant, value := range k.Constants {
		texts[subkey("constants", constant)] = value.Text
	}
	for _, key := range sortedKeys(texts) {
		if strings.Contains(texts[key], name) {
			return key
		}
	}
	return ""
}

// dataset makes the dataset for a source and a table. If it can be given no valid warehouse table, the dataset is
// returned along with an error that says why.
func (r *recipe) dataset(source, table member) (Dataset, error) {
	def, d := r.def, r.common
	suffix := source.suffix + table.suffix
	d.Name, d.Source, d.SourceTable = def.name+suffix, source.written, table.written
	if d.Text == nil {
		d.Table = table.written
	}
	if suffix != "" && !slices.Contains(d.Tags, def.name) {
		d.Tags = append(slices.Clip(d.Tags), def.name)
	}
	fill := strings.NewReplacer("{source}", source.short, "{schema}", table.schema, "{table}", table.short).Replace
	d.Constants = r.constants(fill)
	if def.usable("renamed_from") {
		d.RenamedFrom = fill(def.keys.RenamedFrom)
		switch {
		case d.RenamedFrom != def.keys.RenamedFrom:
		case r.table != nil && !def.inherited["renamed_from"]:
			d.RenamedFrom += source.suffix
		default:
			d.RenamedFrom += suffix
		}
	}
	identity := fmt.Appendf(nil, "%x %q %q %q", r.publicSum, d.Name, d.Source, d.Table)
	if def.reconcilesByDefault(&d) {
		d.Reconcile, d.ReconcileByDefault = daily, true
		// reconcile = "" is removed from the keys, so publicSum does not show whether the default applies.
		identity = append(identity, " reconciles"...)
	}
	d.Hash = publicHash(identity)
	d.Fingerprint = privateHash(fmt.Appendf(nil, "%x %s", r.privateSum, d.Hash))

	if r.into == nil {
		return d, nil
	}
	if table.schema == "" && r.keyUsing("{schema}") != "" {
		return d, fmt.Errorf("%s uses {schema}, but the table %s is named without one", r.keyUsing("{schema}"), table.written)
	}
	target := spec.TableName{Schema: r.into[0].filled(fill), Name: r.into[1].filled(fill)}
	if err := checkTableName(target); err != nil {
		return d, fmt.Errorf(`it cannot go into %s: %w; set "into" to another table`, target, err)
	}
	d.Into = target
	return d, nil
}

func (p namePart) filled(fill func(string) string) string {
	if p.quoted {
		return fill(p.text)
	}
	return spec.FoldName(fill(p.text))
}

// constants are in the order of their names.
func (r *recipe) constants(fill func(string) string) (constants []spec.Constant) {
	for name, written := range r.def.keys.Constants {
		value := drivers.Value(written)
		if value.Type == pgcopy.Text {
			value.Text = fill(value.Text)
		}
		constants = append(constants, spec.Constant{Name: spec.FoldName(name), Value: value})
	}
	slices.SortFunc(constants, func(a, b spec.Constant) int { return cmp.Compare(a.Name, b.Name) })
	return constants
}

// addDataset adds the dataset of a table that the definition names to the config that is being loaded.
func (r *recipe) addDataset(source, table member) {
	def := r.def
	d, err := r.dataset(source, table)
	if err != nil {
		def.failOnce(def.node.find("into"), "%s", err)
	}
	if other := def.config.Datasets[d.Name]; other != nil {
		def.failOnce(table.at, "the name %q is already taken by the dataset defined at %s", d.Name, place(other.File, other.Line))
		return
	}
	def.config.Datasets[d.Name] = &d
	def.config.written = append(def.config.written, madeDataset{&d, def})
	if r.selection != "" {
		def.askSource(&d, r.selection)
	}
}

// askSource has the source's driver validate the dataset's selection, and reports the keys that this source does not
// support.
func (def *definition) askSource(d *Dataset, selection string) {
	source := def.opened[d.Source]
	if source == nil || def.lacksParam {
		return
	}
	if d.MaxRows > 0 && source.Traits().Unfiltered {
		if d.MaxRows = 0; !def.inherited["max_rows"] {
			def.fail("max_rows", "max_rows needs a source that can return rows in the order of their key; for an API, use time windows and max_window")
		}
	}
	if d.Files != "" && !source.Traits().Files {
		def.fail("files", "files needs a source that has files: a folder, S3, SFTP or HTTP")
		return
	}
	if d.Follow && drivers.LogOf(source) == nil {
		def.failOnce(def.node.find("follow"), "follow needs a Postgres, MySQL or MariaDB source, and %q has no log to follow", d.Source)
	}
	err := source.Check(d.Selection)
	if err == nil {
		return
	}
	for _, key := range []string{"request", "format", "records", "paging", "params", "key", "primary_key", "cursor_type", "cursor_format", "page_size", "page_by"} {
		if def.has(key) && !def.usable(key) {
			return
		}
	}
	// A driver's error blames "query" or "table" even if the config wrote "query_file" or "tables".
	keys := &node{file: def.node.file, line: def.node.line, fields: maps.Clone(def.node.fields)}
	switch selection {
	case "query_file":
		keys.fields["query"] = keys.fields[selection]
	case "tables":
		keys.fields["table"] = keys.fields[selection]
	}
	at := placeOf(err, keys, def.node.find(selection))
	if at == keys {
		at = def.node
	}
	def.failOnce(at, "%v", err)
}
