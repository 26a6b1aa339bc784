package feed

import (
	"math"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/cursor"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Skipped are the keys that users have moved the cursor past. Their rows stay out of the table until a user asks for them. It is stored as JSON.
type Skipped struct {
	Ranges []SkippedRange `json:"ranges,omitempty"`
	// Unknown says that some rows were skipped or reverted, and that it is not known which. Any row that the table
	// lacks may then be one of them.
	Unknown bool `json:"unknown,omitempty"`
}

// SkippedRange is the keys above one rank, up to and including another.
type SkippedRange struct {
	After int64 `json:"after"`
	UpTo  int64 `json:"up_to"`
}

// Moving returns the skipped keys after a user has moved the cursor from one position to another. For example, a move
// from 100 to 200 skips the keys 101 to 200. filled says that the table has rows of the dataset.
func (s Skipped) Moving(from, to Position, filled bool) Skipped {
	// Only integers and times can be compared without asking the source. A cursor of time windows has no KeyType, since
	// it is not a key.
	ranked := to.KeyType.IsInteger() || to.KeyType.IsTime()
	comparable := from.HasCursor() && from.KeyType == to.KeyType
	switch {
	case ranked && !filled:
		return Skipped{Ranges: []SkippedRange{{math.MinInt64, to.Cursor.Rank}}}
	case ranked && comparable:
		return s.movingRanks(from.Cursor.Rank, to.Cursor.Rank)
	case filled && comparable && from.Cursor.Value == to.Cursor.Value:
		return s
	case filled && comparable && to.KeyType == "" && to.Cursor.Rank < from.Cursor.Rank:
		return s
	default:
		return Skipped{Unknown: true}
	}
}

// movingRanks adds the keys that the cursor jumps over, and drops those that it will now read again.
func (s Skipped) movingRanks(from, to int64) Skipped {
	next := Skipped{Unknown: s.Unknown}
	for _, r := range append(slices.Clone(s.Ranges), SkippedRange{from, to}) {
		r.UpTo = min(r.UpTo, to)
		if r.After < r.UpTo {
			next.Ranges = append(next.Ranges, r)
		}
	}
	return next
}

// has reports whether an encoded key, which is not NULL, was skipped.
func (s Skipped) has(key cursor.Key, value []byte) bool {
	if !key.IsOwnRank() {
		return false
	}
	rank := pgcopy.Integer(value)
	return slices.ContainsFunc(s.Ranges, func(r SkippedRange) bool { return r.After < rank && rank <= r.UpTo })
}

// withhold returns the result with all its rows, and a spool. As the rows are consumed, those whose key meets the
// condition are copied into the spool.
func withhold(in Input, result rows.Result, key cursor.Key, condition func(value []byte) bool) (rows.Result, *rows.Spool) {
	at, err := drivers.Find(result.Columns, key.Name)
	if err != nil {
		return result, nil // A source that is schemaless and has no rows does not show its key.
	}
	withheld := in.Scratch.Spool()
	result.Rows = result.Rows.Filter(func(buf *pgcopy.Buffer, i int) (bool, error) {
		if value := buf.Row(i).Field(at); value != nil && condition(value) {
			return true, withheld.AddRow(buf, i)
		}
		return true, nil
	})
	return result, withheld
}
