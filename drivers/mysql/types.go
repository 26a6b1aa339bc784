package mysql

import (
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/mysql/codec"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// The protocol's column types.
const (
	typeDecimal, typeTiny, typeShort, typeLong, typeFloat, typeDouble, typeNull = 0, 1, 2, 3, 4, 5, 6
	typeTimestamp, typeLongLong, typeInt24, typeDate, typeTime, typeDatetime    = 7, 8, 9, 10, 11, 12
	typeYear, typeNewDate, typeBit, typeJSON, typeNewDecimal                    = 13, 14, 16, 245, 246
	typeBlob, typeVarString, typeGeometry                                       = 252, 253, 255
)

const (
	flagUnsigned, flagEnum, flagSet = 32, 256, 2048
	binaryCharset                   = 63
)

// spatial is the Native of every spatial type.
const spatial = "spatial"

// definition is a column as the server describes it.
type definition struct {
	name string
	// computed says that the column is an expression, whose declared size is only the server's guess.
	computed      bool
	kind          byte
	binary        bool
	flags         uint16
	length, scale int
}

func parseDefinition(packet []byte) (d definition, ok bool) {
	f := codec.Fields{Rest: packet}
	_, schema, _, table := f.Bytes(), f.Bytes(), f.Bytes(), f.Bytes()
	d.name, d.computed = string(f.Bytes()), len(schema) == 0 || len(table) == 0
	_, _ = f.Bytes(), f.Length()
	d.binary, d.length = f.Number(2) == binaryCharset, int(f.Number(4))
	d.kind, d.flags, d.scale = byte(f.Number(1)), uint16(f.Number(2)), int(f.Number(1))
	return d, !f.Short
}

func (d definition) unsigned() bool { return d.flags&flagUnsigned != 0 }

var unsigned64 = pgcopy.Decimal(20, 0)

var integers = map[byte]struct {
	native           string
	size             int
	signed, unsigned pgcopy.Type
}{
	typeTiny:     {"tinyint", 1, pgcopy.Int2, pgcopy.Int2},
	typeShort:    {"smallint", 2, pgcopy.Int2, pgcopy.Int4},
	typeYear:     {"year", 2, pgcopy.Int2, pgcopy.Int2},
	typeInt24:    {"mediumint", 4, pgcopy.Int4, pgcopy.Int4},
	typeLong:     {"int", 4, pgcopy.Int4, pgcopy.Int8},
	typeLongLong: {"bigint", 8, pgcopy.Int8, unsigned64},
}

var simpleTypes = map[byte]drivers.Column{
	typeFloat: {Type: pgcopy.Float4, Native: "float"}, typeDouble: {Type: pgcopy.Float8, Native: "double"},
	typeDate: {Type: pgcopy.Date, Native: "date"}, typeNewDate: {Type: pgcopy.Date, Native: "date"},
	typeDatetime: {Type: pgcopy.Timestamp, Native: "datetime"}, typeTimestamp: {Type: pgcopy.Timestamptz, Native: "timestamp"},
	typeTime: {Type: pgcopy.Interval, Native: "time"}, typeJSON: {Type: pgcopy.JSONB, Native: "json"},
	typeGeometry: {Type: pgcopy.Bytea, Native: spatial}, typeNull: {Type: pgcopy.Text, Native: "null"},
}

func (d definition) column() drivers.Column {
	column := func(t pgcopy.Type, native string) drivers.Column {
		return drivers.Column{Name: d.name, Type: t, Native: native}
	}
	integer, isInteger := integers[d.kind]
	switch simple, isSimple := simpleTypes[d.kind]; {
	case isSimple:
		return column(simple.Type, simple.Native)
	case isInteger && d.computed && d.kind != typeLongLong:
		return column(pgcopy.Int8, "bigint")
	case isInteger && d.unsigned() && d.kind != typeYear:
		return column(integer.unsigned, integer.native+" unsigned")
	case isInteger:
		return column(integer.signed, integer.native)
	case d.kind == typeDecimal || d.kind == typeNewDecimal:
		if d.computed {
			return column(pgcopy.Numeric, "decimal")
		}
		// The length counts the point and the sign.
		precision := d.length - min(d.scale, 1)
		if !d.unsigned() {
			precision--
		}
		return column(pgcopy.Decimal(max(precision, d.scale, 1), d.scale), "decimal")
	case d.kind == typeBit && d.length == 1:
		return column(pgcopy.Bool, "bit")
	case d.kind == typeBit && d.length < 64:
		return column(pgcopy.Int8, "bit")
	case d.kind == typeBit:
		return column(unsigned64, "bit")
	case d.binary:
		return column(pgcopy.Bytea, "binary")
	case d.flags&flagEnum != 0:
		return column(pgcopy.Text, "enum")
	case d.flags&flagSet != 0:
		return column(pgcopy.Text, "set")
	}
	return column(pgcopy.Text, "text")
}

// fits reports whether the column's values can be delivered as the type that it was
// described with. The server sizes a number anew when it passes through a subquery.
func (d definition) fits(described pgcopy.Type) bool {
	_, whole := integers[d.kind]
	sent := d.column().Type
	switch described {
	case pgcopy.Numeric, unsigned64:
		return whole || sent.Base() == pgcopy.Numeric
	case pgcopy.Bool, pgcopy.Int2, pgcopy.Int4, pgcopy.Int8:
		return whole
	case pgcopy.Text:
		return sent == pgcopy.Text || sent == pgcopy.Bytea
	}
	return described == sent
}
