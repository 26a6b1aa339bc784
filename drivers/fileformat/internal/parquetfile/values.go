package parquetfile

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// values decodes batches of one column's values, and encodes them.
type values struct {
	// as is the type that encode writes. It is empty for a column that is always NULL.
	as        pgcopy.Type
	readBatch func(chunk file.ColumnChunkReader, definitions, repetitions []int16) (entries int64, values int, err error)
	encode    func(b *pgcopy.Buffer, position int)
}

// batchReader is a file.ColumnChunkReader of one physical type.
type batchReader[T any] interface {
	ReadBatchInPage(size int64, values []T, definitions, repetitions []int16) (int64, int, error)
}

func newValues[T any](as pgcopy.Type, encode func(*pgcopy.Buffer, T)) values {
	var batch []T
	return values{
		as: as,
		readBatch: func(chunk file.ColumnChunkReader, definitions, repetitions []int16) (int64, int, error) {
			if batch == nil {
				batch = make([]T, batchSize)
			}
			return chunk.(batchReader[T]).ReadBatchInPage(batchSize, batch, definitions, repetitions)
		},
		encode: func(b *pgcopy.Buffer, position int) { encode(b, batch[position]) },
	}
}

func valuesOf(column *schema.Column) (v values) {
	logical := column.LogicalType()
	switch column.PhysicalType() {
	case parquet.Types.Boolean:
		v = newValues(pgcopy.Bool, (*pgcopy.Buffer).Bool)
	case parquet.Types.Int32:
		v = newValues(int32Encoder(logical))
	case parquet.Types.Int64:
		v = newValues(int64Encoder(logical))
	case parquet.Types.Int96:
		v = newValues(pgcopy.Timestamp, encodeInt96)
	case parquet.Types.Float:
		v = newValues(pgcopy.Float4, (*pgcopy.Buffer).Float4)
	case parquet.Types.Double:
		v = newValues(pgcopy.Float8, (*pgcopy.Buffer).Float8)
	case parquet.Types.ByteArray:
		as, encode := bytesEncoder(logical)
		v = newValues(as, func(b *pgcopy.Buffer, value parquet.ByteArray) { encode(b, value) })
	default:
		as, encode := bytesEncoder(logical)
		v = newValues(as, func(b *pgcopy.Buffer, value parquet.FixedLenByteArray) { encode(b, value) })
	}
	if _, isNull := logical.(schema.NullLogicalType); isNull {
		v.as, v.encode = "", func(b *pgcopy.Buffer, _ int) { b.Null() }
	}
	return v
}

func int32Encoder(logical schema.LogicalType) (pgcopy.Type, func(*pgcopy.Buffer, int32)) {
	switch logical := logical.(type) {
	case schema.DateLogicalType:
		return pgcopy.Date, encodeDate
	case schema.DecimalLogicalType, schema.TimeLogicalType:
		as, encode := int64Encoder(logical)
		return as, func(b *pgcopy.Buffer, v int32) { encode(b, int64(v)) }
	case schema.IntLogicalType:
		if !logical.IsSigned() && logical.BitWidth() == 32 {
			return pgcopy.Int8, func(b *pgcopy.Buffer, v int32) { b.Int8(int64(uint32(v))) }
		}
		if logical.BitWidth() == 8 || logical.BitWidth() == 16 && logical.IsSigned() {
			return pgcopy.Int2, encodeSmallint
		}
	}
	return pgcopy.Int4, (*pgcopy.Buffer).Int4
}

func encodeSmallint(b *pgcopy.Buffer, v int32) {
	if v > math.MaxInt16 || v < math.MinInt16 {
		b.Bad("is out of range for smallint", strconv.Itoa(int(v)))
	} else {
		b.Int2(int16(v))
	}
}

