package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/spec"
)

// Rule says whether a config key has any effect under a plan.
type Rule struct {
	Key     string
	Applies bool
	// Otherwise is the message for a config that sets the key although it does not apply. It follows the key's name, as
	// in "has no effect on files".
	Otherwise string
}

// Rules lists the config keys whose effect depends on the strategy or on the mode of reading. A key may have several
// rules. The first of them that does not apply gives the message.
func (p Plan) Rules() []Rule {
	const noCursor = "has no effect, since the dataset has no cursor"
	var (
		d, traits  = p.Dataset, p.Traits
		keyed      = p.Mode == spec.ModeKey
		windowed   = p.Mode == spec.ModeWindow
		hasCursor  = p.HasCursor
		readsFiles = p.Mode == spec.ModeFiles
		// With page_size and no page_by, the key and the primary key order the pages, and so have an effect under any
		// strategy.
		pagesByKeys = d.PageSize > 0 && len(d.PageBy) == 0
		under       = "has no effect with strategy = " + strconv.Quote(string(d.Strategy))
	)
	return slices.Concat(p.logRules(), p.childRules(), p.fileRules(), []Rule{
		{"restate", traits.Mirrors, `needs strategy = "replace"`},
		{"restate", d.Key != "", `needs a "key": the time column that says which rows are in the range`},
		{"deletes", traits.PicksLatest, `needs strategy = "upsert" or "history"`},
		{"deletes", !traits.KeepsVersions || hasCursor, under + " and no key, which ends the rows that are gone at each refresh"},
		{"key", !traits.ReadsAll || hasCursor || pagesByKeys, under + ", which reads every row"},
		{"primary_key", !traits.ReadsAll || !traits.OnlyAdds || pagesByKeys, under + ", which adds every row"},
		{"max_shrink", !traits.OnlyAdds, under + ", which removes no rows"},
		{"max_rows", !windowed, "has no effect on time windows; use max_window"},
		{"max_rows", keyed && !traits.Transient, `needs strategy = "add-new-by-key", or "upsert" or "history" with a key`},
		{"reconcile", !traits.ReadsAll || !traits.OnlyAdds, under + ", whose snapshots are meant to differ from the source"},
		{"lookback", !windowed, "has no effect on time windows; use settle_lag"},
		{"lookback", keyed, noCursor},
		{"initial_cursor", hasCursor, noCursor},
		{"cursor_type", hasCursor, noCursor},
		{"cursor_format", hasCursor, noCursor},
		{"settle_lag", !traits.Mirrors || readsFiles, under},
		{"settle_lag", windowed || readsFiles, "needs a time window: use {{window_start}} and {{window_end}}"},
		{"max_window", !traits.Mirrors, under},
		{"max_window", windowed, "needs a time window: use {{window_start}} and {{window_end}}"},
	})
}

// Faults lists the mistakes in a dataset's config that would make the plan silently do the wrong thing. selection is
// the config key that says what is read, such as "query" or "table".
func (p Plan) Faults(selection string) (faults []*drivers.SettingError) {
	d, traits := p.Dataset, p.Traits
	fail := func(key, format string, args ...any) {
		faults = append(faults, &drivers.SettingError{Key: key, Err: fmt.Errorf(format, args...)})
	}
	if fault := cmp.Or(p.logFault(selection), p.childFault(selection)); fault != nil {
		return []*drivers.SettingError{fault}
	}
	if fault := p.fileFault(); fault != nil {
		faults = append(faults, fault)
	}
	usesCursor, usesWindow := d.Placed.Has(drivers.CursorValue), d.Placed.Has(windowVariables)
	switch {
	case usesCursor && usesWindow:
		fail(selection, "%s uses both {{cursor_value}} and a time window; keep one", selection)
	case traits.ReadsAll && p.Mode == spec.ModeNone && (usesCursor || usesWindow):
		fail(selection, `%s uses a cursor or window variable, but %q takes each result as the whole; use "add-new-by-key" or "upsert"`, selection, d.Strategy)
	case p.Mode == spec.ModeWindow && d.Placed&windowVariables != windowVariables:
		fail(selection, "%s needs both {{window_start}} and {{window_end}}, or rows would be read twice", selection)
	case p.Mode == spec.ModeNone && traits.NeedsCursor:
		fail("strategy", `%q needs a "key" or a time window to tell which rows are new; to add the whole result each time, use "add-all"`, d.Strategy)
	case usesCursor && d.Key == "":
		fail(selection, `%s uses {{cursor_value}}, which needs a "key"`, selection)
	}
	if traits.PicksLatest && len(d.PrimaryKey) == 0 && d.Table == "" {
		fail("strategy", `%q needs a primary_key; only with "table" is it read from the source`, d.Strategy)
	}
	if traits.PicksLatest && len(d.PrimaryKey) == 1 && strings.EqualFold(d.PrimaryKey[0], d.Key) {
		fail("key", `with key the same as primary_key, %q would never see a changed row; `+
			`name a column that rises at each change, such as updated_at, or leave key out to read every row`, d.Strategy)
	}
	return faults
}

// CursorIsTime reports whether the cursor is a point in time, and not a value of the key.
func (p Plan) CursorIsTime() bool { return p.Mode == spec.ModeWindow || p.Mode == spec.ModeRestate }

// ReconcilesByDefault reports whether a dataset is compared with its source every day if its config does not set
// reconcile.
//
// A followed dataset always is. A scheduled one is if three things hold: its cursor can miss a change, reading
// everything costs no money, and a repair cannot disturb a transform, a delivery or an adopted table.
func (p Plan) ReconcilesByDefault(source drivers.Traits) bool {
	d := p.Dataset
	if p.Follows {
		return true
	}
	readsFreely := d.Table != "" && !source.Billed && !source.Unfiltered
	return p.Traits.PicksLatest && p.Mode == spec.ModeKey && readsFreely && d.Transform == "" && d.Deliver == nil && !d.Adopt
}
