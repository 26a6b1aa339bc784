package feed

import (
	"context"
	"fmt"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/cursor"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// Trailing is the feed of a dataset with restate. It reads the recent rows again, by a time key.
//
// Its cursor is the time of the last refresh. The range reaches back from then, and not from now, so downtime leaves no
// gap. With a restate of 3 days and a last refresh on the 10th, it reads from the 7th on, even if today is the 20th.
type Trailing struct {
	Meaning Meaning
	// FromStart reads from initial_cursor, and not just the last range.
	FromStart bool
	// KeepsCursor leaves the cursor alone.
	KeepsCursor bool
}

// Read implements Feed.
func (f Trailing) Read(ctx context.Context, in Input) (Reading, error) {
	d, w := in.Dataset, windowsOf(in)
	initial, err := w.initial()
	if err != nil {
		return Reading{}, err
	}
	query := newQuery(in, f.KeepsCursor || !in.Position.HasCursor())
	query.Vars.WindowStart, query.Vars.WindowEnd = w.value(initial), w.value(in.Started)
	shape, key, err := describeTimeKey(in, query)
	if err != nil {
		return Reading{}, err
	}
	var last time.Time
	if !f.FromStart {
		if last, err = lastRestated(ctx, in, key, shape.Columns); err != nil {
			return Reading{}, err
		}
	}

	// A query that filters by {{window_start}} returns no rows with a NULL key, so the table's must not be deleted.
	nulls := !d.Placed.Has(drivers.WindowStart)
	part := Part{Meaning: f.Meaning, Complete: true}
	var from *cursor.Point
	if last.IsZero() {
		part.Range.FinalBelow = key.At(rangeStart(d, in.Started, initial)).Value.Text
		from, err = parseInitial(d, key)
	} else {
		from = new(key.At(rangeStart(d, last, initial)))
		part.Range = Range{From: from.Value.Text, Nulls: nulls}
		part.Extent = fmt.Sprintf("the rows whose %s is %s or later, which restate covers", key.Name, from.Value.Text)
		// A query or transform may count its days in another time zone. So it is given one more day, and the rows
		// outside the range are dropped later.
		early := later(key.Time(from.Rank).Add(-day), initial)
		query.Vars.WindowStart = w.value(early)
		if d.Transform != "" {
			from = new(key.At(early))
		}
	}
	if err != nil {
		return Reading{}, err
	}
	result, err := readFrom(in, key, query, from, nulls)
	advance := Advance{Position: positionAt(in.Started)}
	if f.KeepsCursor {
		advance.Position = in.Position
	}
	return onePart(result, part, shape.PrimaryKey, advance), err
}

// Move implements Mover.
func (Trailing) Move(ctx context.Context, in Input, value string) (Position, error) {
	return Window{}.Move(ctx, in, value)
}

func describeTimeKey(in Input, query drivers.Query) (drivers.Shape, cursor.Key, error) {
	shape, key, err := describeKey(in, query)
	if err == nil && !key.IsTime() {
		err = fmt.Errorf("restate needs a key that is a time, and %q is %s", key.Name, key.Type)
	}
	return shape, key, err
}

func readFrom(in Input, key cursor.Key, query drivers.Query, from *cursor.Point, nulls bool) (rows.Result, error) {
	if from == nil {
		return in.read(query)
	}
	query.Range = &drivers.Range{Nulls: nulls}
	return cursor.Between(key, query, from, nil, in.read)
}

// parseInitial returns initial_cursor as a value of the key, or nil if there is none.
func parseInitial(d *spec.Dataset, key cursor.Key) (*cursor.Point, error) {
	if d.InitialCursor == "" {
		return nil, nil
	}
	point, err := key.Parse(d.InitialCursor)
	if err != nil {
		return nil, fmt.Errorf("initial_cursor: %w", err)
	}
	return &point, nil
}

// rangeStart returns the time that lies restate before a moment, but not before initial. It rounds down to a whole day,
// hour or minute, so that no group of an aggregate is cut in two.
func rangeStart(d *spec.Dataset, moment, initial time.Time) time.Time {
	unit := time.Second
	for _, larger := range []time.Duration{time.Minute, time.Hour, day} {
		if d.Restate >= larger {
			unit = larger
		}
	}
	return later(moment.Add(-d.Restate).Truncate(unit), initial)
}

// lastRestated is when the table was last brought up to date, or the zero time if all of it is to be loaded.
func lastRestated(ctx context.Context, in Input, key cursor.Key, columns []drivers.Column) (time.Time, error) {
	last := timeOf(in.Position)
	column, inTable := in.Dataset.Names(columns).KeyInTable(in.Table)
	if last.IsZero() && inTable {
		highest, err := in.Table.Highest(ctx, table.Scope{Constants: in.Dataset.Constants}, column)
		if err != nil || highest == "" {
			return time.Time{}, err
		}
		point, err := key.Parse(highest)
		if err != nil {
			return time.Time{}, err
		}
		last = key.Time(point.Rank)
	}
	if last.After(in.Started) {
		return in.Started, nil
	}
	return last, nil
}
