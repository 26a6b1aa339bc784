package fileformat

import (
	"strconv"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// widened returns an encoder that writes another's values as a type that widest has chosen for them.
func widened(encode tabular.Encoder, from, to pgcopy.Type) tabular.Encoder {
	if from == to || from.Base() == to {
		return encode
	}
	convert := converter(from, to)
	var narrow pgcopy.Buffer
	return func(b *pgcopy.Buffer) {
		narrow.Reset()
		encode(&narrow)
		for _, bad := range narrow.BadValues {
			b.BadNext(bad.Reason, bad.Value)
		}
		if value, _ := pgcopy.Row(narrow.Data).At(0); value == nil {
			b.Null()
		} else {
			convert(b, value)
		}
	}
}

// converter returns what appends a binary value of one type as another.
func converter(from, to pgcopy.Type) func(b *pgcopy.Buffer, value []byte) {
	var text []byte
	switch {
	case to == pgcopy.Int8:
		return func(b *pgcopy.Buffer, value []byte) { b.Int8(pgcopy.Integer(value)) }
	case to == pgcopy.Int4:
		return func(b *pgcopy.Buffer, value []byte) { b.Int4(int32(pgcopy.Integer(value))) }
	case to == pgcopy.Float8 && from.IsInteger():
		return integerAsFloat
	case to == pgcopy.Float8:
		return func(b *pgcopy.Buffer, value []byte) { b.Float8(pgcopy.Float(value)) }
	case to == pgcopy.Timestamp:
		return func(b *pgcopy.Buffer, value []byte) { b.Int8(pgcopy.Integer(value) * 86_400_000_000) }
	case to == pgcopy.Numeric:
		return func(b *pgcopy.Buffer, value []byte) {
			text = pgcopy.AppendText(text[:0], from, value)
			b.Numeric(text)
		}
	case to == pgcopy.JSONB:
		return func(b *pgcopy.Buffer, value []byte) {
			text = tabular.AppendJSON(text[:0], from, value)
			b.JSONB(text)
		}
	default:
		return func(b *pgcopy.Buffer, value []byte) {
			text = pgcopy.AppendText(text[:0], from, value)
			b.Text(text)
		}
	}
}

func integerAsFloat(b *pgcopy.Buffer, value []byte) {
	if n := pgcopy.Integer(value); n > 1<<53 || n < -1<<53 {
		b.Bad("has more digits than a double precision holds", strconv.FormatInt(n, 10))
	} else {
		b.Float8(float64(n))
	}
}
