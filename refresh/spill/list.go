package spill

import (
	"encoding/binary"
	"io"
)

// Record stands for a row in a comparison. It is two hashes of the row and a number.
type Record struct {
	// Group is equal for rows that are versions of one another.
	Group uint64
	// Exact is equal, within a group, for rows that are the same.
	Exact uint64
	// Ref is for the caller's use, for example to find the row again.
	Ref int64
}

const recordSize = 24

// List is an append-only list of Records. The zero List is empty and ready.
type List struct{ file File }

// Append adds a record at the end.
func (l *List) Append(r Record) {
	var encoded [recordSize]byte
	binary.LittleEndian.PutUint64(encoded[0:], r.Group)
	binary.LittleEndian.PutUint64(encoded[8:], r.Exact)
	binary.LittleEndian.PutUint64(encoded[16:], uint64(r.Ref))
	l.file.Append(encoded[:])
}

// Len is the number of records.
func (l *List) Len() int64 { return l.file.Size() / recordSize }

// Close frees the space and leaves the List empty.
func (l *List) Close() { l.file.Close() }

// Each calls visit with every record, in order, until it fails.
func (l *List) Each(visit func(Record) error) error {
	reader := l.Read(0, l.Len())
	for record, ok := reader.Next(); ok; record, ok = reader.Next() {
		if err := visit(record); err != nil {
			return err
		}
	}
	return reader.Err()
}

// Read returns a Reader of the records from one position up to another.
func (l *List) Read(from, to int64) *Reader {
	source, err := l.file.Section(from*recordSize, to*recordSize)
	return &Reader{source: source, err: err, left: to - from, block: make([]byte, min(to-from, 1024)*recordSize)}
}

// Reader reads a range of a List's records.
type Reader struct {
	source        io.Reader
	block, unread []byte
	left          int64
	err           error
}

// Next returns the next record, or false at the end and after a failure.
func (r *Reader) Next() (Record, bool) {
	if r.left == 0 || r.err != nil {
		return Record{}, false
	}
	if len(r.unread) == 0 {
		r.unread = r.block[:min(int64(len(r.block)), r.left*recordSize)]
		if _, r.err = io.ReadFull(r.source, r.unread); r.err != nil {
			return Record{}, false
		}
	}
	encoded := r.unread[:recordSize]
	r.unread, r.left = r.unread[recordSize:], r.left-1
	return Record{
		Group: binary.LittleEndian.Uint64(encoded[0:]),
		Exact: binary.LittleEndian.Uint64(encoded[8:]),
		Ref:   int64(binary.LittleEndian.Uint64(encoded[16:])),
	}, true
}

// Err is why Next stopped early, if it did.
func (r *Reader) Err() error { return r.err }
