//go:build !lite

package fileformat_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	pqfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/rowmill/rowmill/drivers/fileformat"
)

var required, optional, repeated = parquet.Repetitions.Required, parquet.Repetitions.Optional, parquet.Repetitions.Repeated

// chunk writes one stored column of a row group.
type chunk func(pqfile.ColumnChunkWriter)

func stored[T any](values []T, definitions, repetitions []int16) chunk {
	type writer interface {
		WriteBatch(values []T, definitions, repetitions []int16) (int64, error)
	}
	return func(w pqfile.ColumnChunkWriter) { must(w.(writer).WriteBatch(values, definitions, repetitions)) }
}

func plain[T any](values ...T) chunk { return stored(values, nil, nil) }

func primitive(name string, repetition parquet.Repetition, logical schema.LogicalType, physical parquet.Type, length int) schema.Node {
	return must(schema.NewPrimitiveNodeLogical(name, repetition, logical, physical, length, -1))
}

func group(name string, repetition parquet.Repetition, logical schema.LogicalType, fields ...schema.Node) schema.Node {
	return must(schema.NewGroupNodeLogical(name, repetition, fields, logical, -1))
}

func parquetBytes(fields schema.FieldList, groups ...[]chunk) []byte {
	var out bytes.Buffer
	properties := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy))
	w := pqfile.NewParquetWriter(&out, must(schema.NewGroupNode("schema", required, fields, -1)), pqfile.WithWriterProps(properties))
	for _, chunks := range groups {
		rowGroup := must(w.AppendRowGroupChecked())
		for _, write := range chunks {
			write(must(rowGroup.NextColumn()))
		}
		must(0, rowGroup.Close())
	}
	must(0, w.Close())
	return out.Bytes()
}

func parquetFile(field schema.Node, chunks ...chunk) fileformat.File {
	return fileformat.InMemory("a.parquet", parquetBytes(schema.FieldList{field}, chunks))
}

func int96(julianDay uint32, nanos uint64) (v parquet.Int96) {
	binary.LittleEndian.PutUint64(v[:], nanos)
	binary.LittleEndian.PutUint32(v[8:], julianDay)
	return v
}

func TestADamagedParquetPageFailsItsChecksum(t *testing.T) {
	t.Parallel()
	// The library writes no checksums. This file has a dictionary page with the values 0x1111 and 0x2222, and a data page.
	const whole = "5041523115041520152015b9ca98de083c150415001200001111000000000000222200000000000015001506150615948784ba071c15041510150615061c00" +
		"00000103021504192c35001806736368656d611502001504250018016e001604191c191c26001c150419350006101918016e1500160416800116800126502608292c15" +
		"04150015020015001510150200000016800116042608168001002820706172717565742d6370702d6172726f772076657273696f6e2032352e302e30191c1c0000008000000050415231"
	damage := func(old, new string) fileformat.File {
		return fileformat.InMemory("a.parquet", must(hex.DecodeString(strings.Replace(whole, old, new, 1))))
	}
	wantTable(t, lines("n bigint", "4369", "8738"), fileformat.Options{}, damage("", ""))
	_ = wantError(t, fileformat.Options{}, damage("2222", "2223"), `column "n"`, "checksum")
	_ = wantError(t, fileformat.Options{}, damage("010302", "010301"), `column "n"`, "checksum")
}

