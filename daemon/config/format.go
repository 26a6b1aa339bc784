package config

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/refresh/spec"
)

// filesSettleLag is the settle_lag of a dataset that reads files and sets none.
const filesSettleLag = 2 * time.Second

type formatKeys struct {
	Type       string     `toml:"type" enum:"csv,tsv,jsonl,json,parquet,xlsx" doc:"The format of the files, whatever their extensions say."`
	Delimiter  string     `toml:"delimiter" doc:"The character between fields."`
	Quote      *string    `toml:"quote" doc:"The character around a field. An empty string is none."`
	Escape     string     `toml:"escape" doc:"The character before a quote inside a quoted field."`
	Header     headerLine `toml:"header" doc:"The number of the line that names the columns, or false if none does."`
	Units      *bool      `toml:"units" doc:"Whether a first row that looks like units, such as kg and EUR, is left out. If this is not set, such a row fails the refresh."`
	Totals     *bool      `toml:"totals" doc:"Whether a last row that looks like totals is left out. If this is not set, such a row fails the refresh."`
	Encoding   string     `toml:"encoding" doc:"The encoding of a text that has no byte-order mark, such as windows-1252."`
	Decimal    string     `toml:"decimal" doc:"The decimal mark: a point or a comma."`
	DateFormat string     `toml:"date_format" doc:"How dates are spelled, such as %d/%m/%Y."`
	Null       textList   `toml:"null" doc:"The text or texts that stand for NULL, besides an empty field."`
	Sheet      string     `toml:"sheet" doc:"The sheet of a workbook."`

	MaxInflation int `toml:"max_inflation" doc:"How many times its size a compressed file may unpack to. The default is 250."`
}

// headerLine is a line's number, or a boolean.
type headerLine fileformat.Header

func (h *headerLine) decode(d decoder, n *node, key string) bool {
	header, err := fileformat.ParseHeader(n.value)
	if err != nil || n.value == nil {
		return d.failAt(n, "%s must be the number of a line, from 1, or false", key)
	}
	*h = headerLine(header)
	return true
}

func (*headerLine) schema() *schema { return &schema{Type: []string{"integer", "boolean"}} }

// textList is a string, or a list of them.
type textList []string

func (t *textList) decode(d decoder, n *node, key string) bool {
	if n.value == nil {
		return d.list(n, key, reflect.ValueOf((*[]string)(t)).Elem(), "")
	}
	*t = textList{""}
	return d.word(n, key, reflect.ValueOf(&(*t)[0]).Elem(), "")
}

func (*textList) schema() *schema { return oneOrList(&schema{Type: []string{"string"}}) }

// readFormat returns nil unless the dataset reads files, or says how its API's replies are written.
func (def *definition) readFormat(d *spec.Dataset) drivers.FileFormat {
	def.only("format", def.has("files") || def.has("request"), `needs "files" or "request"`)
	if !def.has("files") && !def.has("format") {
		return nil
	}
	f := def.keys.Format
	return fileformat.Options{
		Type: fileformat.Type(f.Type), Delimiter: f.Delimiter, Quote: f.Quote, Escape: f.Escape, Header: fileformat.Header(f.Header), Units: f.Units, Totals: f.Totals,
		Encoding: f.Encoding, Decimal: f.Decimal, DateFormat: f.DateFormat, Null: f.Null, Sheet: f.Sheet,
		MaxInflation: f.MaxInflation, TextColumns: def.textColumns(d),
	}
}

// textColumns names the columns of files that the dataset casts to text.
func (def *definition) textColumns(d *spec.Dataset) (names []string) {
	for name, override := range d.Columns {
		if def.has("files") && strings.EqualFold(override.Type, "text") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// readFiles fills in the format, and what only a dataset that reads files has.
func (def *definition) readFiles(d *spec.Dataset) {
	d.Format = def.readFormat(d)
	if !def.has("files") {
		return
	}
	if !def.has("settle_lag") {
		d.SettleLag = filesSettleLag
	}
	if _, changed := d.Columns[drivers.FileColumn]; changed {
		def.fail("columns", "columns.%s: rowmill finds a file's rows by this column, so it cannot be changed", drivers.FileColumn)
	}
}
