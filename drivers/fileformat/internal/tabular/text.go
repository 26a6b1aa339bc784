package tabular

import (
	"io"
	"strconv"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/charset"
)

// Text reads bytes as UTF-8.
func (s Settings) Text(encoded io.Reader) (io.Reader, error) {
	encoding, err := charset.Named(s.Encoding)
	if err != nil {
		return nil, err
	}
	return charset.NewReader(encoded, encoding)
}

// SetEncoding is the advice for bytes that are not text.
const SetEncoding = `set format.encoding to the file's, such as "windows-1252"`

// Show quotes the start of a value for an error.
func (s Settings) Show(value string) string {
	const maxShown = 60
	switch {
	case s.Private:
		return drivers.NotShown
	case len(value) > maxShown:
		return strconv.Quote(value[:maxShown]) + "..."
	default:
		return strconv.Quote(value)
	}
}
