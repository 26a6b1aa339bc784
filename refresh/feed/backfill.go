package feed

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/cursor"
	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
)

// Ends bound the range of a backfill, as a user wrote them. From is inclusive and To is exclusive. An empty one leaves
// that end open.
type Ends struct{ From, To string }

var errNoCursor = errors.New("--from and --to read rows again, and the dataset has yet to read any; refresh it first")

// points parses the ends. It returns the lowest and the highest key in the range, for the source's query, and the same
// range as a Range, for searching the table. For an integer key from 10 to 20, first is 10 and last is 19.
func (e Ends) points(key cursor.Key) (first, last *cursor.Point, keys Range, err error) {
	if e.From != "" {
		point, err := key.Parse(e.From)
		if err != nil {
			return nil, nil, keys, fmt.Errorf("--from: %w", err)
		}
		first, keys.From = &point, point.Value.Text
	}
	if e.To != "" {
		point, err := key.Parse(e.To)
		if err != nil {
			return nil, nil, keys, fmt.Errorf("--to: %w", err)
		}
		if point.Rank == math.MinInt64 || first != nil && point.Rank <= first.Rank {
			return nil, nil, keys, fmt.Errorf("--to must be above --from, since the range stops short of it")
		}
		last, keys.To = new(key.AtRank(point.Rank-1)), point.Value.Text
	}
	return first, last, keys, nil
}

// rangedColumn returns the table's column for the key. It fails unless a range of that column selects the same rows in
// the warehouse as at the source, which takes an integer or a time on both sides.
func rangedColumn(in Input, key cursor.Key, columns []drivers.Column) (table.Column, error) {
	if !key.IsOwnRank() {
		return table.Column{}, fmt.Errorf("--from and --to need a key that is an integer or a time, and %q is %s", key.Name, key.Type)
	}
	column, inTable := in.Dataset.Names(columns).KeyInTable(in.Table)
	if !inTable || !column.Type.IsInteger() && !column.Type.IsTime() || column.Type.IsTime() != key.Type.IsTime() {
		return column, fmt.Errorf("--from and --to find the table's rows by the key %q, which the table does not have as the source does", key.Name)
	}
	return column, nil
}

// KeyedBackfill reads a range of keys again. It leaves the cursor alone.
type KeyedBackfill struct {
	Keyed
	Ends
}

// Read implements Feed.
func (f KeyedBackfill) Read(ctx context.Context, in Input) (Reading, error) {
	if !in.Position.HasCursor() {
		return Reading{}, errNoCursor
	}
	read, err := f.begin(ctx, in)
	if err != nil {
		return Reading{}, err
	}
	key := read.tracker.Key
	if _, err := rangedColumn(in, key, read.shape.Columns); err != nil {
		return Reading{}, err
	}
	first, last, keys, err := f.points(key)
	if err != nil {
		return Reading{}, err
	}
	result, err := read.tracker.ReadRange(ctx, read.query, first, last)
	if err != nil {
		return Reading{}, asDoubt(err)
	}
	// Two results of a schemaless source need not have the same columns. So an upsert cannot compare the range with the
	// source's primary keys, and cannot tell that a row is gone.
	part := Part{Meaning: AllRows, Range: keys, Complete: !f.Updates || !in.Session.Traits().Schemaless}
	reading := onePart(read.countingPassed(result), part, read.shape.PrimaryKey, read)
	if !f.Updates || !part.Complete {
		return reading, nil
	}
	return amongAllRows(ctx, in, reading, PrimaryKeys{Keyed: true}, key, last)
}

// amongAllRows corrects the reading of a range, which ends at last, by the primary keys and keys of the whole source.
//
// Say that the range is March, and order 7 was updated in April. Order 7 is then no longer in the range at the source,
// but it must not be deleted from the table. If the source still has its March version too, that must not overwrite the
// April one.
func amongAllRows(ctx context.Context, in Input, reading Reading, keys PrimaryKeys, key cursor.Key, last *cursor.Point) (Reading, error) {
	part := &reading.Parts[0]
	inRange, err := in.Scratch.Buffered(part.Rows)
	if err != nil {
		return Reading{}, err
	}
	whole, err := keys.Read(ctx, in)
	if err != nil {
		return Reading{}, err
	}
	all, err := in.Scratch.Buffered(rows.Result{Columns: whole.Columns, Rows: whole.Parts[0].Rows}.In(reading.Columns))
	if err != nil {
		return Reading{}, err
	}
	part.Rows, part.Rejected = inRange.Stream, all.Stream

	primaryKey, err := findPrimaryKey(in.Dataset, reading.Columns, reading.PrimaryKey)
	if err != nil || last == nil || len(primaryKey) == 0 {
		return reading, err
	}
	identity := match.NewIdentity(reading.Columns, primaryKey)
	keyAt, _ := drivers.Find(reading.Columns, key.Name)
	part.Rows, err = match.Except(ctx, inRange, identity.Hash, func(visit func(uint64)) error {
		return part.Rejected.Each(func(row pgcopy.Row) error {
			if value := row.Field(keyAt); value != nil && key.IsAbove(value, *last) {
				visit(identity.Hash(row))
			}
			return nil
		})
	})
	return reading, err
}

