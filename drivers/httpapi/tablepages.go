package httpapi

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/document"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/sealed"
)

// keptChunk is how many bytes of a page are encrypted at a time.
const keptChunk = 256 << 10

// tablePages are the CSV and TSV pages of a read whose records pass through no program. Whether TRUE
// is a boolean or a word depends on all of them, so they are kept, and read as files are after the last.
type tablePages struct {
	combiner *fileformat.Combiner
	// file has each page's name, format, parent and body, each after its length.
	file *sealed.File
	size int64
	// format is the same for each page, except for its Type.
	format fileformat.Options
	// count counts the pages, and rows the rows of them all.
	count int
	rows  int64
	// dated is the first page whose dates show whether the day or the month comes first, and dateOrder says which.
	dated, dateOrder string
}

func newTablePages(format fileformat.Options, known []drivers.Column, key *document.Key) (*tablePages, error) {
	known = slices.Clone(known)
	isKey := func(c drivers.Column) bool { return key != nil && strings.EqualFold(c.Name, key.Name) }
	if at := slices.IndexFunc(known, isKey); at >= 0 {
		// The key's column has its type from cursor_type, which says nothing of how the replies spell it.
		known[at].Type = ""
	}
	file, err := sealed.New()
	if err != nil {
		return nil, inTemporaryFile(err)
	}
	return &tablePages{combiner: fileformat.NewCombiner(known), file: file, format: format}, nil
}

func inTemporaryFile(err error) error {
	// Not wrapped: an io.EOF here must not pass for the end of the result.
	return fmt.Errorf("keeping replies in a temporary file (TMPDIR says where): %s", err.Error())
}

// keepTable counts the rows of a page in CSV or TSV among the records.
func (r *Records) keepTable(p *page, format fileformat.Options, survey *fileformat.Survey) (err error) {
	if survey.Rows() == 0 {
		return nil
	}
	for _, name := range survey.Parts[0].Names() {
		if err := r.checkName([]byte(name)); err != nil {
			return err
		}
	}
	if r.tables == nil {
		if r.tables, err = newTablePages(format, r.known, r.key); err != nil {
			return err
		}
	}
	t := r.tables
	if err := t.checkDateOrder(survey.Parts[0]); err != nil {
		return err
	}
	if err := t.keep([]byte(r.pageName(p.number)), []byte(format.Type), r.parent.Row, p.reply.Body); err != nil {
		return inTemporaryFile(err)
	}
	r.Note(belowHeader(p.reply.Body, survey))
	t.count++
	t.rows += survey.Rows()
	return t.combiner.Add(survey)
}

// checkDateOrder fails if one page has the day first and another the month, so that 03/04/2024 would be two dates in one table.
func (t *tablePages) checkDateOrder(page fileformat.Part) error {
	switch order := page.Dialect.DateFormat; {
	case t.dateOrder == "":
		t.dated, t.dateOrder = page.Name, order
	case order != "" && order != t.dateOrder:
		return fmt.Errorf(`its dates are written %s, but those of %s are written %s; set format.date_format, as to "%%d/%%m/%%Y", and a column with any other spelling is text`,
			order, t.dated, t.dateOrder)
	}
	return nil
}

// belowHeader leaves out a title, which may tell the time and so differ between two pages with the same rows.
func belowHeader(body []byte, survey *fileformat.Survey) []byte {
	for range survey.Parts[0].Dialect.Header {
		if _, rest, found := bytes.Cut(body, []byte("\n")); found {
			body = rest
		}
	}
	return body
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
