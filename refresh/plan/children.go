package plan

import (
	"errors"
	"fmt"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/spec"
)

// forEachParent adapts the plan of a dataset that reads everything to one with for_each, which sends a request for each
// row of its parent.
func (p Plan) forEachParent(whole feed.Whole, kind spec.Kind) Plan {
	forEach := p.Dataset.ForEach
	onlyChanged := forEach.Changed && kind == spec.KindRefresh
	p.Feed, p.Parent = feed.Children{Whole: whole, OnlyChanged: onlyChanged}, forEach.Dataset
	p.Layout.Copies = forEach.ChildColumns()
	// Rows are not held if the transform fails. A held batch would record its parents as asked for, and it is simpler
	// to ask for them again.
	p.Fill, p.MayHold = nil, false
	if onlyChanged {
		p.ReadsAll, p.SeesAll, p.ComparesAll = false, false, false
	}
	return p
}

// childRules are the Rules that for_each adds.
func (p Plan) childRules() []Rule {
	const noCursor = "cannot be used with for_each, since one cursor for all the parents would pass over a new parent's older children; " +
		"to ask for fewer parents, set for_each.changed = true"
	isPlain := p.Parent == ""
	return []Rule{
		{"key", isPlain, noCursor},
		{"restate", isPlain, noCursor},
		{"deletes", isPlain, `cannot be used with for_each; "replace" and "history" follow deletes at each refresh`},
	}
}

// childFault returns what is wrong with the use of for_each and {{parent}}, or nil. selection is as in Faults.
func (p Plan) childFault(selection string) *drivers.SettingError {
	placed := p.Dataset.Placed
	usesParent := placed.Has(drivers.ParentValue)
	switch {
	case p.Parent == "" && !usesParent:
		return nil
	case p.Parent == "":
		return &drivers.SettingError{Key: selection, Err: fmt.Errorf(`%s uses {{parent}}, which needs for_each = { dataset = "NAME" }`, selection)}
	case selection != "request":
		return &drivers.SettingError{Key: "for_each", Err: errors.New("for_each needs an HTTP source, and a request to send for each parent")}
	case !usesParent:
		return &drivers.SettingError{Key: "for_each", Err: errors.New(`for_each would send the same request for every parent; use one of the parent's columns in it, as in {{parent "id"}}`)}
	case placed.Has(drivers.CursorValue | windowVariables):
		return &drivers.SettingError{Key: selection, Err: errors.New("request uses a cursor or window variable, but a dataset with for_each has neither; to ask for fewer parents, set for_each.changed = true")}
	case p.Traits.NeedsCursor:
		return &drivers.SettingError{Key: "strategy", Err: fmt.Errorf(`%q needs a cursor, and a dataset with for_each has none; use "replace", "upsert", "history" or "add-all"`, p.Dataset.Strategy)}
	default:
		return nil
	}
}
