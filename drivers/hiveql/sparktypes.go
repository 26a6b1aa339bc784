package hiveql

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Postgres counts from the year 2000, and Spark from 1970. Its limits are given as Spark counts.
const (
	firstDay   = -2_440_588
	lastDay    = 2_145_042_905
	firstMicro = firstDay * 86_400_000_000
)

const beyondPostgres = "is outside the years that Postgres holds"

// toJSON keeps the NULL fields and the microseconds that to_json would drop.
const toJSON = `to_json(%s, map('ignoreNullFields', 'false', ` +
	`'timestampFormat', 'yyyy-MM-dd\047T\047HH:mm:ss.SSSSSSXXX', 'timestampNTZFormat', 'yyyy-MM-dd\047T\047HH:mm:ss.SSSSSS'))`

// sparkField chooses a column's Postgres type by its Native one. The conversion is a
// format for the SQL that makes it a boolean, a bigint, a double, a string or bytes.
func sparkField(column drivers.Column) (field Field, conversion string, err error) {
	const bigint = "cast(%s as bigint)"
	native := column.Native
	switch name := native[:strings.IndexAny(native+"(", "(< ")]; {
	case name == "boolean":
		field, conversion = Plain(pgcopy.Bool), "%s"
	case name == "tinyint", name == "smallint":
		field, conversion = Plain(pgcopy.Int2), bigint
	case name == "int":
		field, conversion = Plain(pgcopy.Int4), bigint
	case name == "bigint":
		field, conversion = Plain(pgcopy.Int8), bigint
	case name == "float":
		field, conversion = Plain(pgcopy.Float4), "cast(%s as double)"
	case name == "double":
		field, conversion = Plain(pgcopy.Float8), "cast(%s as double)"
	case name == "decimal":
		field, conversion = Plain(pgcopy.Numeric+pgcopy.Type(native[len(name):])), "cast(%s as string)"
	case name == "binary":
		field, conversion = Plain(pgcopy.Bytea), "%s"
	case name == "date":
		field, conversion = counted(pgcopy.Date, appendDays), "cast(unix_date(%s) as bigint)"
	case name == "timestamp":
		field, conversion = counted(pgcopy.Timestamptz, appendMicros), "unix_micros(%s)"
	case name == "timestamp_ntz":
		field, conversion = counted(pgcopy.Timestamp, appendMicros), "unix_micros(cast(%s as timestamp_ltz))"
	case strings.HasPrefix(native, "interval year"), native == "interval month":
		field, conversion = counted(pgcopy.Interval, appendMonths), "cast(cast(%s as interval month) as bigint)"
	case strings.HasPrefix(native, "interval "):
		field, conversion = counted(pgcopy.Interval, DayTime), "cast(cast(cast(%s as interval second) as decimal(19,6)) * 1000000 as bigint)"
	case name == "array", name == "map", name == "struct", name == "variant":
		field, conversion, err = Plain(pgcopy.JSONB), toJSON, checkMapKeys(column)
	default:
		field, conversion = Plain(pgcopy.Text), "cast(cast(%s as string) as binary)"
	}
	field.Name, field.Native = column.Name, native
	return field, conversion, err
}

// checkMapKeys refuses the maps whose keys to_json would write as Spark holds them in memory.
func checkMapKeys(column drivers.Column) error {
	for _, key := range []string{"date", "time", "interval", "binary", "array", "struct"} {
		if strings.Contains(column.Native, "map<"+key) {
			return fmt.Errorf("column %q is a %s, and JSON has no such keys; use a query that passes the map through map_entries", column.Name, column.Native)
		}
	}
	return nil
}

func counted(as pgcopy.Type, add func(*pgcopy.Buffer, int64)) Field {
	return Field{Column: drivers.Column{Type: as}, Int: add}
}

func appendDays(b *pgcopy.Buffer, days int64) {
	if days < firstDay || days > lastDay {
		b.Bad(beyondPostgres, strconv.FormatInt(days, 10)+" days from 1970")
	} else {
		b.Int4(int32(days - pgcopy.EpochDays))
	}
}

func appendMicros(b *pgcopy.Buffer, micros int64) {
	if micros < firstMicro {
		b.Bad(beyondPostgres, strconv.FormatInt(micros, 10)+" microseconds from 1970")
	} else {
		b.Int8(micros - pgcopy.EpochMicros)
	}
}

func appendMonths(b *pgcopy.Buffer, months int64) { b.Interval(int32(months), 0, 0) }