func int64Encoder(logical schema.LogicalType) (pgcopy.Type, func(*pgcopy.Buffer, int64)) {
	var text []byte
	switch logical := logical.(type) {
	case schema.DecimalLogicalType:
		as, exponent := decimalType(logical)
		return as, func(b *pgcopy.Buffer, v int64) {
			text = append(strconv.AppendInt(text[:0], v, 10), exponent...)
			b.Numeric(text)
		}
	case schema.TimeLogicalType:
		return pgcopy.Time, timeEncoder(units[logical.TimeUnit()])
	case schema.TimestampLogicalType:
		if logical.IsAdjustedToUTC() {
			return pgcopy.Timestamptz, timestampEncoder(units[logical.TimeUnit()])
		}
		return pgcopy.Timestamp, timestampEncoder(units[logical.TimeUnit()])
	case schema.IntLogicalType:
		if !logical.IsSigned() {
			return pgcopy.Decimal(20, 0), func(b *pgcopy.Buffer, v int64) {
				text = strconv.AppendUint(text[:0], uint64(v), 10)
				b.Numeric(text)
			}
		}
	}
	return pgcopy.Int8, (*pgcopy.Buffer).Int8
}

// decimalType returns the type of a decimal, and the exponent that scales its stored integer.
func decimalType(logical schema.DecimalLogicalType) (as pgcopy.Type, exponent string) {
	const maxPrecision = 1000
	exponent = "e" + strconv.Itoa(-int(logical.Scale()))
	if logical.Precision() > maxPrecision {
		return pgcopy.Numeric, exponent
	}
	return pgcopy.Decimal(int(logical.Precision()), int(logical.Scale())), exponent
}

func bytesEncoder(logical schema.LogicalType) (pgcopy.Type, func(*pgcopy.Buffer, []byte)) {
	switch logical := logical.(type) {
	case schema.StringLogicalType, schema.EnumLogicalType:
		return pgcopy.Text, (*pgcopy.Buffer).Text
	case schema.JSONLogicalType:
		return pgcopy.JSONB, (*pgcopy.Buffer).JSONB
	case schema.UUIDLogicalType:
		return pgcopy.UUID, (*pgcopy.Buffer).Raw
	case schema.Float16LogicalType:
		return pgcopy.Float4, func(b *pgcopy.Buffer, v []byte) { b.Float4(float16.FromLEBytes(v).Float32()) }
	case schema.IntervalLogicalType:
		return pgcopy.Interval, encodeInterval
	case schema.DecimalLogicalType:
		as, exponent := decimalType(logical)
		var text []byte
		return as, func(b *pgcopy.Buffer, v []byte) {
			text = append(appendSigned(text[:0], v), exponent...)
			b.Numeric(text)
		}
	default:
		return pgcopy.Bytea, (*pgcopy.Buffer).Raw
	}
}

// appendSigned writes a big-endian integer in two's complement as decimal digits.
func appendSigned(text, v []byte) []byte {
	var n int64
	isNegative := len(v) > 0 && v[0] >= 0x80
	if isNegative {
		n = -1
	}
	for _, c := range v {
		if n<<8>>8 != n {
			large := new(big.Int).SetBytes(v)
			if isNegative {
				large.Sub(large, new(big.Int).Lsh(big.NewInt(1), uint(8*len(v))))
			}
			return large.Append(text, 10)
		}
		n = n<<8 | int64(c)
	}
	return strconv.AppendInt(text, n, 10)
}

// encodeInterval reads unsigned counts of months, days and milliseconds.
func encodeInterval(b *pgcopy.Buffer, v []byte) {
	months, days, millis := binary.LittleEndian.Uint32(v), binary.LittleEndian.Uint32(v[4:]), binary.LittleEndian.Uint32(v[8:])
	if max(months, days) > math.MaxInt32 {
		b.Bad("is out of range for interval", hex.EncodeToString(v))
	} else {
		b.Interval(int32(months), int32(days), (time.Duration(millis) * time.Millisecond).Microseconds())
	}
}
