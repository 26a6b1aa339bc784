package xlsxfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
)

// maxColumns is the most that a sheet has.
const maxColumns = 16384

// cell locates the text of a cell in its row's. An empty one has none.
type cell struct {
	start, end int
	// isNumber says that the sheet holds it as a number, and not as text.
	isNumber bool
	// problem completes "the value ...", if the cell has no value that can be loaded.
	problem string
}

// noResult is the problem of a formula that was never calculated.
const noResult = "is a formula whose result was not saved; open the workbook in a spreadsheet program, recalculate it and save it"

// doubtfulZero is the problem of a zero that may only stand in for a result. A library that calculates nothing, such as XlsxWriter,
// saves one with each formula that it is given no result for, and leaves the rest to the spreadsheet program.
const doubtfulZero = "may only stand in for a formula's result, since the workbook asks to be recalculated; " +
	"recalculate it in a spreadsheet program and save it, or set format.trust_zeros = true if such zeros are real results"

// sheetRows reads the rows of a sheet, one at a time, into memory that it reuses.
type sheetRows struct {
	io.Closer
	book     *workbook
	elements *elements
	speller  speller
	nulls    []string
	// doubtsZeros says that a zero which is saved with a formula is a bad value.
	doubtsZeros bool
	// arrayEnds has, for each column, the last line that an array formula fills. Only the first of its cells has the formula itself.
	arrayEnds []int64

	number int64
	// cells go up to the last that is not empty.
	cells []cell
	text  []byte
	// stored is a cell's value as the file has it.
	stored []byte
}

func (w *workbook) openSheet(ctx context.Context, s sheet, settings tabular.Settings) (*sheetRows, error) {
	stream, err := w.open(ctx, s.path)
	if err != nil {
		return nil, err
	}
	return &sheetRows{
		Closer: stream, book: w, elements: newElements(s.path, stream),
		speller: speller{w.is1904, settings.Decimal == ','}, nulls: settings.Null, doubtsZeros: w.asksRecalculation && !settings.TrustsZeros,
	}, nil
}

// cell returns a cell's text, which is empty for NULL, and its problem.
func (r *sheetRows) cell(column int) (text []byte, problem string) {
	if column >= len(r.cells) {
		return nil, ""
	}
	c := r.cells[column]
	text = r.text[c.start:c.end]
	for _, null := range r.nulls {
		if string(text) == null {
			return nil, ""
		}
	}
	return text, c.problem
}

// next moves to the next row that is not blank. After the last it returns io.EOF.
func (r *sheetRows) next() error {
	for {
		r.elements.startRow()
		err := r.elements.skipTo("row")
		if err == nil {
			err = r.readRow()
		}
		if errors.Is(err, tabular.ErrRowTooLong) {
			return fmt.Errorf("line %d: %w", r.number, err)
		}
		if err != nil || len(bytes.TrimLeft(r.text, " ")) > 0 {
			return err
		}
	}
}

func (r *sheetRows) readRow() error {
	r.number++
	if number, err := strconv.ParseInt(r.elements.attribute("r"), 10, 64); err == nil {
		r.number = number
	}
	r.cells, r.text = r.cells[:0], r.text[:0]
	for depth, column := r.elements.depth, -1; ; {
		found, err := r.elements.nextChild(depth)
		if !found {
			return err
		}
		if r.elements.name() != "c" {
			continue
		}
		if column = columnOf(r.elements.attribute("r"), column+1); column >= maxColumns {
			return r.damaged()
		}
		c, err := r.readCell(column)
		switch {
		case err != nil:
			return err
		case len(r.text) > tabular.MaxRowSize:
			return tabular.ErrRowTooLong
		case c.end > c.start:
			for len(r.cells) <= column {
				r.cells = append(r.cells, cell{})
			}
			r.cells[column] = c
		}
	}
}

func (r *sheetRows) damaged() error { return fmt.Errorf("line %d: the row is damaged", r.number) }

