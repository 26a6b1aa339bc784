package document

import (
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Stream takes the place of a Spool for records that can be read twice, as those of a file can. It holds only the last record.
// One Stream is given all the records to find their Columns, and another is given them again to encode them.
type Stream struct {
	spool *Spool
	// cells are those of the last record that was ended, by the position of their field.
	cells []cell
	spell speller
}

// NewStream returns a stream that has had no records.
func NewStream() *Stream { return &Stream{spool: NewSpool()} }

// Field is Spool.Field. The empty name stands for Unnamed.
func (s *Stream) Field(name []byte) *Field {
	if len(name) == 0 {
		name = []byte(Unnamed)
	}
	return s.spool.Field(name)
}

// EndRecord ends the record under way. The encoders write its values until a field is next given one.
func (s *Stream) EndRecord() error {
	spool := s.spool
	if len(s.cells) < len(spool.fields) {
		s.cells = make([]cell, len(spool.fields))
	}
	readCells(s.cells, spool.pending[lengthSize:])
	spool.pending, spool.last = spool.pending[:lengthSize], &spool.start
	spool.records++
	return spool.err
}

// Columns returns the fields as they first appeared, each with the narrowest type that holds its values. One that was never more than NULL has no type.
func (s *Stream) Columns() []drivers.Column {
	columns := make([]drivers.Column, len(s.spool.fields))
	for i, field := range s.spool.fields {
		columns[i] = drivers.Column{Name: field.name, Type: infer(field.seen, "")}
	}
	return columns
}

// Encoder returns what appends a field's value in the last record as a type. It returns nil for a type that Columns never gives.
// A value that the type does not hold is a pgcopy.BadValue.
func (s *Stream) Encoder(name string, t pgcopy.Type) func(*pgcopy.Buffer) {
	var holds kinds
	for _, candidate := range candidates {
		if candidate.Type == t {
			holds = candidate.holds
		}
	}
	if holds == 0 {
		return nil
	}
	position, encode := s.Field([]byte(name)).position, s.spell.encoder(t)
	return func(b *pgcopy.Buffer) {
		switch c := s.cells[position]; {
		case c.kind == kindNull:
			b.Null()
		case c.kind == kindBad:
			encodeBad(b, c)
		case holds.has(c.kind):
			encode(b, c)
		default:
			b.Bad("does not fit the type "+string(t), string(s.spell.text(c)))
		}
	}
}
