package rawjson

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// maxIndexed is the most members that an object's index holds. A larger object goes without one.
const maxIndexed = 256

// Lenient lets a bad string through, so that it spoils one value and not the whole reply.
var Lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// Stream asks Parse to hand over an array's elements as it meets them, so that their text is read only once.
type Stream struct {
	// Path has the names that lead to the array. If it is empty, the array is the whole text.
	Path []string
	// Element must read one value from the decoder.
	Element func(*jsontext.Decoder) error
}

// Parse checks that the text is one JSON value, and returns it. The stream may be nil.
func Parse(text []byte, stream *Stream) (Value, error) {
	p := parser{text: text, decoder: newDecoder(text), stream: stream}
	value, err := p.value(0, stream != nil)
	if err != nil {
		return Value{}, err
	}
	offset := p.decoder.InputOffset()
	if _, err := p.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return Value{}, &jsontext.SyntacticError{ByteOffset: offset, Err: errors.New("text follows the first value")}
	}
	return value, nil
}

type parser struct {
	text    []byte
	decoder *jsontext.Decoder
	stream  *Stream
}

// value reads a value that lies inside so many objects. onPath says that their names are those of the stream's path.
func (p *parser) value(depth int, onPath bool) (Value, error) {
	switch kind := p.decoder.PeekKind(); {
	case kind == jsontext.KindBeginObject && onPath && depth < len(p.stream.Path):
		return p.object(depth, true)
	case kind == jsontext.KindBeginObject && depth == 0:
		return p.object(depth, false)
	case kind == jsontext.KindBeginArray && onPath && depth == len(p.stream.Path):
		text, err := p.container(func() error { return p.stream.Element(p.decoder) })
		return Value{text: text}, err
	default:
		text, err := readValue(p.decoder, p.text)
		return Value{text: text}, err
	}
}

func (p *parser) object(depth int, onPath bool) (Value, error) {
	var (
		index   []member
		entered bool
	)
	text, err := p.container(func() error {
		quoted, err := p.decoder.ReadValue()
		if err != nil {
			return err
		}
		name := string(unquote(quoted))
		leadsOn := onPath && name == p.stream.Path[depth]
		if leadsOn && entered {
			return errors.New("the reply has two members named " + name + ", so it is unclear which holds the records")
		}
		entered = entered || leadsOn
		value, err := p.value(depth+1, leadsOn)
		if len(index) <= maxIndexed {
			index = append(index, member{name, value})
		}
		return err
	})
	if len(index) > maxIndexed {
		index = nil
	}
	return Value{text: text, index: index}, err
}

// container reads an array or object, with a call to readChild for each element or member, and returns its text.
func (p *parser) container(readChild func() error) ([]byte, error) {
	if _, err := p.decoder.ReadToken(); err != nil {
		return nil, err
	}
	start := p.decoder.InputOffset() - 1
	for !atEnd(p.decoder) {
		if err := readChild(); err != nil {
			return nil, err
		}
	}
	_, err := p.decoder.ReadToken()
	return p.text[start:p.decoder.InputOffset()], err
}

// newDecoder reads the text in place, as jsontext does with a bytes.Buffer.
func newDecoder(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(text), Lenient...)
}

func atEnd(decoder *jsontext.Decoder) bool {
	kind := decoder.PeekKind()
	return kind == jsontext.KindEndArray || kind == jsontext.KindEndObject
}

// readValue returns the next value as a part of the decoder's text, so that it stays valid.
func readValue(decoder *jsontext.Decoder, text []byte) ([]byte, error) {
	value, err := decoder.ReadValue()
	end := int(decoder.InputOffset())
	return text[end-len(value) : end], err
}
