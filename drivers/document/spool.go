// Package document turns schemaless records into typed rows.
//
// A column's type is known only after the last record, since a field may first
// appear, or change kind, on any of them. So a driver writes every record to a
// Spool, field by field, and then reads them back as drivers.Rows:
//
//	spool := document.NewSpool()
//	defer spool.Discard()
//	for each record {
//		spool.Field(name).Int(7)
//		if err := spool.EndRecord(); err != nil { ... }
//	}
//	return spool.Rows(query.Known, nil)
package document

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/rowmill/rowmill/drivers"
)

const (
	// spillSize is how many bytes of records are held in memory.
	spillSize  = 256 << 10
	lengthSize = 4
)

// Spool holds records, in memory at first and then in an encrypted temporary
// file. It is used by one goroutine at a time.
//
// A spooled record is its length and then its cells. A cell is its field's
// position in two bytes, its kind in one, and its payload's length and bytes.
type Spool struct {
	fields []*Field
	byName map[string]*Field
	// last is the field last written; start stands before a record's first.
	last  *Field
	start Field

	pending []byte
	// record is where in pending the record under way starts.
	record  int
	records int64
	file    *sealedFile
	scratch []byte
	err     error
}

// NewSpool returns an empty spool.
func NewSpool() *Spool {
	s := &Spool{byName: map[string]*Field{}, pending: make([]byte, lengthSize)}
	s.last = &s.start
	return s
}

// Field returns the field of that name, to be given its value in the record
// under way. A field given none is NULL; given two, it has the later.
func (s *Spool) Field(name []byte) *Field {
	// Records mostly repeat one order of fields, which spares the map.
	if next := s.last.next; next != nil && next.name == string(name) {
		s.last = next
		return next
	}
	field, ok := s.byName[string(name)]
	if !ok {
		field = s.add(string(name))
	}
	s.last.next, s.last = field, field
	return field
}

func (s *Spool) add(name string) *Field {
	field := &Field{spool: s, name: name, position: len(s.fields)}
	switch {
	case len(s.fields) == drivers.MaxColumns:
		s.err = fmt.Errorf("the records have more than %d different fields, which is more than a table holds; %q is the first too many. Select fewer, or nest them in one field", drivers.MaxColumns, name)
	case !utf8.ValidString(name) || bytes.IndexByte([]byte(name), 0) >= 0:
		s.err = fmt.Errorf("record %d has a field named %q, which no column can be; rename it or leave it out", s.records+1, name)
	default:
		s.fields, s.byName[name] = append(s.fields, field), field
	}
	return field
}

// EndRecord ends the record under way. After an error the spool is of no more use.
func (s *Spool) EndRecord() error {
	binary.LittleEndian.PutUint32(s.pending[s.record:], uint32(len(s.pending)-s.record-lengthSize))
	s.records++
	s.last = &s.start
	if s.err == nil && len(s.pending) >= spillSize {
		if err := s.spill(); err != nil {
			s.err = fmt.Errorf("keeping records in a temporary file (TMPDIR says where): %w", err)
		}
	}
	s.record = len(s.pending)
	s.pending = append(s.pending, make([]byte, lengthSize)...)
	return s.err
}

// Len is the number of records ended.
func (s *Spool) Len() int64 { return s.records }

// Discard frees the spool. It does nothing once Rows has succeeded, since the rows then own the file.
func (s *Spool) Discard() {
	if s.file != nil {
		s.file.Close()
		s.file = nil
	}
}

func (s *Spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = newSealedFile(); err != nil {
			return err
		}
	}
	err = s.file.append(s.pending)
	s.pending = s.pending[:0]
	return err
}

// contents reads the ended records from the first.
func (s *Spool) contents() io.Reader {
	tail := bytes.NewReader(s.pending[:s.record])
	if s.file == nil {
		return tail
	}
	return io.MultiReader(s.file.contents(), tail)
}
