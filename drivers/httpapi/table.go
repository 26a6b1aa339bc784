package httpapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/httpapi/client"
	"github.com/rowmill/rowmill/drivers/httpapi/rawjson"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// maxTableAsJSON bounds the array that a CSV reply becomes for a jq program. Each of its records repeats the header's names.
const maxTableAsJSON = 4 * client.MaxReplySize

// takeTable adds the records of a CSV or TSV reply. Unless a program reads the reply, its rows are added as they are read.
func (p *page) takeTable(ctx context.Context, how reading, records *Records) error {
	if how.needsBody {
		if err := p.readTable(ctx, how.format, records); err != nil {
			return err
		}
		return p.takeJSON(ctx, how.selector, records)
	}
	return p.eachRow(ctx, how.format, records, func(record []byte) error {
		if !p.familiar {
			object, _ := rawjson.Parse(record, nil)
			p.familiar = p.like.isRecord(object, false)
		}
		return records.Add(record, nil)
	})
}

// readTable turns the body of a CSV or TSV reply into an array of objects.
func (p *page) readTable(ctx context.Context, format fileformat.Options, records *Records) error {
	// The array is measured first, since growing it would leave several times its size to the garbage collector.
	size := len("[]")
	err := p.eachRow(ctx, format, records, func(record []byte) error {
		if size += len(record) + len(","); size > maxTableAsJSON {
			return fmt.Errorf("as JSON for a jq program, the reply would be larger than %d MiB; ask the API for smaller pages", maxTableAsJSON>>20)
		}
		return nil
	})
	if err != nil {
		return err
	}
	array := append(make([]byte, 0, size), '[')
	err = p.eachRow(ctx, format, records, func(record []byte) error {
		if len(array) > 1 {
			array = append(array, ',')
		}
		array = append(array, record...)
		return nil
	})
	p.reply.Body = append(array, ']')
	return err
}

// eachRow calls visit with each row of a CSV or TSV reply, as a JSON object that is valid during the call.
func (p *page) eachRow(ctx context.Context, format fileformat.Options, records *Records, visit func(record []byte) error) error {
	if !utf8.Valid(p.reply.Body) {
		return errors.New(`the reply is not UTF-8, and declares no other charset; set format.encoding, as in format = { encoding = "windows-1252" }`)
	}
	format.Encoding, format.Private = "", records.private
	survey, err := fileformat.NewSurvey(ctx, fileformat.InMemory("reply", p.reply.Body), format)
	if err != nil {
		return err
	}
	if survey.Rows() == 0 {
		return p.judgeHeader(survey, records)
	}
	columns, err := records.tables.columnsWith(survey)
	if err != nil {
		return err
	}
	rows := fileformat.Read(ctx, columns, "", survey)
	defer rows.Close()
	var buf pgcopy.Buffer
	var record []byte
	for ended := false; !ended; buf.Reset() {
		err := rows.Next(&buf)
		if ended = errors.Is(err, io.EOF); err != nil && !ended {
			return err
		}
		// A row that cannot be cut into the columns is as wrong as JSON that cannot be parsed, and may be where the reply was cut short.
		if survey.Parts[0].BadRows > 0 {
			if len(buf.BadValues) > 0 {
				return errors.New("a value " + buf.BadValues[0].Reason)
			}
			continue
		}
		for i := range buf.Len() {
			record = appendRecord(record[:0], columns, &buf, i)
			if err := visit(record); err != nil {
				return err
			}
		}
	}
	return nil
}

// judgeHeader fails a reply with no rows whose one line is not the dataset's header. It may be a message, such as "Quota exceeded".
func (p *page) judgeHeader(survey *fileformat.Survey, records *Records) error {
	columns, err := fileformat.Combine(nil, survey)
	isKnown := func(c drivers.Column) bool { return p.like.isField(c.Name) }
	if err != nil || len(columns) == 0 || len(records.known) == 0 || slices.ContainsFunc(columns, isKnown) {
		return err
	}
	return records.Unexpected(p.reply, errors.New("the reply has no rows, and its header names none of the dataset's columns"))
}

// appendRecord writes a row as a JSON object. A bad value is written as its text, which the spool judges in turn.
func appendRecord(record []byte, columns []drivers.Column, buf *pgcopy.Buffer, i int) []byte {
	row, offset := buf.Row(i), 2
	record = append(record, '{')
	for position, column := range columns {
		if position > 0 {
			record = append(record, ',')
		}
		record, _ = jsontext.AppendQuote(record, column.Name)
		record = append(record, ':')
		bad, isBad := slices.BinarySearchFunc(buf.BadValues, buf.Start(i)+offset, func(b pgcopy.BadValue, at int) int { return b.Offset - at })
		var value []byte
		value, offset = row.At(offset)
		switch {
		case isBad:
			record = appendString(record, []byte(buf.BadValues[bad].Value))
		case value == nil:
			record = append(record, "null"...)
		default:
			record = appendValue(record, column.Type, value)
		}
	}
	return append(record, '}')
}

func appendValue(record []byte, t pgcopy.Type, value []byte) []byte {
	if t == pgcopy.Text {
		return appendString(record, value)
	}
	start := len(record)
	record = pgcopy.AppendText(record, t, value)
	written := drivers.Value{Type: t, Text: string(record[start:])}
	switch {
	case IsBare(written):
		return record
	case t == pgcopy.Timestamptz:
		return appendString(record[:start], []byte(Plain(written)))
	default:
		return appendString(record[:start], []byte(written.Text))
	}
}

func appendString(record, text []byte) []byte {
	record, _ = jsontext.AppendQuote(record, text) // A reply that is not UTF-8 has been refused.
	return record
}
