package cursor

import (
	"bytes"
	"math"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// highWater tracks the highest key that one refresh reads, and gives keys their ranks.
type highWater struct {
	key Key
	// encoded is the highest key so far, or nil. nanos are the nanoseconds of a timestamp that Postgres's microseconds
	// have no room for.
	encoded []byte
	nanos   int
	rank    int64

	// nowRank is the highest rank that is not in the future, and latestPast is the highest rank up to that which a row
	// has had. The floor follows latestPast, so that one row dated in the future does not make all the others look old.
	nowRank, latestPast int64

	// The other fields are for keys that are not their own rank.

	// frozen stops the rank from rising. It is set when rows above the cursor may have fingerprints already, as after a
	// repair. Those have the old cursor's rank, and would be dropped too soon if the floor rose past it.
	frozen bool
	// previous is the key that came just before the highest. Until there is one, beforeFirst is used, which is where
	// the read started.
	previous    []byte
	beforeFirst drivers.Value
	// top and nextTop are keys that lie topRows ranks apart. top is thus at least that many ranks below the highest
	// key, and can serve as Position.Top.
	top, nextTop *Point
	topRows      int64
}

func newHighWater(key Key, from Position, started time.Time, topRows int64) highWater {
	h := highWater{
		key: key, rank: from.LastRank, nowRank: nullRank - 1, latestPast: math.MinInt64,
		top: from.Cursor, nextTop: from.Cursor, topRows: topRows,
	}
	if key.IsTime() {
		h.nowRank = key.rankAt(started)
	}
	switch {
	case from.Cursor != nil:
		h.beforeFirst = from.Cursor.Value
	case from.Floor != nil:
		h.beforeFirst = from.Floor.Value
	}
	return h
}

// rankOf returns the rank to store with the fingerprint of a row that has this key. A key that is not its own rank gets
// the highest rank so far. For a late row that is too high, but the only effect is that its fingerprint is kept for
// longer.
func (h *highWater) rankOf(encoded []byte) int64 {
	switch {
	case encoded == nil:
		return nullRank
	case h.key.IsOwnRank():
		return pgcopy.Integer(encoded)
	default:
		return h.rank
	}
}

// notePast notes that the source has a row of this rank, unless that is in the future.
func (h *highWater) notePast(rank int64) {
	if rank <= h.nowRank {
		h.latestPast = max(h.latestPast, rank)
	}
}

// noteRanked notes a key that is its own rank. offset is where its field starts in the buffer.
func (h *highWater) noteRanked(encoded []byte, rank int64, buf *pgcopy.Buffer, offset int) {
	h.notePast(rank)
	if h.encoded != nil && rank < h.rank {
		return
	}
	nanos := buf.NanosAt(offset)
	if h.encoded == nil || rank > h.rank || nanos > h.nanos {
		h.encoded = append(h.encoded[:0], encoded...)
		h.rank = rank
		h.nanos = nanos
	}
}

// noteNext notes the next of the keys above the cursor, which come in the source's order, and gives it the next rank.
func (h *highWater) noteNext(encoded []byte) {
	if h.encoded != nil && h.mayBeEqual(h.encoded, encoded) {
		// The source may or may not treat them as equal, so the cursor moves on and the rank does not.
		h.encoded = append(h.encoded[:0], encoded...)
		return
	}
	h.previous, h.encoded = h.encoded, append(h.previous[:0], encoded...)
	if h.encoded == nil {
		h.encoded = []byte{} // The empty string is a key too.
	}
	if h.frozen {
		return
	}
	h.rank++
	if h.rank%h.topRows == 0 {
		h.top = h.nextTop
		h.nextTop = h.point()
	}
}

// noteUnordered notes a key above the cursor, from a source that sends keys in any order. All such keys of one refresh
// share one rank.
func (h *highWater) noteUnordered(encoded []byte, value drivers.Value) {
	if h.encoded == nil || h.key.compare(value, h.key.decode(h.encoded, 0)) > 0 {
		h.noteNext(encoded)
		h.frozen = true
	}
}

// mayBeEqual reports whether the usual collations, which ignore case and trailing spaces, treat two keys as equal.
func (h *highWater) mayBeEqual(a, b []byte) bool {
	if h.key.Type.IsText() {
		return bytes.EqualFold(bytes.TrimRight(a, " "), bytes.TrimRight(b, " "))
	}
	return bytes.Equal(a, b)
}

// point is the highest key so far, or nil.
func (h *highWater) point() *Point {
	if h.encoded == nil {
		return nil
	}
	point := &Point{Value: h.key.decode(h.encoded, h.nanos), Rank: h.rank}
	if h.key.IsOwnRank() {
		return point
	}
	point.Before = h.beforeFirst
	if h.previous != nil {
		point.Before = h.key.decode(h.previous, 0)
	}
	return point
}

// exceeds reports whether the highest key is above a cursor, to the source's full precision.
func (h *highWater) exceeds(cursor *Point) bool {
	switch {
	case h.encoded == nil:
		return false
	case cursor == nil || !h.key.IsOwnRank():
		return true
	case h.rank != cursor.Rank || !h.key.Type.IsTime():
		return h.rank > cursor.Rank
	}
	highest, highestErr := h.point().Value.Time()
	reached, reachedErr := cursor.Value.Time()
	return highestErr == nil && reachedErr == nil && highest.After(reached)
}
