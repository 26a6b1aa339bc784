package feed

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/cursor"
	"github.com/rowmill/rowmill/refresh/spec"
)

const day = 24 * time.Hour

// Window reads the next time window: from the cursor up to settle_lag before now.
type Window struct {
	Meaning Meaning
	// MaxLength, if set, bounds the window.
	MaxLength time.Duration
}

// Read implements Feed.
func (f Window) Read(_ context.Context, in Input) (Reading, error) {
	w := windowsOf(in)
	start, err := w.initial()
	if err != nil {
		return Reading{}, err
	}
	if in.Position.HasCursor() {
		start = timeOf(in.Position)
	}
	open, err := in.Session.openTransactions()
	if err != nil {
		return Reading{}, err
	}
	// A transaction that is known to be younger than settle_lag cannot write into the window.
	open = slices.DeleteFunc(slices.Clone(open), func(t drivers.Transaction) bool { return t.Age > 0 && t.Age < in.Dataset.SettleLag })
	latest := later(start, in.Started.Add(-in.Dataset.SettleLag).Truncate(w.unit()))
	next, overdue := settledBefore(in, start, latest).Settle(pointAt(latest), open, in.Started)
	advance := Advance{Overdue: overdue}
	end := later(start, pgcopy.TimeOfMicros(next.Floor.Rank))
	if end.Before(latest) {
		advance.Awaited = open
	}
	if longest := start.Add(max(f.MaxLength, w.unit())); f.MaxLength > 0 && longest.Before(end) {
		end, advance.Behind, advance.Awaited = longest.Truncate(w.unit()), true, nil
	}
	next.Cursor = new(pointAt(end))
	advance.Position = Position{Position: next}
	return readWindow(in, newQuery(in, !in.Position.HasCursor()), start, end, Part{Meaning: f.Meaning}, advance)
}

// settledBefore returns the position from which to work out where the next window may end. Its Floor is a time up to
// which the window can go whatever transactions are open. A full refresh takes it from the abandoned position.
func settledBefore(in Input, start, latest time.Time) cursor.Position {
	known := in.Position.Position
	if abandoned := timeOf(in.Abandoned); abandoned.After(start) && !abandoned.After(latest) {
		known = in.Abandoned.Position
	}
	if known.Floor == nil {
		// Nothing was stored that tells when the open transactions began. Assume that they are old, but no older than a
		// day, which is the longest that one is waited for.
		known.Floor = new(pointAt(later(later(start, timeOf(Position{Position: known})), latest.Add(-day))))
	}
	return known
}

// Move implements Mover.
func (Window) Move(_ context.Context, in Input, value string) (Position, error) {
	moment, err := windowsOf(in).parse(value)
	return positionAt(moment), err
}

// PastWindows reads all the windows up to the cursor again, as one. It leaves the cursor alone.
type PastWindows struct{}

// Read implements Feed.
func (PastWindows) Read(_ context.Context, in Input) (Reading, error) {
	start, err := windowsOf(in).initial()
	if err != nil {
		return Reading{}, err
	}
	return readWindow(in, newQuery(in, true), start, later(start, timeOf(in.Position)), Part{Meaning: Expected}, Advance{Position: in.Position})
}

func readWindow(in Input, query drivers.Query, start, end time.Time, part Part, advance Advance) (Reading, error) {
	w := windowsOf(in)
	query.Vars.WindowStart, query.Vars.WindowEnd = w.value(start), w.value(end)
	part.Extent = "the windows up to " + w.value(end).Text
	if !start.IsZero() {
		part.Extent = "the windows from " + w.value(start).Text + " to " + w.value(end).Text
	}
	shape, err := describeKeys(in, query)
	if err != nil {
		return Reading{}, err
	}
	result, err := in.read(query)
	return onePart(result, part, shape.PrimaryKey, advance), err
}

// windows formats and parses the bounds of a dataset's time windows, in the type that its source expects.
type windows struct {
	dataset *spec.Dataset
	// spellsTimes says that the driver takes a timestamp and formats it itself, as those of APIs do.
	spellsTimes bool
}

func windowsOf(in Input) windows { return windows{in.Dataset, in.Session.Traits().Unfiltered} }

// unit is the precision of a window's bounds.
func (w windows) unit() time.Duration {
	switch w.dataset.CursorType {
	case drivers.CursorDate:
		return day
	case drivers.CursorEpochSeconds:
		return time.Second
	default:
		return time.Millisecond
	}
}

// key describes a window's bounds as a cursor.Key, whose methods convert between them and times.
func (w windows) key() cursor.Key {
	column := drivers.Column{Type: pgcopy.Timestamptz}
	switch w.dataset.CursorType {
	case drivers.CursorDate:
		column.Type = pgcopy.Date
	case drivers.CursorEpochSeconds, drivers.CursorEpochMillis:
		column.Type = pgcopy.Int8
	}
	return cursor.NewKey(column, w.dataset.CursorType)
}

// value converts t to a bound of a window. The zero time becomes the zero Value.
func (w windows) value(t time.Time) drivers.Value {
	switch {
	case t.IsZero():
		return drivers.Value{}
	case w.spellsTimes:
		return drivers.TimeValue(pgcopy.Timestamptz, t)
	default:
		return w.key().At(t).Value
	}
}

func (w windows) parse(text string) (time.Time, error) {
	key := w.key()
	point, err := key.Parse(text)
	return key.Time(point.Rank), err
}

// initial is initial_cursor, or the zero time if there is none.
func (w windows) initial() (time.Time, error) {
	if w.dataset.InitialCursor == "" {
		return time.Time{}, nil
	}
	moment, err := w.parse(w.dataset.InitialCursor)
	if err != nil {
		return time.Time{}, fmt.Errorf("initial_cursor: %w", err)
	}
	return moment, nil
}

func pointAt(t time.Time) cursor.Point {
	return cursor.Point{Value: drivers.TimeValue(pgcopy.Timestamptz, t), Rank: pgcopy.Micros(t)}
}

// positionAt returns a position whose cursor is a point in time, and not a value of a key.
func positionAt(t time.Time) Position {
	return Position{Position: cursor.Position{Cursor: new(pointAt(t))}}
}

// timeOf is the moment of such a position, or the zero time if it has no cursor.
func timeOf(p Position) time.Time {
	if !p.HasCursor() {
		return time.Time{}
	}
	return pgcopy.TimeOfMicros(p.Cursor.Rank)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
