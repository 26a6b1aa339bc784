package cursor

import (
	"math"
	"slices"
	"time"

	"github.com/rowmill/rowmill/drivers"
)

// Point is a key, taken as the start of a range of keys. A nil *Point is below every key.
type Point struct {
	Value drivers.Value `json:"value,omitzero"`
	// Rank is a lower bound: no row with this key or a higher one has a lower rank. See Key.
	Rank int64 `json:"rank"`
	// Exclusive leaves the key itself out of the range.
	Exclusive bool `json:"exclusive,omitempty"`
	// Before is a value just below Value, for a query that says "> {{cursor_value}}". It is kept for keys such as text,
	// where no such value can be computed.
	Before drivers.Value `json:"before,omitzero"`
}

// firstRank is the lowest rank in the range, for a key that is its own rank.
func (p *Point) firstRank() int64 {
	switch {
	case p == nil:
		return math.MinInt64
	case p.Exclusive && p.Rank < math.MaxInt64:
		return p.Rank + 1
	default:
		return p.Rank
	}
}

// isAbove reports whether a has a higher rank than b.
func isAbove(a, b *Point) bool { return a != nil && (b == nil || a.Rank > b.Rank) }

// higherOf returns b if it is above a, and otherwise a.
func higherOf(a, b *Point) *Point {
	if isAbove(b, a) {
		return b
	}
	return a
}

// Position is how far a dataset has read. It is stored as JSON. Copies of a Position share its Points and slices, so
// code must replace those and never modify them.
type Position struct {
	// Cursor is the highest key read, or nil.
	Cursor *Point `json:"cursor,omitempty"`
	// Floor is the lowest unsettled key. For a dataset with time windows, it is the latest time at which a window may
	// end.
	Floor *Point `json:"floor,omitempty"`
	// Top is set after a large load. A refresh then starts to recheck there, and not at Floor.
	Top *Point `json:"top,omitempty"`
	// AllDue is set with Top, and is when the next full recheck is due. The first refresh that starts at or after it
	// rechecks from Floor again.
	AllDue time.Time `json:"all_due,omitzero"`
	// These are for a time key. QuietSince is when a refresh last passed on a row. Resting says that Top was set
	// because the table has been idle since then, and not because of a large load.
	QuietSince time.Time `json:"quiet_since,omitzero"`
	Resting    bool      `json:"resting,omitempty"`
	// Marks are the keys to which Floor will rise, oldest first.
	Marks []Mark `json:"marks,omitempty"`
	// Waiting keeps Floor below the rows of open transactions.
	Waiting
	// Cut says that max_rows ended the last read early, so the next one continues a backfill.
	Cut bool `json:"cut,omitempty"`

	// LastRank is the highest rank given so far, for a key that is not its own rank.
	LastRank int64 `json:"last_rank,omitempty"`
	// Overlap says, for such a key, that rows above the cursor may have fingerprints too. That
	// is so after a repair, and after a user has set the cursor back.
	Overlap bool `json:"overlap,omitempty"`

	// Identity names the kind of the stored fingerprints, and the columns that identify a row in them.
	Identity string `json:"identity,omitempty"`
	// Hashed are the columns that the rows had when they were hashed, if the fingerprints hash whole rows.
	Hashed []drivers.Column `json:"hashed,omitempty"`
	// Moved says that a user set the cursor, so the next refresh must rebuild the fingerprints.
	Moved bool `json:"moved,omitempty"`
	// Vouched says that a user has moved the cursor ahead, and that no row has moved it since. The source may then
	// never have had a row with that key.
	Vouched bool `json:"vouched,omitempty"`
}

// Text is the cursor as users see it, or nil.
func (p Position) Text() *string {
	if p.Cursor == nil {
		return nil
	}
	return &p.Cursor.Value.Text
}

// Set returns the position after a user has moved the cursor to a point. loaded says that the table has rows with
// exactly that key. The key then stays unsettled, so that any other rows with it are read too.
func (p Position) Set(to Point, loaded bool) Position {
	if to.Value.Type.IsInteger() || to.Value.Type.IsTime() {
		p.LastRank = 0
	} else {
		to.Rank = p.LastRank
	}
	floor := to
	floor.Exclusive = !loaded
	return Position{Cursor: &to, Floor: &floor, LastRank: p.LastRank, Identity: p.Identity, Moved: true}
}

// WithoutFingerprints returns the position of a dataset whose fingerprints have been deleted. The next refresh makes them anew from the table.
func (p Position) WithoutFingerprints() Position {
	p.Identity = "deleted"
	return p
}

// fullRecheckDue reports whether a refresh that starts at this time must recheck every unsettled key.
func (p Position) fullRecheckDue(started time.Time) bool {
	return p.Top == nil || !started.Before(p.AllDue)
}

// Mark is a high-water mark: it records that the cursor had reached Key by the time At.
// The floor may rise to Key when lookback has passed since then.
type Mark struct {
	Key Point     `json:"key"`
	At  time.Time `json:"at"`
	// ReplaceableUntil limits the number of marks. Until that time, a newer mark overwrites this one instead of being
	// added.
	ReplaceableUntil time.Time `json:"until,omitzero"`
}

// marksPerLookback is about the most marks that a Position has. With a lookback of an
// hour, a key therefore settles up to a sixteenth of an hour later than it could.
const marksPerLookback = 16

// withMark returns the marks with one for a key that the cursor has just reached.
func withMark(marks []Mark, key Point, now time.Time, lookback time.Duration) []Mark {
	marks = slices.Clone(marks)
	last := len(marks) - 1
	if last >= 0 && now.Before(marks[last].ReplaceableUntil) {
		marks[last].Key = key
		marks[last].At = now
		return marks
	}
	return append(marks, Mark{Key: key, At: now, ReplaceableUntil: now.Add(lookback / marksPerLookback)})
}
