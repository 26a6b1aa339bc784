package fileformat

import (
	"fmt"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Combine returns the columns that hold the rows of all the surveys.
//
// The known columns, which are those of the dataset's last refresh, come first. Each keeps its type for as long as that
// holds the values, and otherwise gets one that the table's column can be widened to. New columns follow as they first appear.
// Columns are matched by name: exactly, or else in another letter case, or else as the Naming allows. The name column that Read adds should not be among the known.
//
// Combine fails if a column's values can be read in two ways, as 03/04/2024 can, unless the column is text anyway.
func Combine(known []drivers.Column, surveys ...*Survey) ([]drivers.Column, error) {
	combiner := NewCombiner(known)
	if err := combiner.Add(surveys...); err != nil {
		return nil, err
	}
	return combiner.Columns()
}

// Combiner is Combine for surveys that come one after another. It keeps none of them.
type Combiner struct {
	// Skips, if set, tells which columns the reader skips. If one of those can be read in two ways, it is text.
	Skips drivers.ColumnTest
	// Identifies, if set, tells which columns identify a row. One of those is text if its type could take two spellings for one value.
	Identifies drivers.ColumnTest

	all                 *columnSet
	tentative, doubtful []placedColumn
	// noted tells which of those are there already, since a second of one sort would say nothing new.
	noted map[columnSort]bool
	// merging has the positions of the columns whose types could take two spellings for one value.
	merging map[int]bool
}

type columnSort struct {
	at                                int
	columnType                        pgcopy.Type
	tentative, doubtful, assumesPoint bool
}

// NewCombiner starts from the known columns, as Combine does.
func NewCombiner(known []drivers.Column) *Combiner {
	return &Combiner{all: newColumnSet(known), noted: map[columnSort]bool{}, merging: map[int]bool{}}
}

// Add takes in the columns of some surveys.
func (c *Combiner) Add(surveys ...*Survey) error {
	for _, part := range partsOf(surveys) {
		for i, at := range c.all.match(part) {
			column := placedColumn{part.table.Columns[i], part.Name, at}
			if at < 0 || !c.all.takeName(at, column.Name, part.naming) {
				column.at = c.all.add(column.Name)
			}
			c.note(column)
		}
		if len(c.all.columns) > drivers.MaxColumns {
			return inFile(part.Name, fmt.Errorf("with its columns there are more than the %d that a table can have", drivers.MaxColumns))
		}
	}
	return nil
}

func (c *Combiner) note(column placedColumn) {
	combined := &c.all.columns[column.at]
	// A date among timestamps gets a time of day.
	addsTime := combined.Type == pgcopy.Date && column.Type == pgcopy.Timestamp || combined.Type == pgcopy.Timestamp && column.Type == pgcopy.Date
	if column.MergesSpellings || addsTime {
		c.merging[column.at] = true
	}
	if !column.Tentative {
		c.all.widen(column.at, column.Type)
	}
	if column.HasDecimalComma {
		combined.Native = drivers.NativeDecimalComma
	} else if (column.Respelled || addsTime) && combined.Native == "" && combined.Type != pgcopy.Text {
		combined.Native = drivers.NativeOwnSpelling
	}
	sort := columnSort{column.at, column.Type, column.Tentative, column.Doubt != nil, column.CommaDoubt != nil}
	if c.noted[sort] {
		return
	}
	c.noted[sort] = true
	if sort.tentative {
		c.tentative = append(c.tentative, column)
	}
	if sort.doubtful || sort.assumesPoint {
		c.doubtful = append(c.doubtful, column)
	}
}

// Columns returns what Combine would for the surveys so far.
func (c *Combiner) Columns() ([]drivers.Column, error) {
	all := columnSet{columns: slices.Clone(c.all.columns), known: c.all.known}
	for _, column := range c.tentative {
		if all.columns[column.at].Type == "" {
			all.widen(column.at, pgcopy.Text)
		}
		all.widen(column.at, column.Type)
	}
	for at := range c.merging {
		if column := &all.columns[at]; column.Type != pgcopy.JSONB && c.Identifies.Holds(column.Name, all.columns) {
			column.Type = pgcopy.Text
		}
	}
	for _, column := range c.doubtful {
		combined, doubt := &all.columns[column.at], column.Doubt
		if doubt == nil && combined.Native == drivers.NativeDecimalComma {
			doubt = column.CommaDoubt
		}
		switch {
		case doubt == nil, combined.Type == pgcopy.Text, combined.Type == pgcopy.JSONB:
		case c.Skips.Holds(combined.Name, all.columns):
			combined.Type = pgcopy.Text
		default:
			return nil, inFile(column.part, doubt)
		}
	}
	// A field of JSON that was never more than null waits until a file tells its type.
	return slices.DeleteFunc(all.columns, func(c drivers.Column) bool { return c.Type == "" }), nil
}

func partsOf(surveys []*Survey) (parts []Part) {
	for _, survey := range surveys {
		parts = append(parts, survey.Parts...)
	}
	return parts
}

// placedColumn is a column of a part, with its position among the combined ones.
type placedColumn struct {
	tabular.Column
	part string
	at   int
}

// widen makes a column's type hold the values of another type too.
func (s *columnSet) widen(at int, other pgcopy.Type) {
	column := &s.columns[at]
	wider := widest(column.Type, other)
	if at < s.known && isFloat(column.Type) && wider == pgcopy.Numeric {
		// A table's column of floats is not widened to numeric. It can take integers, and otherwise becomes text.
		wider = pgcopy.Text
		if other.IsInteger() {
			wider = pgcopy.Float8
		}
	}
	column.Type = wider
}

// widest returns the narrowest type that holds the values of two. The empty type has no values.
func widest(a, b pgcopy.Type) pgcopy.Type {
	either := func(t pgcopy.Type) bool { return a == t || b == t }
	switch {
	case a == b, b == "":
		return a
	case a == "":
		return b
	case either(pgcopy.JSONB):
		return pgcopy.JSONB
	case a.IsInteger() && b.IsInteger() && either(pgcopy.Int8):
		return pgcopy.Int8
	case a.IsInteger() && b.IsInteger():
		return pgcopy.Int4
	case isFloat(a) && isFloat(b):
		return pgcopy.Float8
	case isNumber(a) && isNumber(b):
		return pgcopy.Numeric
	case either(pgcopy.Date) && either(pgcopy.Timestamp):
		return pgcopy.Timestamp
	default:
		return pgcopy.Text
	}
}

func isFloat(t pgcopy.Type) bool { return t == pgcopy.Float4 || t == pgcopy.Float8 }

func isNumber(t pgcopy.Type) bool { return t.IsInteger() || isFloat(t) || t.Base() == pgcopy.Numeric }
