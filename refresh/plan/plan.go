// Package plan makes every decision that depends on a dataset's strategy, on the kind of a batch, or on the dataset's
// mode of reading. No other package branches on those: the engine only reads the fields of a [Plan].
//
// The kind says what a batch is for, such as a refresh, a delete check or a repair. The mode says how the dataset finds
// its rows: by a key, by time windows, by restate, by files, or by reading everything.
//
// For example, the plan of a refresh of an "upsert" with a key has the feed [feed.Keyed] and the strategy
// [strategy.Upsert]. The plan of a full refresh of the same dataset sets Restarts, and its feed returns all the rows.
//
// The config is validated against the same plans, by [Plan.Rules] and [Plan.Faults].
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

// Plan holds every decision that the engine needs to make one batch. It is never changed once made.
type Plan struct {
	Dataset *spec.Dataset
	// Kind is what the batch is recorded as, which may differ from what was asked for. A reconcile is recorded as a
	// repair.
	Kind     spec.Kind
	Strategy strategy.Strategy
	Traits   strategy.Traits
	Mode     spec.Mode

	Feed  feed.Feed
	Watch feed.Watch
	// Parent names the dataset in for_each, if there is one.
	Parent string
	// Fill reads the whole source, to give older rows their values in a new column. It is nil if the batch is not to do
	// that.
	Fill feed.Feed
	// FillsAtAnyCost says to use Fill even if the source bills for queries, or an earlier fill could not match the
	// rows.
	FillsAtAnyCost bool
	// Layout says what is asked of the columns, and Undo how the batch can be taken back.
	Layout layout.Rules
	Undo   undo.Rules

	// HasCursor says that each refresh of the dataset continues where the last one stopped, and does not read
	// everything.
	HasCursor bool
	// Restarts says that the batch ignores the stored cursor and starts over, as a full refresh does. That ends any
	// doubt about the cursor.
	Restarts bool
	// AcceptsEmptied says to go on even if someone has emptied the table, which otherwise puts the dataset in doubt. It
	// is set when a user asks for a verify or a repair.
	AcceptsEmptied bool
	// ReadsAll says that this is an ordinary refresh of a dataset that reads its whole source every time.
	ReadsAll bool
	// SeesAll says that the batch reads every row that the table should have. The rows that it rejects are then all the
	// rejects there are, and replace the stored ones.
	SeesAll bool
	// ComparesAll says that the batch compares the whole table with the source, and makes it match as the strategy defines that.
	ComparesAll bool
	// LeavesUnfilled says that the table keeps older rows that the batch does not write. If a column is added, those
	// rows need a fill.
	LeavesUnfilled bool
	// Rechecks says that the feed reads some rows again and drops those that it has seen. A preview must then put no
	// limit on the query, or no rows might be left to show.
	Rechecks bool
	// OwnRowsOnly keeps the batch from changing the rows of other datasets that share its table.
	OwnRowsOnly bool
	// Protects makes the batch fail, unless it is forced, if it would remove rows that an ordinary refresh keeps. An
	// example is a full refresh of an "upsert" whose source has purged its old rows.
	Protects bool
	// Command is set with Protects. It is what a user types to ask for the batch, so that the error can suggest it with
	// --force.
	Command string
	// FollowsDeletes says that the dataset removes the rows that the source no longer has, by its refreshes or by
	// delete checks.
	FollowsDeletes bool
	// These say what the batch does about rows that a user has reverted, or skipped by moving the cursor. Withholds
	// leaves them out, and Readmits loads them. OnlyMissing, which is set with Withholds, adds missing rows but updates
	// and removes none.
	Withholds, OnlyMissing, Readmits bool
	// ForgetsRemoved says to tell the feed which rows were found gone from the source. It drops their fingerprints, so
	// that a row that comes back unchanged is loaded again.
	ForgetsRemoved bool
	// KeepsNearest passes on a row that has a bad value, with the nearest value that fits. A delete check needs that,
	// since the row is still at the source and must not be deleted.
	KeepsNearest bool

	// Follows says that the table's changes come from a log. The batch compares the table with a snapshot of its source
	// whose position in the log is known.
	//
	// OnlyIfNeeded says to make no batch if the log can bring the table up to date. Otherwise Occasion tells users why
	// the table was compared, as in "a repair was asked for".
	Follows, OnlyIfNeeded bool
	Occasion              string

	// RunsSQL says that the dataset's checks and hooks run.
	RunsSQL bool
	// MayHold says to store the fetched rows as a held batch if the transform fails. Batches without it can simply be
	// made again.
	MayHold bool
	// Supersedes says that the batch reads again all the rows of any held batch, which is then discarded instead of
	// replayed.
	Supersedes bool
	// Delivers says that the loaded rows are kept for delivery. DeliversEmpty says that even a result with no rows is
	// delivered.
	Delivers, DeliversEmpty bool
}

// For returns the plan of a dataset's batch of one kind. For a backfill, both ends of the range are open.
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
		// The log brings the deletes too, so there is nothing more to check.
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

	// The rows of a refresh are changes, and those of a comparison are what the table is expected to have. If the table
	// mirrors its source, both are all the rows in their range.
	changes, expected := feed.Changes, feed.Expected
	if mirrors {
		changes, expected = feed.AllRows, feed.AllRows
	}
	byKey := feed.Keyed{Updates: traits.PicksLatest, Transient: traits.Transient}
	// everything has, for each mode, the feed that reads all the rows that the table should have. None of them moves
	// the cursor.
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
		// A refresh does not fill new columns through a transform, which may not give old rows the values that it would
		// have given them when they were loaded.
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
		// A row with a bad value is still at the source, so it must not be deleted. It is usually passed on with the
		// nearest value. A transform might filter it out because of that value, so there it is rejected, and its
		// primary key keeps it in the table.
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

// kindRestore is the batch that loads the rows which a delete check found missing from the table. It is recorded as a
// delete check.
const kindRestore spec.Kind = "restore"

func flag(name, value string) string {
	if value == "" {
		return ""
	}
	return " " + name + "=" + spec.ShellWord(value)
}

// ErrNoRange means that a backfill was asked of a dataset that cannot read a range of its rows again.
var ErrNoRange = errors.New("--from and --to need a dataset that goes by a key or by time windows, and keeps the rows that it has read")

// ErrNoDeletes means that a delete check was asked of a dataset that does not follow deletes.
var ErrNoDeletes = errors.New(`the dataset has no "deletes"`)

// watches says how long a feed of each mode waits for the transactions that are open at the source.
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

// Replaying returns the plan that loads a batch's kept rows again. p is the dataset's present plan for that kind of
// batch, and record is the batch's undo record.
//
// The kept rows replace all the rows in their scope only if they did so the first time, and the present strategy would
// too. Otherwise they are applied as changes.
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
