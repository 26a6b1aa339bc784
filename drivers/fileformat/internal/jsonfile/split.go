package jsonfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
	"github.com/rowmill/rowmill/drivers/httpapi/rawjson"
)

// lines takes each line that is not blank for a record.
type lines struct {
	scanner *bufio.Scanner
	number  int64
}

func newLines(text io.Reader) splitter {
	scanner := bufio.NewScanner(text)
	scanner.Buffer(nil, tabular.MaxRowSize)
	return &lines{scanner: scanner}
}

func (l *lines) line() int64 { return l.number }

func (l *lines) next() ([]byte, error) {
	// A scanner that fails still hands out the part of a line that it has.
	for l.scanner.Scan() && l.scanner.Err() == nil {
		l.number++
		if record := bytes.TrimSpace(l.scanner.Bytes()); len(record) > 0 {
			return record, nil
		}
	}
	switch err := l.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d: %w", l.number+1, tabular.ErrRowTooLong)
	case err != nil:
		return nil, err
	}
	return nil, io.EOF
}

// values takes each value of a text for a record or, if that is an array, each of its elements.
type values struct {
	text    lineCounter
	decoder *jsontext.Decoder
	record  []byte
}

// lineCounter counts the line breaks that it has read, and remembers any error other than the end.
type lineCounter struct {
	tabular.Bounded
	breaks int64
	err    error
}

var lineBreak = []byte{'\n'}

func (c *lineCounter) Read(p []byte) (int, error) {
	n, err := c.Bounded.Read(p)
	c.breaks += int64(bytes.Count(p[:n], lineBreak))
	if !errors.Is(err, io.EOF) {
		c.err = err
	}
	return n, err
}

func newValues(text io.Reader) splitter {
	v := &values{text: lineCounter{Bounded: tabular.Bounded{Reader: text}}}
	v.decoder = jsontext.NewDecoder(&v.text, rawjson.Lenient...)
	return v
}

func (v *values) line() int64 { return v.lineAt(0) - int64(bytes.Count(v.record, lineBreak)) }

// lineAt is the number of the line that lies so many bytes ahead of the decoder.
func (v *values) lineAt(ahead int64) int64 {
	unread := v.decoder.UnreadBuffer()
	unread = unread[min(max(ahead, 0), int64(len(unread))):]
	return 1 + v.text.breaks - int64(bytes.Count(unread, lineBreak))
}

func (v *values) next() (_ []byte, err error) {
	v.text.StartRow()
	for err == nil {
		kind := v.decoder.PeekKind()
		if kind == jsontext.KindEndArray || kind == jsontext.KindBeginArray && v.decoder.StackDepth() == 0 {
			_, err = v.decoder.ReadToken()
		} else if v.record, err = v.decoder.ReadValue(); err == nil {
			return v.record, nil
		}
	}
	return nil, v.explain(err)
}

func (v *values) explain(err error) error {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(v.text.err, tabular.ErrRowTooLong):
		return fmt.Errorf("line %d: %w; a larger file must be an array of objects, or one object after another", v.lineAt(0), v.text.err)
	case v.text.err != nil:
		return v.text.err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("line %d: the JSON is cut short", 1+v.text.breaks)
	case isSyntax:
		return fmt.Errorf(`line %d: this is not valid JSON; if each line is a row, set format.type = "jsonl", and if the text is not UTF-8, set format.encoding`, v.lineAt(syntax.ByteOffset-v.decoder.InputOffset()))
	default:
		return err
	}
}
