package refresh

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/strategy"
)

// nextState returns the dataset's state as it will be once the batch has committed. recordBatch adds the rest: the
// lineage of the columns, the unsettled files, and whether anything waits to be sent.
func nextState(ctx context.Context, w written, advance feed.Advance) (ledger.State, error) {
	state, t, tally := w.State, w.table(), w.converter.Screen.Tally
	state.Position, state.PrimaryKey = advance.Position, w.PrimaryKey
	switch rules := w.plan.Layout; {
	case w.shapeless():
		state.Columns = nil
	case len(w.Columns) > 0 && !rules.KeysOnly && !rules.Named:
		state.Columns = w.Columns
		state.Privacy = w.nextPrivacy()
	}
	// Once the warehouse has refused a row, later batches try their rows first. That ends when a batch reads the whole
	// source and none is refused.
	state.TriesRows = tally.Refused || state.TriesRows && !w.plan.ReadsAll && !w.plan.Restarts
	switch {
	case w.plan.Layout.KeysOnly:
	case w.plan.SeesAll || w.SeesAll:
		state.Rejects = tally.Standing
	default:
		state.Rejects = state.Rejects.WithoutFiles(advance.Files).Then(tally.ReadAgain, tally.Standing)
	}
	state.Skipped, state.Undecided = w.nextSkipped()
	if w.layout == nil {
		return state, nil
	}

	state.Granted, state.Reverted = w.Dataset.Grant, w.nextReverted(advance)
	var err error
	switch counts := w.counts(); {
	case counts.Inserted+counts.Updated > 0:
		state.Filled = true
	case counts.Deleted > 0 || w.cascaded || w.plan.Restarts || w.plan.AcceptsEmptied || !state.Filled && state.TableID != t.ID:
		state.Filled, err = t.HasRows(ctx, w.Scope)
	}
	return state, err
}

// nextSkipped returns the next values of State.Skipped and State.Undecided: the keys that a user has skipped, and how
// many missing rows were not loaded because they may be among those.
func (w written) nextSkipped() (skipped feed.Skipped, undecided int64) {
	skipped, withholding := w.State.Skipped, w.target.Withholding
	switch {
	case w.plan.Readmits:
		return feed.Skipped{}, 0
	case withholding == nil:
		return skipped, w.State.Undecided
	case withholding.Lacking > 0:
		// A delete check found rows missing. The batch that follows it decides about them.
		return skipped, w.State.Undecided
	case !w.plan.OnlyMissing && !w.plan.Layout.KeysOnly:
		// A full comparison has passed, so the table lacks no row that could be mistaken for a skipped one.
		skipped.Unknown = false
	}
	return skipped, withholding.Undecided
}

// nextReverted counts the rows that differ from the source because of a revert, as far as is known after the batch.
func (w written) nextReverted(advance feed.Advance) ledger.KeptOut {
	known, withholding := w.State.Reverted, w.target.Withholding
	switch {
	case w.plan.Readmits || w.replayed != nil:
		return ledger.KeptOut{}
	case withholding == nil && advance.Files != nil && advance.Rereads:
		// The rows that were counted may be those of a file that has been read again.
		known = ledger.KeptOut{Files: min(known.Files, advance.RevertedFiles)}
	case withholding == nil:
		known.Files = min(known.Files, advance.RevertedFiles)
	case w.plan.OnlyMissing || w.plan.Layout.KeysOnly:
		known.Missing = withholding.Reverted.Missing
	default:
		known = withholding.Reverted
		known.Files = advance.RevertedFiles
	}
	if withholding == nil || known == (ledger.KeptOut{}) {
		known.Missing = max(known.Missing, w.target.Uncertain)
	}
	return known
}

// incompleteness tells a user what the table lacks that rowmill will not load by itself, and which command loads it. It
// returns "" if there is nothing of that kind.
func incompleteness(dataset string, state ledger.State) string {
	name := spec.ShellWord(dataset)
	command, unfilled := "rowmill verify "+name+" --repair", state.Lineage.Unfilled
	respelled := state.Position.Respelled()
	if state.Lineage.Unmatched {
		command = "rowmill refresh --full " + name
	}
	switch {
	case len(unfilled) > 0:
		return fmt.Sprintf("the rows that were loaded earlier have no values in the new %s %s; to fill them, run: %s",
			english.PluralWord(len(unfilled), "column", ""), english.WordSeries(unfilled, "and"), command)
	case len(respelled) > 0:
		return fmt.Sprintf("the %s %s became text, and the rows that were loaded earlier may have Postgres's spelling there; "+
			"to spell them as their files do, run: rowmill verify %s --repair", english.PluralWord(len(respelled), "column", ""), english.WordSeries(respelled, "and"), name)
	case state.Undecided > 0:
		return fmt.Sprintf("the table lacks %s of the source, which may have been reverted or skipped on purpose; to load them, run: %s", strategy.CountRows(state.Undecided), command)
	case state.Reverted.Files > 0:
		return fmt.Sprintf("when it was last compared, the table lacked %s that a revert had taken back; once the source is right, run: rowmill verify %s --repair",
			english.Plural(state.Reverted.Files, "file", ""), name)
	case state.Reverted != ledger.KeptOut{}:
		return fmt.Sprintf("when it was last compared, the table differed from the source in %s that a revert had taken back; "+
			"once the source is right, run: rowmill verify %s --repair", strategy.CountRows(state.Reverted.Missing+state.Reverted.Changed), name)
	case state.Unsettled.Overdue != "":
		return fmt.Sprintf("the file %q is left unread, since it keeps changing or its time lies ahead; "+
			`to read it as it is, lower settle_lag, as to "0s"`, state.Unsettled.Overdue)
	default:
		return ""
	}
}
