// Package jsonfile reads JSON Lines and JSON. Each object is a row, and package document types its fields.
package jsonfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rowmill/rowmill/drivers/document"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
	"github.com/rowmill/rowmill/drivers/httpapi/rawjson"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// SurveyLines is the tabular.Format of JSON Lines. A line that is not one object is a bad row.
func SurveyLines(ctx context.Context, input tabular.Input, settings tabular.Settings) (*tabular.Table, error) {
	return survey(ctx, source{input, settings, newLines})
}

// Survey is the tabular.Format of JSON: an array of objects, or objects one after another.
func Survey(ctx context.Context, input tabular.Input, settings tabular.Settings) (*tabular.Table, error) {
	return survey(ctx, source{input, settings, newValues})
}

// splitter cuts a text into what should be records.
type splitter interface {
	// next returns a record's text, which is valid until the next call. After the last it returns io.EOF.
	next() ([]byte, error)
	// line is the number of the line on which that record starts.
	line() int64
}

type source struct {
	input    tabular.Input
	settings tabular.Settings
	split    func(io.Reader) splitter
}

func (s source) open(ctx context.Context) (*reader, error) {
	stream, err := s.input.Stream(ctx)
	if err != nil {
		return nil, err
	}
	text, err := s.settings.Text(stream)
	if err != nil {
		return nil, errors.Join(err, stream.Close())
	}
	return &reader{Closer: stream, records: s.split(text), fields: document.NewStream()}, nil
}

func survey(ctx context.Context, s source) (*tabular.Table, error) {
	r, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	defer r.Close()

	table := new(tabular.Table)
	var firstFault error
	for {
		fault, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		table.Rows++
		if fault != nil {
			table.BadRows++
		}
		if fault != nil && firstFault == nil {
			firstFault = fmt.Errorf("%s: %s %s", r.Place(), s.settings.Show(fault.Values[0]), fault.Reason)
		}
	}
	if table.BadRows == table.Rows && firstFault != nil {
		return nil, fmt.Errorf(`%w; no row is an object, so check format.type ("jsonl" has one on each line, and "json" an array of them) and format.encoding`, firstFault)
	}
	for _, column := range r.fields.Columns() {
		hasSpellings := column.Type == pgcopy.Numeric || column.Type == pgcopy.Timestamp || column.Type == pgcopy.Timestamptz
		table.Columns = append(table.Columns, tabular.Column{Name: column.Name, Type: column.Type, Respelled: hasSpellings, MergesSpellings: hasSpellings})
	}
	table.Open = func(ctx context.Context) (tabular.Reader, error) {
		r, err := s.open(ctx)
		if err != nil {
			return nil, err
		}
		r.columns = table.Columns
		return r, nil
	}
	return table, nil
}

// reader serves both passes.
type reader struct {
	io.Closer
	records splitter
	fields  *document.Stream
	// columns are those that the first pass found.
	columns []tabular.Column

	input   bytes.Buffer
	decoder jsontext.Decoder
	members []member
	name    []byte
}

// member is a name, still in its quotes, and its value.
type member struct{ name, value []byte }

func (r *reader) Place() string { return "line " + strconv.FormatInt(r.records.line(), 10) }

func (r *reader) Encoder(position int, wanted pgcopy.Type) (tabular.Encoder, pgcopy.Type) {
	switch column := r.columns[position]; {
	case column.Type == "":
		return (*pgcopy.Buffer).Null, wanted
	case wanted == pgcopy.Float8:
		return r.fields.Encoder(column.Name, column.Type), column.Type
	default:
		return r.fields.Encoder(column.Name, wanted), wanted
	}
}

func (r *reader) Next() (*tabular.Fault, error) {
	record, err := r.records.next()
	if err != nil {
		return nil, err
	}
	var fault *tabular.Fault
	// The whole record is checked first, so that a bad one adds no column and changes no type.
	if err := r.findMembers(record); err != nil {
		fault, r.members = &tabular.Fault{Reason: err.Error(), Values: []string{string(record)}}, r.members[:0]
	}
	for _, m := range r.members {
		r.fields.Field(r.unquote(m.name)).JSON(m.value)
	}
	if err := r.fields.EndRecord(); err != nil {
		return nil, fmt.Errorf("%s: %w", r.Place(), err)
	}
	return fault, nil
}

var (
	errNotObject   = errors.New("is not a JSON object")
	errTextFollows = errors.New("has more after its JSON object")
)

// findMembers locates the members of an object. Its error completes "the value ...".
func (r *reader) findMembers(record []byte) error {
	r.input, r.members = *bytes.NewBuffer(record), r.members[:0]
	r.decoder.Reset(&r.input, rawjson.Lenient...)
	if token, err := r.decoder.ReadToken(); err != nil || token.Kind() != jsontext.KindBeginObject {
		return errNotObject
	}
	for r.decoder.PeekKind() != jsontext.KindEndObject {
		name, err := r.readValue(record)
		if err != nil {
			return malformed(err)
		}
		value, err := r.readValue(record)
		if err != nil {
			return malformed(err)
		}
		r.members = append(r.members, member{name, value})
	}
	if _, err := r.decoder.ReadToken(); err != nil {
		return malformed(err)
	}
	if r.decoder.InputOffset() < int64(len(record)) {
		return errTextFollows
	}
	return nil
}

// readValue returns the next value as a part of the record, so that it stays valid.
func (r *reader) readValue(record []byte) ([]byte, error) {
	value, err := r.decoder.ReadValue()
	end := int(r.decoder.InputOffset())
	return record[end-len(value) : end], err
}

// malformed words a syntax error without quoting any of the text, which may be private.
func malformed(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && !errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("is not valid JSON at its byte %d", syntax.ByteOffset+1)
	}
	return errors.New("is JSON that is cut short")
}

// unquote returns a member's name, which is valid until the next call.
func (r *reader) unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	r.name, _ = jsontext.AppendUnquote(r.name[:0], quoted) // Half a surrogate pair becomes U+FFFD, which will do for a name.
	return r.name
}
