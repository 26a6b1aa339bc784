package mysql

import (
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/mysql/codec"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/drivers/sqlsource"
)

var quote = sqlsource.QuoteWith("`", "`")

var dialect = sqlsource.Dialect{
	Syntax:     sqlsource.Syntax{Backslash: `'"`, Backticks: true, HashComments: true, SpaceAfterDashes: true, Parameter: "?"},
	Quote:      quote,
	Verbs:      []string{"show"},
	NullsFirst: true,
	// MySQL may take a bare parameter's type from its place, and so cut the date from a time given to SUBTIME.
	Placeholder: func(_ int, value drivers.Value) (string, bool, error) {
		if value.Type == pgcopy.Timestamp || value.Type == pgcopy.Timestamptz {
			return "cast(? as datetime(6))", true, nil
		}
		return "?", true, nil
	},
	OverflowsSilently: func(drivers.Value) bool { return true },
	Extremes: func(column drivers.Column) (lowest, highest drivers.Value) {
		lowest, highest = sqlsource.DefaultExtremes(column)
		if column.Type.IsTime() {
			// The first day of the year 1 is a common value, and must lie above it.
			lowest = drivers.TimeValue(column.Type, time.Time{}.AddDate(0, 0, -1))
		}
		return lowest, highest
	},
	Compare: func(c sqlsource.Comparison) string {
		if c.Column.Native == spatial {
			c.Value = codec.StoredGeometry(c.Value)
		}
		return sqlsource.InMicroseconds(c)
	},
	Select: func(name string, column drivers.Column) string {
		// The server sends a BIT now as bits and now as digits, and does not say which.
		if column.Native == "bit" {
			return "cast(" + name + " as unsigned)"
		}
		return ""
	},
	Order: func(name string, column drivers.Column) string {
		// These sort by their place in the type, but compare as text.
		if column.Native == "enum" || column.Native == "set" {
			return "concat(" + name + ")"
		}
		return ""
	},
	Tiebreak: func(name string, column drivers.Column) string {
		if column.Type.IsText() || column.Type == pgcopy.JSONB {
			return "sha2(" + name + ", 256)"
		}
		return ""
	},
	// The zero date is delivered as NULL. In strict mode it cannot be written in a comparison.
	IsNull: func(name string, column drivers.Column) string {
		switch column.Type {
		case pgcopy.Date, pgcopy.Timestamp:
			return name + " is null or " + name + " < '0001-01-01'"
		case pgcopy.Timestamptz:
			return name + " is null or " + name + " < '1970-01-01 00:00:01'"
		}
		return ""
	},
}
