package fileformat_test

import (
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

var orderColumns = strings.Fields("id customer_id status quantity total weight paid ordered_on created_at updated_at email note")

// order is a row of the benchmark's orders table, as Postgres writes it.
func order(i int) []string {
	const timestamp = time.DateTime + ".999999"
	start := time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
	customer, cents := i*7919%100003, i*104729%10000000
	var note string
	if i%10 > 0 {
		note = fmt.Sprintf("Größe %x %x", md5.Sum([]byte(strconv.Itoa(i))), md5.Sum([]byte(strconv.Itoa(i+1))))
	}
	return []string{
		strconv.Itoa(i), strconv.Itoa(customer), []string{"new", "paid", "shipped", "returned"}[i%4], strconv.Itoa(i % 40),
		fmt.Sprintf("%d.%02d", cents/100, cents%100), fmt.Sprint(float64(i%9973) / 8), []string{"t", "f", "f"}[i%3],
		start.AddDate(0, 0, i%730).Format(time.DateOnly),
		start.Add(time.Duration(i) * 1000003 * time.Microsecond).Format(timestamp),
		start.AddDate(0, 5, 0).Add(time.Duration(i) * 1000007 * time.Microsecond).Format(timestamp),
		fmt.Sprintf("user%d@example.com", customer), note,
	}
}

// orders writes the header, unless that is empty, and so many rows.
func orders(header string, rows int, write func(fields []string) string) string {
	var out strings.Builder
	out.WriteString(header)
	for i := range rows {
		out.WriteString(write(order(i + 1)))
	}
	return out.String()
}

func csvLine(fields []string) string { return strings.Join(fields, ",") + "\n" }

func jsonLine(fields []string) string {
	for i, field := range fields {
		if _, err := strconv.ParseFloat(field, 64); err != nil {
			field = strconv.Quote(field)
		}
		fields[i] = strconv.Quote(orderColumns[i]) + ":" + field
	}
	return "{" + strings.Join(fields, ",") + "}\n"
}

func sheetRow(fields []string) string {
	for i, field := range fields {
		fields[i] = text(field)
		if _, err := strconv.ParseFloat(field, 64); err == nil {
			fields[i] = cell("", field)
		}
	}
	return row(fields...)
}

func drain(t testing.TB, survey *fileformat.Survey, b *pgcopy.Buffer) {
	rows := fileformat.Read(t.Context(), must(fileformat.Combine(nil, survey)), "file", survey)
	defer rows.Close()
	for {
		b.Reset()
		if err := rows.Next(b); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
	}
}

// benchmarkPasses times each pass over a file.
func benchmarkPasses(b *testing.B, f fileformat.File) {
	survey := must(fileformat.NewSurvey(b.Context(), f, options{}))
	var buffer pgcopy.Buffer
	run := func(name string, pass func(*testing.B)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(f.Size)
			for b.Loop() {
				pass(b)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(int64(b.N)*survey.Rows()), "ns/row")
		})
	}
	run("survey", func(b *testing.B) { must(fileformat.NewSurvey(b.Context(), f, options{})) })
	run("read", func(b *testing.B) { drain(b, survey, &buffer) })
}

func BenchmarkCSV(b *testing.B) {
	benchmarkPasses(b, file("a.csv", orders(csvLine(orderColumns), 200_000, csvLine)))
}

func BenchmarkQuotedCSV(b *testing.B) {
	quoted := func(fields []string) string { return `"` + strings.Join(fields, `","`) + "\"\r\n" }
	benchmarkPasses(b, file("a.csv", orders(quoted(orderColumns), 200_000, quoted)))
}

func BenchmarkSmallCSV(b *testing.B) {
	benchmarkPasses(b, file("a.csv", orders(csvLine(orderColumns), 10, csvLine)))
}

func BenchmarkJSONLines(b *testing.B) {
	benchmarkPasses(b, file("a.jsonl", orders("", 50_000, jsonLine)))
}

func BenchmarkXLSX(b *testing.B) {
	header := sheetRow(append([]string(nil), orderColumns...))
	benchmarkPasses(b, oneSheet(orders(header, 20_000, sheetRow)).file())
}

// It is not parallel, since it counts the allocations of the whole process.
func TestNothingIsAllocatedForARowOfCSV(t *testing.T) {
	const rows = 10_000
	var buffer pgcopy.Buffer
	allocations := func(rows int) float64 {
		f := file("a.csv", orders(csvLine(orderColumns), rows, csvLine))
		return testing.AllocsPerRun(1, func() { drain(t, must(fileformat.NewSurvey(t.Context(), f, options{})), &buffer) })
	}
	if more := allocations(2*rows) - allocations(rows); more > rows/10 {
		t.Errorf("%d more rows took %.0f more allocations", rows, more)
	}
}
