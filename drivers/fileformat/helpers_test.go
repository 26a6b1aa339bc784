package fileformat_test

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

var shortTypes = map[pgcopy.Type]string{pgcopy.Timestamp: "timestamp", pgcopy.Timestamptz: "timestamptz", pgcopy.Time: "time"}

// loaded is the result of both passes.
type loaded struct {
	// table has a line of names and types, and a line for each row. Text is quoted, and a bad value has "!" before it.
	table   string
	bad     []pgcopy.BadValue
	surveys []*fileformat.Survey
}

func file(name, content string) fileformat.File { return fileformat.InMemory(name, []byte(content)) }

func load(t testing.TB, options fileformat.Options, known []drivers.Column, files ...fileformat.File) (result loaded, err error) {
	t.Helper()
	for _, f := range files {
		survey, err := fileformat.NewSurvey(t.Context(), f, options)
		if err != nil {
			return result, err
		}
		result.surveys = append(result.surveys, survey)
	}
	columns, err := fileformat.Combine(known, result.surveys...)
	if err != nil {
		return result, err
	}
	result.table, result.bad, err = render(fileformat.Read(t.Context(), columns, "", result.surveys...))
	return result, err
}

func render(rows drivers.Rows) (table string, bad []pgcopy.BadValue, err error) {
	defer rows.Close()
	var names []string
	for _, column := range rows.Columns() {
		name, isShort := shortTypes[column.Type]
		if !isShort {
			name = string(column.Type)
		}
		names = append(names, column.Name+" "+name)
	}
	lines := []string{strings.Join(names, "|")}
	for err == nil {
		var b pgcopy.Buffer
		err = rows.Next(&b)
		for i := range b.Len() {
			lines = append(lines, renderRow(&b, i, rows.Columns()))
		}
		bad = append(bad, b.BadValues...)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return strings.Join(lines, "\n"), bad, err
}

func renderRow(b *pgcopy.Buffer, i int, columns []drivers.Column) string {
	var fields []string
	for at, column := range columns {
		text := "NULL"
		if value := b.Row(i).Field(at); value != nil && column.Type == pgcopy.Text {
			text = strconv.Quote(string(value))
		} else if value != nil {
			text = string(pgcopy.AppendText(nil, column.Type, value))
		}
		if b.BadValueAt(b.Start(i) + b.Row(i).Offset(at)) {
			text = "!" + text
		}
		fields = append(fields, text)
	}
	return strings.Join(fields, "|")
}

func lines(all ...string) string { return strings.Join(all, "\n") }

func wantTable(t *testing.T, want string, options fileformat.Options, files ...fileformat.File) loaded {
	t.Helper()
	got, err := load(t, options, nil, files...)
	if err != nil || got.table != want {
		t.Fatalf("got error %v and\n%s\nwant\n%s", err, got.table, want)
	}
	return got
}

func wantWords(t *testing.T, message string, words ...string) {
	t.Helper()
	if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(message, word) }) {
		t.Errorf("the message %q lacks one of %q", message, words)
	}
}

func wantError(t *testing.T, options fileformat.Options, f fileformat.File, words ...string) error {
	t.Helper()
	got, err := load(t, options, nil, f)
	if err == nil {
		t.Fatalf("got no error, but\n%s", got.table)
	}
	wantWords(t, err.Error(), append(words, f.Name)...)
	return err
}
