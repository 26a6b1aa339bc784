// Package csvfile reads CSV and TSV.
//
// It has its own scanner, since encoding/csv allocates for each row, changes CRLF inside
// quotes, and does not tell an empty field from a pair of quotes.
package csvfile

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/header"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/infer"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
)

// Survey is the tabular.Format of delimited text.
func Survey(ctx context.Context, input tabular.Input, settings tabular.Settings) (*tabular.Table, error) {
	s, err := newScanner(ctx, input, settings)
	if err != nil {
		return nil, err
	}
	defer s.Close()

	d, err := readDialect(s, settings)
	if err != nil {
		return nil, err
	}
	names, err := d.names()
	if err != nil {
		return nil, err
	}
	r, err := startRows(s, d, settings)
	if err != nil {
		return nil, err
	}
	t := newTally(d.width(), settings)
	if err := t.addAll(r, d.hasHeader); err != nil {
		return nil, err
	}

	habits := infer.HabitsOf(t.values, d.delimiter, settings)
	columns := t.resolve(names, d, habits)
	table := &tabular.Table{Rows: t.rows, BadRows: t.badRows, BlankRows: r.blankRows,
		Dialect: habits.Dialect(d.headerLine()), UnitsLine: t.first.Line, TotalsLine: t.totalsLine, GapLine: t.gapLine}
	for _, c := range columns {
		table.Columns = append(table.Columns, c.Column)
		if c.field == t.openField {
			table.OpenColumn = c.Name
		}
	}
	table.Open = func(ctx context.Context) (tabular.Reader, error) {
		r, err := openRows(ctx, input, d, settings)
		if err != nil {
			return nil, err
		}
		return &reader{rows: r, columns: columns}, nil
	}
	return table, nil
}

// readDialect finds the dialect from the scanner's window. It widens that until it has some whole rows.
func readDialect(s *scanner, settings tabular.Settings) (dialect, error) {
	for {
		d, err := findDialect(s.unread, s.isLast, settings)
		switch {
		case err != nil:
			return d, err
		case settings.Header > 0 && d.top.Line != int64(settings.Header) && (s.isLast || d.width() > 0) && len(s.unread) > 0:
			return d, fmt.Errorf("format.header is %d, but that line is blank, has an unclosed quote, or is past the end", settings.Header)
		case d.width() > 0 || s.isLast:
			return d, nil
		}
		if err := s.fill(); err != nil {
			return d, err
		}
	}
}

func (d *dialect) names() ([]string, error) {
	if d.hasHeader {
		return header.Names(d.top, d.width())
	}
	return header.Names(header.Row{Line: d.top.Line}, d.width())
}

// headerLine is zero if there is no header.
func (d *dialect) headerLine() int64 {
	if d.hasHeader {
		return d.top.Line
	}
	return 0
}

// tally is what the first pass has found in the rows.
type tally struct {
	values        []infer.Column
	nulls         []nullsSeen
	rows, badRows int64
	first         infer.FirstRow
	// totalsLine and gapLine are those of a tabular.Table, and openField is the last row's.
	totalsLine, gapLine int64
	openField           int
}

// nullsSeen says how a column has written the texts that stand for NULL. If it has one both
// with and without quotes, as with "" beside an empty field, then the quoted one is a value.
type nullsSeen uint8

const (
	bareEmpty nullsSeen = 1 << iota
	quotedEmpty
	bareMarker
	quotedMarker
)

func nullOf(f field) nullsSeen {
	seen := bareEmpty
	if f.end > f.start {
		seen = bareMarker
	}
	if f.quoted {
		seen <<= 1
	}
	return seen
}

func (n nullsSeen) has(all nullsSeen) bool { return n&all == all }

func newTally(width int, settings tabular.Settings) *tally {
	return &tally{values: infer.NewColumns(width, settings), nulls: make([]nullsSeen, width), openField: -1}
}

func (t *tally) addAll(r *rows, hasHeader bool) error {
	for {
		if err := r.nextRow(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		t.rows++
		t.totalsLine, t.gapLine, t.openField = 0, 0, r.openField()
		if r.areTotals() {
			t.totalsLine = r.line
		}
		if !r.isWhole() {
			t.badRows++
			continue
		}
		if t.rows == 1 && hasHeader {
			t.first.Start(r.line, r.width, r.value)
		} else if t.first.IsOpen() {
			t.first.Compare(r.value)
		}
		for i, f := range r.fields[:r.width] {
			if text := r.written(f); r.isNullText(text) {
				if t.nulls[i] == 0 {
					t.gapLine = r.line
				}
				t.nulls[i] |= nullOf(f)
			} else if values := &t.values[i]; !values.IsText() {
				values.Add(text, r.line)
			}
		}
	}
}

// column is how the second pass reads one column.
type column struct {
	infer.Reading
	// field is its position in a row.
	field int
	nulls nullsSeen
}

// resolve returns the columns. It leaves out those that have neither a name nor a value, such as a delimiter at the end of each line makes.
func (t *tally) resolve(names []string, d dialect, habits infer.Habits) (columns []column) {
	for i, name := range names {
		if t.nulls[i].has(bareEmpty|quotedEmpty) || t.nulls[i].has(bareMarker|quotedMarker) {
			t.values[i].AddText()
		}
		if t.nulls[i].has(quotedEmpty) {
			t.values[i].AddBlank()
		}
		reading := habits.Resolve(name, &t.values[i])
		reading.HasUnit = t.first.HasUnit(i)
		if reading.Type != "" || !d.hasHeader || d.top.Cells[i].Text != "" {
			columns = append(columns, column{reading, i, t.nulls[i]})
		}
	}
	return columns
}
