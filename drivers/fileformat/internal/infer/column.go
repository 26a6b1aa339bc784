// Package infer finds the types of columns whose values are written as text, and encodes the values.
//
// A Column starts with every reading open: its values may be booleans, numbers with a decimal point or a
// decimal comma, dates with the day or the month first, or times. Each value closes the readings that would
// not hold it exactly. Resolve then chooses among those that are left, and text is what remains when none is.
package infer

import (
	"bytes"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
)

// family is a set of the kinds of value that a text can spell.
type family uint8

const (
	booleans family = 1 << iota
	numbers
	moments
	times

	anyFamily = booleans | numbers | moments | times
)

// evidence is a set of facts, each of which holds for at least one of a column's values.
type evidence uint32

const (
	sawValue evidence = 1 << iota
	// sawDigits is a number other than NaN and the infinities.
	sawDigits
	// sawPoint and sawComma are a decimal mark that cannot be a separator of thousands, as in 1.5 but not in 1.500.
	sawPoint
	sawComma
	// sawTruePoint is a point that the file itself did not write: it is in a number that a sheet holds as such.
	sawTruePoint
	sawTrue
	sawFalse
	sawBooleanWord
	sawClock
	sawZone
	sawNoZone
	// sawTwoDates is a text that is one date with the day first, and another with the month first.
	sawTwoDates
	sawShortYear
	// sawOtherSpelling is a value that Postgres writes in another way, and sawDateAlone one that it would give a time in a column of timestamps.
	sawOtherSpelling
	sawDateAlone
	// sawBlank is NULL in a column of any type but text.
	sawBlank
)

// Example is a value, and the line that it is on.
type Example struct {
	Line int64
	Text string
}

// Column gathers what a column's values have in common.
type Column struct {
	format   *dateFormat
	families family
	// point and comma are what all values are with that decimal mark.
	point, comma notation
	orders       order
	seen         evidence
	// number is the first value that has a point or a comma, and date the first that is in doubt.
	number, date Example
}

// NewColumns returns so many columns that have no values yet.
func NewColumns(count int, settings tabular.Settings) []Column {
	column := Column{families: anyFamily, point: isPlainInteger, comma: isPlainInteger, orders: eitherOrder}
	switch settings.Decimal {
	case '.':
		column.comma = 0
	case ',':
		column.point = 0
	}
	if settings.DateFormat != "" {
		column.format = newDateFormat(settings.DateFormat)
	}
	columns := make([]Column, count)
	for i := range columns {
		columns[i] = column
	}
	return columns
}

// with returns what all values are with a decimal mark.
func (c *Column) with(mark byte) notation {
	if mark == ',' {
		return c.comma
	}
	return c.point
}

// IsText reports whether the column is text, whatever else is added.
func (c *Column) IsText() bool { return c.families == 0 }

// AddText adds a value that only text holds.
func (c *Column) AddText() { c.families, c.seen = 0, c.seen|sawValue }

// Add adds a value that is not empty. Spaces around it do not count, and spaces alone are no value.
func (c *Column) Add(text []byte, line int64) {
	written := len(text)
	if text = trim(text); len(text) == 0 {
		c.AddBlank()
		return
	}
	c.seen |= sawValue
	if c.families&numbers != 0 && !c.addNumber(text, line) {
		c.families &^= numbers
	}
	if c.families&moments != 0 && !c.addMoment(text, line) {
		c.families &^= moments
	}
	if c.families&booleans != 0 && !c.addBoolean(text) {
		c.families &^= booleans
	}
	if c.families&times != 0 {
		if _, ok := timeOfDay(text); !ok {
			c.families &^= times
		}
	}
	if c.seen&sawOtherSpelling == 0 && (len(text) < written || !c.isPlain(text)) {
		c.seen |= sawOtherSpelling
	}
}

// AddBlank adds a text that is no value unless the column is text, such as spaces alone.
func (c *Column) AddBlank() { c.seen |= sawBlank }

// AddNumber is Add for a number that the file holds in binary, and that is therefore in no doubt.
func (c *Column) AddNumber(text []byte, line int64) {
	before := c.seen
	c.Add(text, line)
	if bytes.IndexByte(text, '.') >= 0 {
		// Its point says nothing about how the column's texts are written.
		c.seen = c.seen&^sawPoint | before&sawPoint | sawTruePoint
	}
}

func trim(text []byte) []byte {
	if len(text) > 0 && (text[0] == ' ' || text[len(text)-1] == ' ') {
		return bytes.Trim(text, " ")
	}
	return text
}

func (c *Column) addNumber(text []byte, line int64) bool {
	switch {
	case c.comma == 0 && c.seen&sawPoint != 0:
		point, _ := readNumber(text, '.')
		c.point &= point
		return c.point != 0
	case c.point == 0 && c.seen&sawComma != 0:
		comma, _ := readNumber(text, ',')
		c.comma &= comma
		return c.comma != 0
	}
	if _, ok := shortInteger(text); ok {
		c.seen |= sawDigits
		return true
	}
	if hasDigit(text) {
		c.seen |= sawDigits
	}
	point, hasPoint := readNumber(text, '.')
	comma, hasComma := readNumber(text, ',')
	if hasPoint && comma == 0 {
		c.seen |= sawPoint
	}
	if hasComma && point == 0 {
		c.seen |= sawComma
	}
	if c.number.Text == "" && bytes.ContainsAny(text, ".,") {
		c.number = Example{line, string(text)}
	}
	c.point, c.comma = c.point&point, c.comma&comma
	return c.point|c.comma != 0
}

func (c *Column) addMoment(text []byte, line int64) bool {
	var m moment
	if !c.format.readOrInfer(&m, text) {
		return false
	}
	c.orders &= m.orders
	switch {
	case m.hasZone:
		c.seen |= sawClock | sawZone
	case m.hasClock:
		c.seen |= sawClock | sawNoZone
	default:
		c.seen |= sawNoZone
	}
	if m.shortYear && c.seen&sawShortYear == 0 {
		c.seen, c.date = c.seen|sawShortYear, Example{line, string(text)}
	}
	if m.orders == eitherOrder && m.dayFirst != m.monthFirst && c.seen&(sawTwoDates|sawShortYear) == 0 {
		c.seen, c.date = c.seen|sawTwoDates, Example{line, string(text)}
	}
	return c.orders != 0
}

// readOrInfer reads a date in the format or, if that is nil, in any of the usual spellings.
func (f *dateFormat) readOrInfer(m *moment, text []byte) bool {
	if f == nil {
		return m.read(text)
	}
	return f.read(m, text)
}

func (c *Column) addBoolean(text []byte) bool {
	value, ok := boolean(text)
	switch {
	case len(text) > 1:
		c.seen |= sawBooleanWord
	case value:
		c.seen |= sawTrue
	default:
		c.seen |= sawFalse
	}
	return ok
}

// boolean reads true and false as programs and spreadsheets write them, and t and f as Postgres does.
func boolean(text []byte) (value, ok bool) {
	switch string(text) {
	case "t", "true", "True", "TRUE":
		return true, true
	case "f", "false", "False", "FALSE":
		return false, true
	}
	return false, false
}

// IsValue reports whether a text looks like a boolean, a number, a date or a time, and so not like the name of a column.
func IsValue(text []byte) bool {
	text = trim(text)
	if len(text) <= 1 || countDigits(text) == len(text) {
		return countDigits(text) > 0
	}
	column := NewColumns(1, tabular.Settings{})[0]
	column.Add(text, 0)
	return column.families&^numbers != 0 || column.families != 0 && column.seen&sawDigits != 0
}
