package fileformat

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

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

	table *tabular.Table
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

func surveyPart(ctx context.Context, m member, options Options) (Part, error) {
	t := cmp.Or(options.Type, m.typeByName)
	if t == "" {
		return Part{}, fmt.Errorf("its extension does not tell its format; set format.type to one of %s", typeNames())
	}
	table, err := formats[t].survey(ctx, m.input, options.settings(t))
	if err != nil {
		return Part{}, err
	}
	if formats[t].infersTypes() {
		keepAsText(table.Columns, options.TextColumns)
	}
	found := table.Dialect
	dialect := Dialect{
		Type: t, Compression: m.compression, Delimiter: found.Delimiter, Header: Header(found.Header),
		Decimal: found.Decimal, DateFormat: found.DateFormat, Sheet: found.Sheet,
	}
	return Part{Name: m.name, Dialect: dialect, Rows: table.Rows, BadRows: table.BadRows, table: table}, nil
}

func keepAsText(columns []tabular.Column, names []string) {
	for i, column := range columns {
		if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, column.Name) }) {
			columns[i] = tabular.Column{Name: column.Name, Type: pgcopy.Text}
		}
	}
}

func inFile(name string, err error) error { return fmt.Errorf("file %q: %w", name, err) }
