// Package lineage follows a dataset's columns from one batch to the next: which have come, gone or changed their type, and which still lack their values in older rows.
//
// Say that a source renames "name" to "full_name". The next batch finds "full_name" added, and "name" removed. "name" is then
// Vanished: it stays in the table, and is NULL in each row that changes from then on. "full_name" is Unfilled until the older rows have their values in it.
package lineage

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Columns is what a dataset remembers of its columns. It is stored as JSON.
type Columns struct {
	// Result are the columns of the last batch's result, with their types before any cast. The loaded ones are named as
	// the table names them.
	Result []drivers.Column `json:"result,omitempty"`
	// Loaded are those of them that were loaded. It is nil if that is not known, as of a table that was just adopted.
	Loaded   []string `json:"loaded,omitempty"`
	Vanished []string `json:"vanished,omitempty"`
	Unfilled []string `json:"unfilled,omitempty"`
	// Unmatched says that a fill was tried and failed, because the table's rows could not be matched with the source's.
	// A fill gives the older rows their values in the Unfilled columns.
	Unmatched bool `json:"unmatched,omitempty"`
	// FilledFrom has, for each column that was added later, the first batch whose kept rows have values in it. The kept
	// rows of earlier batches lack them.
	FilledFrom map[string]int64 `json:"filled_from,omitempty"`
}

// PuttingBack returns the columns after a revert has put a batch's kept rows back in the table. A column that was
// filled after that batch is Unfilled again.
func (c Columns) PuttingBack(batch int64) Columns {
	later := slices.DeleteFunc(slices.Sorted(maps.Keys(c.FilledFrom)), func(name string) bool { return c.FilledFrom[name] <= batch })
	return c.WithUnfilled(later)
}

// WithUnfilled returns c with these columns added to Unfilled, if they are loaded.
func (c Columns) WithUnfilled(names []string) Columns {
	c.Unfilled = append(without(c.Unfilled, names), among(names, c.Loaded)...)
	return c
}

// Observation is the columns that a batch has found.
type Observation struct {
	Result []drivers.Column
	// Loaded are the columns that it loads, in the table's types.
	Loaded []drivers.Column
	// Table names the columns that the table had before the batch.
	Table []string
	// Former, if known, is the result of the previous batch. It is used if the dataset has no stored Columns.
	Former []drivers.Column
	// Sparse says that a result may lack a column merely because none of its rows has that field. A missing column then
	// does not count as removed.
	Sparse bool
}

// Change is one way in which a result differs from the one before.
type Change struct {
	Column string
	// What is the difference, and Action what is done about it.
	What, Action string
}

// Step is a batch's Columns, and how they differ from the previous batch's.
type Step struct {
	Columns
	// Added are the columns that are loaded now and were not before. They are among the Unfilled.
	Added   []string
	Changes []Change
}

// Next compares what a batch has found with c, and returns the Step.
func (c Columns) Next(found Observation) Step {
	loaded := rows.Names(found.Loaded)
	if c.Loaded == nil {
		c = assumed(found)
	}
	// A column that was dropped from the table has to be loaded anew.
	c.Loaded = among(c.Loaded, found.Table)
	step := Step{Columns: Columns{Result: slices.Clone(found.Result), Loaded: loaded, Unmatched: c.Unmatched, FilledFrom: c.FilledFrom}, Added: without(loaded, c.Loaded)}
	step.Unfilled = append(without(among(c.Unfilled, loaded), step.Added), step.Added...)
	step.Vanished = among(without(slices.Concat(c.Vanished, c.Loaded), loaded), found.Table)

	for _, column := range found.Result {
		if change, changed := c.changeOf(column, found.Loaded); changed {
			step.Changes = append(step.Changes, change)
		}
	}
	for _, column := range c.Result {
		wasLoaded := slices.Contains(c.Loaded, column.Name)
		switch {
		case slices.Contains(rows.Names(found.Result), column.Name):
		case found.Sparse:
			step.Result = append(step.Result, column)
		case wasLoaded:
			step.Changes = append(step.Changes, Change{column.Name, "removed", "kept in the table, and set to NULL in each row that changes from now on"})
		default:
			step.Changes = append(step.Changes, Change{column.Name, "removed", "nothing, since it was not loaded"})
		}
	}
	if found.Sparse {
		step.Loaded, step.Vanished = append(step.Loaded, step.Vanished...), nil
	}
	return step
}

// WithoutFill returns the Columns to store and the changes to record for a batch that needs no fill, because it leaves
// no older rows that lack values.
func (s Step) WithoutFill(batch int64) (Columns, []Change) { return s.filledFrom(batch + 1), s.Changes }

// Filled returns the Columns to store and the changes to record for a batch that filled the older rows before it
// overwrote or deleted any.
func (s Step) Filled(batch int64) (Columns, []Change) {
	changes := s.changesWith(", and filled in the older rows")
	for _, name := range without(s.Unfilled, s.Added) {
		changes = append(changes, Change{name, "added earlier", "filled in the older rows"})
	}
	return s.filledFrom(batch), changes
}

func (c Columns) filledFrom(batch int64) Columns {
	from := map[string]int64{}
	maps.Copy(from, c.FilledFrom)
	for _, name := range c.Unfilled {
		from[name] = batch
	}
	c.Unfilled, c.Unmatched, c.FilledFrom = nil, false, from
	return c
}

// LeftUnfilled returns the Columns to store and the changes to record for a batch that left the older rows unfilled.
// tried says that it attempted a fill.
func (s Step) LeftUnfilled(tried bool) (Columns, []Change) {
	s.Unmatched = s.Unmatched || tried
	return s.Columns, s.changesWith(", but not filled in the older rows")
}

// changesWith adds words to the action taken for each added column.
func (s Step) changesWith(words string) []Change {
	changes := slices.Clone(s.Changes)
	for i, change := range changes {
		if slices.Contains(s.Added, change.Column) {
			changes[i].Action += words
		}
	}
	return changes
}

// changeOf compares a column of a result with what is remembered of it.
func (c Columns) changeOf(column drivers.Column, loaded []drivers.Column) (Change, bool) {
	was, known := find(c.Result, column.Name)
	inTable, isLoaded := find(loaded, column.Name)
	change := Change{Column: column.Name, What: "added", Action: "ignored, as on_new_column says"}
	if isLoaded {
		change.Action = "loaded as " + string(inTable.Type)
	}
	switch {
	case !known, isLoaded && !slices.Contains(c.Loaded, column.Name):
		return change, true
	case was.Type != column.Type:
		change.What = fmt.Sprintf("type changed from %s to %s", was.Type, column.Type)
		return change, true
	default:
		return Change{}, false
	}
}

// assumed guesses the Columns of a dataset that has none stored. A column of the table counts as loaded if the previous
// result had it, or, where that is not known, if the present one does.
func assumed(found Observation) Columns {
	result := found.Former
	if result == nil {
		result = slices.DeleteFunc(slices.Clone(found.Result), func(column drivers.Column) bool {
			_, isLoaded := find(found.Loaded, column.Name)
			return isLoaded && !slices.Contains(found.Table, column.Name)
		})
	}
	return Columns{Result: result, Loaded: among(rows.Names(result), found.Table)}
}

func find(columns []drivers.Column, name string) (drivers.Column, bool) {
	at := slices.Index(rows.Names(columns), name)
	if at < 0 {
		return drivers.Column{}, false
	}
	return columns[at], true
}

func without(names, these []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(these, name) })
}

func among(names, these []string) []string { return without(names, without(names, these)) }
