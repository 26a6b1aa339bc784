package xlsxfile

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"strconv"
	"unicode/utf16"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
)

// elements walks the XML of a part that is too large to be held.
type elements struct {
	part    string
	input   tabular.Bounded
	decoder *xml.Decoder
	// current is the element that was last started, and depth the number of those that are open.
	current xml.StartElement
	depth   int
}

func newElements(part string, stream io.Reader) *elements {
	e := &elements{part: part, input: tabular.Bounded{Reader: stream}}
	e.decoder = xml.NewDecoder(bufio.NewReader(&e.input))
	return e
}

func (e *elements) startRow() { e.input.StartRow() }

// token returns the next one. It returns io.EOF only if no element is open.
func (e *elements) token() (xml.Token, error) {
	token, err := e.decoder.RawToken()
	switch token := token.(type) {
	case xml.StartElement:
		e.current = token
		e.depth++
	case xml.EndElement:
		e.depth--
	}
	if err != nil && (e.depth != 0 || !errors.Is(err, io.EOF)) {
		return nil, inPart(e.part, err)
	}
	return token, err
}

// name is that of the current element, without its prefix.
func (e *elements) name() string { return e.current.Name.Local }

// attribute is that of the current element, or "".
func (e *elements) attribute(name string) string {
	for _, a := range e.current.Attr {
		if a.Name.Local == name && a.Name.Space == "" {
			return a.Value
		}
	}
	return ""
}

// skipTo starts the next element of a name, or returns io.EOF.
func (e *elements) skipTo(name string) error {
	for {
		token, err := e.token()
		if _, isStart := token.(xml.StartElement); err != nil || isStart && e.name() == name {
			return err
		}
	}
}

// nextChild starts the next child of the element that is open at a depth. It returns false at that element's end.
func (e *elements) nextChild(depth int) (bool, error) {
	for e.depth >= depth {
		token, err := e.token()
		if _, isStart := token.(xml.StartElement); err != nil || isStart && e.depth == depth+1 {
			return err == nil, err
		}
	}
	return false, nil
}

// appendText reads to the end of the current element, and appends its text.
func (e *elements) appendText(text []byte) ([]byte, error) {
	for depth := e.depth; e.depth >= depth; {
		token, err := e.token()
		if err != nil {
			return nil, err
		}
		if data, isText := token.(xml.CharData); isText {
			text = append(text, data...)
		}
	}
	return text, nil
}

// appendRichText reads to the end of the current element, and appends its runs of text. It leaves out phonetic guides.
func (e *elements) appendRichText(text []byte) ([]byte, error) {
	for depth := e.depth; e.depth >= depth; {
		token, err := e.token()
		_, isStart := token.(xml.StartElement)
		switch start := len(text); {
		case isStart && e.name() == "rPh":
			_, err = e.appendText(nil)
		case isStart && e.name() == "t":
			if text, err = e.appendText(text); err == nil {
				text = unescape(text, start)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return text, nil
}

var escapes = regexp.MustCompile(`(?:_x[0-9A-Fa-f]{4}_)+`)

// unescape undoes, from an offset on, the escapes that stand for characters which XML cannot hold, such as _x000D_.
func unescape(text []byte, start int) []byte {
	if !bytes.Contains(text[start:], []byte("_x")) {
		return text
	}
	return append(text[:start], escapes.ReplaceAllFunc(text[start:], func(run []byte) []byte {
		var units []uint16
		for ; len(run) > 0; run = run[len("_x000D_"):] {
			unit, _ := strconv.ParseUint(string(run[2:6]), 16, 16) // The pattern has checked the digits.
			units = append(units, uint16(unit))
		}
		return []byte(string(utf16.Decode(units)))
	})...)
}
