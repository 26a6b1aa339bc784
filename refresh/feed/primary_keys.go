package feed

import (
	"context"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/cursor"
)

// PrimaryKeys is the feed of a delete check. It reads the primary key of every row at the source, or whole rows if a
// transform needs them. It leaves the cursor alone.
//
// The rows that the cursor has yet to reach, or has skipped, go into Part.Withheld, so that they do not count as
// missing from the table.
type PrimaryKeys struct {
	// Keyed says that the dataset has a cursor on its key, and Windowed that its query takes time windows.
	Keyed, Windowed bool
	// SkipsEqual lets the feed compare digests first, and leave out the buckets in which the table has the same primary
	// keys as the source.
	SkipsEqual bool
}

// Read implements Feed.
func (f PrimaryKeys) Read(ctx context.Context, in Input) (Reading, error) {
	d, query := in.Dataset, newQuery(in, true)
	if f.Windowed {
		// End the window in the future. A row that has changed since the last window still exists, and must not look
		// deleted.
		query.Vars.WindowEnd = windowsOf(in).value(in.Started.Add(day))
	}
	described, err := in.describe(query)
	if err != nil {
		return Reading{}, err
	}
	shape := withOwnPrimaryKey(d, described)
	part := Part{Meaning: AllKeys, Complete: true}
	var key cursor.Key
	var initial *cursor.Point
	if f.Keyed {
		if key, err = findKey(in, shape.Columns); err != nil {
			return Reading{}, err
		}
		if initial, err = parseInitial(d, key); err != nil {
			return Reading{}, err
		}
		query.KeyColumn = key.Column
		// Give the query initial_cursor where possible. It may do arithmetic on {{cursor_value}}, which would overflow
		// on the lowest value of the key's type.
		if _, err := rangedColumn(in, key, shape.Columns); err == nil && initial != nil && d.Placed.Has(drivers.CursorValue) && d.Transform == "" {
			query.Vars.Cursor, part.Range = initial.Value, Range{From: key.AtRank(initial.Rank + 1).Value.Text}
		}
	}
	if d.Transform == "" && !in.Session.Traits().Schemaless {
		positions, err := findPrimaryKey(d, shape.Columns, shape.PrimaryKey)
		if err != nil {
			return Reading{}, err
		}
		for _, position := range positions {
			query.Only = append(query.Only, shape.Columns[position].Name)
		}
		if at, err := drivers.Find(shape.Columns, d.Key); err == nil && !slices.Contains(positions, at) {
			query.Only = append(query.Only, shape.Columns[at].Name)
		}
	}

	if f.SkipsEqual {
		if query.Subset.Buckets, part.Range.Buckets, err = bucketsToCheck(ctx, in, query, described); err != nil {
			return Reading{}, err
		}
	}
	result, err := in.read(query)
	if err != nil {
		return Reading{}, err
	}
	if f.Keyed {
		result, part.Withheld = withhold(in, result, key, func(value []byte) bool {
			return in.Position.Cursor == nil || key.IsAbove(value, *in.Position.Cursor) || initial != nil && !key.IsAbove(value, *initial) || in.Skipped.has(key, value)
		})
	}
	checkpoint := deleteCheck{in.Position, cursor.Seen{Conn: in.Conn, Dataset: d.Name}}
	return onePart(result, part, shape.PrimaryKey, checkpoint), nil
}

// deleteCheck is the Checkpoint of PrimaryKeys.
type deleteCheck struct {
	position Position
	seen     cursor.Seen
}

func (c deleteCheck) Save(ctx context.Context, written Written) (Advance, error) {
	return Advance{Position: c.position}, forgetRemoved(ctx, c.seen, written)
}