func TestParquetValuesAreExact(t *testing.T) {
	t.Parallel()
	types, none := parquet.Types, schema.NoLogicalType{}
	large := parquet.FixedLenByteArray("\x4b\x3b\x4c\xa8\x5a\x86\xc4\x7a\x09\x8a\x22\x3f\xff\xff\xff\xff")
	for _, c := range []struct {
		logical  schema.LogicalType
		physical parquet.Type
		length   int
		values   chunk
		want     string
	}{
		{none, types.Boolean, -1, plain(true, false), "boolean|true|false"},
		{schema.NewIntLogicalType(8, true), types.Int32, -1, plain[int32](-128), "smallint|-128"},
		{schema.NewIntLogicalType(16, false), types.Int32, -1, plain[int32](65535), "integer|65535"},
		{schema.NewIntLogicalType(32, false), types.Int32, -1, plain[int32](-1), "bigint|4294967295"},
		{schema.NewIntLogicalType(64, false), types.Int64, -1, plain[int64](-1), "numeric(20,0)|18446744073709551615"},
		{none, types.Double, -1, plain(0.1, math.NaN()), "double precision|0.1|NaN"},
		{schema.NewDecimalLogicalType(9, 2), types.Int32, -1, plain[int32](10, -5, 0), "numeric(9,2)|0.10|-0.05|0.00"},
		{schema.NewDecimalLogicalType(38, 10), types.FixedLenByteArray, 16, plain(large, bytes.Repeat([]byte{0xff}, 16)),
			"numeric(38,10)|9999999999999999999999999999.9999999999|-0.0000000001"},
		{schema.NewDecimalLogicalType(30, 0), types.ByteArray, -1, plain(parquet.ByteArray("\xff\x7f\xff\xff\xff\xff\xff\xff\xff"), parquet.ByteArray("\x00\x80")),
			"numeric(30,0)|-9223372036854775809|128"},
		{schema.DateLogicalType{}, types.Int32, -1, plain[int32](-1, math.MinInt32), "date|1969-12-31|!NULL"},
		{schema.NewTimeLogicalType(false, schema.TimeUnitMillis), types.Int32, -1, plain[int32](1500, -1), "time|00:00:01.5|!NULL"},
		{schema.NewTimestampLogicalType(true, schema.TimeUnitMillis), types.Int64, -1, plain[int64](-1, math.MaxInt64), "timestamptz|1969-12-31 23:59:59.999+00|!NULL"},
		{schema.NewTimestampLogicalType(false, schema.TimeUnitNanos), types.Int64, -1, plain[int64](-1), "timestamp|1969-12-31 23:59:59.999999"},
		{none, types.Int96, -1, plain(int96(1721426, 0), int96(5373484, 86_399_999_999_000)), "timestamp|0001-01-01 00:00:00|9999-12-31 23:59:59.999999"},
		{schema.StringLogicalType{}, types.ByteArray, -1, plain(parquet.ByteArray("007"), parquet.ByteArray{}, parquet.ByteArray("\xff")), `text|"007"|""|!NULL`},
		{schema.JSONLogicalType{}, types.ByteArray, -1, plain(parquet.ByteArray(`{"a":1.0}`)), `jsonb|{"a": 1.0}`},
		{none, types.ByteArray, -1, plain(parquet.ByteArray("\x00\xff")), `bytea|\x00ff`},
		{schema.UUIDLogicalType{}, types.FixedLenByteArray, 16, plain(large), "uuid|4b3b4ca8-5a86-c47a-098a-223fffffffff"},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			wantTable(t, "v "+strings.ReplaceAll(c.want, "|", "\n"), options{}, parquetFile(primitive("v", required, c.logical, c.physical, c.length), c.values))
		})
	}
}

func TestNestedParquetColumnsBecomeJSON(t *testing.T) {
	t.Parallel()
	number := func(name string, repetition parquet.Repetition) schema.Node {
		return schema.NewInt32Node(name, repetition, -1)
	}
	list := func(name string, entry schema.Node) schema.Node {
		return group(name, optional, schema.NewListLogicalType(), entry)
	}
	listOf := func(name string, element schema.Node) schema.Node {
		return list(name, group("list", repeated, nil, element))
	}
	for _, c := range []struct {
		field  schema.Node
		chunks []chunk
		want   string
	}{
		{listOf("v", number("element", optional)), []chunk{stored([]int32{1, 2}, []int16{3, 2, 3, 1, 0}, []int16{0, 1, 1, 0, 0})}, "[1, null, 2]|[]|NULL"},
		{listOf("v", listOf("element", number("element", required))), []chunk{stored([]int32{1, 2, 3}, []int16{4, 4, 3, 4}, []int16{0, 2, 1, 0})}, "[[1, 2], []]|[[3]]"},
		{list("v", number("array", repeated)), []chunk{stored([]int32{1, 2}, []int16{2, 2}, []int16{0, 1})}, "[1, 2]"},
		{list("v", group("array", repeated, nil, number("n", required))), []chunk{stored([]int32{1}, []int16{2}, []int16{0})}, `[{"n": 1}]`},
		{number("v", repeated), []chunk{stored([]int32{1}, []int16{1, 0}, []int16{0, 0})}, "[1]|[]"},
		{
			group("v", optional, schema.MapLogicalType{}, group("key_value", repeated, nil, number("key", required), number("value", optional))),
			[]chunk{stored([]int32{1, 2}, []int16{2, 2, 1}, []int16{0, 1, 0}), stored([]int32{7}, []int16{3, 2, 1}, []int16{0, 1, 0})},
			`{"1": 7, "2": null}|{}`,
		},
		{
			group("v", optional, nil, primitive("price", required, schema.NewDecimalLogicalType(18, 2), parquet.Types.Int64, -1), schema.NewInt96Node("at", optional, -1)),
			[]chunk{stored([]int64{123456789012345670}, []int16{1, 0}, nil), stored([]parquet.Int96{int96(5373484, 0)}, []int16{2, 0}, nil)},
			`{"at": "9999-12-31 00:00:00", "price": 1234567890123456.70}|NULL`,
		},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			wantTable(t, "v jsonb\n"+strings.ReplaceAll(c.want, "|", "\n"), options{}, parquetFile(c.field, c.chunks...))
		})
	}
}

