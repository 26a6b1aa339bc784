package pgcopy

import "encoding/binary"

// Header and Trailer frame a binary COPY stream. A Buffer holds neither.
const (
	Header  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	Trailer = "\xff\xff"
)

// BufferSize is the number of bytes at which a Buffer counts as full.
const BufferSize = 256 << 10

// Buffer is a reusable run of rows. A row is written by StartRow, one append
// method for each column, and EndRow; or whole, by AppendRow.
type Buffer struct {
	// Data is the rows, one after another.
	Data []byte
	// Ends is the offset in Data at which each row ends.
	Ends []int
	// BadValues lists, in order, the values that Postgres cannot hold.
	BadValues []BadValue
	// Remainders lists, in order, the timestamps that were finer than a microsecond.
	Remainders []Remainder
}

// BadValue is a source value that Postgres cannot hold. Its field in the Buffer has
// the nearest value, and the dataset's on_bad_value decides what becomes of the row.
type BadValue struct {
	// Offset is where in Data the field starts.
	Offset int
	// Reason completes "the value ...", as in "holds a NUL byte".
	Reason string
	// Value is the source's value, as text.
	Value string
	// Unmendable says that the nearest value would be a guess, as in a row of a file that has too many fields.
	Unmendable bool
}

// Remainder is what was cut from a timestamp. It lets a cursor keep the source's precision.
type Remainder struct {
	// Offset is where in Data the field starts.
	Offset int
	Nanos  int
}

// Len is the number of whole rows.
func (b *Buffer) Len() int { return len(b.Ends) }

// Full reports whether the buffer should be handed on before more is added.
func (b *Buffer) Full() bool { return len(b.Data) >= BufferSize }

// Reset empties the buffer and keeps its memory.
func (b *Buffer) Reset() { b.Truncate(0) }

// Truncate keeps the first n rows, and drops any row that was started but not ended.
func (b *Buffer) Truncate(n int) {
	end := b.Start(n)
	b.Data, b.Ends = b.Data[:end], b.Ends[:n]
	for len(b.BadValues) > 0 && b.BadValues[len(b.BadValues)-1].Offset >= end {
		b.BadValues = b.BadValues[:len(b.BadValues)-1]
	}
	for len(b.Remainders) > 0 && b.Remainders[len(b.Remainders)-1].Offset >= end {
		b.Remainders = b.Remainders[:len(b.Remainders)-1]
	}
}

// Start is the offset in Data at which row i starts.
func (b *Buffer) Start(i int) int {
	if i == 0 {
		return 0
	}
	return b.Ends[i-1]
}

// Row is row i. It is valid until the buffer is reset.
func (b *Buffer) Row(i int) Row { return b.Data[b.Start(i):b.Ends[i]] }

// StartRow begins a row of so many columns.
func (b *Buffer) StartRow(columns int) {
	b.Data = binary.BigEndian.AppendUint16(b.Data, uint16(columns))
}

// EndRow ends the row that StartRow began.
func (b *Buffer) EndRow() { b.Ends = append(b.Ends, len(b.Data)) }

// AppendRow adds a row that is already encoded.
func (b *Buffer) AppendRow(row Row) {
	b.Data = append(b.Data, row...)
	b.EndRow()
}

// Null appends NULL.
func (b *Buffer) Null() { b.Data = append(b.Data, 0xff, 0xff, 0xff, 0xff) }

// Raw appends a value that is already in its type's binary form. A bytea's is its bytes.
func (b *Buffer) Raw(value []byte) {
	b.length(len(value))
	b.Data = append(b.Data, value...)
}

// Bad appends NULL in place of a value that the column's type cannot hold, and records the BadValue.
func (b *Buffer) Bad(reason, value string) {
	b.recordBad(reason, value)
	b.Null()
}

// BadNext records a BadValue in the value that is appended next, which serves as its own nearest value.
func (b *Buffer) BadNext(reason, value string) { b.recordBad(reason, value) }

func (b *Buffer) recordBad(reason, value string) {
	b.BadValues = append(b.BadValues, BadValue{Offset: len(b.Data), Reason: reason, Value: value})
}

func (b *Buffer) length(n int) { b.Data = binary.BigEndian.AppendUint32(b.Data, uint32(n)) }
