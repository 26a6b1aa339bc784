package httpapi

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/document"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/httpapi/client"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/drivers/sealed"
)

// keptChunk is how many bytes of a page are encrypted at a time.
const keptChunk = 256 << 10

// tablePages are the CSV and TSV pages of one read. Whether TRUE is a boolean or a word depends on
// all of them, so they are kept, and are taken again if a later one shows that an earlier one was misread.
type tablePages struct {
	how      reading
	combiner *fileformat.Combiner
	// columns are those that the latest page was read with. misread says that an earlier page took other ones for text.
	columns []drivers.Column
	misread bool
	// file has each page's format, parent and body, each after its length.
	file *sealed.File
	size int64
	// pages counts those in the file, and records those that they gave.
	pages, records int64
}

func newTablePages(how reading, known []drivers.Column) (*tablePages, error) {
	// A text keeps each value as it is written. The other types say something of the reply only if no program has come between.
	telling := []pgcopy.Type{pgcopy.Text}
	if how.selector == nil {
		telling = append(telling, pgcopy.Bool, pgcopy.Int8, pgcopy.Numeric, pgcopy.Date, pgcopy.Timestamp)
	}
	known = slices.DeleteFunc(slices.Clone(known), func(c drivers.Column) bool {
		// A field that the program turns into text must reach it as it did the first time.
		return !slices.Contains(telling, c.Type) || how.selector.sets(c.Name)
	})
	file, err := sealed.New()
	if err != nil {
		return nil, inTemporaryFile(err)
	}
	return &tablePages{how: how, combiner: fileformat.NewCombiner(known), file: file}, nil
}

func inTemporaryFile(err error) error {
	return fmt.Errorf("keeping replies in a temporary file (TMPDIR says where): %w", err)
}

// takeTablePage keeps a page in CSV or TSV, and adds its records.
func (r *Records) takeTablePage(ctx context.Context, p *page, how reading) (err error) {
	if r.tables == nil {
		if r.tables, err = newTablePages(how, r.known); err != nil {
			return err
		}
	}
	if err := r.tables.keep([]byte(how.format.Type), r.parent, p.reply.Body); err != nil {
		return inTemporaryFile(err)
	}
	before := r.Len()
	err = p.takeTable(ctx, how, r)
	r.tables.records += r.Len() - before
	return err
}

func (t *tablePages) keep(parts ...[]byte) error {
	for _, part := range parts {
		chunks := slices.AppendSeq([][]byte{binary.AppendUvarint(nil, uint64(len(part)))}, slices.Chunk(part, keptChunk))
		for _, chunk := range chunks {
			if _, err := t.file.WriteAt(chunk, t.size); err != nil {
				return err
			}
			t.size += int64(len(chunk))
		}
	}
	t.pages++
	return nil
}

// columnsWith returns the columns that hold a page and all before it.
func (t *tablePages) columnsWith(survey *fileformat.Survey) ([]drivers.Column, error) {
	if err := t.combiner.Add(survey); err != nil {
		return nil, err
	}
	columns, err := t.combiner.Columns()
	if err != nil {
		return nil, err
	}
	for i := range columns {
		// A record has no times of day.
		if columns[i].Type == pgcopy.Time {
			columns[i].Type = pgcopy.Text
		}
		if i < len(t.columns) && (columns[i].Type == pgcopy.Text) != (t.columns[i].Type == pgcopy.Text) {
			t.misread = true
		}
	}
	t.columns = columns
	return columns, nil
}

// settleTables is called after the last page. If one was misread, it takes them all again.
func (r *Records) settleTables(ctx context.Context) error {
	t := r.tables
	switch {
	case t == nil || !t.misread:
		return nil
	case t.records != r.Len():
		return errors.New("some pages are CSV and others are not, and a column's values differ in type among them; set Accept in request.headers to ask for one format")
	}
	r.Spool.Discard()
	r.Spool = document.NewSpool()
	kept := bufio.NewReader(io.NewSectionReader(t.file, 0, t.size))
	var format, body []byte
	r.parent = nil
	for range t.pages {
		if err := readKept(kept, &format, (*[]byte)(&r.parent), &body); err != nil {
			return inTemporaryFile(err)
		}
		t.how.format.Type = fileformat.Type(format)
		p := &page{reply: &client.Reply{Body: body}, like: newLikeness(r.known, t.how.selector)}
		if err := p.takeTable(ctx, t.how, r); err != nil {
			return err
		}
	}
	return nil
}

// readKept reads what one call of keep wrote. It reuses the parts' memory.
func readKept(kept *bufio.Reader, parts ...*[]byte) error {
	for _, part := range parts {
		size, err := binary.ReadUvarint(kept)
		if err != nil {
			return err
		}
		*part = slices.Grow((*part)[:0], int(size))[:size]
		if _, err := io.ReadFull(kept, *part); err != nil {
			return err
		}
	}
	return nil
}
