package infer

import (
	"bytes"
	"slices"
	"unicode"
	"unicode/utf8"
)

// sampledValues is how many of a column's values tell whether it is one that could have a unit.
const sampledValues = 100

// missingWords stand for a value that is missing, and so are no sign of units.
var missingWords = []string{"-", "?", "n/a", "N/A", "NA", "missing", "none", "None", "null", "NULL", "unknown", "Unknown"}

// FirstRow tells whether the row below a header could be one of units, such as "kg" and "EUR", or the header's second line.
type FirstRow struct {
	// Line is zero if there is no such row, or if it has a number, a date or the like.
	Line  int64
	cells [][]byte
	// candidates are the cells that could be units, in the order of their columns.
	candidates []unitCandidate
}

// unitCandidate counts what stands below a cell of the first row.
type unitCandidate struct {
	column          int
	sampled, values int
}

// Start takes the first row, which has so many cells. cell returns nothing for NULL.
func (f *FirstRow) Start(line int64, cells int, cell func(i int) []byte) {
	first := FirstRow{Line: line}
	for i := range cells {
		text := bytes.Clone(trim(cell(i)))
		if IsValue(text) {
			return
		}
		first.cells = append(first.cells, text)
		if couldBeUnit(text) {
			first.candidates = append(first.candidates, unitCandidate{column: i})
		}
	}
	*f = first
}

// IsOpen reports whether later rows can still change the result.
func (f *FirstRow) IsOpen() bool { return len(f.candidates) > 0 }

// Compare takes a later row. A text that its column has again is a value, unless the whole row is repeated.
func (f *FirstRow) Compare(cell func(i int) []byte) {
	for i := len(f.candidates) - 1; i >= 0; i-- {
		c := &f.candidates[i]
		text := trim(cell(c.column))
		isSame := bytes.Equal(text, f.cells[c.column])
		if !isSame && c.sampled < sampledValues && !isMissing(text) {
			c.sampled++
			if isMeasure(text) {
				c.values++
			}
		}
		if isSame && !f.isRepeatedBy(cell) || c.sampled == sampledValues && !c.isAboveValues() {
			f.candidates = slices.Delete(f.candidates, i, i+1)
		}
	}
}

func (f *FirstRow) isRepeatedBy(cell func(i int) []byte) bool {
	for i, text := range f.cells {
		if !bytes.Equal(trim(cell(i)), text) {
			return false
		}
	}
	return true
}

// HasUnit reports whether a column has what could be a unit in the first row, and numbers, dates or the like in at least two thirds of the rows below.
func (f *FirstRow) HasUnit(column int) bool {
	return slices.ContainsFunc(f.candidates, func(c unitCandidate) bool { return c.column == column && c.isAboveValues() })
}

func (c unitCandidate) isAboveValues() bool { return c.values > 0 && 3*c.values >= 2*c.sampled }

func isMissing(text []byte) bool {
	return len(text) == 0 || slices.Contains(missingWords, string(text))
}

// couldBeUnit accepts kg, %, m2 and [m/s2]. It refuses what is more like a value, such as +4930123, $5 or 5%.
func couldBeUnit(text []byte) bool {
	if isMissing(text) {
		return false
	}
	first, _ := utf8.DecodeRune(bytes.TrimLeft(text, "[("))
	return unicode.IsLetter(first) || !hasDigit(text)
}

// isMeasure is IsValue, but also accepts digits that only text holds, such as $5, 5% and <0.1.
func isMeasure(text []byte) bool {
	return hasDigit(text) && !bytes.ContainsFunc(text, unicode.IsLetter) || IsValue(text)
}

func hasDigit(text []byte) bool { return bytes.ContainsAny(text, "0123456789") }
