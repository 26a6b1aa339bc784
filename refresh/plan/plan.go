// Package plan turns a dataset and a kind of batch into a Plan. It is the only place that
// branches on a strategy's name, on the kind of a batch, or on the way in which a dataset reads.
package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/kept"
	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/strategy"
	"github.com/rowmill/rowmill/refresh/undo"
)

// strategies has every strategy, by the name that the config gives it.
var strategies = map[spec.Strategy]strategy.Strategy{
	spec.Replace:     strategy.Replace{},
	spec.Upsert:      strategy.Upsert{},
	spec.AddNewByKey: strategy.AddNewByKey{},
	spec.History:     strategy.History{},
	spec.AddAll:      strategy.AddAll{},
	spec.NewestOnly:  strategy.NewestOnly{},
}

// Strategies lists the names of the strategies, in alphabetical order.
func Strategies() (names []string) {
	for name := range strategies {
		names = append(names, string(name))
	}
	slices.Sort(names)
	return names
}

// TraitsOf returns the traits of a strategy, or none if there is no such strategy.
func TraitsOf(name spec.Strategy) strategy.Traits {
	if s, ok := strategies[name]; ok {
		return s.Traits()
	}
	return strategy.Traits{}
}

// Plan is all that the engine must decide to make one batch. It is never changed once made.
type Plan struct {
	Dataset *spec.Dataset
	// Kind is the one that the batch is stored with.
	Kind     spec.Kind
	Strategy strategy.Strategy
	Traits   strategy.Traits
	Mode     spec.Mode

	Feed  feed.Feed
	Watch feed.Watch
	// Parent names the dataset whose table the feed goes by, if there is one.
	Parent string
	// Fill reads all the rows, for their values in a new column. It is nil if the batch is not to do that.
	Fill feed.Feed
	// FillsAtAnyCost says that it does so even if the source bills for it, or an earlier try was in vain.
	FillsAtAnyCost bool
	// Layout says what is asked of the columns, and Undo how the batch can be taken back.
	Layout layout.Rules
	Undo   undo.Rules

	// HasCursor says that the dataset goes on from where it stopped, and does not read everything each time.
	HasCursor bool
	// Restarts says that the batch starts from no position, and so settles any doubt about the stored one.
	Restarts bool
	// AcceptsEmptied says that a user has asked for the table to be compared, so it is no cause for doubt if its rows are gone.
	AcceptsEmptied bool
	// ReadsAll says that every batch like it reads the whole source.
	ReadsAll bool
	// SeesAll says that this batch does, and so finds every row that on_bad_value rejects.
	SeesAll bool
	// ComparesAll says that the batch compares the whole table with the source, and makes it match as the strategy defines that.
	ComparesAll bool
	// LeavesUnfilled says that the table keeps rows which the batch does not write, and which so lack their values in a new column.
	LeavesUnfilled bool
	// Rechecks says that the feed reads rows again and drops them, so a limit on the query could leave none to show.
	Rechecks bool
	// OwnRowsOnly keeps the batch off the rows of the datasets that share its table.
	OwnRowsOnly bool
	// Protects refuses, unless forced, to remove rows that an ordinary refresh would keep.
	Protects bool
	// Command is what a user would type to ask for the batch, if it Protects.
	Command string
	// FollowsDeletes says that the dataset's own work removes the rows that the source no longer has.
	FollowsDeletes bool
	// Withholds leaves out the rows that were reverted or skipped, and OnlyMissing all that the table does not lack. Readmits loads them all.
	Withholds, OnlyMissing, Readmits bool
	// ForgetsRemoved says that the feed must be told of the rows that are found gone.
	ForgetsRemoved bool
	// KeepsNearest passes a row with a bad value on, since the row is still at the source.
	KeepsNearest bool

	// Follows says that the table's changes come from a log, and that the batch compares the table with its source at a known place in that.
	// OnlyIfNeeded says that there is no batch if the log can bring the table up to date. Occasion is otherwise the reason for it.
	Follows, OnlyIfNeeded bool
	Occasion              string

	// RunsSQL says that the dataset's checks and hooks run.
	RunsSQL bool
	// MayHold says that rows on which the transform fails are worth keeping. Other batches can simply be made again.
	MayHold bool
	// Supersedes says that the batch reads again all that a held one has.
	Supersedes bool
	// Delivers says that the loaded rows are kept for delivery. DeliversEmpty says that even an empty result is news.
	Delivers, DeliversEmpty bool
}

