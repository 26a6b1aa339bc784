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
	// Old is set if the step takes a row away: it deletes it, or changes its primary key. It has just that key, or the whole row if there is none.
	Old pgcopy.Row
	// New is the row as it became, if there is one.
	New      pgcopy.Row
	IsInsert bool
	// Unchanged are the columns that New lacks, because they are as in the row before.
	Unchanged []int
	// At is when its transaction committed, in Unix microseconds. It rises from one transaction to the next.
	At int64
}

// Log writes a log's steps into a table. Steps are collapsed by primary key, and written as a set.
type Log struct {
	Strategy Strategy
	Target
	Stages *table.Stages
	// IsKeyed says that rows are known by the layout's primary key, and not by all their values.
	IsKeyed bool
	// TrustsKey says that no two of the source's rows ever have the same primary key, not even within a transaction.
	TrustsKey bool

	// GatheredBytes, unless it is 0, lets Write leave changed rows unwritten until Finish, so that a row or a page that many
	// steps touch is written once. About so many bytes of them stay in memory.
	GatheredBytes int
	// IsLastWrite says that only Finish follows the next Write, which therefore has the end of its last transaction.
	IsLastWrite bool

	// gathered is nil unless changed rows have yet to be written.
	gathered *gathering
	// unamended is nil unless a transaction that was written in parts has changed untracked columns. It has those versions as they were.
	unamended *table.Stage
	// writtenAt is the time of the last transaction of which anything was written.
	writtenAt int64
}

// MismatchError means that a table does not have the rows that the log's steps start from, so that only a comparison can set it right.
type MismatchError struct{ Reason string }

func (e *MismatchError) Error() string { return e.Reason }

// ErrTooManySteps means that the steps need more of the table's values than should be held in memory. Nothing was written.
var ErrTooManySteps = errors.New("the changed rows are too large to hold at once")

func (l *Log) live() table.LiveRows {
	return table.LiveRows{Writer: l.Writer, PrimaryKey: l.Layout.PrimaryKey}
}

// Write applies steps in their order. Deletes may be left in the Writer's Postponed.
func (l *Log) Write(ctx context.Context, steps []Step) error {
	isPlainInsert := func(step Step) bool { return step.IsInsert && l.TrustsKey && l.removesDeleted() }
	live := l.live()
	if steps[0].At <= l.writtenAt {
		live.EndedAt = time.UnixMicro(steps[0].At)
	}
	l.writtenAt = steps[len(steps)-1].At
	switch {
	case !slices.ContainsFunc(steps, func(step Step) bool { return !isPlainInsert(step) }):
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

// Truncate deals with all the rows as the strategy does with a deleted one. at is as in a Step.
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

// Finish writes what the steps have left staged.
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

// removesDeleted reports whether the table has no row but those that the source has.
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

// resultOf returns the rows that a function writes into a buffer. It calls flush after each.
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

// writeUnkeyed counts how many copies of each row come or go.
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
	// copies yields the rows of one side of the steps, as often as they come if sign is 1, or go if it is -1.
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
