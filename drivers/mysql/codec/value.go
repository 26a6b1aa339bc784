package codec

import (
	"fmt"
	"math"
	"strconv"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// AppendInteger appends a 64-bit integer as a boolean, an integer or a numeric.
func AppendInteger(b *pgcopy.Buffer, to pgcopy.Type, bits uint64, unsigned bool) {
	n := int64(bits)
	if !unsigned || bits <= math.MaxInt64 {
		switch {
		case to == pgcopy.Int8:
			b.Int8(n)
			return
		case to == pgcopy.Int4 && n == int64(int32(n)):
			b.Int4(int32(n))
			return
		case to == pgcopy.Int2 && n == int64(int16(n)):
			b.Int2(int16(n))
			return
		case to == pgcopy.Bool && bits <= 1:
			b.Bool(bits == 1)
			return
		}
	}
	var room [20]byte
	var digits []byte
	if unsigned {
		digits = strconv.AppendUint(room[:0], bits, 10)
	} else {
		digits = strconv.AppendInt(room[:0], n, 10)
	}
	if to.IsInteger() || to == pgcopy.Bool {
		b.Bad("does not fit in a "+string(to), string(digits))
	} else {
		b.Numeric(digits)
	}
}

// MicrosPerDay is the length of a day in microseconds.
const MicrosPerDay = 86_400e6

// Moment is a date and time as the server keeps it. It may be the zero date, which is NULL, or a day that does not exist, which is a bad value.
type Moment struct {
	Year                             uint16
	Month, Day, Hour, Minute, Second byte
	Micros                           uint32
}

// AppendDate appends the moment's day.
func (m *Moment) AppendDate(b *pgcopy.Buffer) {
	if days, ok := pgcopy.Days(int(m.Year), int(m.Month), int(m.Day)); ok {
		b.Int4(days)
	} else {
		m.appendUnreal(b)
	}
}

// AppendDatetime appends the moment as a timestamp.
func (m *Moment) AppendDatetime(b *pgcopy.Buffer) {
	if days, ok := pgcopy.Days(int(m.Year), int(m.Month), int(m.Day)); ok {
		b.Int8(int64(days)*MicrosPerDay + (int64(m.Hour)*3600+int64(m.Minute)*60+int64(m.Second))*1e6 + int64(m.Micros))
	} else {
		m.appendUnreal(b)
	}
}

func (m *Moment) appendUnreal(b *pgcopy.Buffer) {
	if *m == (Moment{}) {
		b.Null()
		return
	}
	b.Bad("is not a real date", fmt.Sprintf("%04d-%02d-%02d %02d:%02d:%02d", m.Year, m.Month, m.Day, m.Hour, m.Minute, m.Second))
}
