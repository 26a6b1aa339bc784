package fileformat

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/unpack"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Survey is what was found in all the rows of one file. Combine gives its columns.
type Survey struct {
	// Name is the File's.
	Name string
	// Parts has one entry, unless the file is a zip archive. Then it has one for each file in it that is read.
	Parts []Part

	private bool
}

// Part is one table in a file.
type Part struct {
	// Name is the File's. In an archive it goes on with the member's, as in "march.zip/orders.csv".
	Name    string
	Dialect Dialect
	// Rows counts all rows, and BadRows those of them that cannot be cut into the columns.
	Rows, BadRows int64
	// BlankRows counts the lines of CSV or TSV that have a field for each column, but no value. They are not among Rows.
	BlankRows int64

	table  *tabular.Table
	naming Naming
}

// Names returns those of the part's columns.
func (p Part) Names() (names []string) {
	for _, column := range p.table.Columns {
		names = append(names, column.Name)
	}
	return names
}

// Dialect is how a Part is written. A field is zero if it does not apply, or if nothing in the file shows it.
type Dialect struct {
	Type Type
	// Compression is "gzip", "zstd" or "zip".
	Compression string
	Delimiter   string
	Header      Header
	Decimal     string
	// DateFormat is the option if that is set, and otherwise "day first" or "month first".
	DateFormat string
	Sheet      string
}

// String describes the dialect for a person, as in `csv, gzip, delimiter ";", header on line 3, decimal ","`.
func (d Dialect) String() string {
	facts := []string{string(d.Type)}
	add := func(applies bool, fact string) {
		if applies {
			facts = append(facts, fact)
		}
	}
	add(d.Compression != "", d.Compression)
	add(d.Sheet != "", "sheet "+strconv.Quote(d.Sheet))
	add(d.Delimiter != "", "delimiter "+strconv.Quote(d.Delimiter))
	add(d.Header > 0, "header on line "+strconv.Itoa(int(d.Header)))
	add(d.Header == NoHeader, "no header")
	add(d.Decimal != "", "decimal "+strconv.Quote(d.Decimal))
	add(d.DateFormat != "", "dates "+d.DateFormat)
	return strings.Join(facts, ", ")
}

// NewSurvey reads all of a file. Its errors name the file.
func NewSurvey(ctx context.Context, file File, options Options) (*Survey, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	input := unpack.NewFile(file.Open, file.Size, tabular.NewAllowance(file.Size, options.MaxInflation))
	members, err := findMembers(ctx, member{name: file.Name, input: input}, options.Type)
	if err != nil {
		return nil, inFile(file.Name, err)
	}
	survey := &Survey{Name: file.Name, private: options.Private}
	for _, m := range members {
		part, err := surveyPart(ctx, m, options)
		if err != nil {
			return nil, inFile(m.name, err)
		}
		survey.Parts = append(survey.Parts, part)
	}
	return survey, nil
}

// Rows counts the rows of all parts, bad ones included.
func (s *Survey) Rows() (rows int64) {
	for _, part := range s.Parts {
		rows += part.Rows
	}
	return rows
}

// OpenColumn names the column in which the file ends, if nothing shows that its last value is whole. Otherwise it is empty.
func (s *Survey) OpenColumn() string {
	// What is compressed cannot be read at all if it is cut short.
	if part := s.Parts[0]; part.Dialect.Compression == "" {
		return part.table.OpenColumn
	}
	return ""
}

// Names returns the file's columns, without their types.
func (s *Survey) Names() []drivers.Column {
	all := newColumnSet(nil)
	for _, part := range s.Parts {
		for i, at := range all.match(part) {
			// As in Combine, a field of JSON that was never more than null is no column yet.
			if column := part.table.Columns[i]; at < 0 && (column.Type != "" || column.Tentative) {
				all.add(column.Name)
			}
		}
	}
	return all.columns
}

func surveyPart(ctx context.Context, m member, options Options) (Part, error) {
	t := cmp.Or(options.Type, m.typeByName)
	if t == "" {
		return Part{}, fmt.Errorf("its extension does not tell its format; set format.type to one of %s", typeNames())
	}
	table, err := surveyRows(ctx, m.input, t, options)
	if err != nil {
		return Part{}, err
	}
	table = withoutName(table, options.NameColumn)
	if formats[t].infersTypes() {
		keepAsText(table.Columns, options)
	}
	found := table.Dialect
	dialect := Dialect{
		Type: t, Compression: m.compression, Delimiter: found.Delimiter, Header: Header(found.Header),
		Decimal: found.Decimal, DateFormat: found.DateFormat, Sheet: found.Sheet,
	}
	return Part{Name: m.name, Dialect: dialect, Rows: table.Rows, BadRows: table.BadRows, BlankRows: table.BlankRows, table: table, naming: options.Naming}, nil
}

// surveyRows settles a last row that looks like totals, and a first row that looks like units.
// To leave one out takes another pass, since it has had its say in the types.
func surveyRows(ctx context.Context, input tabular.Input, t Type, options Options) (*tabular.Table, error) {
	settings := options.settings(t)
	table, err := formats[t].survey(ctx, input, settings)
	if err != nil {
		return nil, err
	}
	if options.Totals == nil || *options.Totals {
		if settings.EndLine, err = findTotals(ctx, table); err != nil {
			return nil, err
		}
	}
	withUnit := slices.IndexFunc(table.Columns, func(c tabular.Column) bool { return c.HasUnit })
	switch {
	case options.Totals == nil && settings.EndLine > 0:
		return nil, fmt.Errorf("line %d looks like a row of totals; set format.totals = true to leave it out, or false to load it", settings.EndLine)
	case options.Units == nil && withUnit >= 0:
		return nil, fmt.Errorf("line %d looks like a row of units or more of the header, since it has a word in the column %q, above numbers or dates; "+
			"set format.units = true to leave it out, or false to load it", table.UnitsLine, table.Columns[withUnit].Name)
	case options.Units != nil && *options.Units:
		settings.SkipLine = table.UnitsLine
	}
	if settings.EndLine == 0 && settings.SkipLine == 0 {
		return table, nil
	}
	return formats[t].survey(ctx, input, settings)
}

// withoutName returns a table in which no column has a name, in any letter case. One that had it ends with _2, or the next free number.
func withoutName(table *tabular.Table, name string) *tabular.Table {
	// The format's reader goes on using the names that it found.
	renamed := *table
	renamed.Columns = slices.Clone(table.Columns)
	isTaken := func(name string) bool {
		return slices.ContainsFunc(renamed.Columns, func(c tabular.Column) bool { return strings.EqualFold(c.Name, name) })
	}
	for i, column := range renamed.Columns {
		if name == "" || !strings.EqualFold(column.Name, name) {
			continue
		}
		free := name
		for n := 2; isTaken(free); n++ {
			free = name + "_" + strconv.Itoa(n)
		}
		renamed.Columns[i].Name = free
		if table.OpenColumn == column.Name {
			renamed.OpenColumn = free
		}
	}
	return &renamed
}

func keepAsText(columns []tabular.Column, options Options) {
	for i, column := range columns {
		if slices.ContainsFunc(options.TextColumns, func(name string) bool { return options.Naming.areOne(name, column.Name) }) {
			columns[i] = tabular.Column{Name: column.Name, Type: pgcopy.Text}
		}
	}
}

func inFile(name string, err error) error { return fmt.Errorf("file %q: %w", name, err) }
