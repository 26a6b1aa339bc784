package tabular

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Float decodes a real or a double precision.
func Float(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(binary.BigEndian.Uint32(value)))
	}
	return math.Float64frombits(binary.BigEndian.Uint64(value))
}

// AppendText is pgcopy.AppendText, made fit for every row of a file: it looks up no codec for the types that files have.
// A float gets the fewest digits that read back as it.
func AppendText(text []byte, t pgcopy.Type, value []byte) []byte {
	switch t {
	case pgcopy.Float4, pgcopy.Float8:
		return AppendFloat(text, Float(value), 8*len(value))
	case pgcopy.Date:
		if day := time.Date(2000, time.January, 1+int(pgcopy.Integer(value)), 0, 0, 0, 0, time.UTC); day.Year() > 0 {
			return day.AppendFormat(text, time.DateOnly)
		}
	case pgcopy.Time:
		if at := pgcopy.TimeOfMicros(pgcopy.Integer(value)); at.Day() == 1 {
			return at.AppendFormat(text, "15:04:05.999999")
		}
	case pgcopy.Bytea:
		return hex.AppendEncode(append(text, `\x`...), value)
	case pgcopy.UUID:
		return append(text, uuid.UUID(value).String()...)
	}
	return pgcopy.AppendText(text, t, value)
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

// AppendJSON writes a binary value as JSON: a boolean, a finite number or jsonb as it is, and anything else as a string.
func AppendJSON(json []byte, t pgcopy.Type, value []byte) []byte {
	text := value
	if t != pgcopy.Text {
		start := len(json)
		json = AppendText(json, t, value)
		isNumber := t.IsInteger() || t == pgcopy.Float4 || t == pgcopy.Float8 || t.Base() == pgcopy.Numeric
		if t == pgcopy.Bool || t == pgcopy.JSONB || isNumber && json[len(json)-1] <= '9' {
			return json
		}
		var room [64]byte
		json, text = json[:start], append(room[:0], json[start:]...)
	}
	json, _ = jsontext.AppendQuote(json, text) // Only invalid UTF-8 fails, which is no value of any type.
	return json
}
