package pgcopy

import (
	"encoding/binary"
	"time"
)

const (
	// epoch is the start of the year 2000, from which Postgres counts, in Unix seconds.
	epoch         = 946_684_800
	secondsPerDay = 86_400
	// EpochMicros and EpochDays are the same moment in microseconds and in days since 1970.
	EpochMicros = epoch * 1_000_000
	EpochDays   = epoch / secondsPerDay
)

// Micros is t as Postgres counts it, rounded down to the microsecond.
func Micros(t time.Time) int64 { return (t.Unix()-epoch)*1e6 + int64(t.Nanosecond()/1000) }

// TimeOfMicros is the inverse of Micros, in UTC.
func TimeOfMicros(micros int64) time.Time {
	return time.Unix(micros/1e6+epoch, micros%1e6*1000).UTC()
}

// Timestamptz appends the instant t, rounded down to the microsecond.
func (b *Buffer) Timestamptz(t time.Time) {
	if nanos := t.Nanosecond() % 1000; nanos != 0 {
		b.Remainders = append(b.Remainders, Remainder{Offset: len(b.Data), Nanos: nanos})
	}
	b.Int8(Micros(t))
}

// Timestamp appends what the clock reads at t in t's own zone, rounded down to the microsecond.
func (b *Buffer) Timestamp(t time.Time) { b.Timestamptz(wallClock(t)) }

// Date appends the day on which t falls in t's own zone.
func (b *Buffer) Date(t time.Time) {
	seconds := wallClock(t).Unix() - epoch
	if seconds < 0 {
		seconds -= secondsPerDay - 1
	}
	b.Int4(int32(seconds / secondsPerDay))
}

// Time appends a time of day, rounded down to the microsecond.
func (b *Buffer) Time(sinceMidnight time.Duration) { b.Int8(sinceMidnight.Microseconds()) }

// Interval appends an interval.
func (b *Buffer) Interval(months, days int32, micros int64) {
	b.length(16)
	b.Data = binary.BigEndian.AppendUint64(b.Data, uint64(micros))
	b.Data = binary.BigEndian.AppendUint32(b.Data, uint32(days))
	b.Data = binary.BigEndian.AppendUint32(b.Data, uint32(months))
}

func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.Add(time.Duration(offset) * time.Second)
}

// Days is a date of the year 1 or later as Postgres counts it. It reports false for a day that the calendar lacks.
func Days(year, month, day int) (int32, bool) {
	if year < 1 || month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	if day > 28 && time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Day() != day {
		return 0, false
	}
	// Years that start in March have their leap day last.
	if month < 3 {
		year, month = year-1, month+12
	}
	const march0000 = -730_425
	return int32(march0000 + year*365 + year/4 - year/100 + year/400 + (153*(month-3)+2)/5 + day - 1), true
}
