package infer

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// FirstRow is the row below a header, if it could be one of units, such as "kg" and "EUR".
// It is added to the columns last, to find those that it alone makes text.
type FirstRow struct {
	// Line is zero unless a row is held.
	Line  int64
	cells [][]byte
}

// Hold keeps a row of so many cells, unless one of them is a number, a date or the like. cell returns nothing for NULL.
func (f *FirstRow) Hold(line int64, cells int, cell func(i int) []byte) {
	held := make([][]byte, cells)
	for i := range held {
		if held[i] = bytes.Clone(cell(i)); IsValue(held[i]) {
			return
		}
	}
	f.Line, f.cells = line, held
}

// AddTo adds the row that is held, if there is one, to columns that have all the other rows.
func (f *FirstRow) AddTo(columns []Column) {
	for i, text := range f.cells {
		c := &columns[i]
		if len(text) == 0 {
			continue
		}
		wasText, hadType := c.IsText(), c.seen&sawTyped != 0 && c.seen&(sawDigits|sawBooleanWord) != 0
		if !wasText {
			c.Add(text, f.Line)
		}
		if !hadType || !c.IsText() || !couldBeUnit(trim(text)) {
			continue
		}
		c.seen |= sawUnit
		if !wasText {
			c.seen |= sawOnlyUnit
		}
	}
}

// couldBeUnit accepts kg, %, m2 and [m/s2]. It refuses what is more like a value, such as +4930123, $5 or 5%.
func couldBeUnit(text []byte) bool {
	first, _ := utf8.DecodeRune(bytes.TrimLeft(text, "[("))
	return unicode.IsLetter(first) || !bytes.ContainsAny(text, "0123456789")
}
