package tabular

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strconv"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rowmill/rowmill/drivers"
)

// Decoder returns what turns bytes of the named encoding into UTF-8. A byte-order mark overrides the name.
// UTF-8 itself passes unchanged, so that bytes which are not valid can be reported.
func Decoder(name string) (transform.Transformer, error) {
	if name == "" {
		name = "utf-8"
	}
	encoding, err := htmlindex.Get(name)
	switch {
	case err != nil:
		return nil, fmt.Errorf(`%q is not a known encoding; use a name such as "utf-8", "windows-1252", "utf-16le" or "shift_jis"`, name)
	case encoding == unicode.UTF8:
		return unicode.BOMOverride(transform.Nop), nil
	}
	decoder := transform.Transformer(encoding.NewDecoder())
	if _, err := encoding.NewEncoder().Bytes(replacement); err != nil {
		decoder = strictDecoder{decoder}
	}
	return unicode.BOMOverride(decoder), nil
}

// replacement is what a decoder writes for bytes that it cannot read.
var replacement = []byte("\ufffd")

// strictDecoder is for an encoding that cannot spell the replacement itself. It makes that invalid UTF-8, so that its value is reported.
type strictDecoder struct{ transform.Transformer }

func (d strictDecoder) Transform(text, source []byte, atEOF bool) (written, read int, err error) {
	written, read, err = d.Transformer.Transform(text, source, atEOF)
	for rest := text[:written]; ; {
		at := bytes.Index(rest, replacement)
		if at < 0 {
			return written, read, err
		}
		rest[at], rest = 0xff, rest[at+len(replacement):]
	}
}

// Text reads bytes as UTF-8.
func (s Settings) Text(encoded io.Reader) (io.Reader, error) {
	decoder, err := Decoder(s.Encoding)
	if err != nil {
		return nil, err
	}
	return transform.NewReader(bufio.NewReaderSize(encoded, 16<<10), decoder), nil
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
