// Package header finds the row that names the columns of a sheet or a delimited file, below any title. It also recognizes a row of totals.
package header

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/infer"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
)

// SampleRows is how many rows at the top of a file Find should be given.
const SampleRows = 100

// maxTitleLines is the most lines of text that are passed over unasked.
const maxTitleLines = 10

// Row is a row that is not blank.
type Row struct {
	Line  int64
	Cells []Cell
	// AfterBlank says that the row above it is blank.
	AfterBlank bool
}

// Cell is one field of a Row. An empty one has no Text.
type Cell struct {
	Text string
	// IsValue says that it is a number, a date or the like, which the name of a column seldom is.
	IsValue bool
}

// NewCell returns the cell that has a text, without the spaces around it.
func NewCell(text string) Cell {
	return Cell{Text: strings.TrimSpace(text), IsValue: infer.IsValue([]byte(text))}
}

// filled counts the cells that are not empty.
func (r Row) filled() (count int) {
	for _, cell := range r.Cells {
		if cell.Text != "" {
			count++
		}
	}
	return count
}

// Extent is the number of cells up to the last that is not empty.
func (r Row) Extent() int {
	extent := len(r.Cells)
	for extent > 0 && r.Cells[extent-1].Text == "" {
		extent--
	}
	return extent
}

func (r Row) hasValue() bool {
	return slices.ContainsFunc(r.Cells, func(c Cell) bool { return c.IsValue })
}

// Find returns the position of the header among the first rows of a file. There must be at least one.
//
// The header is the first row, unless that is much emptier than a row of names further down. Where the
// header could as well be a row of data, or a row above it could be the header, Find fails.
func Find(rows []Row) (int, error) {
	width := UsualWidth(rows, Row.filled)
	at := 0
	for next := range rows {
		if next > at && isAboveHeader(rows[at:next], rows[next:]) {
			at = next
		}
		if rows[next].filled() >= width && width > 1 {
			break
		}
	}
	switch header := rows[at]; {
	case header.hasValue():
		return at, fmt.Errorf("line %d has a number or a date, so it could be the header or a row; set format.header to the header's line number, or to false if there is none", header.Line)
	case at == 0 && len(rows) > 1 && isTitle(header) && width > 2:
		return at, fmt.Errorf("line %d has one field where the rows have %d, so it could be a title or the header; set format.header to the header's line number, or to false if there is none", header.Line, width)
	case at > 0 && !header.AfterBlank && !contrasts(rows[at:]) && len(rows[0].Cells) < len(header.Cells), mayBeTable(rows[:at]):
		return at, fmt.Errorf("the header could be line %d or a line above it; set format.header to its line number, or format.delimiter if the fields are split wrongly", header.Line)
	}
	return at, nil
}

// isAboveHeader reports whether the first of the table's rows is a better header than any above it.
func isAboveHeader(above, table []Row) bool {
	header := table[0]
	if header.hasValue() || slices.ContainsFunc(above, func(r Row) bool { return r.filled() >= header.filled() }) {
		return false
	}
	if !slices.ContainsFunc(above, func(r Row) bool { return !isTitle(r) }) {
		return true
	}
	return contrasts(table) || header.AfterBlank && above[0].filled()*2 <= header.filled()
}

// mayBeTable reports whether rows are too many or too full to be passed over as a title and a few facts.
func mayBeTable(rows []Row) bool {
	var lines, severalCells, loneValues, fullest int
	for _, row := range rows {
		if strings.HasPrefix(row.Cells[0].Text, "#") && !row.hasValue() && row.filled() <= 2 {
			continue
		}
		lines, fullest = lines+1, max(fullest, row.filled())
		if row.filled() > 1 {
			severalCells++
		} else if row.hasValue() {
			loneValues++
		}
	}
	return lines > maxTitleLines || loneValues > 1 || fullest > 2 && severalCells > 1
}

// AreNotes reports whether rows are only a few lines of text, and no table.
func AreNotes(rows []Row) bool {
	return len(rows) <= maxTitleLines && !slices.ContainsFunc(rows, func(r Row) bool { return r.filled() > 1 || r.hasValue() })
}

// isTitle reports whether a row has a single text. The header of a table with an unnamed index and one column does not count.
func isTitle(r Row) bool {
	return r.filled() == 1 && (len(r.Cells) != 2 || r.Cells[0].Text != "")
}

// contrasts reports whether the first row has a name above a column that is mostly numbers, dates or the like.
func contrasts(table []Row) bool {
	for column, name := range table[0].Cells {
		var values, texts int
		for _, row := range table[1:] {
			switch {
			case column >= len(row.Cells) || row.Cells[column].Text == "":
			case row.Cells[column].IsValue:
				values++
			default:
				texts++
			}
		}
		if name.Text != "" && values > texts {
			return true
		}
	}
	return false
}

// UsualWidth returns the width that most rows have, and of several such the greatest.
func UsualWidth(rows []Row, width func(Row) int) (usual int) {
	counts := map[int]int{}
	for _, row := range rows {
		w := width(row)
		counts[w]++
		if counts[w] > counts[usual] || counts[w] == counts[usual] && w > usual {
			usual = w
		}
	}
	return usual
}

// Names returns the names of so many columns. One that the header leaves empty is named for its position, as column_3 is.
// The second of a name, in any letter case, gets "_2" after it.
func Names(header Row, count int) ([]string, error) {
	if count > drivers.MaxColumns {
		return nil, fmt.Errorf("line %d: there are %d columns, and a table can have at most %d", header.Line, count, drivers.MaxColumns)
	}
	names := make([]string, count)
	written := map[string]bool{}
	for i, cell := range header.Cells[:min(count, len(header.Cells))] {
		if !utf8.ValidString(cell.Text) || strings.ContainsRune(cell.Text, 0) {
			return nil, fmt.Errorf("line %d: the header is not UTF-8 text; %s", header.Line, tabular.SetEncoding)
		}
		names[i] = strings.ReplaceAll(cell.Text, "\r\n", "\n")
		written[strings.ToLower(names[i])] = true
	}
	taken := map[string]bool{}
	for i, name := range names {
		isWritten, stem := name != "", name
		if !isWritten {
			stem = "column_" + strconv.Itoa(i+1)
		}
		name = stem
		for n := 2; taken[strings.ToLower(name)] || !isWritten && written[strings.ToLower(name)]; n++ {
			name, isWritten = stem+"_"+strconv.Itoa(n), false
		}
		names[i], taken[strings.ToLower(name)] = name, true
	}
	return names, nil
}
