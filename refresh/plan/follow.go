package plan

import (
	"fmt"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/spec"
)

// forLog completes the plan of a dataset that follows a log. Its changes come from the log and need no plan, so every
// batch that is planned here compares the table with its source.
func (p Plan) forLog(whole feed.Whole, kind spec.Kind) Plan {
	if whole.Meaning == feed.Changes {
		whole.Meaning = feed.Expected
	}
	p.Feed, p.Follows, p.Occasion = whole, true, occasions[kind]
	p.OnlyIfNeeded = kind == spec.KindRefresh
	p.Withholds, p.Readmits = false, true
	return p
}

var occasions = map[spec.Kind]string{
	spec.KindFull:      "a full refresh was asked for",
	spec.KindRepair:    "a repair was asked for",
	spec.KindReconcile: "it was reconciled",
}

// logRules are the Rules that following a log adds.
func (p Plan) logRules() (rules []Rule) {
	for _, refusal := range []struct {
		reason string
		keys   []string
	}{
		{"which needs no cursor", []string{"key", "restate", "max_rows", "lookback", "initial_cursor", "cursor_type", "cursor_format"}},
		{"which applies each change as it commits", []string{"schedule", "transform", "checks", "before", "after", "deliver", "max_shrink"}},
		{"whose tables commit with the others of their source", []string{"group"}},
		{`whose batches cannot be reverted; strategy = "history" keeps each version of a row`, []string{"undo", "undo_max_age"}},
	} {
		for _, key := range refusal.keys {
			rules = append(rules, Rule{key, !p.Dataset.Follow, "cannot be used with follow, " + refusal.reason})
		}
	}
	return rules
}

// logFault returns why a dataset with follow cannot follow a log, or nil. selection is as in Faults.
func (p Plan) logFault(selection string) *drivers.SettingError {
	switch {
	case !p.Dataset.Follow:
		return nil
	case p.Dataset.Table == "":
		return &drivers.SettingError{Key: "follow", Err: fmt.Errorf(`follow needs "table" or "tables" in place of %q, since a log has the changes of whole tables`, selection)}
	case !p.Traits.Mirrors && !p.Traits.PicksLatest:
		return &drivers.SettingError{Key: "strategy", Err: fmt.Errorf(`follow needs "replace", "upsert" or "history", and not %q`, p.Dataset.Strategy)}
	default:
		return nil
	}
}
