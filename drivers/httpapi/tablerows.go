package httpapi

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/document"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// tableRows are the rows of tablePages, with the parents' columns first.
type tableRows struct {
	ctx   context.Context
	pages *tablePages
	kept  *bufio.Reader
	// columns are the result's, and own those in which the pages are read.
	columns, own []drivers.Column
	key          *document.Key
	// keyAt is the key's position among own, or -1.
	keyAt int

	// opened counts the pages. The fields after it are those of the last one.
	opened       int
	parent, body []byte
	reader       rowReader
}

// tableRows takes the kept pages over.
func (r *Records) tableRows(ctx context.Context) (drivers.Rows, error) {
	pages := r.tables
	pages.combiner.Identifies = func(column string, all []drivers.Column) bool {
		// The key's column has its type from cursor_type.
		isKey := r.key != nil && strings.EqualFold(column, r.key.Name)
		return !isKey && r.identifies.Holds(column, all)
	}
	own, err := pages.combiner.Columns()
	if err != nil {
		return nil, err
	}
	rows := &tableRows{
		ctx: ctx, pages: pages, kept: bufio.NewReader(io.NewSectionReader(pages.file, 0, pages.size)),
		columns: slices.Concat(r.parentColumns, own), own: own, key: r.key, keyAt: -1, reader: rowReader{ended: true},
	}
	if r.key != nil {
		if rows.keyAt, err = drivers.Find(own, r.key.Name); err != nil {
			return nil, &drivers.SettingError{Key: "key", Err: err}
		}
		rows.columns[len(r.parentColumns)+rows.keyAt].Type = r.key.Type
	}
	r.tables = nil
	return rows, nil
}

func (r *tableRows) Columns() []drivers.Column { return r.columns }

func (r *tableRows) Next(b *pgcopy.Buffer) error {
	for !b.Full() {
		err := r.reader.next()
		switch {
		case err == nil:
			r.appendRow(b)
		case errors.Is(err, io.EOF) && r.opened < r.pages.count:
			err = r.openPage()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// openPage surveys the next page again, since the surveys of all the pages would not fit in memory.
func (r *tableRows) openPage() error {
	var name, pageType []byte
	if err := readKept(r.kept, &name, &pageType, &r.parent, &r.body); err != nil {
		return inTemporaryFile(err)
	}
	format := r.pages.format
	format.Type = fileformat.Type(pageType)
	survey, err := surveyPage(r.ctx, string(name), r.body, format)
	if err != nil {
		return err
	}
	r.opened++
	r.reader.rows, r.reader.ended = fileformat.Read(r.ctx, r.own, "", survey), false
	return nil
}

func (r *tableRows) appendRow(b *pgcopy.Buffer) {
	b.StartRow(len(r.columns))
	for i := range len(r.columns) - len(r.own) {
		b.Raw(pgcopy.Row(r.parent).Field(i))
	}
	for i, column := range r.own {
		value, bad := r.reader.field()
		offset, badBefore := len(b.Data), len(b.BadValues)
		switch {
		case value == nil:
			b.Null()
		case i == r.keyAt:
			r.key.Append(b, []byte(Plain(drivers.Value{Type: column.Type, Text: string(pgcopy.AppendText(nil, column.Type, value))})))
		default:
			b.Raw(value)
		}
		if bad != nil {
			moved := *bad
			moved.Offset = offset
			b.BadValues = append(b.BadValues[:badBefore], moved)
		}
	}
	b.EndRow()
}

func (r *tableRows) Close() error {
	file := r.pages.file
	if file == nil {
		return nil
	}
	r.pages.file = nil
	return file.Close()
}
