// Package parquetfile reads Parquet. A file states its types, so the first pass reads only its footer.
//
// It reads columns with the library's low-level API, and not as Arrow batches. Those cannot hold an INT96
// outside the years 1677 to 2262, and their memory follows a count of rows, however large the values are.
package parquetfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/header"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// maxPageSize bounds the memory that one column takes. Writers aim at pages of 1 MiB.
const maxPageSize = 256 << 20

// Survey is the tabular.Format of Parquet.
func Survey(ctx context.Context, input tabular.Input, _ tabular.Settings) (*tabular.Table, error) {
	r, err := open(ctx, input)
	if err != nil {
		return nil, err
	}
	defer r.Close()

	var written header.Row
	for _, c := range r.columns {
		written.Cells = append(written.Cells, header.Cell{Text: c.name})
	}
	names, err := header.Names(written, len(r.columns))
	if err != nil {
		return nil, err
	}
	table := &tabular.Table{Rows: r.total}
	for i, c := range r.columns {
		table.Columns = append(table.Columns, tabular.Column{Name: names[i], Type: c.columnType(), Tentative: c.columnType() == ""})
	}
	table.Open = func(ctx context.Context) (tabular.Reader, error) {
		again, err := open(ctx, input)
		if err != nil {
			return nil, err
		}
		if !again.hasColumns(table.Columns) {
			return nil, errors.Join(tabular.ErrChanged, again.Close())
		}
		return again, nil
	}
	return table, nil
}

// reader reads one row group at a time, and in it only the columns that were asked for.
type reader struct {
	ctx     context.Context
	section *tabular.Section
	file    *file.Reader
	columns []*node
	// flat and nested are the columns that were asked for, and leaves are all that they are stored in.
	flat, leaves []*leaf
	nested       []*assembler

	nextGroup int
	// left counts the rows of the group that have yet to be read.
	left, row, total int64
}

func open(ctx context.Context, input tabular.Input) (*reader, error) {
	section, err := input.Random(ctx)
	if err != nil {
		return nil, err
	}
	r := &reader{ctx: ctx, section: section}
	if err := guard(r.readFooter); err != nil {
		return nil, errors.Join(err, section.Close())
	}
	return r, nil
}

func (r *reader) readFooter() (err error) {
	properties := parquet.NewReaderProperties(nil)
	properties.BufferedStreamEnabled, properties.PageStreamingEnabled = true, true
	properties.MaxCompressedPageSize, properties.MaxUncompressedPageSize = maxPageSize, maxPageSize
	if r.file, err = file.NewParquetReader(r.section.SectionReader, file.WithReadProps(properties)); err != nil {
		return err
	}
	for i := range r.file.NumRowGroups() {
		r.total += r.file.MetaData().RowGroup(i).NumRows()
	}
	r.columns, err = buildColumns(r.file.MetaData().Schema)
	return err
}

func (r *reader) hasColumns(columns []tabular.Column) bool {
	return slices.EqualFunc(r.columns, columns, func(n *node, c tabular.Column) bool { return n.columnType() == c.Type })
}

// guard runs a step that calls the library, which panics on some damaged files.
func guard(step func() error) (err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = damaged(fmt.Sprint(problem))
		}
	}()
	switch err := step(); {
	case err == nil, errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	case drivers.IsRetryable(err) && !errors.Is(err, io.ErrUnexpectedEOF):
		return err
	default:
		// Not wrapped: an io.EOF here must not pass for the end of the rows.
		return damaged(err.Error())
	}
}

func damaged(detail string) error {
	return fmt.Errorf("it cannot be read as Parquet, and may be cut short, damaged or encrypted: %s", detail)
}

func (r *reader) Encoder(position int, wanted pgcopy.Type) (tabular.Encoder, pgcopy.Type) {
	column := r.columns[position]
	if column.columnType() == "" {
		return (*pgcopy.Buffer).Null, wanted
	}
	r.leaves = append(r.leaves, column.leaves...)
	if column.isFlat() {
		r.flat = append(r.flat, column.leaves[0])
		return column.leaves[0].appendNext, column.columnType()
	}
	a := &assembler{column: column}
	r.nested = append(r.nested, a)
	return a.appendRow, pgcopy.JSONB
}

func (r *reader) Next() (*tabular.Fault, error) {
	if r.row == r.total {
		return nil, io.EOF
	}
	r.row++
	if err := guard(r.readRow); err != nil {
		return nil, fmt.Errorf("%s: %w", r.Place(), err)
	}
	return nil, nil
}

func (r *reader) readRow() error {
	for r.left <= 0 {
		if err := r.openGroup(); err != nil {
			return err
		}
	}
	r.left--
	for _, l := range r.flat {
		if err := l.need(); err != nil {
			return err
		}
	}
	for _, a := range r.nested {
		if err := a.readRow(); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) openGroup() error {
	group := r.file.RowGroup(r.nextGroup)
	r.nextGroup, r.left = r.nextGroup+1, group.NumRows()
	if r.left == 0 {
		return nil
	}
	for _, l := range r.leaves {
		chunk, err := group.MetaData().ColumnChunk(l.position)
		if err != nil {
			return err
		}
		if err := checkPages(r.ctx, r.section, chunk); err != nil {
			return err
		}
		if err := l.open(group); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) Place() string { return "row " + strconv.FormatInt(r.row, 10) }

func (r *reader) Close() error {
	for _, l := range r.leaves {
		l.close()
	}
	return r.section.Close()
}
