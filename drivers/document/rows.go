package document

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Key is a column that is in the result, with a given type, whatever the records hold.
type Key struct {
	// Name is as the user wrote it. The result spells it as the records do.
	Name string
	Type pgcopy.Type
	// Append adds a value that is not NULL, given as text, or else records a BadValue.
	Append func(b *pgcopy.Buffer, text []byte)
}

// Rows returns the records that were ended, and takes the spool over. The key may be nil.
//
// The known columns come first, each with its type for as long as the values
// fit it, and otherwise with one that a table's column can be widened to:
// numeric from bigint, a timestamp from date, text, or jsonb for nested values.
// New fields follow as they first appeared. One that was never more than NULL
// is left out until a result tells its type.
func (s *Spool) Rows(known []drivers.Column, key *Key) (drivers.Rows, error) {
	if s.err != nil {
		return nil, s.err
	}
	if err := s.nameUnnamed(); err != nil {
		return nil, err
	}
	columns := slices.Clone(known)
	for _, field := range s.fields {
		if !slices.ContainsFunc(known, named(field.name)) {
			columns = append(columns, drivers.Column{Name: field.name})
		}
	}
	var keyName string
	if key != nil {
		var err error
		if columns, keyName, err = s.placeKey(columns, key.Name); err != nil {
			return nil, err
		}
	}

	r := &rows{left: s.records, cells: make([]cell, len(s.fields)+1)}
	spell := new(speller)
	for _, column := range columns {
		// The last of the cells is always NULL.
		from, seen := len(s.fields), kinds(0)
		if field, ok := s.byName[column.Name]; ok {
			from, seen = field.position, field.seen
		}
		column.Type = infer(seen, column.Type)
		encode := spell.encoder(column.Type)
		if key != nil && column.Name == keyName {
			column.Type, encode = key.Type, func(b *pgcopy.Buffer, c cell) { key.Append(b, spell.text(c)) }
		}
		if column.Type != "" {
			r.columns, r.outputs = append(r.columns, column), append(r.outputs, output{from, encode})
		}
	}
	r.reader, r.file, s.file = bufio.NewReaderSize(s.contents(), 64<<10), s.file, nil
	return r, nil
}

// Unnamed is the column of a field whose name is empty.
const Unnamed = "_unnamed"

func (s *Spool) nameUnnamed() error {
	field := s.byName[""]
	switch {
	case field == nil:
		return nil
	case s.byName[Unnamed] != nil:
		return fmt.Errorf(`the records have the fields "" and %q, which would share a column; rename one`, Unnamed)
	}
	field.name, s.byName[Unnamed] = Unnamed, field
	return nil
}

// placeKey finds the key among the columns, or adds it if there are no records to have it.
func (s *Spool) placeKey(columns []drivers.Column, name string) ([]drivers.Column, string, error) {
	alike := func(c drivers.Column) bool { return strings.EqualFold(c.Name, name) }
	present := func(c drivers.Column) bool { return s.byName[c.Name] != nil }
	switch {
	case slices.ContainsFunc(columns, func(c drivers.Column) bool { return alike(c) && present(c) }):
		// An earlier, empty result had only the user's spelling to go by.
		columns = slices.DeleteFunc(columns, func(c drivers.Column) bool { return alike(c) && !present(c) })
	case s.records == 0 && !slices.ContainsFunc(columns, alike):
		columns = append(columns, drivers.Column{Name: name})
	}
	at, err := drivers.Find(columns, name)
	if err != nil {
		return nil, "", &drivers.SettingError{Key: "key", Err: err}
	}
	return columns, columns[at].Name, nil
}

func named(name string) func(drivers.Column) bool {
	return func(c drivers.Column) bool { return c.Name == name }
}

type output struct {
	from   int
	encode encoder
}

type rows struct {
	columns []drivers.Column
	outputs []output
	file    *sealedFile
	reader  *bufio.Reader
	left    int64
	record  []byte
	cells   []cell
}

func (r *rows) Columns() []drivers.Column { return r.columns }

func (r *rows) Next(b *pgcopy.Buffer) error {
	for r.left > 0 {
		if err := r.readRecord(); err != nil {
			// Not wrapped: an io.EOF here must not pass for the end of the result.
			return fmt.Errorf("reading records back from a temporary file: %s", err.Error())
		}
		r.left--
		b.StartRow(len(r.outputs))
		for _, out := range r.outputs {
			switch c := r.cells[out.from]; c.kind {
			case kindNull:
				b.Null()
			case kindBad:
				encodeBad(b, c)
			default:
				out.encode(b, c)
			}
		}
		b.EndRow()
		if b.Full() && r.left > 0 {
			return nil
		}
	}
	return io.EOF
}

func (r *rows) readRecord() error {
	if err := r.read(lengthSize); err != nil {
		return err
	}
	if err := r.read(int(binary.LittleEndian.Uint32(r.record))); err != nil {
		return err
	}
	readCells(r.cells, r.record)
	return nil
}

// readCells puts each of a spooled record's cells at the position of its field.
func readCells(cells []cell, record []byte) {
	clear(cells)
	for rest := record; len(rest) > 0; {
		size, width := binary.Uvarint(rest[3:])
		start, end := 3+width, 3+width+int(size)
		cells[binary.LittleEndian.Uint16(rest)] = cell{kind(rest[2]), rest[start:end]}
		rest = rest[end:]
	}
}

func (r *rows) read(size int) error {
	r.record = slices.Grow(r.record[:0], size)[:size]
	_, err := io.ReadFull(r.reader, r.record)
	return err
}

func (r *rows) Close() error {
	file := r.file
	if r.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

// WithContext returns rows that stop with the context's error once it is done.
func WithContext(ctx context.Context, rows drivers.Rows) drivers.Rows { return governed{rows, ctx} }

type governed struct {
	drivers.Rows
	ctx context.Context
}

func (g governed) Next(b *pgcopy.Buffer) error {
	if err := g.ctx.Err(); err != nil {
		return err
	}
	return g.Rows.Next(b)
}
