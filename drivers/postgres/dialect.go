package postgres

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/drivers/pgversion"
	"github.com/rowmill/rowmill/drivers/sqlsource"
)

var quote = sqlsource.QuoteWith(`"`, `"`)

var dialect = sqlsource.Dialect{
	Syntax:      sqlsource.Syntax{EscapeStrings: true, DollarStrings: true, NestedComments: true, Parameter: "$"},
	Fold:        foldASCII,
	Placeholder: func(n int, _ drivers.Value) (string, bool, error) { return "$" + strconv.Itoa(n), true, nil },
	Verbs:       []string{"show"},
	Unnamed:     func(name string) bool { return name == "?column?" },
	Extremes:    extremes,
	Subset:      pgversion.Condition,
	Compare: func(c sqlsource.Comparison) string {
		if c.Column.Native == "money" {
			c.Name += "::numeric"
			return c.Plain()
		}
		return sqlsource.InMicroseconds(c)
	},
	Tiebreak: func(name string, column drivers.Column) string {
		if column.Type.IsInteger() || column.Type.IsTime() {
			return name
		}
		return name + `::text collate "C"`
	},
}

// foldASCII leaves other letters alone, as Postgres does.
func foldASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

func extremes(column drivers.Column) (lowest, highest drivers.Value) {
	switch t := column.Type.Base(); {
	case t.IsTime(), t == pgcopy.Float4, t == pgcopy.Float8:
		return drivers.Value{Type: t, Text: "-infinity"}, highest
	case t == pgcopy.Numeric:
		return drivers.Value{Type: t, Text: "-1e1000"}, highest
	case t == "pg_lsn":
		return drivers.Value{Type: t, Text: "0/0"}, highest
	}
	return sqlsource.DefaultExtremes(column)
}

// parameterOIDs has the types that a parameter keeps. Any other takes the type that its place calls for, as a string literal does.
var parameterOIDs = map[pgcopy.Type]uint32{
	pgcopy.Bool: pgtype.BoolOID, pgcopy.Float4: pgtype.Float4OID, pgcopy.Float8: pgtype.Float8OID, pgcopy.Numeric: pgtype.NumericOID,
	pgcopy.Date: pgtype.DateOID, pgcopy.Timestamp: pgtype.TimestampOID, pgcopy.Timestamptz: pgtype.TimestamptzOID,
}

// Parameters are values in the text form of the extended protocol, with their types.
func Parameters(values []drivers.Value) (texts [][]byte, oids []uint32) {
	texts, oids = make([][]byte, len(values)), make([]uint32, len(values))
	for i, value := range values {
		if value.IsZero() {
			continue
		}
		texts[i], oids[i] = []byte(value.Text), parameterOIDs[value.Type.Base()]
		switch {
		case value.Type.IsInteger():
			// Like a literal, it is an integer if it fits, which is what most functions take.
			oids[i] = pgtype.Int4OID
			if _, err := strconv.ParseInt(value.Text, 10, 32); err != nil {
				oids[i] = pgtype.Int8OID
			}
		case value.Type.IsTime():
			// The year that ISO 8601 calls 0 is 1 BC.
			digits, rest, _ := strings.Cut(strings.TrimPrefix(value.Text, "-"), "-")
			if year, err := strconv.Atoi(digits); err == nil && (year == 0 || value.Text[0] == '-') {
				texts[i] = fmt.Appendf(nil, "%04d-%s BC", year+1, rest)
			}
		}
	}
	return texts, oids
}
