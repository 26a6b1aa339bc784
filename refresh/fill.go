package refresh

import (
	"context"
	"errors"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/lineage"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
)

// followColumns works out which of the task's columns have come, gone or changed since the last batch. before is the
// table as it was before this batch altered it.
func (f fitted) followColumns(before *table.Table) lineage.Step {
	known, l := f.State.Lineage, f.layout
	isLoaded := func(name string) bool { return slices.Contains(rows.Names(l.Loaded.To), name) }
	switch {
	case l.KeysOnly || f.shapeless():
		return lineage.Step{Columns: known}
	case l.Named:
		// These are the kept rows of a replay, which say nothing of the source's columns as they are now.
		known.Vanished = slices.DeleteFunc(slices.Clone(known.Vanished), isLoaded)
		return lineage.Step{Columns: known}
	case f.Stored.TableID != before.ID || !before.Exists():
		known = lineage.Columns{}
	}
	found := lineage.Observation{Result: l.Incoming(), Loaded: l.Loaded.To, Table: rows.Names(before.Stored()), Sparse: f.session.Traits().Schemaless}
	if !before.Exists() {
		found.Table = rows.Names(l.Loaded.To)
	} else if f.Stored.TableID == before.ID {
		found.Former = l.Former(f.Dataset, f.Stored.Columns, before)
	}
	return known.Next(found)
}

// isReshaped reports whether the task's rows have other columns, or other masks, than those of the batch before.
func (f fitted) isReshaped() bool {
	isRevealed := len(f.Privacy().Revealed(f.State.Privacy)) > 0
	return f.State.Reshaped || isRevealed || len(f.columns.Changes) > 0 || !slices.Equal(f.Columns, f.Stored.Columns)
}

// staysReshaped returns the next value of State.Reshaped. That stays true after a change of columns or masks until a
// batch has read the unsettled rows again, because those may all look changed to the cursor.
func (w written) staysReshaped(advance feed.Advance) bool {
	isRechecked := slices.ContainsFunc(w.Parts, func(part feed.Part) bool { return part.Rechecked })
	readsThem := isRechecked && !advance.More && advance.Rechecked+w.counts().Read > 0
	switch {
	case readsThem, w.plan.Restarts, !w.plan.HasCursor, !w.plan.Traits.PicksLatest, !w.State.Position.HasCursor():
		return false
	case w.layout == nil || w.layout.KeysOnly || w.layout.Named:
		return w.State.Reshaped
	default:
		return w.isReshaped()
	}
}

// needsFill reports whether the table has older rows that lack their values in a new column, and that the batch would
// not otherwise write. A schemaless source is taken to have no such values: a new field appears only in new records.
func (f fitted) needsFill() bool {
	return f.layout != nil && len(f.columns.Unfilled) > 0 && f.plan.LeavesUnfilled && f.State.Filled && !f.session.Traits().Schemaless
}

// mayFill reports whether the task may read the whole source to fill new columns. An ordinary refresh may not if the
// source bills for queries, or if an earlier fill could not match the rows.
func (f fitted) mayFill() bool {
	if f.plan.Fill == nil {
		return false
	}
	return f.plan.FillsAtAnyCost || !f.session.Traits().Billed && !f.columns.Unmatched
}

// fetchFills reads the whole source for each task that needs a fill and may make one. These are the round's last
// queries at the sources.
func fetchFills(ctx context.Context, c *call, r round, tasks []fitted, scratch *rows.Scratch) ([]fitted, error) {
	tasks = slices.Clone(tasks)
	// One task's rows are still streaming. They must go to disk before a session can run another query.
	streaming := &tasks[slices.IndexFunc(tasks, func(f fitted) bool { return f.streams })]
	for i, f := range tasks {
		if !f.needsFill() || !f.mayFill() {
			continue
		}
		var err error
		if streaming.streams {
			streaming.streams = false
			if streaming.Parts, err = buffered(streaming.Parts, scratch); err != nil {
				return nil, r.blame(streaming.task, err)
			}
		}
		if tasks[i].fill, err = fetchFill(ctx, c, tasks[i], scratch); err != nil {
			return nil, r.blame(f.task, err)
		}
		if err := scratch.Trim(); err != nil {
			return nil, err
		}
	}
	if r.isLast {
		// Close the sessions after the last row, so that the sources need not keep their snapshots while indexes are
		// built and checks run.
		last := &streaming.Parts[len(streaming.Parts)-1]
		last.Rows = last.Rows.Finally(c.sources.Close)
	}
	return tasks, nil
}

// fetchFill returns a part with all of the source's rows. The task's own parts must be on disk already. If the last of
// them has every row, it is used again and the source is not asked.
func fetchFill(ctx context.Context, c *call, f fitted, scratch *rows.Scratch) (*feed.Part, error) {
	if last := f.Parts[len(f.Parts)-1]; last.Meaning == feed.Expected && f.plan.SeesAll && last.Extent == "" {
		return &feed.Part{Rows: last.Rows, Repeated: true}, nil
	}
	reading, err := f.plan.Fill.Read(ctx, f.feedInput(c, scratch))
	if err != nil {
		return nil, err
	}
	if !slices.Equal(reading.Columns, f.Columns) {
		return nil, drivers.Retryable(errors.New("the source's columns changed during the refresh"))
	}
	all, err := scratch.Buffered(reading.Parts[0].Rows.Tee(f.Progress.count))
	return &feed.Part{Rows: all.Stream}, err
}

// nextLineage returns what to store about the task's columns, and the schema changes to record.
func (w written) nextLineage() (lineage.Columns, []lineage.Change) {
	switch {
	case w.layout == nil || w.layout.KeysOnly:
		return w.State.Lineage, nil
	case w.layout.Named && w.plan.HasCursor:
		return w.State.Lineage.PuttingBack(w.batch.ID), nil
	case w.layout.Named:
		return w.State.Lineage, nil
	case !w.needsFill():
		return w.columns.WithoutFill(w.batch.ID)
	case w.filled:
		return w.columns.Filled(w.batch.ID)
	default:
		// A fill that read no rows does not count as tried. The source may be in the middle of a reload.
		return w.columns.LeftUnfilled(w.fill != nil && w.counts().Read > 0)
	}
}
