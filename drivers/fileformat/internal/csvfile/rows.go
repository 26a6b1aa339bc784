package csvfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/header"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
)

// rows reads the records below a file's header. Both passes use it, so that they agree on what a row is.
type rows struct {
	*scanner
	width, padding int
	// nulls are the texts that stand for NULL, besides the empty one.
	nulls []string
	// header is its text, if it has several fields. Files that were joined end to end repeat it.
	header []byte
	// endLine, if set, is the line above which the rows end.
	endLine int64
	// skipLine, if set, is a line that is no row. skipped is its text, which may be repeated as the header is.
	skipLine int64
	skipped  []byte
	// blankRows counts the blank records that have a field for each column.
	blankRows int64
}

// startRows moves a new scanner to the header, or to just before the first row.
func startRows(s *scanner, d dialect, settings tabular.Settings) (*rows, error) {
	s.syntax = d.syntax
	r := &rows{scanner: s, width: d.width(), padding: d.padding, nulls: settings.Null, endLine: settings.EndLine, skipLine: settings.SkipLine}
	err := s.skipLines(d.top.Line)
	if err == nil && d.hasHeader && d.width() > 0 {
		err = r.readHeader()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return r, nil
}

func (r *rows) readHeader() error {
	if err := r.next(); err != nil {
		return err
	}
	if r.strayQuote {
		return fmt.Errorf("line %d: the header %s", r.line, hasStrayQuote)
	}
	if r.width > 1 {
		r.header = slices.Clone(r.text)
	}
	return nil
}

// openRows opens an input whose dialect is known.
func openRows(ctx context.Context, input tabular.Input, d dialect, settings tabular.Settings) (*rows, error) {
	s, err := newScanner(ctx, input, settings)
	if err != nil {
		return nil, err
	}
	r, err := startRows(s, d, settings)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return r, nil
}

// nextRow moves to the next record that is neither blank nor the header again.
func (r *rows) nextRow() error {
	isBelowHeader := false
	for {
		switch err := r.next(); {
		case err != nil:
			return err
		case r.line == r.endLine:
			return io.EOF
		case r.line == r.skipLine:
			r.skipped = slices.Clone(r.text)
		case r.isBlank():
			if r.isWhole() {
				r.blankRows++
			}
		case string(r.text) == string(r.header):
			isBelowHeader = true
		case !isBelowHeader || string(r.text) != string(r.skipped):
			return nil
		}
	}
}

// value returns the text of a field, or nothing if it stands for NULL.
func (r *rows) value(i int) []byte {
	if text := r.written(r.fields[i]); !r.isNullText(text) {
		return text
	}
	return nil
}

// areTotals reports whether the row looks like totals.
func (r *rows) areTotals() bool {
	return header.AreTotals(len(r.fields), func(i int) []byte { return r.written(r.fields[i]) })
}

// openField returns the position of the row's last field if the file ends in it, with no line ending or closing quote. Otherwise it returns -1.
func (r *rows) openField() int {
	last := len(r.fields) - 1
	if r.hasEnding || r.fields[last].quoted {
		return -1
	}
	return last
}

// isWhole reports whether the row has one field for each column.
func (r *rows) isWhole() bool {
	switch {
	case r.strayQuote:
		return false
	case len(r.fields) == r.width:
		return true
	default:
		return len(r.fields) == r.width+r.padding && !slices.ContainsFunc(r.fields[r.width:], func(f field) bool { return f.end > f.start })
	}
}

// isNullText reports whether a field is empty, or has a text that stands for NULL.
func (r *rows) isNullText(text []byte) bool {
	for _, null := range r.nulls {
		if string(text) == null {
			return true
		}
	}
	return len(text) == 0
}

const hasStrayQuote = `has text after a closing quote; set format.escape = '\' if quotes are escaped so, or format.quote = "" if they are ordinary text`

// fault describes a row that is not whole.
func (r *rows) fault() *tabular.Fault {
	fault := new(tabular.Fault)
	for _, f := range r.fields[:min(len(r.fields), r.width)] {
		fault.Values = append(fault.Values, r.content(&r.record, f))
	}
	if len(r.fields) > r.width && r.width > 0 {
		last := r.fields[r.width-1]
		if last.quoted {
			last.start--
		}
		fault.Values[r.width-1] = string(r.text[last.start:])
	}
	if r.strayQuote {
		fault.Reason = "is in a row that " + hasStrayQuote
		return fault
	}
	fields := "fields"
	if len(r.fields) == 1 {
		fields = "field"
	}
	fault.Reason = fmt.Sprintf("is in a row of %d %s, where the file has %d; if the row is right, check format.delimiter, format.quote and format.header", len(r.fields), fields, r.width)
	fault.Mendable = len(r.fields) < r.width
	return fault
}