// For returns the plan of a dataset's batch of one kind. A backfill's has open ends.
func For(d *spec.Dataset, kind spec.Kind) (Plan, error) {
	return forRequest(d, Request{Kind: kind})
}

func forRequest(d *spec.Dataset, request Request) (Plan, error) {
	s, ok := strategies[d.Strategy]
	if !ok {
		return Plan{}, fmt.Errorf("there is no strategy %q", d.Strategy)
	}
	kind, traits := request.Kind, s.Traits()
	if d.Follow && kind == spec.KindDeletes {
		// The log has the deletes too.
		kind = spec.KindRefresh
	}
	mode := modeOf(d, traits)
	keyed, hasCursor := mode == spec.ModeKey, mode != spec.ModeNone && (mode != spec.ModeFiles || !traits.Mirrors)
	// mirrors says that each refresh is given all the rows in its range, and so can tell which are gone.
	mirrors := traits.Mirrors || traits.KeepsVersions && !hasCursor
	p := Plan{
		Dataset: d, Kind: kind, Strategy: s, Traits: traits, Mode: mode,
		Layout: layout.Rules{
			EnforcesPrimaryKey: traits.EnforcesPrimaryKey, PicksLatest: traits.PicksLatest, KeepsVersions: traits.KeepsVersions, OnlyAdds: traits.OnlyAdds,
			ReplacesRows: traits.Mirrors, KeyIsCursor: keyed, KeyIsRange: mode == spec.ModeRestate,
		},
		Undo:      undo.Rules{AllRows: mirrors, CoversTable: mirrors || traits.Transient || traits.KeepsVersions},
		HasCursor: hasCursor, SeesAll: !hasCursor || traits.Mirrors || traits.Transient, LeavesUnfilled: hasCursor && !traits.Transient, Rechecks: keyed,
		FollowsDeletes: d.Deletes != "" || mirrors && !hasCursor, RunsSQL: true, Delivers: d.Deliver != nil, DeliversEmpty: traits.Mirrors,
	}
	switch {
	case mirrors:
		p.Undo.StaleAfter = undo.StaleAfterBatch
	case kind == spec.KindFull || traits.PicksLatest && !hasCursor:
		p.Undo.StaleAfter = undo.StaleAfterRead
	}

	// A refresh is given changes, and a comparison the rows that it expects, unless the table mirrors them.
	changes, expected := feed.Changes, feed.Expected
	if mirrors {
		changes, expected = feed.AllRows, feed.AllRows
	}
	byKey := feed.Keyed{Updates: traits.PicksLatest, Transient: traits.Transient}
	// everything reads all the rows that the table should have, and leaves the cursor alone.
	everything := map[spec.Mode]feed.Feed{
		spec.ModeNone:    feed.Whole{Meaning: expected, FirstRun: true},
		spec.ModeKey:     feed.Keyed{Meaning: expected, Updates: byKey.Updates, Transient: byKey.Transient, FromStart: true},
		spec.ModeWindow:  feed.PastWindows{},
		spec.ModeRestate: feed.Trailing{Meaning: expected, FromStart: true, KeepsCursor: true},
	}
	// feeds has the batch's feed for each mode.
	var feeds map[spec.Mode]feed.Feed
	switch kind {
	case spec.KindRefresh:
		byKey.Meaning, byKey.MaxRows = changes, d.MaxRows
		feeds = map[spec.Mode]feed.Feed{
			spec.ModeNone:    feed.Whole{Meaning: changes},
			spec.ModeKey:     byKey,
			spec.ModeWindow:  feed.Window{Meaning: changes, MaxLength: d.MaxWindow},
			spec.ModeRestate: feed.Trailing{Meaning: changes},
		}
		p.Watch = watches[mode]
		p.ReadsAll, p.MayHold, p.Undo.Replayable = !hasCursor, true, true
		p.Supersedes = traits.Mirrors && !hasCursor
		p.ComparesAll = !hasCursor && !traits.OnlyAdds && !traits.Transient
		// A transform may not give old rows the values that it would have given them then.
		if d.Transform == "" {
			p.Fill = feed.FromLowest{Feed: everything[mode]}
		}

	case spec.KindFull:
		byKey.Meaning = feed.AllRows
		feeds = map[spec.Mode]feed.Feed{
			spec.ModeNone:    feed.Whole{Meaning: feed.AllRows, FirstRun: true},
			spec.ModeKey:     byKey,
			spec.ModeWindow:  feed.Window{Meaning: feed.AllRows},
			spec.ModeRestate: feed.Trailing{Meaning: feed.AllRows, FromStart: true},
		}
		p.Watch = watches[mode]
		p.Restarts, p.Supersedes, p.OwnRowsOnly, p.Undo.Replayable = true, true, true, true
		p.SeesAll, p.ComparesAll, p.Readmits, p.LeavesUnfilled = true, true, true, false
		p.Protects, p.Command = !traits.Transient && (!traits.Mirrors || hasCursor), "rowmill refresh --full"
		p.Layout.ReplacesRows, p.Layout.ChangesTypes = true, true
		p.Undo.AllRows, p.Undo.CoversTable = true, true

	case spec.KindVerify, spec.KindRepair, spec.KindReconcile, kindRestore:
		p.Fill, p.FillsAtAnyCost, feeds = feed.FromLowest{Feed: everything[mode]}, true, everything
		feeds[spec.ModeRestate] = feed.Trailing{Meaning: expected, KeepsCursor: true}
		if kind != spec.KindVerify {
			feeds[spec.ModeKey] = feed.KeyedRepair{Keyed: byKey}
		}
		if traits.Transient {
			feeds[mode] = feed.LastRefresh{Windowed: mode == spec.ModeWindow}
		}
		p.OwnRowsOnly, p.ForgetsRemoved, p.SeesAll, p.Readmits = true, keyed, true, kind == spec.KindRepair
		p.ComparesAll = mode != spec.ModeRestate && kind != kindRestore
		switch kind {
		case spec.KindVerify, spec.KindRepair:
			p.AcceptsEmptied = true
		case spec.KindReconcile:
			p.Kind, p.Withholds = spec.KindRepair, true
		case kindRestore:
			p.Kind, p.Withholds, p.OnlyMissing, p.Fill = spec.KindDeletes, true, true, nil
		}

	case spec.KindBackfill:
		if !hasCursor || traits.Transient {
			return Plan{}, ErrNoRange
		}
		feeds = map[spec.Mode]feed.Feed{
			spec.ModeKey:     feed.KeyedBackfill{Keyed: byKey, Ends: request.Ends},
			spec.ModeWindow:  feed.WindowBackfill{Ends: request.Ends, Updates: byKey.Updates},
			spec.ModeRestate: feed.TrailingBackfill{Ends: request.Ends},
		}
		p.OwnRowsOnly, p.ForgetsRemoved, p.SeesAll, p.Undo.AllRows = true, keyed && traits.PicksLatest, false, false
		p.Protects, p.Command = true, "rowmill refresh"+flag("--from", request.From)+flag("--to", request.To)

	case spec.KindDeletes:
		if d.Deletes == "" {
			return Plan{}, ErrNoDeletes
		}
		feeds = map[spec.Mode]feed.Feed{mode: feed.PrimaryKeys{Keyed: keyed, Windowed: mode == spec.ModeWindow, SkipsEqual: true}}
		p.Layout.KeysOnly, p.ForgetsRemoved, p.Withholds = true, keyed, true
		// A transform might filter a row out for its nearest value, so there a rejected row is spared by its primary key.
		p.KeepsNearest = d.OnBadValue == spec.BadValueMend || d.OnBadValue == spec.BadValueReject && d.Transform == ""
		p.RunsSQL, p.Delivers = false, false

	default:
		return Plan{}, fmt.Errorf("there is no kind of batch %q", kind)
	}
	p.Feed = feeds[mode]
	if whole, ok := p.Feed.(feed.Whole); ok && d.ForEach != nil {
		return p.forEachParent(whole, kind), nil
	}
	if whole, ok := p.Feed.(feed.Whole); ok && d.Follow {
		return p.forLog(whole, kind), nil
	}
	if whole, ok := p.Feed.(feed.Whole); ok && whole.Meaning == feed.AllRows {
		return p.byRowVersions(whole, kind), nil
	}
	if mode == spec.ModeFiles {
		return p.forFiles(kind)
	}
	return p, nil
}

