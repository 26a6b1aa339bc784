package fileformat

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/csvfile"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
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

var delimitedKeys = []string{"delimiter", "quote", "escape", "header", "encoding", "decimal", "date_format", "null"}

var formats = map[Type]format{
	CSV: {csvfile.Survey, []string{".csv", ".txt"}, delimitedKeys, ','},
	TSV: {csvfile.Survey, []string{".tsv", ".tab"}, delimitedKeys, '\t'},
}

func typeNames() string {
	var names []string
	for _, t := range slices.Sorted(maps.Keys(formats)) {
		names = append(names, string(t))
	}
	return strings.Join(names, ", ")
}

// Recognizes reports whether a file's name tells how to read it, as "orders.csv" does.
func Recognizes(name string) bool { return typeOf(name) != "" }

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
