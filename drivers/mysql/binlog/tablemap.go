package binlog

import (
	"github.com/rowmill/rowmill/drivers/mysql/codec"
)

// The types of column in the log. The compressed ones are MariaDB's.
const (
	typeTiny, typeShort, typeLong, typeFloat, typeDouble, typeLongLong, typeInt24 = 1, 2, 3, 4, 5, 8, 9
	typeDate, typeYear, typeVarchar, typeBit, typeTimestamp, typeDatetime         = 10, 13, 15, 16, 17, 18
	typeTime, typeZipBlob, typeZipVarchar, typeVector, typeJSON, typeDecimal      = 19, 140, 141, 242, 245, 246
	typeEnum, typeSet, typeBlob, typeString, typeGeometry                         = 247, 248, 252, 254, 255
)

// field is a column as the log describes it.
type field struct {
	kind byte
	// size is that of every value, unless prefix is set. A value then starts with its length, in so many bytes.
	size, prefix int
	// precision and scale are those of a decimal.
	precision, scale int
	// labels are those of an ENUM or SET, in its character set, if the server logs them.
	labels []string
}

var fixedSizes = map[byte]int{typeTiny: 1, typeShort: 2, typeInt24: 3, typeLong: 4, typeLongLong: 8, typeDate: 3, typeYear: 1}

// secondsSizes leave out the fraction, which takes a byte for every two digits.
var secondsSizes = map[byte]int{typeTimestamp: 4, typeDatetime: 5, typeTime: 3}

const tableIDSize = 6

// parseTableMap reads the event that comes before a table's rows. There are no fields if one has a type whose size is not known.
func parseTableMap(body []byte) (schema, table string, fields []field, err error) {
	f := codec.Fields{Rest: body}
	const flagsSize = 2
	f.Take(tableIDSize + flagsSize)
	schema = string(f.Bytes())
	f.Take(1)
	table = string(f.Bytes())
	f.Take(1)
	kinds := f.Bytes()
	metadata := codec.Fields{Rest: f.Bytes()}
	if f.Short {
		return "", "", nil, errMalformed
	}
	for _, kind := range kinds {
		parsed, ok := parseField(kind, &metadata)
		if !ok || metadata.Short {
			return schema, table, nil, nil
		}
		fields = append(fields, parsed)
	}
	nullable := (len(fields) + 7) / 8
	f.Take(nullable)
	parseLabels(&f, fields)
	return schema, table, fields, nil
}

// parseLabels reads the sections with which a table map may end. One has the labels of all the SET columns, and one those of the ENUM columns.
func parseLabels(sections *codec.Fields, fields []field) {
	const setLabels, enumLabels = 5, 6
	kinds := map[uint64]byte{setLabels: typeSet, enumLabels: typeEnum}
	for len(sections.Rest) > 0 {
		kind := kinds[sections.Number(1)]
		section := codec.Fields{Rest: sections.Bytes()}
		for i := range fields {
			if fields[i].kind != kind {
				continue
			}
			for n := section.Length(); n > 0 && !section.Short; n-- {
				fields[i].labels = append(fields[i].labels, string(section.Bytes()))
			}
		}
	}
}

func parseField(kind byte, metadata *codec.Fields) (f field, ok bool) {
	next := func() int { return int(metadata.Number(1)) }
	prefixFor := func(longest int) int { return 1 + min(longest>>8, 1) }
	f.kind = kind
	switch kind {
	case typeFloat, typeDouble:
		f.size = next()
		return f, f.size == 4 && kind == typeFloat || f.size == 8 && kind == typeDouble
	case typeTimestamp, typeDatetime, typeTime:
		digits := next()
		f.size = secondsSizes[kind] + (digits+1)/2
		return f, digits <= 6
	case typeBlob, typeZipBlob, typeJSON, typeGeometry, typeVector:
		f.prefix = next()
		return f, f.prefix >= 1 && f.prefix <= 4
	case typeVarchar, typeZipVarchar:
		f.prefix = prefixFor(int(metadata.Number(2)))
	case typeBit:
		f.size = (next()+7)/8 + next()
	case typeDecimal:
		f.precision, f.scale = next(), next()
		f.size, ok = decimalSize(f.precision, f.scale)
		return f, ok
	case typeString:
		// The first byte is the true type. Two of its bits, inverted, are the high bits of the length.
		first, length := next(), next()
		if f.kind = byte(first | 0x30); f.kind == typeString {
			f.prefix = prefixFor(length | (^first&0x30)<<4)
		} else {
			f.size = length
		}
	default:
		f.size, ok = fixedSizes[kind]
		return f, ok
	}
	return f, true
}

// cell is one column of a row's image.
type cell struct {
	state cellState
	value []byte
}

type cellState byte

const (
	absent cellState = iota
	null
	filled
)

func hasBit(bitmap []byte, i int) bool { return bitmap[i>>3]&(1<<(i&7)) != 0 }

// image says which columns the rows of an event have.
type image struct {
	bitmap []byte
	count  int
}

func parseImage(f *codec.Fields, columns int) image {
	m := image{bitmap: f.Take((columns + 7) / 8)}
	for i := 0; i < columns && !f.Short; i++ {
		if hasBit(m.bitmap, i) {
			m.count++
		}
	}
	return m
}

// split finds the cells of the row with which the data starts.
func (m image) split(data []byte, fields []field, cells []cell) (rest []byte, ok bool) {
	at, nth := (m.count+7)/8, 0
	if at > len(data) {
		return nil, false
	}
	for i := range fields {
		if !hasBit(m.bitmap, i) {
			cells[i] = cell{}
			continue
		}
		nth++
		if hasBit(data, nth-1) {
			cells[i] = cell{state: null}
			continue
		}
		size := fields[i].size
		if prefix := fields[i].prefix; prefix > 0 {
			if prefix > len(data)-at {
				return nil, false
			}
			size = int(littleEndian(data[at : at+prefix]))
			at += prefix
		}
		if uint(size) > uint(len(data)-at) {
			return nil, false
		}
		cells[i] = cell{filled, data[at : at+size]}
		at += size
	}
	return data[at:], true
}
