// Package xlsxfile reads a sheet of an Excel workbook.
//
// Each cell is written as the text that a clean delimited file would have, and package infer then types the columns.
// So a column of numbers that were typed in as text gives the same result as one of real numbers.
package xlsxfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/header"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/infer"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
)

// Survey is the tabular.Format of XLSX.
func Survey(ctx context.Context, input tabular.Input, settings tabular.Settings) (*tabular.Table, error) {
	book, err := openWorkbook(ctx, input)
	if err != nil {
		return nil, err
	}
	defer book.Close()

	source := source{input: input, settings: settings}
	if source.sheet, err = book.chooseSheet(ctx, settings); err != nil {
		return nil, err
	}
	table, err := source.survey(ctx, book)
	if err != nil {
		return nil, fmt.Errorf("sheet %q: %w", source.sheet.name, err)
	}
	return table, nil
}

// chooseSheet returns the sheet that the settings name, or else the only one that is shown and has a table.
func (w *workbook) chooseSheet(ctx context.Context, settings tabular.Settings) (sheet, error) {
	if len(w.sheets) == 0 {
		return sheet{}, errors.New("the workbook has no sheet")
	}
	if settings.Sheet != "" {
		at := slices.IndexFunc(w.sheets, func(s sheet) bool {
			return strings.EqualFold(strings.TrimSpace(s.name), strings.TrimSpace(settings.Sheet))
		})
		if at < 0 {
			return sheet{}, fmt.Errorf("format.sheet is %q, but the sheets are %s", settings.Sheet, sheetNames(w.sheets))
		}
		return w.sheets[at], nil
	}
	var tables, notes, hidden []sheet
	for _, s := range w.sheets {
		switch rows, err := w.sample(ctx, s, settings); {
		case err != nil:
			return sheet{}, fmt.Errorf("sheet %q: %w", s.name, err)
		case len(rows) == 0:
		case s.hidden:
			hidden = append(hidden, s)
		case header.AreNotes(rows):
			notes = append(notes, s)
		default:
			tables = append(tables, s)
		}
	}
	if len(tables) == 0 {
		tables = notes
	}
	switch {
	case len(tables) == 1:
		return tables[0], nil
	case len(tables) > 1:
		return sheet{}, fmt.Errorf("several sheets have data; set format.sheet to one of %s", sheetNames(tables))
	case len(hidden) > 0:
		return sheet{}, fmt.Errorf("only hidden sheets have data; set format.sheet to one of %s", sheetNames(hidden))
	}
	return w.sheets[0], nil
}

func sheetNames(sheets []sheet) string {
	var names []string
	for _, s := range sheets {
		names = append(names, strconv.Quote(s.name))
	}
	return strings.Join(names, ", ")
}

