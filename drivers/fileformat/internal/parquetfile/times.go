package parquetfile

import (
	"encoding/binary"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

const (
	day = 24 * time.Hour
	// Days since 1970: Postgres's first, the one that it counts from, and the first that is too late for a timestamp and for a date.
	firstDay, postgresEpoch, tooLateForTimestamp, tooLateForDate = -julianEpoch, 10_957, 106_762_940, 2_145_042_906
	// julianEpoch is the Julian day on which 1970 began.
	julianEpoch = 2_440_588

	outsideTheYears = "is outside the years that Postgres holds"
)

var units = map[schema.TimeUnitType]time.Duration{
	schema.TimeUnitMillis: time.Millisecond, schema.TimeUnitMicros: time.Microsecond, schema.TimeUnitNanos: time.Nanosecond,
}

func encodeDate(b *pgcopy.Buffer, days int32) {
	if days < firstDay || days >= tooLateForDate {
		b.Bad(outsideTheYears, strconv.Itoa(int(days))+" days after 1970-01-01")
	} else {
		b.Int4(days - postgresEpoch)
	}
}

func timeEncoder(unit time.Duration) func(*pgcopy.Buffer, int64) {
	last := int64(day / unit)
	return func(b *pgcopy.Buffer, v int64) {
		if v < 0 || v > last {
			b.Bad("is not a time of day", strconv.FormatInt(v, 10))
		} else {
			b.Time(unit * time.Duration(v))
		}
	}
}

func timestampEncoder(unit time.Duration) func(*pgcopy.Buffer, int64) {
	switch unit {
	case time.Millisecond:
		return func(b *pgcopy.Buffer, v int64) { encodeTimestamp(b, time.UnixMilli(v)) }
	case time.Microsecond:
		return func(b *pgcopy.Buffer, v int64) { encodeTimestamp(b, time.UnixMicro(v)) }
	default:
		return func(b *pgcopy.Buffer, v int64) { encodeTimestamp(b, time.Unix(0, v)) }
	}
}

func encodeTimestamp(b *pgcopy.Buffer, t time.Time) {
	const secondsPerDay = int64(day / time.Second)
	if t.Unix() < firstDay*secondsPerDay || t.Unix() >= tooLateForTimestamp*secondsPerDay {
		b.Bad(outsideTheYears, t.UTC().Format(time.RFC3339Nano))
	} else {
		b.Timestamptz(t)
	}
}

// encodeInt96 reads nanoseconds and a Julian day. Spark lets both go negative.
func encodeInt96(b *pgcopy.Buffer, v parquet.Int96) {
	nanos, julianDay := int64(binary.LittleEndian.Uint64(v[:])), int32(binary.LittleEndian.Uint32(v[8:]))
	encodeTimestamp(b, time.Unix((int64(julianDay)-julianEpoch)*int64(day/time.Second), nanos))
}
