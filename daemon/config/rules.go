package config

import (
	"cmp"
	"strconv"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/plan"
	"github.com/rowmill/rowmill/refresh/spec"
)

// checkStrategy reports the keys that would silently do the wrong thing, or nothing, under the dataset's plan. placed
// are the template variables in the key that selection names.
func (def *definition) checkStrategy(selection string, placed drivers.Variables) {
	p, err := plan.For(def.outline(selection, placed), spec.KindRefresh)
	if err != nil {
		def.fail("strategy", "%v", err)
		return
	}
	for _, fault := range p.Faults(selection) {
		def.fail(fault.Key, "%v", fault.Err)
	}
	for _, rule := range p.Rules() {
		def.only(rule.Key, rule.Applies, rule.Otherwise)
	}
	if mode := def.node.find("deletes").fields["mode"]; mode != nil && def.keepsVersions() && !def.inherited["deletes"] {
		def.failAt(mode, `deletes.mode has no effect with strategy = "history", which closes the version of a row that is gone`)
	}
	if def.has("max_window") && !def.has("initial_cursor") {
		def.fail("max_window", "max_window needs an initial_cursor: the start of the first window")
	}
	def.checkCursor(p.CursorIsTime())
}

// keepsVersions reports whether the table holds every version of a row.
func (def *definition) keepsVersions() bool { return plan.TraitsOf(def.keys.Strategy).KeepsVersions }

// outline returns a dataset with just the fields that decide its plan. A key that is set counts even if its value has a
// fault or is not known yet, so that one mistake is not reported as several.
func (def *definition) outline(selection string, placed drivers.Variables) *spec.Dataset {
	k := &def.keys
	d := &spec.Dataset{Strategy: k.Strategy, Selection: drivers.Selection{Placed: placed}}
	if selection == "table" || selection == "tables" {
		d.Table = "some table"
	}
	if def.has("for_each") {
		d.ForEach = &spec.ForEach{Dataset: "some dataset"}
	}
	if selection == "files" {
		d.Files = "some files"
	}
	d.Follow = k.Follow
	if def.has("key") {
		d.Key = cmp.Or(k.Key, "some key")
	}
	if def.has("primary_key") {
		d.PrimaryKey = k.PrimaryKey
		if len(k.PrimaryKey) == 0 || !def.usable("key") {
			d.PrimaryKey = []string{"some primary key"}
		}
	}
	if def.has("restate") {
		d.Restate = max(k.Restate, 1)
	}
	if def.has("page_size") && !def.has("page_by") {
		d.PageSize = max(k.PageSize, 1)
	}
	return d
}

// checkCursor checks initial_cursor, cursor_type and cursor_format against the cursor's type, as far as that is known
// without the source.
func (def *definition) checkCursor(isTime bool) {
	k := &def.keys
	timeless := k.CursorType == drivers.CursorInteger || k.CursorType == drivers.CursorText
	if isTime {
		def.only("cursor_type", !timeless, "must be a type of time here: timestamp, date, epoch-seconds or epoch-millis")
	} else {
		def.only("cursor_format", !timeless, "spells a time, but cursor_type is "+string(k.CursorType))
	}
	if !def.usable("initial_cursor") || def.has("cursor_type") && !def.usable("cursor_type") {
		return
	}
	_, notTime := drivers.Value(k.InitialCursor).Time()
	_, notInteger := strconv.ParseInt(k.InitialCursor.Text, 10, 64)
	isEpoch := k.CursorType == drivers.CursorEpochSeconds || k.CursorType == drivers.CursorEpochMillis
	isTime = isTime || isEpoch || k.CursorType == drivers.CursorTimestamp || k.CursorType == drivers.CursorDate
	switch {
	case def.node.find("initial_cursor").kind() == "a boolean":
		def.fail("initial_cursor", "initial_cursor must be a number, a date, a time or a string, not a boolean")
	case k.CursorType == drivers.CursorInteger && notInteger != nil:
		def.fail("initial_cursor", "initial_cursor: %q is not an integer, as cursor_type says", k.InitialCursor.Text)
	case isTime && notTime != nil && (!isEpoch || notInteger != nil):
		def.fail("initial_cursor", "initial_cursor: %v", notTime)
	}
}
