package plan

import (
	"fmt"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/strategy"
)

// forFiles completes the plan of a dataset that reads files.
func (p Plan) forFiles(kind spec.Kind) (Plan, error) {
	traits := p.Traits
	newFiles := feed.NewFiles{Updates: traits.PicksLatest, Transient: traits.Transient}
	// New columns are never filled, since older files have no values for them.
	p.Fill = nil
	p.Layout.Origin = drivers.FileColumn
	if !traits.Mirrors {
		p.Layout.Copies = []string{drivers.FileColumn}
	}
	// A table that mirrors its files can be rebuilt from them at any time, so the refresh after a revert reads them
	// all.
	p.Undo.ForgetsPosition = traits.Mirrors
	switch {
	case kind == spec.KindBackfill:
		return Plan{}, ErrNoRange
	case kind == spec.KindDeletes || kind == kindRestore:
		return Plan{}, ErrNoDeletes
	case kind == spec.KindRefresh && traits.Mirrors:
		p.Feed = feed.MirroredFiles{}
		p.ReadsAll, p.SeesAll, p.ComparesAll, p.MayHold = false, false, false, false
	case kind == spec.KindRefresh:
		// A file that has grown replaces its earlier rows, but not those that another dataset loaded from a file of the
		// same name.
		p.Feed, p.OwnRowsOnly = newFiles, traits.OnlyAdds
	case kind == spec.KindFull || traits.Mirrors:
		p.Feed = feed.AllFiles{Updates: traits.PicksLatest, Lasting: !traits.Mirrors && !traits.Transient}
	default:
		p.Feed = feed.LoadedFiles{NewFiles: newFiles, Withholds: p.Withholds}
		if !traits.PicksLatest {
			// A file that has not changed still has exactly the rows that were loaded, so every difference from the
			// table is a fault.
			p.Strategy = strategy.Replace{}
		}
	}
	return p, nil
}

// fileRules are the Rules that files add.
func (p Plan) fileRules() []Rule {
	const remembers = "has no effect on files, since the dataset remembers each file that it has read"
	isOther := p.Mode != spec.ModeFiles
	rules := []Rule{
		{"deletes", isOther, `cannot be used with files; for a table that loses the rows which they no longer have, use "replace"`},
	}
	for _, key := range []string{"key", "restate", "max_rows", "max_window", "lookback", "initial_cursor", "cursor_type", "cursor_format"} {
		rules = append(rules, Rule{key, isOther, remembers})
	}
	for _, key := range []string{"records", "paging", "params", "page_size"} {
		rules = append(rules, Rule{key, isOther, "has no effect on files"})
	}
	return rules
}

// fileFault returns what is wrong with the strategy of a dataset that reads files, or nil.
func (p Plan) fileFault() *drivers.SettingError {
	if p.Mode != spec.ModeFiles || !p.Traits.ReadsAll || p.Traits.Mirrors {
		return nil
	}
	return &drivers.SettingError{Key: "strategy", Err: fmt.Errorf(`%q would add every file again at each refresh; "add-new-by-key" adds each file once, and needs no key`, p.Dataset.Strategy)}
}
