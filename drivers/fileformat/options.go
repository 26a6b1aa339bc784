package fileformat

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/charset"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/infer"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
)

// Options are the keys of a dataset's "format". What is left zero is found from each file.
// The config is decoded by their toml tags, and its schema takes their descriptions from the doc tags.
type Options struct {
	Type       Type    `toml:"type" json:"type,omitempty" enum:"csv,tsv,jsonl,json,parquet,xlsx" doc:"The format of the files, whatever their extensions say."`
	Delimiter  string  `toml:"delimiter" json:"delimiter,omitempty" doc:"The character between fields."`
	Quote      *string `toml:"quote" json:"quote,omitempty" doc:"The character around a field. An empty string is none."`
	Escape     string  `toml:"escape" json:"escape,omitempty" doc:"The character before a quote inside a quoted field."`
	Header     Header  `toml:"header" json:"header,omitempty" doc:"The number of the line that names the columns, or false if none does."`
	Units      *bool   `toml:"units" json:"units,omitempty" doc:"Whether the row below the header has units, such as kg and EUR, and is left out. If this is not set, a row that looks so fails the refresh."`
	Totals     *bool   `toml:"totals" json:"totals,omitempty" doc:"Whether a last row that looks like totals is left out. If this is not set, such a row fails the refresh."`
	Encoding   string  `toml:"encoding" json:"encoding,omitempty" doc:"The encoding of a text that has no byte-order mark, such as windows-1252."`
	Decimal    string  `toml:"decimal" json:"decimal,omitempty" doc:"The decimal mark: a point or a comma."`
	DateFormat string  `toml:"date_format" json:"date_format,omitempty" doc:"How dates are spelled, such as %d/%m/%Y."`
	Null       Texts   `toml:"null" json:"null,omitempty" doc:"The text or texts that stand for NULL, besides an empty field."`
	Sheet      string  `toml:"sheet" json:"sheet,omitempty" doc:"The sheet of a workbook."`
	TrustZeros bool    `toml:"trust_zeros" json:"trust_zeros,omitempty" doc:"Load a formula's saved result of 0 even if the workbook asks to be recalculated."`

	MaxInflation int `toml:"max_inflation" json:"max_inflation,omitempty" doc:"How many times its size a compressed file may unpack to. The default is 250."`

	// TextColumns is no key of "format". It names, in any letter case, the columns that the dataset wants as text.
	// Their values are kept as they are written, and so are in no doubt.
	TextColumns []string `toml:"-" json:"-"`
	// Naming is no key either. It says which names in different files mean one column.
	Naming Naming `toml:"-" json:"-"`
	// NameColumn is no key either. It is the one that will be given to Read. A file's own column of that name gets a number, as a second column of any name does.
	NameColumn string `toml:"-" json:"-"`
	// Private is no key either. It says that the dataset skips or masks columns, so that no error may quote a value,
	// and no value of a bad row is delivered, since it may have slipped into another column.
	Private bool `toml:"-" json:"-"`
}

// Type is a format of files.
type Type string

// The values of format.type.
const (
	CSV       Type = "csv"
	TSV       Type = "tsv"
	JSONLines Type = "jsonl"
	JSON      Type = "json"
	Parquet   Type = "parquet"
	XLSX      Type = "xlsx"
)

// Header is the number, from 1, of the line that names the columns. Zero has it found.
type Header int

// NoHeader says that a file has only rows. Its columns are then column_1, column_2 and so on.
const NoHeader Header = tabular.NoHeader

// Texts is a list that the config may also write as one text.
type Texts []string

func settingError(key string, err error) error {
	return &drivers.SettingError{Key: "format." + key, Err: err}
}

// Check finds what is wrong with the options. The error is a *drivers.SettingError, with a key such as "format.delimiter".
func (o Options) Check() error {
	if _, known := formats[o.Type]; !known && o.Type != "" {
		return settingError("type", fmt.Errorf("%q is not one of %s", o.Type, typeNames()))
	}
	if o.Header < NoHeader {
		return settingError("header", errors.New("must be the number of the line that names the columns, such as 1, or false"))
	}
	if o.MaxInflation < 0 {
		return settingError("max_inflation", errors.New("must be a positive number, such as 1000"))
	}
	if o.Decimal != "" && o.Decimal != "." && o.Decimal != "," {
		return settingError("decimal", fmt.Errorf(`must be "." or ",", not %q`, o.Decimal))
	}
	if _, err := charset.Named(o.Encoding); err != nil {
		return settingError("encoding", err)
	}
	if o.DateFormat != "" {
		if err := infer.CheckDateFormat(o.DateFormat); err != nil {
			return settingError("date_format", err)
		}
	}
	return cmp.Or(o.checkCharacters(), o.checkKeysOf(o.Type))
}

func (o Options) checkCharacters() error {
	quote := o.quote()
	for _, key := range []struct{ name, value string }{{"delimiter", o.Delimiter}, {"quote", quote}, {"escape", o.Escape}} {
		if len(key.value) > 1 || strings.ContainsAny(key.value, "\r\n\x00") || !utf8.ValidString(key.value) {
			return settingError(key.name, fmt.Errorf(`must be one ASCII character other than a line break, not %q; a tab is "\t", in double quotes`, key.value))
		}
	}
	switch {
	case o.Delimiter != "" && (o.Delimiter == quote || o.Delimiter == o.Escape):
		return settingError("delimiter", errors.New("must differ from the quote and the escape"))
	case o.Escape != "" && quote == "":
		return settingError("escape", errors.New("applies only inside quotes, and format.quote says that there are none"))
	}
	return nil
}

// checkKeysOf refuses a key that means nothing to a type of file.
func (o Options) checkKeysOf(t Type) error {
	for _, key := range o.keys() {
		if t != "" && !slices.Contains(formats[t].keys, key) {
			return settingError(key, fmt.Errorf("does not apply to files of type %s", t))
		}
	}
	return nil
}

// keys lists those that are set, of the keys that only some types of file have.
func (o Options) keys() (set []string) {
	for key, isSet := range map[string]bool{
		"delimiter": o.Delimiter != "", "quote": o.Quote != nil, "escape": o.Escape != "", "header": o.Header != 0, "encoding": o.Encoding != "",
		"decimal": o.Decimal != "", "date_format": o.DateFormat != "", "null": o.Null != nil, "sheet": o.Sheet != "", "totals": o.Totals != nil, "units": o.Units != nil,
		"trust_zeros": o.TrustZeros,
	} {
		if isSet {
			set = append(set, key)
		}
	}
	slices.Sort(set)
	return set
}

func (o Options) quote() string {
	if o.Quote == nil {
		return `"`
	}
	return *o.Quote
}

// settings are the checked options, for a file of one type.
func (o Options) settings(t Type) tabular.Settings {
	return tabular.Settings{
		Delimiter:      character(o.Delimiter),
		UsualDelimiter: formats[t].delimiter,
		Quote:          character(o.quote()),
		Escape:         character(cmp.Or(o.Escape, o.quote())),
		Header:         int(o.Header),
		Encoding:       o.Encoding,
		Decimal:        character(o.Decimal),
		DateFormat:     o.DateFormat,
		Null:           o.Null,
		Sheet:          o.Sheet,
		TrustsZeros:    o.TrustZeros,
		Private:        o.Private,
	}
}

// character returns the only byte of a text, or zero if it is empty.
func character(text string) byte {
	if text == "" {
		return 0
	}
	return text[0]
}
