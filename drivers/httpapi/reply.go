package httpapi

import (
	"cmp"
	"mime"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/httpapi/client"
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
