package strategy

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// Step is one insert, update or delete of a source's log, in the table's columns.
type Step struct {
	// Old is set if the step deletes a row or changes its primary key. It holds just the old primary key, or the whole
	// old row if the table has none.
	Old pgcopy.Row
	// New is the row after an insert or an update. It is nil for a delete.
	New      pgcopy.Row
	IsInsert bool
	// Unchanged are the positions of the columns whose values New lacks, because the update left them alone. Postgres's
	// log leaves out large (TOASTed) values in this way.
	Unchanged []int
	// At is when its transaction committed, in Unix microseconds. It rises from one transaction to the next.
	At int64
}

// Log writes the steps of a source's log into a table. It first combines the steps that have the same primary key, and
// then writes the outcome with a few statements. For example, an insert and two updates of one row become one insert,
// unless the table keeps versions.
type Log struct {
	Strategy Strategy
	Target
	Stages *table.Stages
	// IsKeyed says that rows are identified by the layout's primary key. Otherwise they are identified by all their
	// values.
	IsKeyed bool
	// TrustsKey says that no two of the source's rows ever have the same primary key, not even within a transaction.
	TrustsKey bool

	// GatheredBytes, unless it is 0, lets Write put off updates until Finish, so that a row or a page that many steps
	// touch is written once. It is about the most bytes of such rows to hold in memory. The rest wait in a temporary
	// table.
	GatheredBytes int
	// IsLastWrite says that the next Write is the last before Finish, so it is not followed by more steps of its last
	// transaction.
	IsLastWrite bool

	// gathered is nil unless changed rows have yet to be written.
	gathered *gathering
	// unamended is for a source's transaction that spans several calls of Write. It has the versions whose untracked
	// columns that transaction has changed, as they were before. See keepUnamended.
	unamended *table.Stage
	// writtenAt is the time of the last transaction of which anything was written.
	writtenAt int64
}

// MismatchError means that the table lacks a row that a step of the log starts from, or does not fit the log in some
// other way. Only a comparison with the source can set it right.
type MismatchError struct{ Reason string }

func (e *MismatchError) Error() string { return e.Reason }

// ErrTooManySteps means that the steps need more values from the table than should be held in memory. Nothing was
// written, and the caller should try with fewer steps.
var ErrTooManySteps = errors.New("the changed rows are too large to hold at once")

func (l *Log) live() table.LiveRows {
	return table.LiveRows{Writer: l.Writer, PrimaryKey: l.Layout.PrimaryKey}
}

// Write leaves the table as if the steps had been applied one by one. There must be at least one. Deletes may be left
// in the Writer's Postponed.
func (l *Log) Write(ctx context.Context, steps []Step) error {
	onlyInserts := !slices.ContainsFunc(steps, func(step Step) bool { return !step.IsInsert })
	live := l.live()
	if steps[0].At <= l.writtenAt {
		live.EndedAt = time.UnixMicro(steps[0].At)
	}
	l.writtenAt = steps[len(steps)-1].At
	switch {
	case onlyInserts && l.AddsInserts():
		return l.Add(ctx, l.result(func(add func(pgcopy.Row)) {
			for _, step := range steps {
				add(step.New)
			}
		}))
	case !l.IsKeyed:
		return l.writeUnkeyed(ctx, steps)
	case l.Strategy.Traits().KeepsVersions:
		return l.writeVersions(ctx, live, steps)
	default:
		return l.writeLatest(ctx, steps)
	}
}

// AddsInserts reports whether an inserted row can simply be added, because the table cannot have its primary key.
func (l *Log) AddsInserts() bool { return l.TrustsKey && l.removesDeleted() }

