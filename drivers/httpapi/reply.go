package httpapi

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/httpapi/client"
	"github.com/rowmill/rowmill/drivers/httpapi/rawjson"
)

// replyTypes are the formats of replies, by their media types and by the extensions of their paths.
var replyTypes = map[string]fileformat.Type{
	"application/json": fileformat.JSON,

	"application/x-ndjson": fileformat.JSONLines, "application/ndjson": fileformat.JSONLines, ".ndjson": fileformat.JSONLines,
	"application/x-jsonlines": fileformat.JSONLines, "application/jsonlines": fileformat.JSONLines,
	"application/x-jsonl": fileformat.JSONLines, "application/jsonl": fileformat.JSONLines, ".jsonl": fileformat.JSONLines,

	"text/csv": fileformat.CSV, "application/csv": fileformat.CSV, ".csv": fileformat.CSV,
	"text/tab-separated-values": fileformat.TSV, ".tsv": fileformat.TSV,
}

// formatOfReplies checks a dataset's format, which may be nil.
func formatOfReplies(query drivers.Query) (fileformat.Options, error) {
	format, _ := query.Format.(fileformat.Options)
	if query.Key != "" && query.CursorType == drivers.CursorText {
		format.TextColumns = append(slices.Clone(format.TextColumns), query.Key)
	}
	const seesStrings = "has no effect with records, since a program is given each field as it is written; convert the field there, or leave records out"
	hasProgram := strings.TrimSpace(query.Records) != ""
	switch {
	case format.Type == fileformat.Parquet, format.Type == fileformat.XLSX:
		return format, Misuse("format.type", `a reply can be json, jsonl, csv or tsv; to download a file of type %s, use "files" in place of "request"`, format.Type)
	case format.Sheet != "":
		return format, Misuse("format.sheet", `has no effect on a reply; to download a workbook, use "files" in place of "request"`)
	case format.MaxInflation != 0:
		return format, Misuse("format.max_inflation", `has no effect on a reply; to download a compressed file, use "files" in place of "request"`)
	case hasProgram && format.Decimal != "":
		return format, Misuse("format.decimal", seesStrings)
	case hasProgram && format.DateFormat != "":
		return format, Misuse("format.date_format", seesStrings)
	default:
		return format, format.Check()
	}
}

// typeOfReply returns a reply's format. The dataset's word goes before the server's.
func typeOfReply(reply *client.Reply, chosen fileformat.Type) fileformat.Type {
	mediaType, _, _ := mime.ParseMediaType(reply.Header.Get("Content-Type"))
	t := cmp.Or(chosen, replyTypes[mediaType], replyTypes[strings.ToLower(path.Ext(reply.URL.Path))], fileformat.JSON)
	// An API that sends tables may report an error in JSON, and a proxy in HTML. Either would pass for a header with no rows.
	isTable := t == fileformat.CSV || t == fileformat.TSV
	if isTable && (isJSON(reply.Body) || client.IsHTML(reply.Body)) {
		return fileformat.JSON
	}
	return t
}

// isJSON reports whether a body is one JSON object or array, in UTF-8.
func isJSON(body []byte) bool {
	value := jsontext.Value(body)
	return (value.Kind() == jsontext.KindBeginObject || value.Kind() == jsontext.KindBeginArray) && value.IsValid(jsontext.AllowDuplicateNames(true))
}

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
	switch {
	case p.like.isRecord(last, true):
		return nil
	case reportsError(last, p.like.isField):
		return records.reportedError(last)
	case isOnlyMessage(last) && !p.like.namesMessage(last) && hasOneMessageAmongOthers(p.reply.Body):
		return fmt.Errorf("the reply's last line has only a message, so the reply may be cut short; the API sent %s; "+
			"if such a line is no error, name its field in records, as in '.[] | select(.id or .message)'", records.Quote(text))
	}
	return nil
}

// hasOneMessageAmongOthers reports whether an array has several elements, of which just one is only a message.
func hasOneMessageAmongOthers(array []byte) bool {
	lines, _ := rawjson.Parse(array, nil)
	var messages, others int
	for _, line := range lines.Elements() {
		if isOnlyMessage(line) {
			messages++
		} else {
			others++
		}
	}
	return messages == 1 && others > 0
}
