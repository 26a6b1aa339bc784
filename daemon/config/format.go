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

// headerLine is a line's number, or a boolean.
type headerLine fileformat.Header

func (h *headerLine) decode(d decoder, n *node, key string) bool {
	switch line, _ := n.value.(int64); {
	case n.value == false:
		*h = headerLine(fileformat.NoHeader)
	case line >= 1:
		*h = headerLine(line)
	default:
		return d.failAt(n, "%s must be the number of a line, from 1, or false", key)
	}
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
	options := def.keys.Format
	if def.has("files") {
		options.TextColumns = textColumns(d)
		options.Naming = fileformat.Naming{SnakeCase: d.SnakeCase, Configured: slices.Concat(sortedKeys(d.Columns), d.OnlyColumns)}
	}
	return options
}

// textColumns names the columns that the dataset casts to text.
func textColumns(d *spec.Dataset) (names []string) {
	for name, override := range d.Columns {
		if strings.EqualFold(override.Type, "text") {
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
