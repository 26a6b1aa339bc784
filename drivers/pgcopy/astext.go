package pgcopy

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/google/uuid"
)

// AppendText appends a non-NULL binary value as Postgres writes it when it is cast to text, in UTC and the ISO style. It is exact for
// text, numbers other than floats, booleans, UUIDs, bytes, dates, times and timestamps. A float is as AppendFloat writes it.
// Format writes the rest, far more slowly, in a form that Postgres reads as the same value.
func AppendText(text []byte, t Type, value []byte) []byte {
	switch base := t.Base(); {
	case t.isArray():
		return append(text, formatArray(t, value, func(element Type, value []byte) string { return string(AppendText(nil, element, value)) })...)
	case base == Char:
		return append(text, bytes.TrimRight(value, " ")...)
	case t.IsText():
		return append(text, value...)
	case t.IsInteger():
		return strconv.AppendInt(text, Integer(value), 10)
	case t == Bool:
		return strconv.AppendBool(text, value[0] != 0)
	case base == Numeric && binary.BigEndian.Uint16(value[4:])&numericSpecial == 0:
		return appendNumeric(text, value)
	case t == Float4, t == Float8:
		return AppendFloat(text, Float(value), 8*len(value))
	case t == Bytea:
		return hex.AppendEncode(append(text, hexPrefix...), value)
	case t == UUID:
		return append(text, uuid.UUID(value).String()...)
	case t == Date && Integer(value) != math.MaxInt32 && Integer(value) != math.MinInt32:
		return appendMoment(text, time.Date(2000, time.January, 1+int(Integer(value)), 0, 0, 0, 0, time.UTC), "-01-02", "")
	case base == Time && TimeOfMicros(Integer(value)).Day() == 1:
		return TimeOfMicros(Integer(value)).AppendFormat(text, clockLayout)
	case base == Time:
		return append(text, "24:00:00"...)
	case base == Timestamp && isFinite(value):
		return appendTimestamp(text, value, "")
	case base == Timestamptz && isFinite(value):
		return appendTimestamp(text, value, "+00")
	default:
		return append(text, Format(t, value)...)
	}
}

// Float decodes a real or a double precision.
func Float(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(binary.BigEndian.Uint32(value)))
	}
	return math.Float64frombits(binary.BigEndian.Uint64(value))
}

// AppendFloat writes the fewest digits that read back as a float of so many bits. Only a very large or small one has an exponent.
func AppendFloat(text []byte, v float64, bits int) []byte {
	switch size := math.Abs(v); {
	case math.IsInf(v, 1):
		return append(text, "Infinity"...)
	case math.IsInf(v, -1):
		return append(text, "-Infinity"...)
	case size >= 1e21 || size < 1e-20 && size > 0:
		return strconv.AppendFloat(text, v, 'e', -1, bits)
	default:
		return strconv.AppendFloat(text, v, 'f', -1, bits)
	}
}

const clockLayout = "15:04:05.999999"

func appendTimestamp(text, value []byte, zone string) []byte {
	return appendMoment(text, TimeOfMicros(Integer(value)), "-01-02 "+clockLayout, zone)
}

// appendMoment writes a year, and then the rest in a layout of package time.
func appendMoment(text []byte, at time.Time, afterYear, zone string) []byte {
	if at.Year() > 0 {
		return append(at.AppendFormat(at.AppendFormat(text, "2006"), afterYear), zone...)
	}
	// Go's year 0 is 1 BC.
	return fmt.Appendf(text, "%04d%s%s BC", 1-at.Year(), at.Format(afterYear), zone)
}

func isFinite(timestamp []byte) bool {
	micros := Integer(timestamp)
	return micros != math.MaxInt64 && micros != math.MinInt64
}

// numericSpecial is the bit of a numeric's sign that NaN and the infinities have.
const numericSpecial = 0x8000

// appendNumeric writes a finite numeric, whose digits are in base 10,000.
func appendNumeric(text, value []byte) []byte {
	field := func(i int) int { return int(int16(binary.BigEndian.Uint16(value[2*i:]))) }
	count, weight, sign, scale := field(0), field(1), field(2), field(3)
	digit := func(power int) int {
		if i := weight - power; i >= 0 && i < count {
			return field(4 + i)
		}
		return 0
	}
	if sign != 0 {
		text = append(text, '-')
	}
	text = strconv.AppendInt(text, int64(digit(max(weight, 0))), 10)
	for power := weight - 1; power >= 0; power-- {
		text = fmt.Appendf(text, "%04d", digit(power))
	}
	if scale == 0 {
		return text
	}
	text = append(text, '.')
	end := len(text) + scale
	for power := -1; len(text) < end; power-- {
		text = fmt.Appendf(text, "%04d", digit(power))
	}
	return text[:end]
}
