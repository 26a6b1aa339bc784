package httpapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/httpapi/client"
	"github.com/rowmill/rowmill/drivers/httpapi/rawjson"
)

// joinLines turns a body of JSON Lines into an array, and returns its last line.
func joinLines(reply *client.Reply) (last []byte, err error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(reply.Body), rawjson.Lenient...)
	array := append(make([]byte, 0, len(reply.Body)+2), '[')
	for {
		value, err := decoder.ReadValue()
		syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF):
			return nil, drivers.Retryable(fmt.Errorf("the reply's last line of JSON is cut short after %d bytes", len(reply.Body)))
		case isSyntax:
			line := 1 + bytes.Count(reply.Body[:min(syntax.ByteOffset, int64(len(reply.Body)))], []byte("\n"))
			return nil, fmt.Errorf("line %d of the reply is not JSON: %w", line, syntax.Err)
		case errors.Is(err, io.EOF):
			reply.Body = append(array, ']')
			return last, nil
		case err != nil:
			return nil, err
		case last != nil:
			array = append(array, ',')
		}
		array = append(array, value...)
		last = array[len(array)-len(value):]
	}
}

// readLines is joinLines for a page. An API that fails after it has begun to send lines can only say so in its last.
func (p *page) readLines(records *Records) error {
	text, err := joinLines(p.reply)
	if err != nil {
		return records.Unexpected(p.reply, err)
	}
	last, _ := rawjson.Parse(text, nil)
	if !mayBeError(last) || len(records.known) > 0 && p.like.isRecord(last, true) {
		return nil
	}
	lines, _ := rawjson.Parse(p.reply.Body, nil)
	if !p.like.endsInError(lines, last) {
		return nil
	}
	return fmt.Errorf("the reply's last line looks like an error, so the reply may be cut short; the API sent %s; "+
		"if such a line is no error, name its field in records, as in '.[] | select(.id or .message)'", records.Quote(text))
}

// endsInError judges the last of some lines by the dataset's fields, and by those of the lines before it.
func (l likeness) endsInError(lines, last rawjson.Value) bool {
	l.columns = maps.Clone(l.columns)
	var messages, others int
	lastAt := lines.Len() - 1
	for i, line := range lines.Elements() {
		switch {
		case i == lastAt:
		case isOnlyMessage(line):
			messages++
		default:
			others++
			l.learn(line)
		}
	}
	switch {
	case l.isRecord(last, true):
		return false
	case reportsError(last, l.isField):
		return true
	case l.namesMessage(last), others == 0:
		return false
	case isOnlyMessage(last):
		return messages == 0
	default:
		return !l.hasTelling(last)
	}
}

// learn takes a line's fields for columns, unless it reports an error in a new one.
func (l *likeness) learn(line rawjson.Value) {
	if reportsError(line, l.isField) {
		return
	}
	for name := range line.Members() {
		if !l.isColumn(name) {
			l.addColumn(name)
		}
	}
}
