// Package rawjson finds its way around JSON text without decoding it. A decoded
// reply takes up to thirty times the room of its text, so the HTTP driver keeps
// the text, and decodes only the parts that it needs, one at a time.
package rawjson

import (
	"bytes"
	"encoding/json"
	"iter"
	"reflect"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Value is a part of the text that was given to Parse, and shares its memory.
// The zero Value stands for one that is missing, and behaves as null does.
type Value struct {
	text []byte
	// index, if not nil, has the members of an object that Parse went through. It saves reading the text again.
	index []member
	// generated is nil unless the value is from Generate.
	generated *generated
}

type member struct {
	name  string
	value Value
}

// EmptyArray is the value [].
var EmptyArray = Value{text: []byte("[]")}

// Bytes returns the value's JSON text, or nil if it is missing.
func (v Value) Bytes() []byte { return v.text }

// Exists reports whether the value is in the text, even as null.
func (v Value) Exists() bool { return v.text != nil }

// Kind returns the value's kind, which is null for a missing one.
func (v Value) Kind() jsontext.Kind {
	if !v.Exists() {
		return jsontext.KindNull
	}
	return jsontext.Value(v.text).Kind()
}

// IsArray reports whether the value is an array.
func (v Value) IsArray() bool { return v.Kind() == jsontext.KindBeginArray }

// IsObject reports whether the value is an object.
func (v Value) IsObject() bool { return v.Kind() == jsontext.KindBeginObject }

// IsString reports whether the value is a string.
func (v Value) IsString() bool { return v.Kind() == jsontext.KindString }

// IsNull reports whether the value is null or missing.
func (v Value) IsNull() bool { return v.Kind() == jsontext.KindNull }

// IsBlank reports whether the value is missing, null, false, 0, "", [] or {}.
func (v Value) IsBlank() bool {
	if v.generated != nil {
		return v.Len() == 0
	}
	if v.IsArray() || v.IsObject() {
		return len(bytes.TrimSpace(v.text[1:])) == 1
	}
	return v.IsNull() || string(v.text) == "false" || string(v.text) == "0" || string(v.text) == `""`
}

// Type returns jq's name for the value's type, such as "object".
func (v Value) Type() string {
	switch v.Kind() {
	case jsontext.KindBeginObject:
		return "object"
	case jsontext.KindBeginArray:
		return "array"
	case jsontext.KindTrue, jsontext.KindFalse:
		return "boolean"
	default:
		return v.Kind().String()
	}
}

// Text returns a string's contents, or the spelling of a number or boolean. It is empty for any other value.
func (v Value) Text() string {
	switch {
	case v.IsString():
		return string(unquote(v.text))
	case v.IsNull(), v.IsArray(), v.IsObject():
		return ""
	default:
		return string(v.text)
	}
}

// Int returns a number without its fraction, also from inside a string. It is zero for any other value.
func (v Value) Int() int {
	number, _ := strconv.ParseFloat(v.Text(), 64)
	return int(number)
}

// Get descends through objects by their members' names. Of two members with one name, it takes the later.
func (v Value) Get(names ...string) Value {
	for _, wanted := range names {
		var found Value
		for name, value := range v.Members() {
			if name == wanted {
				found = value
			}
		}
		v = found
	}
	return v
}

// Members yields an object's names and values, and nothing for any other value.
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for _, member := range v.index {
			if !yield(member.name, member.value) {
				return
			}
		}
		if v.index != nil || !v.IsObject() {
			return
		}
		for children := v.Children(); children.Next(); {
			if !yield(string(unquote(children.name)), children.Value) {
				return
			}
		}
	}
}

// Elements yields an array's positions and elements, and nothing for any other value.
func (v Value) Elements() iter.Seq2[int, Value] {
	return func(yield func(int, Value) bool) {
		if !v.IsArray() {
			return
		}
		for i, children := 0, v.Children(); children.Next(); i++ {
			if !yield(i, children.Value) {
				return
			}
		}
	}
}

// Len counts an array's elements or an object's members. It is zero for any other value.
func (v Value) Len() (count int) {
	if v.generated != nil {
		return v.generated.Len()
	}
	for children := v.Children(); children.Next(); {
		count++
	}
	return count
}

// Children steps through an array's elements or an object's values, in the order of the text.
type Children struct {
	// Value is the child that Next has moved to.
	Value   Value
	name    []byte
	parent  Value
	decoder *jsontext.Decoder
	// generate takes the place of decoder in a generated array.
	generate func() ([]byte, error)
}

// Children returns the value's children. Only an array or object has any.
func (v Value) Children() *Children {
	children := &Children{parent: v}
	if v.generated != nil {
		children.generate = v.generated.Start()
	} else if v.IsArray() || v.IsObject() {
		children.decoder = newDecoder(v.text)
		// Parse has checked the text, so reading it again cannot fail.
		_, _ = children.decoder.ReadToken()
	}
	return children
}

// Next moves to the next child, and reports whether there was one.
func (c *Children) Next() bool {
	if c.generate != nil {
		return c.nextGenerated()
	}
	if c.decoder == nil || atEnd(c.decoder) {
		return false
	}
	if c.parent.IsObject() {
		c.name, _ = readValue(c.decoder, c.parent.text)
	}
	text, _ := readValue(c.decoder, c.parent.text)
	c.Value = Value{text: text}
	return true
}

// Decode returns the value in the types that gojq works on. A number keeps its digits.
func (v Value) Decode() any {
	if !v.Exists() {
		return nil
	}
	if v.generated != nil {
		return v.decodeGenerated()
	}
	return decode(newDecoder(v.text))
}

// emptyObject is what every {} is decoded as. gojq copies an object before it changes it.
var emptyObject = map[string]any{}

// IsDecodedEmpty reports whether an object is a {} that Decode returned, and not one that was built since.
func IsDecodedEmpty(object map[string]any) bool {
	return reflect.ValueOf(object).Pointer() == reflect.ValueOf(emptyObject).Pointer()
}

func decode(decoder *jsontext.Decoder) any {
	token, _ := decoder.ReadToken()
	switch token.Kind() {
	case jsontext.KindBeginObject:
		if atEnd(decoder) {
			_, _ = decoder.ReadToken()
			return emptyObject
		}
		object := map[string]any{}
		for !atEnd(decoder) {
			token, _ = decoder.ReadToken()
			name := token.String()
			object[name] = decode(decoder)
		}
		_, _ = decoder.ReadToken()
		return object
	case jsontext.KindBeginArray:
		array := []any{}
		for !atEnd(decoder) {
			array = append(array, decode(decoder))
		}
		_, _ = decoder.ReadToken()
		return array
	case jsontext.KindString:
		return token.String()
	case jsontext.KindNumber:
		return json.Number(token.String())
	case jsontext.KindTrue, jsontext.KindFalse:
		return token.Bool()
	default:
		return nil
	}
}

// unquote returns a JSON string's contents, with U+FFFD for an escape that is no character.
func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted)
	return text
}
