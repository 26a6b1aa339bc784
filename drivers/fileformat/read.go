package fileformat

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Read returns the rows of the surveyed files, one file after another. It has one file open at a time, and none before the first Next.
//
// The columns are those that Combine returned for these surveys, or for more that include them. Any may be left out, and their
// order may be changed. A column that a file lacks is NULL in its rows.
//
// If nameColumn is not empty, the rows have a text column of that name, which holds the File's Name. It comes last,
// unless it is among the columns already. The context governs the rows until they are closed.
func Read(ctx context.Context, columns []drivers.Column, nameColumn string, surveys ...*Survey) drivers.Rows {
	r := &rows{ctx: ctx, columns: slices.Clone(columns), nameAt: -1, surveys: surveys}
	if nameColumn != "" {
		r.nameAt = slices.IndexFunc(columns, func(c drivers.Column) bool { return c.Name == nameColumn })
		if r.nameAt < 0 {
			r.nameAt, r.columns = len(columns), append(r.columns, drivers.Column{Name: nameColumn})
		}
		r.columns[r.nameAt].Type = pgcopy.Text
	}
	r.byName = newColumnSet(r.columns)
	return r
}

type rows struct {
	ctx     context.Context
	columns []drivers.Column
	byName  *columnSet
	// nameAt is the position of the name column, or -1.
	nameAt int

	// surveys are those that have yet to be finished, and nextPart is the first of their parts that has yet to be opened.
	surveys  []*Survey
	nextPart int
	current  *partRows
}

func (r *rows) Columns() []drivers.Column { return r.columns }

func (r *rows) Next(b *pgcopy.Buffer) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	for !b.Full() {
		if r.current == nil {
			if err := r.openNext(); err != nil {
				return err
			}
		}
		err := r.current.fill(b)
		if errors.Is(err, io.EOF) {
			err = r.closeCurrent()
		} else if err != nil {
			err = inFile(r.current.part.Name, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// openNext opens the next part that has rows, or returns io.EOF.
func (r *rows) openNext() error {
	for len(r.surveys) > 0 {
		survey := r.surveys[0]
		if r.nextPart == len(survey.Parts) {
			r.surveys, r.nextPart = r.surveys[1:], 0
			continue
		}
		part := survey.Parts[r.nextPart]
		r.nextPart++
		if part.Rows == 0 {
			continue
		}
		reader, err := part.table.Open(r.ctx)
		if err != nil {
			return inFile(part.Name, err)
		}
		r.current = &partRows{part: part, reader: reader, outputs: r.outputs(survey, part, reader), private: survey.private}
		return nil
	}
	return io.EOF
}

// outputs says where each column's values come from in a part.
func (r *rows) outputs(survey *Survey, part Part, reader tabular.Reader) []output {
	outputs := slices.Repeat([]output{{encode: (*pgcopy.Buffer).Null, from: absent}}, len(r.columns))
	for from, at := range r.byName.match(part) {
		if at >= 0 && at != r.nameAt {
			encode, as := reader.Encoder(from, r.columns[at].Type)
			outputs[at] = output{encode: widened(encode, as, r.columns[at].Type), from: from, isText: as == pgcopy.Text}
		}
	}
	if r.nameAt >= 0 {
		name := []byte(survey.Name)
		outputs[r.nameAt] = output{encode: func(b *pgcopy.Buffer) { b.Text(name) }, from: constant}
	}
	return outputs
}

func (r *rows) closeCurrent() error {
	current := r.current
	if current == nil {
		return nil
	}
	r.current = nil
	return current.reader.Close()
}

func (r *rows) Close() error {
	r.surveys = nil
	return r.closeCurrent()
}
