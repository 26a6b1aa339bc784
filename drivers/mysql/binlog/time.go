package binlog

import (
	"github.com/rowmill/rowmill/drivers/mysql/codec"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// microsPerUnit is the worth of a fraction's last digit, by the fraction's size in bytes.
var microsPerUnit = [4]uint64{0, 10_000, 100, 1}

func micros(fraction []byte) uint64 { return bigEndian(fraction) * microsPerUnit[len(fraction)] }

func appendDate(b *pgcopy.Buffer, v []byte) bool {
	n := littleEndian(v)
	m := codec.Moment{Year: uint16(n >> 9), Month: byte(n >> 5 & 15), Day: byte(n & 31)}
	m.AppendDate(b)
	return true
}

// unpackMoment reads 17 bits that count thirteen months to a year, 5 of the day, 5 of the hour, and 6 each of the minute and second.
func unpackMoment(n, micros uint64) codec.Moment {
	months := n >> 22 & (1<<17 - 1)
	return codec.Moment{
		Year: uint16(months / 13), Month: byte(months % 13), Day: byte(n >> 17 & 31),
		Hour: byte(n >> 12 & 31), Minute: byte(n >> 6 & 63), Second: byte(n & 63), Micros: uint32(micros),
	}
}

func appendDatetime(b *pgcopy.Buffer, v []byte) bool {
	m := unpackMoment(bigEndian(v[:5]), micros(v[5:]))
	m.AppendDatetime(b)
	return true
}

func appendTimestamp(b *pgcopy.Buffer, v []byte) bool {
	if sinceEpoch := int64(bigEndian(v[:4])*1e6 + micros(v[4:])); sinceEpoch == 0 {
		b.Null()
	} else {
		b.Int8(sinceEpoch - pgcopy.EpochMicros)
	}
	return true
}

// unpackClock reads 10 bits of the hour, and 6 each of the minute and second.
func unpackClock(n uint64) (hours, minutes, seconds uint64) {
	return n >> 12 & 1023, n >> 6 & 63, n & 63
}

// appendTime reads one signed number, stored with half its range added, whose last bytes are the fraction.
func appendTime(b *pgcopy.Buffer, v []byte) bool {
	n, sign := int64(bigEndian(v))-1<<(8*len(v)-1), int64(1)
	if n < 0 {
		n, sign = -n, -1
	}
	fractionSize := len(v) - 3
	hours, minutes, seconds := unpackClock(uint64(n) >> (8 * fractionSize))
	fraction := uint64(n) & (1<<(8*fractionSize) - 1) * microsPerUnit[fractionSize]
	b.Interval(0, 0, sign*int64((hours*3600+minutes*60+seconds)*1e6+fraction))
	return true
}

// isCurrent reports whether the end of a row's version is the last time that a TIMESTAMP holds, which MariaDB 11.5 moved.
func isCurrent(rowEnd []byte) bool {
	return len(rowEnd) == 7 && bigEndian(rowEnd[:4])<<1&0xffffffff == 0xfffffffe && micros(rowEnd[4:]) == 999_999
}
