package binlog

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/rowmill/rowmill/drivers/mysql/codec"
)

// The types of value in MySQL's binary JSON.
const (
	jsonObject, jsonLargeObject, jsonArray, jsonLargeArray, jsonLiteral = 0, 1, 2, 3, 4
	jsonInt16, jsonUint16, jsonInt32, jsonUint32, jsonInt64, jsonUint64 = 5, 6, 7, 8, 9, 10
	jsonDouble, jsonString, jsonOpaque                                  = 11, 12, 15
)

// jsonDepth is above the server's own limit.
const jsonDepth = 200

// jsonPrinter spells binary JSON as the server does.
type jsonPrinter struct {
	text      []byte
	malformed bool
}

// print returns text that is valid until the next call.
func (p *jsonPrinter) print(document []byte) (text []byte, ok bool) {
	p.text, p.malformed = p.text[:0], false
	if len(document) == 0 {
		// This is what a column that is NOT NULL has when it was given no value.
		return append(p.text, "null"...), true
	}
	p.value(document[0], document[1:], 0)
	return p.text, !p.malformed
}

func (p *jsonPrinter) value(kind byte, data []byte, depth int) {
	f := codec.Fields{Rest: data}
	switch kind {
	case jsonObject, jsonLargeObject, jsonArray, jsonLargeArray:
		p.container(kind, data, depth+1)
	case jsonLiteral:
		p.text = append(p.text, [...]string{"null", "true", "false"}[min(f.Number(1), 2)]...)
	case jsonInt16, jsonInt32, jsonInt64:
		size := 2 << ((kind - jsonInt16) / 2)
		p.text = strconv.AppendInt(p.text, int64(signExtend(f.Number(size), size)), 10)
	case jsonUint16, jsonUint32, jsonUint64:
		p.text = strconv.AppendUint(p.text, f.Number(2<<((kind-jsonUint16)/2)), 10)
	case jsonDouble:
		p.double(math.Float64frombits(f.Number(8)))
	case jsonString:
		p.quote(takeCounted(&f))
	case jsonOpaque:
		p.opaque(byte(f.Number(1)), takeCounted(&f))
	default:
		p.malformed = true
	}
	p.malformed = p.malformed || f.Short
}

func takeCounted(f *codec.Fields) []byte {
	size, sizeSize := binary.Uvarint(f.Rest)
	f.Short = f.Short || sizeSize <= 0
	f.Take(sizeSize)
	return f.Take(int(size))
}

// container reads a count and a size, an entry for each key, and one for each value. An entry has an offset, or else a value that fits in its place.
func (p *jsonPrinter) container(kind byte, data []byte, depth int) {
	const keyLengthSize = 2
	width, isObject, brackets := 2<<(kind&1), kind <= jsonLargeObject, "[]"
	values := codec.Fields{Rest: data}
	count := int(values.Number(width))
	values.Take(width)
	var keys codec.Fields
	if isObject {
		keys.Rest, brackets = values.Take(count*(width+keyLengthSize)), "{}"
	}
	from := func(offset uint64) []byte { return data[min(offset, uint64(len(data))):] }
	p.malformed = p.malformed || values.Short || depth > jsonDepth
	p.text = append(p.text, brackets[0])
	for i := 0; i < count && !p.malformed; i++ {
		if i > 0 {
			p.text = append(p.text, ", "...)
		}
		if isObject {
			key := codec.Fields{Rest: from(keys.Number(width))}
			p.quote(key.Take(int(keys.Number(keyLengthSize))))
			p.text, p.malformed = append(p.text, ": "...), key.Short
		}
		kind, entry := byte(values.Number(1)), values.Take(width)
		if fits := kind >= jsonLiteral && (kind <= jsonUint16 || width == 4 && kind <= jsonUint32); !fits {
			entry = from(littleEndian(entry))
		}
		p.malformed = p.malformed || values.Short
		p.value(kind, entry, depth)
	}
	p.text = append(p.text, brackets[1])
}

func (p *jsonPrinter) quote(text []byte) {
	const escaped, escapes = "\"\\\b\f\n\r\t", `"\bfnrt`
	p.text = append(p.text, '"')
	for _, c := range text {
		if c >= ' ' && c != '"' && c != '\\' {
			p.text = append(p.text, c)
		} else if i := bytes.IndexByte([]byte(escaped), c); i >= 0 {
			p.text = append(p.text, '\\', escapes[i])
		} else {
			p.text = fmt.Appendf(p.text, `\u%04x`, c)
		}
	}
	p.text = append(p.text, '"')
}

// double has an exponent only if it is very small, or is whole and very large. Without one it always has a point, which jsonb keeps.
func (p *jsonPrinter) double(n float64) {
	size, isWhole := math.Abs(n), n == math.Trunc(n)
	if size != 0 && size < 1e-15 || size >= 1e15 && isWhole {
		var room [32]byte
		digits, exponent, _ := bytes.Cut(strconv.AppendFloat(room[:0], n, 'e', -1, 64), []byte("e"))
		p.text = append(append(append(p.text, digits...), 'e'), bytes.TrimPrefix(exponent, []byte("+"))...)
		return
	}
	p.text = strconv.AppendFloat(p.text, n, 'f', -1, 64)
	if isWhole {
		p.text = append(p.text, ".0"...)
	}
}

// opaque spells a value of one of the server's own types.
func (p *jsonPrinter) opaque(kind byte, data []byte) {
	const timestamp, time, datetime, varString, lineBytes = 7, 11, 12, 253, 57
	switch kind {
	case typeDecimal:
		f := codec.Fields{Rest: data}
		precision, scale := int(f.Number(1)), int(f.Number(1))
		if size, ok := decimalSize(precision, scale); ok && size <= len(f.Rest) {
			p.text = appendDecimal(p.text, f.Rest, precision, scale)
		} else {
			p.malformed = true
		}
	case time:
		packed, sign := int64(littleEndian(data)), ""
		if packed < 0 {
			packed, sign = -packed, "-"
		}
		hours, minutes, seconds := unpackClock(uint64(packed) >> 24)
		p.text = fmt.Appendf(p.text, `"%s%02d:%02d:%02d.%06d"`, sign, hours, minutes, seconds, packed&0xffffff)
	case typeDate, datetime, timestamp:
		packed := littleEndian(data)
		m := unpackMoment(packed>>24, packed&0xffffff)
		p.text = fmt.Appendf(p.text, `"%04d-%02d-%02d`, m.Year, m.Month, m.Day)
		if kind != typeDate {
			p.text = fmt.Appendf(p.text, " %02d:%02d:%02d.%06d", m.Hour, m.Minute, m.Second, m.Micros)
		}
		p.text = append(p.text, '"')
	case varString:
		p.quote(data)
	default:
		p.text = fmt.Appendf(p.text, `"base64:type%d:`, kind)
		for line := range slices.Chunk(data, lineBytes) {
			p.text = append(base64.StdEncoding.AppendEncode(p.text, line), `\n`...)
		}
		p.text = append(bytes.TrimSuffix(p.text, []byte(`\n`)), '"')
	}
}