func TestParquetRowsSpanBatchesAndRowGroups(t *testing.T) {
	t.Parallel()
	const length = 1500
	var definitions, repetitions []int16
	for i := range 2 * length {
		definitions, repetitions = append(definitions, 1), append(repetitions, int16(min(i%length, 1)))
	}
	chunks := []chunk{plain[int32](1, 2), stored(make([]int32, 2*length), definitions, repetitions)}
	data := parquetBytes(schema.FieldList{schema.NewInt32Node("n", required, -1), schema.NewInt32Node("list", repeated, -1)}, chunks, chunks)
	list := "|[" + strings.Repeat("0, ", length-1) + "0]"
	wantTable(t, "n integer|list jsonb"+strings.Repeat("\n1"+list+"\n2"+list, 2), options{}, file("a.parquet.gz", gzipped(string(data))))
}

func TestParquetColumnsAreWidened(t *testing.T) {
	t.Parallel()
	integers := parquetFile(schema.NewInt32Node("v", required, -1), plain[int32](7))
	floats := parquetFile(schema.NewFloat64Node("v", required, -1), plain(0.1))
	wantTable(t, "v bigint\n7\n8", options{}, integers, file("b.csv", "v\n8"))
	wantTable(t, "v numeric\n7\n0.1", options{}, integers, floats)
	wantTable(t, "v text\n\"0.1\"\n\"x\"", options{}, floats, file("b.csv", "v\nx"))
}

func TestDamagedParquetIsAnErrorAndNeverAPanic(t *testing.T) {
	t.Parallel()
	data := parquetBytes(schema.FieldList{schema.NewInt32Node("v", repeated, -1)}, []chunk{stored([]int32{1, 2}, []int16{1, 1, 0}, []int16{0, 1, 0})})
	_ = wantError(t, options{}, fileformat.InMemory("a.parquet", data[:len(data)-1]), "cut short")
	refused := 0
	for i := range data {
		damaged := bytes.Clone(data)
		damaged[i] ^= 0x15
		if _, err := load(t, options{}, nil, fileformat.InMemory("a.parquet", damaged)); err != nil {
			wantWords(t, err.Error(), "a.parquet")
			refused++
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func BenchmarkParquet(b *testing.B) {
	const rows = 200_000
	var (
		ids, cents, micros []int64
		notes              []parquet.ByteArray
	)
	for i := range int64(rows) {
		ids, cents, micros = append(ids, i), append(cents, i*104729%10000000), append(micros, i*1000003)
		notes = append(notes, parquet.ByteArray(order(int(i))[len(orderColumns)-1]))
	}
	fields := schema.FieldList{
		schema.NewInt64Node("id", required, -1),
		primitive("total", required, schema.NewDecimalLogicalType(12, 2), parquet.Types.Int64, -1),
		primitive("created_at", required, schema.NewTimestampLogicalType(false, schema.TimeUnitMicros), parquet.Types.Int64, -1),
		primitive("note", required, schema.StringLogicalType{}, parquet.Types.ByteArray, -1),
	}
	benchmarkPasses(b, fileformat.InMemory("a.parquet", parquetBytes(fields, []chunk{plain(ids...), plain(cents...), plain(micros...), plain(notes...)})))
}
