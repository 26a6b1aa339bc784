package fileformat

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/csvfile"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/jsonfile"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/unpack"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/xlsxfile"
)

// format is what is known about one Type.
type format struct {
	survey     tabular.Format
	extensions []string
	// keys are the options that apply to it.
	keys []string
	// delimiter is the usual one, if it has any.
	delimiter byte
}

// infersTypes reports whether the format's numbers and dates are read from text.
func (f format) infersTypes() bool { return slices.Contains(f.keys, "decimal") }

var delimitedKeys = []string{"delimiter", "quote", "escape", "header", "units", "totals", "encoding", "decimal", "date_format", "null"}

var formats = map[Type]format{
	CSV:       {csvfile.Survey, []string{".csv", ".txt"}, delimitedKeys, ','},
	TSV:       {csvfile.Survey, []string{".tsv", ".tab"}, delimitedKeys, '\t'},
	JSONLines: {jsonfile.SurveyLines, []string{".jsonl", ".ndjson"}, []string{"encoding"}, 0},
	JSON:      {jsonfile.Survey, []string{".json"}, []string{"encoding"}, 0},
	Parquet:   {surveyParquet, []string{".parquet"}, nil, 0},
	XLSX:      {xlsxfile.Survey, []string{".xlsx", ".xlsm"}, []string{"header", "units", "totals", "decimal", "date_format", "null", "sheet", "trust_zeros"}, 0},
}

func typeNames() string {
	var names []string
	for _, t := range slices.Sorted(maps.Keys(formats)) {
		names = append(names, string(t))
	}
	return strings.Join(names, ", ")
}

// Recognizes reports whether a file's name tells how to read it, as "orders.csv", "orders.jsonl.gz" and "orders.zip" do.
func Recognizes(name string) bool {
	inner, _ := unpack.Split(name)
	return typeOf(inner) != "" || unpack.IsZip(inner)
}

// typeOf returns the type that a name's extension stands for, or "".
func typeOf(name string) Type {
	extension := strings.ToLower(path.Ext(name))
	for t, f := range formats {
		if slices.Contains(f.extensions, extension) {
			return t
		}
	}
	return ""
}
