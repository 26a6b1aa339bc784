package infer

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Reading is how the values of one column are read.
type Reading struct {
	tabular.Column
	// mark is the decimal mark, or zero if the numbers are written as Postgres reads them.
	mark   byte
	order  order
	format *dateFormat
}

// Habits are what the columns of a file show about how it is written. They settle a column whose own values leave it open.
type Habits struct {
	settings  tabular.Settings
	delimiter byte
	// hasPoint and hasComma say that a column has such a decimal mark beyond doubt.
	hasPoint, hasComma bool
	// groupedMark is the decimal mark of a column that has separators of thousands too, or zero.
	groupedMark byte
	// orders are those that a column has beyond doubt.
	orders order
}

// HabitsOf looks at all the columns of a file.
func HabitsOf(columns []Column, delimiter byte, settings tabular.Settings) Habits {
	h := Habits{settings: settings, delimiter: delimiter}
	for i := range columns {
		c := &columns[i]
		if c.families&numbers != 0 {
			h.addNumbers(c)
		}
		if c.families&moments != 0 && c.orders != eitherOrder {
			h.orders |= c.orders
		}
	}
	return h
}

func (h *Habits) addNumbers(c *Column) {
	switch {
	case c.seen&sawPoint != 0:
		h.hasPoint = true
		if c.point&isUngrouped == 0 {
			h.groupedMark = '.'
		}
	case c.seen&sawComma != 0:
		h.hasComma = true
		if c.comma&isUngrouped == 0 {
			h.groupedMark = ','
		}
	}
}

// Dialect describes the file. Its header is on the given line, or on none if that is zero.
func (h Habits) Dialect(headerLine int64) tabular.Dialect {
	d := tabular.Dialect{Header: cmp.Or(int(headerLine), tabular.NoHeader), DateFormat: cmp.Or(h.settings.DateFormat, orderNames[h.orders])}
	if h.delimiter != 0 {
		d.Delimiter = string(h.delimiter)
	}
	switch {
	case h.settings.Decimal != 0:
		d.Decimal = string(h.settings.Decimal)
	case h.hasPoint && !h.hasComma:
		d.Decimal = "."
	case h.hasComma && !h.hasPoint:
		d.Decimal = ","
	}
	return d
}

var orderNames = map[order]string{dayFirst: "day first", monthFirst: "month first"}

// Resolve chooses how to read one of the file's columns.
func (h Habits) Resolve(name string, c *Column) Reading {
	r := Reading{Column: tabular.Column{Name: name, Type: pgcopy.Text}, format: c.format}
	switch {
	case c.seen&sawValue == 0:
		r.Type, r.Tentative = "", true
	case c.families&moments != 0:
		h.resolveMoments(&r, c)
	case c.families&numbers != 0:
		h.resolveNumbers(&r, c)
	case c.families&times != 0:
		r.Type = pgcopy.Time
	case c.families&booleans != 0:
		// A column of nothing but "f" may stand for anything.
		r.Type, r.Tentative = pgcopy.Bool, c.seen&sawBooleanWord == 0 && c.seen&(sawTrue|sawFalse) != sawTrue|sawFalse
	}
	if r.Type != pgcopy.Text {
		hasOtherSpelling := c.seen&sawOtherSpelling != 0 || r.mark != 0 || r.Type == pgcopy.Timestamp && c.seen&sawDateAlone != 0
		r.Respelled = hasOtherSpelling || c.seen&sawBlank != 0
		r.MergesSpellings = hasOtherSpelling || r.Type == pgcopy.Numeric
	}
	return r
}

func (h Habits) resolveMoments(r *Reading, c *Column) {
	switch {
	case c.seen&sawZone != 0 && c.seen&sawNoZone != 0:
		return
	case c.seen&sawZone != 0:
		r.Type = pgcopy.Timestamptz
	case c.seen&sawClock != 0:
		r.Type = pgcopy.Timestamp
	default:
		r.Type = pgcopy.Date
	}
	r.order = c.orders
	if r.order == eitherOrder && h.orders != 0 {
		r.order = h.orders
	}
	switch {
	case c.seen&sawShortYear != 0:
		r.Doubt = h.doubt(r, c.date, "may be a date, but its year has only two digits; "+setDateFormat(c.date.Text, "%y"))
	case c.seen&sawTwoDates != 0 && r.order == eitherOrder:
		r.Doubt = h.doubt(r, c.date, "could have the day or the month first; "+setDateFormat(c.date.Text, "%Y"))
	}
}

// setDateFormat proposes the formats that a date could have.
func setDateFormat(date, year string) string {
	at := strings.IndexAny(date, "-/. ")
	format := func(first, second string) string {
		return `"` + strings.Join([]string{first, second, year}, date[at:at+1]) + `"`
	}
	if date[at+1] > '9' {
		return "set format.date_format, as to " + format("%d", "%b")
	}
	return "set format.date_format to " + format("%d", "%m") + " or " + format("%m", "%d")
}

func (h Habits) resolveNumbers(r *Reading, c *Column) {
	mark, isSure := h.decimalMark(c)
	all := c.with(mark)
	switch {
	case mark == 0:
		return
	case all&isBigint != 0:
		r.Type = pgcopy.Int8
	default:
		r.Type = pgcopy.Numeric
	}
	r.Tentative = c.seen&sawDigits == 0
	if mark == ',' || all&isUngrouped == 0 || all&hasUsualSign == 0 {
		r.mark = mark
	}
	const twoWays = `can be read in two ways; set format.decimal to the file's decimal mark, "." or ","`
	switch {
	case !isSure:
		r.Doubt = h.doubt(r, c.number, twoWays)
	case h.settings.Decimal != 0, c.number.Text == "":
	case mark == ',':
		r.HasDecimalComma = true
	case c.comma != 0 && !h.hasPoint && c.seen&sawTruePoint == 0:
		r.CommaDoubt = h.doubt(r, c.number, twoWays)
	}
}

// decimalMark chooses the mark of a column of numbers. Separators of thousands count only where the settings give the mark,
// or where this column or another has them together with the mark, as in 1,234.50.
func (h Habits) decimalMark(c *Column) (mark byte, isSure bool) {
	commaIsLikely := h.hasComma || h.delimiter == ';' && !h.hasPoint
	switch {
	case h.settings.Decimal != 0:
		return h.settings.Decimal, true
	case c.seen&sawTruePoint != 0:
		return '.', c.point&isUngrouped != 0 || c.seen&sawPoint != 0
	case c.seen&sawPoint != 0, c.point&c.comma&isUngrouped != 0:
		return '.', true
	case c.seen&sawComma != 0:
		// Between commas, "1,5" may as well be a list.
		return ',', h.delimiter != ','
	case h.groupedMark != 0 && h.hasPoint != h.hasComma && c.with(h.groupedMark) != 0:
		return h.groupedMark, true
	case c.point&isUngrouped != 0:
		return '.', !commaIsLikely
	case c.comma&isUngrouped != 0:
		return ',', h.hasComma && !h.hasPoint && h.delimiter != ','
	case c.comma == 0 && c.number.Text != "":
		return '.', false
	case c.point == 0 && commaIsLikely:
		return ',', false
	}
	// The digits are in groups, but nothing shows that they are amounts and not addresses or telephone numbers.
	return 0, false
}

func (h Habits) doubt(r *Reading, example Example, problem string) error {
	return fmt.Errorf("line %d: %s in column %q %s", example.Line, h.settings.Show(example.Text), r.Name, problem)
}
