// Package charset turns the bytes of a file or a reply into UTF-8.
package charset

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// utf8Names are read as UTF-8. The library takes ASCII for windows-1252, in which any byte means something. UTF-8 covers ASCII too, and can be checked.
var utf8Names = []string{"", "ascii", "us-ascii", "ansi_x3.4-1968"}

// marks has the byte-order mark of each encoding that has one.
var marks = map[string]string{"utf-8": "\ufeff", "utf-16le": "\xff\xfe", "utf-16be": "\xfe\xff"}

// Marked names the encoding whose byte-order mark some bytes start with, or is "".
func Marked(start []byte) string {
	for name, mark := range marks {
		if bytes.HasPrefix(start, []byte(mark)) {
			return name
		}
	}
	return ""
}

// Named returns the encoding that has a name. With no name it is UTF-8.
func Named(name string) (encoding.Encoding, error) {
	if slices.Contains(utf8Names, strings.ToLower(name)) {
		return unicode.UTF8, nil
	}
	named, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf(`%q is not a known encoding; use a name such as "utf-8", "windows-1252", "utf-16le" or "shift_jis"`, name)
	}
	return named, nil
}

// NewReader reads bytes of an encoding as UTF-8. A byte-order mark overrides the encoding, and is left out.
// Bytes that the encoding does not have come out as invalid UTF-8, so that the caller can name their place.
func NewReader(encoded io.Reader, from encoding.Encoding) (io.Reader, error) {
	buffered := bufio.NewReaderSize(encoded, 16<<10)
	start, err := buffered.Peek(len("\ufeff"))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if name := Marked(start); name != "" {
		_, _ = buffered.Discard(len(marks[name])) // It is in the buffer.
		if from, err = Named(name); err != nil {
			return nil, err
		}
	}
	if from == unicode.UTF8 {
		return buffered, nil
	}
	spelled, _ := from.NewEncoder().Bytes(replacement) // Most encodings cannot spell it.
	return transform.NewReader(buffered, strictDecoder{from.NewDecoder(), spelled}), nil
}

// replacement is what a decoder writes for bytes that it cannot read.
var replacement = []byte("\ufffd")

// strictDecoder makes replacements invalid UTF-8, unless the source itself spells them all.
type strictDecoder struct {
	transform.Transformer
	spelled []byte
}

func (d strictDecoder) Transform(text, source []byte, atEOF bool) (written, read int, err error) {
	written, read, err = d.Transformer.Transform(text, source, atEOF)
	if len(d.spelled) > 0 && bytes.Count(text[:written], replacement) <= bytes.Count(source[:read], d.spelled) {
		return written, read, err
	}
	for rest := text[:written]; ; {
		at := bytes.Index(rest, replacement)
		if at < 0 {
			return written, read, err
		}
		rest[at], rest = 0xff, rest[at+len(replacement):]
	}
}