// columnOf returns the position, from 0, of the column in a reference such as "AB12". A cell need not have one.
func columnOf(reference string, otherwise int) int {
	number := 0
	for i := 0; i < len(reference) && reference[i]|0x20-'a' < 26 && number <= maxColumns; i++ {
		number = number*26 + int(reference[i]|0x20-'a') + 1
	}
	if number == 0 {
		return otherwise
	}
	return number - 1
}

// readCell reads to the end of the cell that was started, and adds its text to the row's.
func (r *sheetRows) readCell(column int) (c cell, err error) {
	kind, styleNumber := r.elements.attribute("t"), r.elements.attribute("s")
	hasFormula, err := r.readStored()
	if err != nil {
		return c, err
	}
	isInArray := column < len(r.arrayEnds) && r.number <= r.arrayEnds[column]
	isZeroResult := (hasFormula || isInArray) && string(r.stored) == "0" && (kind == "" || kind == "n")
	c.start = len(r.text)
	switch {
	case isZeroResult && r.doubtsZeros:
		r.text, c.problem = append(r.text, r.stored...), doubtfulZero
	case kind == "str":
		r.text = unescape(append(r.text, r.stored...), c.start)
	case kind == "inlineStr":
		r.text = append(r.text, r.stored...)
	case len(r.stored) == 0 && hasFormula:
		r.text, c.problem = append(r.text, '='), noResult
	case len(r.stored) == 0:
	case kind == "s":
		number, notNumber := strconv.Atoi(string(r.stored))
		if notNumber != nil || number < 0 || number >= r.book.strings.count {
			return c, r.damaged()
		}
		r.text, err = r.book.strings.appendText(r.text, number)
	case kind == "b":
		r.text = strconv.AppendBool(r.text, slices.Contains([]string{"1", "true"}, string(r.stored)))
	case kind == "e":
		r.text, c.problem = append(r.text, r.stored...), "is the error of a formula; to load it as NULL, list it in format.null"
	case kind == "d":
		r.text = append(r.text, r.stored...)
	default:
		c.isNumber = true
		r.text, c.problem = r.speller.appendNumber(r.text, bytes.TrimSpace(r.stored), r.book.style(styleNumber))
	}
	c.end = len(r.text)
	return c, err
}

// readStored reads the children of a cell.
func (r *sheetRows) readStored() (hasFormula bool, _ error) {
	r.stored = r.stored[:0]
	for depth := r.elements.depth; ; {
		found, err := r.elements.nextChild(depth)
		switch {
		case !found:
			return hasFormula, err
		case r.elements.name() == "f":
			hasFormula = true
			if r.doubtsZeros && r.elements.attribute("t") == "array" {
				r.noteArray(r.elements.attribute("ref"))
			}
		case r.elements.name() == "v":
			r.stored, err = r.elements.appendText(r.stored[:0])
		case r.elements.name() == "is":
			r.stored, err = r.elements.appendRichText(r.stored[:0])
		}
		if err != nil {
			return false, err
		}
	}
}

// noteArray takes the cells that an array formula fills, such as "B2:C9".
func (r *sheetRows) noteArray(cells string) {
	first, last, _ := strings.Cut(cells, ":")
	end, err := strconv.ParseInt(strings.TrimLeft(last, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"), 10, 64)
	if err != nil {
		// It fills only its own cell.
		return
	}
	if r.arrayEnds == nil {
		r.arrayEnds = make([]int64, maxColumns)
	}
	lastColumn := min(columnOf(last, 0), maxColumns-1)
	for column := columnOf(first, 0); column <= lastColumn; column++ {
		r.arrayEnds[column] = end
	}
}

// style returns the one that a cell names by its number. A cell that names none has the first.
func (w *workbook) style(number string) style {
	if at, err := strconv.Atoi(cmp.Or(number, "0")); err == nil && at >= 0 && at < len(w.styles) {
		return w.styles[at]
	}
	return style{}
}
