package rawjson

import (
	"errors"
	"io"
)

// Generator makes the elements of an array that has no text of its own, such as the rows of a CSV reply.
type Generator interface {
	// Len is the number of elements.
	Len() int
	// Start returns a function that gives one element's JSON text after another, each in memory of its own, and then io.EOF.
	Start() (next func() ([]byte, error))
}

// Generate returns an array whose elements are made whenever they are read, so that they are never all in memory.
// Its Bytes do not show them. Whoever has read it must look at Err.
func Generate(elements Generator) Value {
	return Value{text: EmptyArray.text, generated: &generated{Generator: elements}}
}

// Err returns the error that ended a reading of a generated array early, if there was one.
func (v Value) Err() error {
	if v.generated == nil {
		return nil
	}
	return v.generated.err
}

type generated struct {
	Generator
	err error
}

// nextGenerated is Next for a generated array.
func (c *Children) nextGenerated() bool {
	text, err := c.generate()
	if err != nil && !errors.Is(err, io.EOF) {
		c.parent.generated.err = err
	}
	c.Value = Value{text: text}
	return err == nil
}

func (v Value) decodeGenerated() []any {
	array := make([]any, 0, v.Len())
	for _, element := range v.Elements() {
		array = append(array, element.Decode())
	}
	return array
}
