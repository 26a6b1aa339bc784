package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Describe implements drivers.Session. Only the rows tell the columns.
func (s *Session) Describe(context.Context, drivers.Query) (drivers.Shape, error) {
	return drivers.Shape{}, nil
}

// Read implements drivers.Session.
func (s *Session) Read(ctx context.Context, query drivers.Query) (drivers.Rows, error) {
	found, err := s.survey(ctx, query)
	if err != nil {
		return nil, err
	}
	known := slices.DeleteFunc(slices.Clone(query.Known), func(c drivers.Column) bool { return c.Name == drivers.FileColumn })
	combiner := fileformat.NewCombiner(known)
	combiner.Skips, combiner.Identifies = query.Skips, query.Identifies
	if err := found.each(ctx, combiner.Add); err != nil {
		return nil, err
	}
	columns, err := combiner.Columns()
	if err != nil {
		return nil, err
	}
	return &rows{Rows: fileformat.Read(ctx, columns, drivers.FileColumn), ctx: ctx, found: found}, nil
}

// rows are those of one group of files after another. They end with an error if a file has changed under them.
type rows struct {
	drivers.Rows
	ctx   context.Context
	found *surveyed
	// next is the first file of the next group.
	next int
}

func (r *rows) Next(buf *pgcopy.Buffer) error {
	err := r.Rows.Next(buf)
	for errors.Is(err, io.EOF) && r.next < len(r.found.files) {
		if err = r.startGroup(); err != nil {
			break
		}
		err = r.Rows.Next(buf)
	}
	if err != nil {
		// A file is checked as it is closed. After an error, nothing else about closing it matters.
		_ = r.Close()
	}
	return r.found.blame(err)
}

func (r *rows) startGroup() error {
	surveys, err := r.found.group(r.ctx, r.next)
	r.next += filesInGroup
	if err == nil {
		r.Rows = fileformat.Read(r.ctx, r.Columns(), drivers.FileColumn, surveys...)
	}
	return err
}

// OutlineFiles implements drivers.FileSession.
func (s *Session) OutlineFiles(ctx context.Context, query drivers.Query) ([]drivers.FileOutline, error) {
	found, err := s.survey(ctx, query)
	if err != nil {
		return nil, err
	}
	if len(found.outlines) < len(found.files) {
		err = found.each(ctx, func(...*fileformat.Survey) error { return nil })
	}
	return found.outlines, err
}

// Explain implements drivers.Explainer. It shows how each file is written.
func (s *Session) Explain(ctx context.Context, query drivers.Query) (string, error) {
	found, err := s.survey(ctx, query)
	if err != nil {
		return "", err
	}
	var lines []string
	err = found.each(ctx, func(surveys ...*fileformat.Survey) error {
		for _, survey := range surveys {
			for _, part := range survey.Parts {
				lines = append(lines, fmt.Sprintf("%q: %s; %s %s", part.Name, part.Dialect, humanize.Comma(part.Rows), english.PluralWord(int(part.Rows), "row", "")))
			}
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	if lines == nil {
		return fmt.Sprintf("No file that matches %q is waiting to be read.", query.Files), nil
	}
	return strings.Join(lines, "\n"), nil
}
