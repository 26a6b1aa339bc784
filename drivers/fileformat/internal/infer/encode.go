package infer

import (
	"strconv"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Encoder appends a value that is written as text, and is not empty.
type Encoder func(*pgcopy.Buffer, []byte)

// Encoder returns the Encoder of the column, and the type that it writes: the wanted one if it can, or else the column's own.
func (r Reading) Encoder(wanted pgcopy.Type) (Encoder, pgcopy.Type) {
	as := r.Type
	switch {
	case wanted == pgcopy.Text, r.Doubt != nil:
		as = pgcopy.Text
	case r.Type == "":
		return misfit, wanted
	case wanted == pgcopy.Numeric, wanted == pgcopy.Timestamp:
		as = wanted
	}
	switch as {
	case pgcopy.Text:
		return (*pgcopy.Buffer).Text, as
	case pgcopy.Int8:
		return r.encodeInteger, as
	case pgcopy.Numeric:
		return r.numericEncoder(), as
	case pgcopy.Date, pgcopy.Timestamp, pgcopy.Timestamptz:
		return r.momentEncoder(as), as
	case pgcopy.Time:
		return encodeTime, as
	default:
		return encodeBoolean, as
	}
}

// misfit appends a value that is not of its column's type. That is either spaces, or in a row that was left out of the survey.
func misfit(b *pgcopy.Buffer, text []byte) {
	if len(trim(text)) == 0 {
		b.Null()
	} else {
		b.Bad("is not of its column's type", string(text))
	}
}

func (r *Reading) encodeInteger(b *pgcopy.Buffer, text []byte) {
	if n, ok := shortInteger(text); ok {
		b.Int8(n)
		return
	}
	var room [32]byte
	mark := r.decimalMark()
	found, _ := readNumber(trim(text), mark)
	if n, err := strconv.ParseInt(string(appendPlain(room[:0], text, mark)), 10, 64); err == nil && found&isBigint != 0 {
		b.Int8(n)
	} else {
		misfit(b, text)
	}
}

func (r *Reading) decimalMark() byte {
	if r.mark == 0 {
		return '.'
	}
	return r.mark
}

func (r *Reading) numericEncoder() Encoder {
	var plain []byte
	return func(b *pgcopy.Buffer, text []byte) {
		switch text = trim(text); {
		case len(text) == 0:
			b.Null()
		case r.mark == 0:
			b.Numeric(text)
		default:
			if found, _ := readNumber(text, r.mark); found == 0 {
				misfit(b, text)
				return
			}
			plain = appendPlain(plain[:0], text, r.mark)
			b.Numeric(plain)
		}
	}
}

func (r *Reading) momentEncoder(as pgcopy.Type) Encoder {
	isDate, hasZone := as == pgcopy.Date, as == pgcopy.Timestamptz
	return func(b *pgcopy.Buffer, text []byte) {
		var m moment
		switch {
		case !r.format.readOrInfer(&m, trim(text)), m.orders&r.order == 0, m.shortYear, m.hasZone != hasZone, isDate && m.hasClock:
			misfit(b, text)
		case isDate:
			b.Int4(m.days(r.order))
		default:
			b.Int8(int64(m.days(r.order))*microsPerDay + m.micros)
		}
	}
}

func encodeTime(b *pgcopy.Buffer, text []byte) {
	if micros, ok := timeOfDay(trim(text)); ok {
		b.Int8(micros)
	} else {
		misfit(b, text)
	}
}

func encodeBoolean(b *pgcopy.Buffer, text []byte) {
	if value, ok := boolean(trim(text)); ok {
		b.Bool(value)
	} else {
		misfit(b, text)
	}
}