// kindRestore follows a delete check that has found rows missing from the table, and loads them. It is stored as a delete check.
const kindRestore spec.Kind = "restore"

func flag(name, value string) string {
	if value == "" {
		return ""
	}
	return " " + name + "=" + spec.ShellWord(value)
}

// ErrNoRange means that a backfill was asked of a dataset whose table has no ranges to fill.
var ErrNoRange = errors.New("--from and --to need a dataset that goes by a key or by time windows, and keeps the rows that it has read")

// ErrNoDeletes means that a delete check was asked of a dataset that does not follow deletes.
var ErrNoDeletes = errors.New(`the dataset has no "deletes"`)

// watches say how a cursor that moves waits for the source's open transactions.
var watches = map[spec.Mode]feed.Watch{spec.ModeKey: feed.WatchBriefly, spec.ModeWindow: feed.WatchPatiently}

const windowVariables = drivers.WindowStart | drivers.WindowEnd

func modeOf(d *spec.Dataset, traits strategy.Traits) spec.Mode {
	switch {
	case d.ForEach != nil, d.Follow:
		return spec.ModeNone
	case d.Files != "":
		return spec.ModeFiles
	case traits.Mirrors && d.Restate > 0 && d.Key != "":
		return spec.ModeRestate
	case traits.ReadsAll:
		return spec.ModeNone
	case d.Placed.Has(windowVariables):
		return spec.ModeWindow
	case d.Key != "":
		return spec.ModeKey
	default:
		return spec.ModeNone
	}
}

// Replaying returns the plan that processes the kept rows of a batch that was made by a plan like this one.
// They stand for all the rows in their scope only if they did then, and the strategy still takes them so.
func (p Plan) Replaying(record *undo.Record, input *kept.Input, transformed bool, primaryKey []string) Plan {
	p.Undo.AllRows = p.Undo.AllRows && record.AllRows || record.Among != nil
	rows := feed.Kept{Input: input, Meaning: feed.Changes, PrimaryKey: primaryKey}
	if p.Undo.AllRows {
		rows.Meaning, rows.Range = feed.AllRows, feed.Range{From: record.Scope.From, Nulls: record.Scope.Nulls}
	}
	if among := record.Among; among != nil {
		rows.Range.Among = &feed.Among{Values: input.Listed.Result(), Except: among.Except, Disjoint: among.Disjoint}
	}
	p.Feed, p.Watch, p.Parent = rows, feed.WatchNone, ""
	p.Layout.Named, p.Layout.Transformed = true, transformed
	p.Fill, p.SeesAll, p.ComparesAll, p.Readmits = nil, false, false, false
	p.Restarts, p.ReadsAll, p.Protects, p.MayHold, p.Supersedes = false, false, false, false, false
	return p
}