// Truncate applies a TRUNCATE at the source, by treating every row as deleted. at is as in Step.At.
func (l *Log) Truncate(ctx context.Context, at int64) (err error) {
	if err := l.writeGathered(ctx); err != nil {
		return err
	}
	var count int64
	l.writtenAt = at
	switch {
	case l.Strategy.Traits().KeepsVersions:
		count, err = l.live().EndAllVersions(ctx, time.UnixMicro(at))
	case l.removesDeleted():
		count, err = l.live().Remove(ctx, nil)
	case l.Dataset.Deletes == spec.DeleteMark:
		count, err = l.live().Mark(ctx, nil)
	}
	l.Deleted += count
	return err
}

// Finish writes what earlier calls of Write have put off.
func (l *Log) Finish(ctx context.Context) error {
	if l.unamended != nil {
		return l.RestoreEndedVersions(ctx, l.unamended, l.Layout.PrimaryKey)
	}
	return l.writeGathered(ctx)
}

// keyPositions are those of the primary key among the loaded columns, in ascending order.
func (l *Log) keyPositions() (positions []int) {
	for position, column := range l.Layout.Loaded.To {
		if slices.Contains(l.Layout.PrimaryKey, column.Name) {
			positions = append(positions, position)
		}
	}
	return positions
}

// removesDeleted reports whether a row that the source deletes really leaves the table, and is not kept, marked or
// ended. The table then has no rows but the source's.
func (l *Log) removesDeleted() bool {
	return l.FollowsDeletes && l.Dataset.Deletes != spec.DeleteMark && !l.Table.KeepsEnded()
}

// result returns the rows that a function adds, in the loaded columns.
func (l *Log) result(each func(add func(pgcopy.Row))) rows.Result {
	return resultOf(l.Layout.Loaded.To, func(out *pgcopy.Buffer, flush func()) {
		each(func(row pgcopy.Row) {
			out.AppendRow(row)
			flush()
		})
	})
}

// resultOf returns a result with the rows that write appends to a buffer. write must call flush after each row.
func resultOf(columns []drivers.Column, write func(out *pgcopy.Buffer, flush func())) rows.Result {
	return rows.Result{Columns: columns, Rows: func(yield func(*pgcopy.Buffer) error) (err error) {
		var out pgcopy.Buffer
		pass := func() {
			if err == nil && out.Len() > 0 {
				err = yield(&out)
			}
			out.Reset()
		}
		write(&out, func() {
			if out.Full() {
				pass()
			}
		})
		pass()
		return err
	}}
}

// writeUnkeyed writes the steps of a table that has no primary key. It counts how many copies of each distinct row are
// gained or lost, and inserts or deletes that many.
func (l *Log) writeUnkeyed(ctx context.Context, steps []Step) error {
	gained := map[string]int{}
	for _, step := range steps {
		if step.Unchanged != nil {
			return &MismatchError{"the log lacks a value of a row that has no primary key"}
		}
		if step.Old != nil {
			gained[string(step.Old)]--
		}
		if step.New != nil {
			gained[string(step.New)]++
		}
	}
	// copies yields the rows to insert if sign is 1, and those to delete if it is -1, once for each copy. side picks a
	// step's New or its Old.
	copies := func(sign int, side func(Step) pgcopy.Row) rows.Result {
		return l.result(func(add func(pgcopy.Row)) {
			for _, step := range steps {
				if row := side(step); row != nil && gained[string(row)]*sign > 0 {
					gained[string(row)] -= sign
					add(row)
				}
			}
		})
	}
	if slices.ContainsFunc(steps, func(step Step) bool { return step.Old != nil && gained[string(step.Old)] < 0 }) {
		gone, err := l.Stages.Load(ctx, copies(-1, func(step Step) pgcopy.Row { return step.Old }))
		if err != nil {
			return err
		}
		removed, err := l.live().RemoveCopies(ctx, gone)
		if err != nil {
			return err
		}
		if removed != gone.Rows {
			return &MismatchError{"the table lacked a row that the source changed or deleted"}
		}
		l.Deleted += removed
	}
	return l.Add(ctx, copies(1, func(step Step) pgcopy.Row { return step.New }))
}
