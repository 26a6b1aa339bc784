package mysql

import (
	"encoding/binary"
	"fmt"

	"github.com/rowmill/rowmill/drivers/mysql/codec"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// decoder appends the values of one column of the binary protocol.
type decoder struct {
	// size is 0 for a value that starts with its length.
	size   int
	append func(*pgcopy.Buffer, []byte)
}

func (d definition) decoder(to pgcopy.Type) decoder {
	if integer, ok := integers[d.kind]; ok {
		return decoder{integer.size, integerDecoder(integer.size, d.unsigned(), to)}
	}
	switch {
	case d.kind == typeBit:
		return decoder{0, func(b *pgcopy.Buffer, v []byte) {
			b.Bad("is a BIT that was not there when the query was described", fmt.Sprintf("%x", v))
		}}
	case d.kind == typeGeometry:
		return decoder{0, codec.AppendGeometry}
	case to == pgcopy.Float4:
		return decoder{4, func(b *pgcopy.Buffer, v []byte) { b.Int4(int32(binary.LittleEndian.Uint32(v))) }}
	case to == pgcopy.Float8:
		return decoder{8, func(b *pgcopy.Buffer, v []byte) { b.Int8(int64(binary.LittleEndian.Uint64(v))) }}
	case to == pgcopy.Date:
		return decoder{0, appendDate}
	case to.IsTime():
		return decoder{0, appendDatetime}
	case to == pgcopy.Interval:
		return decoder{0, appendTime}
	case to.Base() == pgcopy.Numeric:
		return decoder{0, (*pgcopy.Buffer).Numeric}
	case to == pgcopy.JSONB:
		return decoder{0, (*pgcopy.Buffer).JSONB}
	case to == pgcopy.Bytea:
		return decoder{0, (*pgcopy.Buffer).Raw}
	}
	return decoder{0, (*pgcopy.Buffer).Text}
}

func integerDecoder(size int, unsigned bool, to pgcopy.Type) func(*pgcopy.Buffer, []byte) {
	little := binary.LittleEndian
	switch {
	case !unsigned && size == 8 && to == pgcopy.Int8:
		return func(b *pgcopy.Buffer, v []byte) { b.Int8(int64(little.Uint64(v))) }
	case !unsigned && size == 4 && to == pgcopy.Int4:
		return func(b *pgcopy.Buffer, v []byte) { b.Int4(int32(little.Uint32(v))) }
	case !unsigned && size == 2 && to == pgcopy.Int2:
		return func(b *pgcopy.Buffer, v []byte) { b.Int2(int16(little.Uint16(v))) }
	case !unsigned && size == 1 && to == pgcopy.Int2:
		return func(b *pgcopy.Buffer, v []byte) { b.Int2(int16(int8(v[0]))) }
	}
	spare := 64 - 8*size
	return func(b *pgcopy.Buffer, v []byte) {
		n := (&codec.Fields{Rest: v}).Number(size)
		if !unsigned {
			n = uint64(int64(n<<spare) >> spare)
		}
		codec.AppendInteger(b, to, n, unsigned)
	}
}

// moment reads a date and time, whose trailing zeros the server leaves out.
func moment(v []byte) codec.Moment {
	m := new([11]byte)
	if len(v) >= len(m) {
		m = (*[11]byte)(v)
	} else {
		copy(m[:], v)
	}
	little := binary.LittleEndian
	return codec.Moment{Year: little.Uint16(m[:]), Month: m[2], Day: m[3], Hour: m[4], Minute: m[5], Second: m[6], Micros: little.Uint32(m[7:])}
}

func appendDate(b *pgcopy.Buffer, v []byte) {
	m := moment(v)
	m.AppendDate(b)
}

func appendDatetime(b *pgcopy.Buffer, v []byte) {
	m := moment(v)
	m.AppendDatetime(b)
}

func appendTime(b *pgcopy.Buffer, v []byte) {
	var t [12]byte
	copy(t[:], v)
	days, fraction := binary.LittleEndian.Uint32(t[1:]), binary.LittleEndian.Uint32(t[8:])
	micros := int64(days)*codec.MicrosPerDay + (int64(t[5])*3600+int64(t[6])*60+int64(t[7]))*1e6 + int64(fraction)
	if negative := t[0] == 1; negative {
		micros = -micros
	}
	b.Interval(0, 0, micros)
}
