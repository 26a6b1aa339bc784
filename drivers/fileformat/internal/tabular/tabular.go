// Package tabular is the contract between package fileformat and the reader of one format.
//
// A Format reads all of an Input once, and returns a Table that says what it holds. The Table opens
// a Reader for the second pass, which delivers the values. Package fileformat does the rest: it
// unpacks archives, matches the columns of several files, widens values and reports bad rows.
package tabular

import (
	"context"
	"errors"
	"io"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// MaxRowSize is the most bytes that one row may take in a text format.
const MaxRowSize = 16 << 20

// ErrChanged says that an input did not give the same bytes each time.
var ErrChanged = drivers.Retryable(errors.New("the file changed while it was being read"))

// Format surveys an input. Its errors need not name the input.
type Format func(context.Context, Input, Settings) (*Table, error)

// Input is the unpacked bytes of one file. They can be read any number of times.
type Input interface {
	// Stream reads the bytes from the first to the last.
	Stream(context.Context) (io.ReadCloser, error)
	// Random reads the bytes in any order.
	Random(context.Context) (*Section, error)
	// Allowance is how far the bytes may inflate, if the format is itself an archive.
	Allowance() Allowance
}

// Section is bytes that can be read in any order.
type Section struct {
	*io.SectionReader
	io.Closer
}

// Settings are the checked keys of a dataset's format. A zero field is found from the file.
type Settings struct {
	Delimiter byte
	// UsualDelimiter is the one that the file's type implies.
	UsualDelimiter byte
	// Quote encloses a field, and Escape stands before a Quote inside one. Both are zero if fields are never enclosed.
	Quote, Escape byte
	// Header is the number of the line that has the columns' names, or NoHeader.
	Header   int
	Encoding string
	// Decimal is '.' or ','.
	Decimal    byte
	DateFormat string
	Null       []string
	Sheet      string
	// TrustsZeros says that a zero which is saved with a formula is its result, even if the workbook asks to be recalculated.
	TrustsZeros bool
	// SkipLine, if set, is the number of a line below the header that is no row.
	SkipLine int64
	// EndLine, if set, is the number of the line above which the rows end.
	EndLine int64
	// Private says that no value may be quoted in an error.
	Private bool
}

// NoHeader is the Header of a file whose first line is a row.
const NoHeader = -1

// Table is what a survey found in an input.
type Table struct {
	// Columns have names that differ by more than letter case, unless the format tells letter cases apart.
	Columns []Column
	// Rows counts all rows, and BadRows those of them that have a Fault.
	Rows, BadRows int64
	// BlankRows counts the lines that were passed over though they have a field for each column.
	BlankRows int64
	Dialect   Dialect
	// UnitsLine is the number of the first row's line, if that row is below a header and has no number, date or the like.
	UnitsLine int64
	// TotalsLine is the number of the last row's line, if that row has a label such as "Total", and digits.
	TotalsLine int64
	// GapLine is the number of the last row's line, if that row lacks a value in a column where every other row has one.
	GapLine int64
	// OpenColumn names the column in which the input ends, if neither a line ending nor a quote closes its last value.
	OpenColumn string
	// Open starts the second pass.
	Open func(context.Context) (Reader, error)
}

// Dialect is how an input is written. A field that does not apply to its format is zero.
type Dialect struct {
	Delimiter  string
	Header     int
	Decimal    string
	DateFormat string
	Sheet      string
}

// Column is one column of a Table.
type Column struct {
	Name string
	// Type is the narrowest that holds every value exactly. It is empty if there are no values.
	Type pgcopy.Type
	// Tentative says that the values are too few to choose Type by. Unless another file or the warehouse has a type for the column, it is text.
	Tentative bool
	// Doubt, if set, says that the values can be read as Type in two ways. It is no obstacle to loading them as text.
	Doubt error
	// HasUnit says that the column has what could be a unit on the table's UnitsLine, and mostly numbers, dates or the like below it.
	HasUnit bool
	// Respelled says that some values, once they are of Type, may not be cast back to the texts that the file has, as with TRUE or 25.03.2024.
	Respelled bool
	// MergesSpellings says that Type may take one of its texts and another, in this file or in any, for the same value, as with 1.10 and 1.1.
	MergesSpellings bool
	// HasDecimalComma says that its numbers are written with a decimal comma.
	HasDecimalComma bool
	// CommaDoubt, if set, says that a point was taken for the decimal mark, as in 12.000. It is the Doubt if another file has a decimal comma in this column.
	CommaDoubt error
}

// Reader is the second pass over a Table. It is used by one goroutine at a time.
type Reader interface {
	// Encoder returns the Encoder of a column, and the type that it writes. That is the wanted type if the
	// format can do better than to convert from the column's own, as by keeping the spelling of a number in a text.
	// The wanted type holds the column's own. All calls come before the first Next.
	Encoder(column int, wanted pgcopy.Type) (Encoder, pgcopy.Type)
	// Next moves to the next row, and returns its Fault if it has one. After the last row it returns io.EOF.
	Next() (*Fault, error)
	// Place says where the row is, as in "line 7".
	Place() string
	Close() error
}

// Encoder appends one value of the row that a Reader is at: NULL, a value or a pgcopy.BadValue.
type Encoder func(*pgcopy.Buffer)

// Fault is what is wrong with a whole row.
type Fault struct {
	// Reason completes "the value ...".
	Reason string
	// Values are the row's text, by column. Those at the end may be missing.
	Values []string
	// Mendable says that the row can be loaded, with NULL for what it lacks.
	Mendable bool
}