// sample returns the first rows that are not blank, from the settings' header on. All have the same number of cells.
func (w *workbook) sample(ctx context.Context, s sheet, settings tabular.Settings) ([]header.Row, error) {
	r, err := w.openSheet(ctx, s, settings)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var (
		rows  []header.Row
		width int
	)
	for last, size := int64(0), 0; len(rows) < header.SampleRows && size < tabular.MaxRowSize; last = r.number {
		if err := r.next(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if r.number < int64(settings.Header) {
			continue
		}
		row := header.Row{Line: r.number, AfterBlank: r.number > last+1}
		for _, c := range r.cells {
			row.Cells = append(row.Cells, header.NewCell(string(r.text[c.start:c.end])))
		}
		rows, width, size = append(rows, row), max(width, len(row.Cells)), size+len(r.text)
	}
	for i, row := range rows {
		rows[i].Cells = append(row.Cells, make([]header.Cell, width-len(row.Cells))...)
	}
	return rows, nil
}

// source is where a table's rows are.
type source struct {
	input    tabular.Input
	settings tabular.Settings
	sheet    sheet
	// header has no cells, and is on line 0, if there is none.
	header header.Row
}

func (s source) findHeader(ctx context.Context, book *workbook) (header.Row, error) {
	rows, err := book.sample(ctx, s.sheet, s.settings)
	switch line := int64(s.settings.Header); {
	case err != nil, line == tabular.NoHeader, line == 0 && len(rows) == 0:
		return header.Row{}, err
	case line == 0:
		at, err := header.Find(rows)
		return rows[at], err
	case len(rows) == 0 || rows[0].Line != line:
		return header.Row{}, fmt.Errorf("format.header is %d, but that line is blank", line)
	default:
		return rows[0], nil
	}
}

func (s source) survey(ctx context.Context, book *workbook) (_ *tabular.Table, err error) {
	if s.header, err = s.findHeader(ctx, book); err != nil {
		return nil, err
	}
	table := new(tabular.Table)
	values, first, err := s.readValues(ctx, book, table)
	if err != nil {
		return nil, err
	}
	names, err := header.Names(s.header, len(values))
	if err != nil {
		return nil, err
	}
	habits := infer.HabitsOf(values, 0, s.settings)
	table.Dialect = habits.Dialect(s.header.Line)
	table.Dialect.Sheet = s.sheet.name
	var columns []column
	for i, name := range names {
		reading := habits.Resolve(name, &values[i])
		reading.HasUnit = first.HasUnit(i)
		// A column with neither a name nor a value is a margin.
		if reading.Type != "" || i < len(s.header.Cells) && s.header.Cells[i].Text != "" {
			columns, table.Columns = append(columns, column{reading, i}), append(table.Columns, reading.Column)
		}
	}
	table.Open = func(ctx context.Context) (tabular.Reader, error) { return s.open(ctx, columns) }
	return table, nil
}

// readValues is the first pass. It sets the table's Rows, UnitsLine, TotalsLine and GapLine.
func (s source) readValues(ctx context.Context, book *workbook, table *tabular.Table) ([]infer.Column, *infer.FirstRow, error) {
	r, err := book.openSheet(ctx, s.sheet, s.settings)
	if err != nil {
		return nil, nil, err
	}
	defer r.Close()
	values := infer.NewColumns(s.header.Extent(), s.settings)
	var first infer.FirstRow
	hasGap := make([]bool, s.header.Extent())
	for ; ; table.Rows++ {
		if err := s.nextRow(r); errors.Is(err, io.EOF) {
			table.UnitsLine = first.Line
			return values, &first, nil
		} else if err != nil {
			return nil, nil, err
		}
		table.TotalsLine, table.GapLine = 0, 0
		for i := range hasGap {
			if text, _ := r.cell(i); len(text) == 0 && !hasGap[i] {
				hasGap[i], table.GapLine = true, r.number
			}
		}
		if r.areTotals() {
			table.TotalsLine = r.number
		}
		if len(r.cells) > len(values) {
			values = append(values, infer.NewColumns(len(r.cells)-len(values), s.settings)...)
		}
		if table.Rows == 0 && s.header.Line > 0 {
			first.Start(r.number, len(r.cells), r.value)
		} else if first.IsOpen() {
			first.Compare(r.value)
		}
		for i, c := range r.cells {
			switch text, problem := r.cell(i); {
			case len(text) == 0, problem != "", values[i].IsText():
			case c.isNumber:
				values[i].AddNumber(text, r.number)
			default:
				values[i].Add(text, r.number)
			}
		}
	}
}

// nextRow moves to the next row that is below the header, and above the settings' end.
func (s source) nextRow(r *sheetRows) error {
	for {
		switch err := r.next(); {
		case err != nil:
			return err
		case s.settings.EndLine > 0 && r.number == s.settings.EndLine:
			return io.EOF
		case r.number > s.header.Line && r.number != s.settings.SkipLine:
			return nil
		}
	}
}

// value returns the text of a cell, or nothing if it is NULL or bad.
func (r *sheetRows) value(i int) []byte {
	if text, problem := r.cell(i); problem == "" {
		return text
	}
	return nil
}

// areTotals reports whether the row looks like totals.
func (r *sheetRows) areTotals() bool {
	return header.AreTotals(len(r.cells), func(i int) []byte { return r.text[r.cells[i].start:r.cells[i].end] })
}
