package cursor

import (
	"math"

	"github.com/rowmill/rowmill/drivers"
)

// keyOrder decides whether rowmill or the source compares the keys, and builds the queries for a range of them.
type keyOrder struct {
	key        Key
	traits     drivers.Traits
	rankMargin int64
}

// comparedLocally reports whether rowmill compares the keys itself, which takes only one query.
// Otherwise the source does, since it may have a collation.
func (o keyOrder) comparedLocally() bool {
	return o.key.IsOwnRank() || o.traits.Schemaless || o.traits.Unfiltered || o.traits.Billed && !o.key.Type.IsText()
}

// lowestRank returns a rank that is at or below that of every row from a point on.
func (o keyOrder) lowestRank(from *Point) int64 {
	switch {
	case from == nil:
		return math.MinInt64
	case o.comparedLocally():
		return from.Rank
	default:
		return from.Rank - o.rankMargin
	}
}

// boundaries returns a position's floor and top as ranks.
func (o keyOrder) boundaries(p Position) boundaries {
	return boundaries{floor: o.lowestRank(p.Floor), top: o.lowestRank(p.Top)}
}

// queryFrom narrows a query to the keys from a point on, with or without NULL.
func (o keyOrder) queryFrom(query drivers.Query, from *Point, nulls bool) drivers.Query {
	query.Vars.Cursor = o.key.below(from)
	if o.traits.Unfiltered && !o.key.IsTime() && from != nil {
		// An API may accept only a value that it has given out.
		query.Vars.Cursor = from.Value
	}
	query.Range = &drivers.Range{Low: o.key.Low(from), Nulls: nulls}
	if query.Range.Low == nil && nulls {
		query.Range = nil
	}
	return query
}

// queryUpTo narrows a query to the keys from a point up to the cursor, and NULL.
func (o keyOrder) queryUpTo(query drivers.Query, from, cursor *Point) drivers.Query {
	query = o.queryFrom(query, from, true)
	if cursor == nil {
		query.Range = &drivers.Range{OnlyNulls: true}
		return query
	}
	if high := o.key.high(cursor); high != nil {
		query.Range = &drivers.Range{Low: o.key.Low(from), High: high, Nulls: true}
	}
	return query
}
