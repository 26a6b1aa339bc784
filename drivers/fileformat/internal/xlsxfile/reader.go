package xlsxfile

import (
	"context"
	"errors"
	"fmt"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/infer"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// column is how the second pass reads one column.
type column struct {
	infer.Reading
	// cell is its position in a row.
	cell int
}

// reader is the second pass over a sheet.
type reader struct {
	source
	rows    *sheetRows
	columns []column
}

func (s source) open(ctx context.Context, columns []column) (tabular.Reader, error) {
	book, err := openWorkbook(ctx, s.input)
	if err != nil {
		return nil, err
	}
	rows, err := book.openSheet(ctx, s.sheet, s.settings)
	if err != nil {
		return nil, errors.Join(err, book.Close())
	}
	return &reader{s, rows, columns}, nil
}

func (r *reader) Next() (*tabular.Fault, error) { return nil, r.nextRow(r.rows) }

func (r *reader) Place() string { return fmt.Sprintf("sheet %q, line %d", r.sheet.name, r.rows.number) }

func (r *reader) Close() error { return errors.Join(r.rows.Close(), r.rows.book.Close()) }

func (r *reader) Encoder(position int, wanted pgcopy.Type) (tabular.Encoder, pgcopy.Type) {
	c := r.columns[position]
	encode, as := c.Encoder(wanted)
	return func(b *pgcopy.Buffer) {
		switch text, problem := r.rows.cell(c.cell); {
		case problem != "":
			b.Bad(problem, string(text))
		case len(text) == 0:
			b.Null()
		default:
			encode(b, text)
		}
	}, as
}
