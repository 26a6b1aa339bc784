package cursor

import (
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

const day = 24 * time.Hour

// Key is a dataset's key column.
//
// Every value of a key has a rank, an int64 by which fingerprints are stored and dropped. An
// integer or a time is its own rank. Only the source knows how other keys are ordered, so it is
// asked for them in order, and they are numbered as they come: "ant", "Bee" and "cat" get 1, 2 and 3.
type Key struct {
	drivers.Column
	// unit is the time that one step of rank stands for, or 0 if the key is not a time.
	unit time.Duration
}

// NewKey returns the Key in a column. as says whether an integer column holds seconds or milliseconds since the epoch.
func NewKey(column drivers.Column, as drivers.CursorType) Key {
	key := Key{Column: column}
	switch {
	case column.Type == pgcopy.Date:
		key.unit = day
	case column.Type.IsTime():
		key.unit = time.Microsecond
	case column.Type.IsInteger() && as == drivers.CursorEpochSeconds:
		key.unit = time.Second
	case column.Type.IsInteger() && as == drivers.CursorEpochMillis:
		key.unit = time.Millisecond
	}
	return key
}

// IsTime reports whether the key's values are times.
func (k Key) IsTime() bool { return k.unit != 0 }

// IsOwnRank reports whether the key is an integer or a time.
func (k Key) IsOwnRank() bool { return k.Type.IsInteger() || k.Type.IsTime() }

func (k Key) isNumber() bool {
	base := k.Type.Base()
	return base == pgcopy.Numeric || base == pgcopy.Float4 || base == pgcopy.Float8
}

// Parse reads a value of the key as a user writes it.
func (k Key) Parse(text string) (Point, error) {
	value := drivers.Value{Type: k.Type.Base(), Text: text}
	if k.IsTime() {
		t, err := value.Time()
		switch {
		case err == nil && k.Type.IsTime():
			return Point{Value: drivers.TimeValue(k.Type, t), Rank: k.rankAt(t)}, nil
		case err == nil:
			return k.At(t), nil
		case k.Type.IsTime():
			return Point{}, err
		}
	}
	arg, err := value.Arg()
	_, isNumber := new(big.Float).SetString(text)
	if err != nil || k.isNumber() && !isNumber {
		return Point{}, fmt.Errorf("%q is not a value of the key %q, which is of type %s", text, k.Name, k.Type)
	}
	if rank, ok := arg.(int64); ok {
		return k.AtRank(rank), nil
	}
	return Point{Value: value}, nil
}

// At is the value of a time key at t, rounded down to the key's unit.
func (k Key) At(t time.Time) Point { return k.AtRank(k.rankAt(t)) }

// Time is the moment that a rank of a time key stands for.
func (k Key) Time(rank int64) time.Time {
	if k.Type.IsInteger() {
		return time.UnixMicro(rank * k.unit.Microseconds()).UTC()
	}
	return pgcopy.TimeOfMicros(rank * k.unit.Microseconds())
}

// ranksIn is how many ranks of a time key a duration spans, rounded up.
func (k Key) ranksIn(d time.Duration) int64 { return int64((d + k.unit - 1) / k.unit) }

// rankAt is the rank of a time key at t, rounded down.
func (k Key) rankAt(t time.Time) int64 {
	if k.Type.IsInteger() {
		return floorDiv(t.UnixMicro(), k.unit.Microseconds())
	}
	return floorDiv(pgcopy.Micros(t), k.unit.Microseconds())
}

// AtRank is the Point of a key that is its own rank. It has no Value if it is
// a time outside the years 1 to 9999, which not every source can be asked about.
func (k Key) AtRank(rank int64) Point {
	if k.Type.IsInteger() {
		return Point{Value: drivers.IntValue(rank), Rank: rank}
	}
	if rank < k.rankAt(earliest) || rank > k.rankAt(latest) {
		return Point{Rank: rank}
	}
	return Point{Value: drivers.TimeValue(k.Type, k.Time(rank)), Rank: rank}
}

var (
	earliest = time.Date(1, 1, 2, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
)

// decode is the value of an encoded key, with the nanoseconds that were cut from it.
func (k Key) decode(encoded []byte, nanos int) drivers.Value {
	if k.IsOwnRank() {
		rank := pgcopy.Integer(encoded)
		if nanos != 0 {
			return drivers.TimeValue(k.Type, pgcopy.TimeOfMicros(rank).Add(time.Duration(nanos)))
		}
		if value := k.AtRank(rank).Value; !value.IsZero() {
			return value
		}
	}
	return drivers.Value{Type: k.Type.Base(), Text: pgcopy.Format(k.Type, encoded)}
}

// compare orders keys that have no collation.
func (k Key) compare(a, b drivers.Value) int {
	if k.isNumber() {
		x, xOK := new(big.Rat).SetString(a.Text)
		y, yOK := new(big.Rat).SetString(b.Text)
		if xOK && yOK {
			return x.Cmp(y)
		}
	}
	return strings.Compare(a.Text, b.Text)
}

// inRange reports whether an encoded key that has no collation lies in the range that starts at a point.
func (k Key) inRange(encoded []byte, from *Point) bool {
	if k.IsOwnRank() {
		return pgcopy.Integer(encoded) >= from.firstRank()
	}
	return k.valueInRange(k.decode(encoded, 0), from)
}

// IsAbove reports whether an encoded key is higher than a point. It orders text by its bytes, which the source may not.
func (k Key) IsAbove(encoded []byte, point Point) bool {
	point.Exclusive = true
	return k.inRange(encoded, &point)
}

// valueInRange is inRange for a decoded key that is not its own rank.
func (k Key) valueInRange(value drivers.Value, from *Point) bool {
	if from == nil {
		return true
	}
	order := k.compare(value, from.Value)
	return order > 0 || order == 0 && !from.Exclusive
}

// lowerOf returns the lower of two points, or nil if either is nil. The key must have no collation.
func (k Key) lowerOf(a, b *Point) *Point {
	switch {
	case a == nil || b == nil:
		return nil
	case k.IsOwnRank() && b.firstRank() < a.firstRank():
		return b
	case !k.IsOwnRank() && !k.valueInRange(b.Value, a):
		return b
	default:
		return a
	}
}

// Low returns the lower bound for a query of the keys from a point on, or nil for no bound. If the point cannot be
// expressed exactly, the bound lets in more keys, never fewer.
func (k Key) Low(from *Point) *drivers.Bound {
	if from == nil {
		return nil
	}
	if !k.IsOwnRank() {
		return &drivers.Bound{Value: from.Value, Inclusive: !from.Exclusive}
	}
	rank := from.firstRank()
	if k.Type.IsTime() {
		rank = min(rank, k.rankAt(latest))
	}
	if value := k.AtRank(rank).Value; !value.IsZero() {
		return &drivers.Bound{Value: value, Inclusive: true}
	}
	return nil
}

// high returns the upper bound for a query of the keys up to a point, or nil for no bound. Like Low, it may let in more
// keys, never fewer.
func (k Key) high(to *Point) *drivers.Bound {
	if !k.IsOwnRank() {
		return &drivers.Bound{Value: to.Value, Inclusive: true}
	}
	if value := k.AtRank(to.Rank + 1).Value; to.Rank < math.MaxInt64 && !value.IsZero() {
		return &drivers.Bound{Value: value}
	}
	return nil
}

// below returns the value of {{cursor_value}} with which a query that says "> {{cursor_value}}" reads the keys from a
// point on. For the id 7, that is 6. It returns the zero Value if only the lowest value of the type would do.
func (k Key) below(from *Point) drivers.Value {
	switch {
	case from == nil:
		return drivers.Value{}
	case !from.Before.IsZero():
		return from.Before
	case from.Exclusive && !from.Value.IsZero():
		return from.Value
	case k.IsOwnRank() && from.Rank > math.MinInt64:
		if low := k.Low(&Point{Rank: from.Rank - 1}); low != nil {
			return low.Value
		}
	}
	return drivers.Value{}
}

func floorDiv(n, by int64) int64 {
	if n%by < 0 {
		return n/by - 1
	}
	return n / by
}
