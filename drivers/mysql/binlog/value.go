package binlog

import (
	"bytes"
	"encoding/hex"
	"net/netip"
	"strconv"
	"unicode/utf8"

	"github.com/rowmill/rowmill/drivers/mysql/codec"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// appender appends a value of the log, as a read would have. It reports false if it cannot.
type appender func(*pgcopy.Buffer, []byte) bool

// logTypes has the log's type for each of the catalog's that can be decoded.
var logTypes = map[string]byte{
	"tinyint": typeTiny, "smallint": typeShort, "mediumint": typeInt24, "int": typeLong, "bigint": typeLongLong,
	"float": typeFloat, "double": typeDouble, "decimal": typeDecimal, "bit": typeBit,
	"year": typeYear, "date": typeDate, "time": typeTime, "datetime": typeDatetime, "timestamp": typeTimestamp,
	"char": typeString, "binary": typeString, "varchar": typeVarchar, "varbinary": typeVarchar, "enum": typeEnum, "set": typeSet,
	"tinytext": typeBlob, "text": typeBlob, "mediumtext": typeBlob, "longtext": typeBlob,
	"tinyblob": typeBlob, "blob": typeBlob, "mediumblob": typeBlob, "longblob": typeBlob,
	"json": typeJSON, "vector": typeVector, "uuid": typeString, "inet4": typeString, "inet6": typeString,
	"geometry": typeGeometry, "point": typeGeometry, "linestring": typeGeometry, "polygon": typeGeometry,
	"multipoint": typeGeometry, "multilinestring": typeGeometry, "multipolygon": typeGeometry,
	"geometrycollection": typeGeometry, "geomcollection": typeGeometry,
}

// uncompressedTypes has the type of what a compressed column holds.
var uncompressedTypes = map[byte]byte{typeZipBlob: typeBlob, typeZipVarchar: typeVarchar}

// Decodes reports whether values of one of the catalog's types can be read from the log.
func Decodes(dataType string) bool { return logTypes[dataType] != 0 }

// values makes appenders, and holds the room that they share.
type values struct {
	transcoders map[string]transcoder
	json        jsonPrinter
	inflater    inflater
	text        []byte
}

// appender returns nil if the log's field does not fit the column.
func (d *values) appender(c Column, f field) appender {
	if kind, isCompressed := uncompressedTypes[f.kind]; isCompressed {
		f.kind = kind
		return d.expanding(d.appender(c, f))
	}
	if f.kind != logTypes[c.DataType] {
		return nil
	}
	switch f.kind {
	case typeTiny, typeShort, typeInt24, typeLong, typeLongLong:
		return integerAppender(c, f)
	case typeBit:
		return always(func(b *pgcopy.Buffer, v []byte) { codec.AppendInteger(b, c.To, bigEndian(v), true) })
	case typeFloat:
		return always(func(b *pgcopy.Buffer, v []byte) { b.Int4(int32(little.Uint32(v))) })
	case typeDouble:
		return always(func(b *pgcopy.Buffer, v []byte) { b.Int8(int64(little.Uint64(v))) })
	case typeDecimal:
		return d.decimalAppender(c, f)
	case typeYear:
		return yearAppender(c)
	case typeDate:
		return appendDate
	case typeTime:
		return appendTime
	case typeDatetime:
		return appendDatetime
	case typeTimestamp:
		return appendTimestamp
	case typeGeometry:
		return always(codec.AppendGeometry)
	case typeJSON:
		return d.appendJSON
	case typeEnum, typeSet:
		return d.labelAppender(c, f)
	}
	return d.stringAppender(c)
}

func always(add func(*pgcopy.Buffer, []byte)) appender {
	return func(b *pgcopy.Buffer, v []byte) bool { add(b, v); return true }
}

func signExtend(n uint64, size int) uint64 {
	spare := 64 - 8*size
	return uint64(int64(n<<spare) >> spare)
}

func integerAppender(c Column, f field) appender {
	switch {
	case !c.Unsigned && f.size == 8 && c.To == pgcopy.Int8:
		return func(b *pgcopy.Buffer, v []byte) bool { b.Int8(int64(little.Uint64(v))); return true }
	case !c.Unsigned && f.size == 4 && c.To == pgcopy.Int4:
		return func(b *pgcopy.Buffer, v []byte) bool { b.Int4(int32(little.Uint32(v))); return true }
	}
	return func(b *pgcopy.Buffer, v []byte) bool {
		n := littleEndian(v)
		if !c.Unsigned {
			n = signExtend(n, len(v))
		}
		codec.AppendInteger(b, c.To, n, c.Unsigned)
		return true
	}
}

func (d *values) decimalAppender(c Column, f field) appender {
	if c.To != pgcopy.Decimal(f.precision, f.scale) {
		return nil
	}
	return func(b *pgcopy.Buffer, v []byte) bool {
		d.text = appendDecimal(d.text[:0], v, f.precision, f.scale)
		b.Numeric(d.text)
		return true
	}
}

func yearAppender(c Column) appender {
	return always(func(b *pgcopy.Buffer, v []byte) {
		switch year := int16(v[0]); {
		case c.Width == 2:
			b.Int2(year % 100)
		case year == 0:
			b.Int2(0)
		default:
			b.Int2(1900 + year)
		}
	})
}

func (d *values) appendJSON(b *pgcopy.Buffer, v []byte) bool {
	text, ok := d.json.print(v)
	b.JSONB(text)
	return ok
}

func textOrBytes(c Column) func(*pgcopy.Buffer, []byte) {
	if c.To == pgcopy.Bytea {
		return (*pgcopy.Buffer).Raw
	}
	return (*pgcopy.Buffer).Text
}

func (d *values) labelAppender(c Column, f field) appender {
	spelled := c.Labels
	if spelled == nil {
		spelled = f.labels
	}
	var labels [][]byte
	for _, label := range spelled {
		text, ok := []byte(label), true
		if transcode := d.transcoders[c.Charset]; transcode != nil {
			text, ok = transcode(nil, text)
		}
		if !ok {
			return nil
		}
		labels = append(labels, text)
	}
	switch {
	case labels == nil:
		return nil
	case f.kind == typeSet:
		return d.setAppender(labels, textOrBytes(c))
	}
	// The first is what a value that the type lacks was stored as.
	return enumAppender(append([][]byte{nil}, labels...), textOrBytes(c))
}

func enumAppender(labels [][]byte, add func(*pgcopy.Buffer, []byte)) appender {
	return func(b *pgcopy.Buffer, v []byte) bool {
		n := littleEndian(v)
		if n >= uint64(len(labels)) {
			return false
		}
		add(b, labels[n])
		return true
	}
}

func (d *values) setAppender(labels [][]byte, add func(*pgcopy.Buffer, []byte)) appender {
	return func(b *pgcopy.Buffer, v []byte) bool {
		members := littleEndian(v)
		d.text = d.text[:0]
		for i, label := range labels {
			if members>>i&1 == 0 {
				continue
			}
			if len(d.text) > 0 {
				d.text = append(d.text, ',')
			}
			d.text = append(d.text, label...)
		}
		add(b, d.text)
		return members>>len(labels) == 0
	}
}

// expanding reads a compressed column. A value that was not worth compressing starts with a zero.
func (d *values) expanding(add appender) appender {
	if add == nil {
		return nil
	}
	return func(b *pgcopy.Buffer, v []byte) bool {
		if len(v) == 0 || v[0] == 0 {
			return add(b, v[min(1, len(v)):])
		}
		expanded, ok := d.inflater.inflate(v)
		return ok && add(b, expanded)
	}
}

// stringAppender puts back the padding that the log leaves out.
func (d *values) stringAppender(c Column) appender {
	if spell, ok := spellers[c.DataType]; ok {
		return func(b *pgcopy.Buffer, v []byte) bool {
			var padded [16]byte
			copy(padded[:], v)
			d.text = spell(d.text[:0], padded)
			b.Raw(d.text)
			return true
		}
	}
	transcode := d.transcoders[c.Charset]
	switch {
	case c.To == pgcopy.Bytea && c.Width > 0:
		return always(func(b *pgcopy.Buffer, v []byte) {
			d.text = append(append(d.text[:0], v...), make([]byte, max(c.Width-len(v), 0))...)
			b.Raw(d.text)
		})
	case transcode == nil && c.DataType != "char":
		return always(textOrBytes(c))
	}
	isPadded := c.DataType == "char"
	return func(b *pgcopy.Buffer, v []byte) bool {
		ok := true
		if transcode == nil {
			d.text = append(d.text[:0], v...)
		} else {
			d.text, ok = transcode(d.text[:0], v)
		}
		if isPadded {
			d.text = bytes.TrimRight(d.text, " ")
			for range c.Width - utf8.RuneCount(d.text) {
				d.text = append(d.text, ' ')
			}
		}
		b.Text(d.text)
		return ok
	}
}

// spellers write the text of MariaDB's types that are logged as bytes.
var spellers = map[string]func(text []byte, v [16]byte) []byte{"uuid": spellUUID, "inet4": spellInet4, "inet6": spellInet6}

func spellUUID(text []byte, v [16]byte) []byte {
	for _, part := range [][]byte{v[:4], v[4:6], v[6:8], v[8:10]} {
		text = append(hex.AppendEncode(text, part), '-')
	}
	return hex.AppendEncode(text, v[10:])
}

func spellInet4(text []byte, v [16]byte) []byte { return netip.AddrFrom4([4]byte(v[:])).AppendTo(text) }

// spellInet6 differs from the standard form. MariaDB also shortens a single group of zeros, and ends "::0.1.0.2" as if it were IPv4.
func spellInet6(text []byte, v [16]byte) []byte {
	const groups = 8
	group := func(i int) uint64 { return bigEndian(v[2*i : 2*i+2]) }
	gapStart, gapSize := -1, 0
	for i, zeros := 0, 0; i < groups; i++ {
		if zeros++; group(i) != 0 {
			zeros = 0
		} else if zeros > gapSize {
			gapStart, gapSize = i+1-zeros, zeros
		}
	}
	endsInIPv4 := gapStart == 0 && (gapSize == 6 || gapSize == 5 && group(5) == 0xffff)
	for i := 0; i < groups; i++ {
		if i == gapStart {
			text, i = append(text, "::"...), i+gapSize-1
			continue
		}
		if i > 0 && i != gapStart+gapSize {
			text = append(text, ':')
		}
		if i == 6 && endsInIPv4 {
			return netip.AddrFrom4([4]byte(v[12:])).AppendTo(text)
		}
		text = strconv.AppendUint(text, group(i), 16)
	}
	return text
}