// WindowBackfill reads a range of past time again, as one window. The range ends at the cursor at the latest, and the
// cursor does not move.
type WindowBackfill struct {
	Ends
	// Updates says that a row which changes moves to a later window.
	Updates bool
}

// Read implements Feed.
func (f WindowBackfill) Read(ctx context.Context, in Input) (Reading, error) {
	if !in.Position.HasCursor() {
		return Reading{}, errNoCursor
	}
	w := windowsOf(in)
	first, last, _, err := f.points(w.key())
	if err != nil {
		return Reading{}, err
	}
	start, err := w.initial()
	if err != nil {
		return Reading{}, err
	}
	end := timeOf(in.Position)
	if first != nil {
		start = w.key().Time(first.Rank)
	}
	if last != nil && w.key().Time(last.Rank+1).Before(end) {
		end = w.key().Time(last.Rank + 1)
	}
	if end.Before(start) {
		return Reading{}, fmt.Errorf("--from lies after the cursor, %s; a refresh reads on from there", *in.Position.Text())
	}
	// Without a key, nothing tells which of the table's rows came from these windows. Rows are then added and updated, and none is removed.
	reading, err := readWindow(in, newQuery(in, false), start, end, Part{Meaning: Expected}, Advance{Position: in.Position})
	if err != nil || in.Dataset.Key == "" {
		return reading, err
	}
	key, err := findKey(in, reading.Columns)
	if err != nil {
		return Reading{}, err
	}
	if _, err := rangedColumn(in, key, reading.Columns); err != nil || !key.IsTime() {
		return reading, nil //nolint:nilerr // Go on as if there were no key.
	}
	part := &reading.Parts[0]
	part.Meaning, part.Range = AllRows, Range{To: key.At(end).Value.Text}
	from, to := key.At(start), key.At(end)
	if !start.IsZero() {
		part.Range.From = from.Value.Text
	}
	keyAt, _ := drivers.Find(reading.Columns, key.Name)
	part.Rows = part.Rows.Filter(func(buf *pgcopy.Buffer, i int) (bool, error) {
		value := buf.Row(i).Field(keyAt)
		if value == nil || !start.IsZero() && pgcopy.Integer(value) < from.Rank || pgcopy.Integer(value) >= to.Rank {
			return false, fmt.Errorf("the window has a row whose %s lies outside it, so that key does not tell which of the table's rows are in the range", key.Name)
		}
		return true, nil
	})
	if !f.Updates || in.Session.Traits().Schemaless {
		return reading, nil
	}
	return amongAllRows(ctx, in, reading, PrimaryKeys{Windowed: true}, key, new(key.AtRank(to.Rank-1)))
}

// TrailingBackfill reads a range of the key of a dataset that has restate. It leaves the cursor alone.
type TrailingBackfill struct{ Ends }

// Read implements Feed.
func (f TrailingBackfill) Read(_ context.Context, in Input) (Reading, error) {
	if !in.Position.HasCursor() {
		return Reading{}, errNoCursor
	}
	w, query := windowsOf(in), newQuery(in, false)
	query.Vars.WindowEnd = w.value(in.Started)
	shape, key, err := describeTimeKey(in, query)
	if err != nil {
		return Reading{}, err
	}
	first, last, keys, err := f.points(key)
	if err != nil {
		return Reading{}, err
	}
	// A query or transform may count its days in another time zone. So it is given one more day at each end, and the
	// rows outside the range are dropped later.
	if first != nil {
		early := key.At(key.Time(first.Rank).Add(-day))
		query.Vars.WindowStart = w.value(key.Time(early.Rank))
		if in.Dataset.Transform != "" {
			first = &early
		}
	}
	if last != nil {
		late := key.At(key.Time(last.Rank + 1).Add(day))
		query.Vars.WindowEnd = w.value(key.Time(late.Rank))
		if in.Dataset.Transform != "" {
			last = &late
		}
	}
	result, err := cursor.Between(key, query, first, last, in.read)
	return onePart(result, Part{Meaning: AllRows, Range: keys, Complete: true}, shape.PrimaryKey, Advance{Position: in.Position}), err
}
