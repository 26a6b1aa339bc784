// Package spill holds temporary data that may outgrow memory. A [File] keeps up to 1 MB in memory, and beyond that
// spills to a temporary file. A [List] is a File of fixed-size records. A [Shelf] lets many Files share one temporary
// file, as when a group has hundreds of tables.
package spill

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
)

// memoryLimit is how much a File holds before it goes to disk.
const memoryLimit = 1 << 20

// File is append-only scratch space. Small contents stay in memory. Larger ones
// go to a temporary file that has no name, so that not even a crash leaves it
// behind. The zero File is empty and ready.
type File struct {
	// The contents are in three parts, in this order: the bytes that were moved to a Shelf, those in the File's own
	// temporary file, and the pending ones in memory.
	shelved     []*io.SectionReader
	shelvedSize int64
	disk        *os.File
	flushed     int64
	pending     []byte
	// err is the first failure to write, which every later read reports.
	err error
}

// Append adds p at the end.
func (f *File) Append(p []byte) {
	if len(f.pending)+len(p) > memoryLimit {
		f.flush()
	}
	if len(p) > memoryLimit {
		f.write(p)
		return
	}
	f.pending = append(f.pending, p...)
}

// Size is the number of bytes appended.
func (f *File) Size() int64 { return f.shelvedSize + f.flushed + int64(len(f.pending)) }

// Memory is the number of bytes that the File holds in memory.
func (f *File) Memory() int { return cap(f.pending) }

// Err is the first failure to write, if there was one.
func (f *File) Err() error { return f.err }

// Section reads the bytes from one offset up to another.
func (f *File) Section(from, to int64) (io.Reader, error) {
	var parts []io.Reader
	for _, part := range f.shelved {
		if from < part.Size() {
			parts = append(parts, io.NewSectionReader(part, from, min(to, part.Size())-from))
		}
		from, to = max(from-part.Size(), 0), max(to-part.Size(), 0)
	}
	rest, err := f.unshelved(from, to)
	return io.MultiReader(append(parts, rest)...), err
}

func (f *File) unshelved(from, to int64) (io.Reader, error) {
	if f.flushed == 0 {
		return bytes.NewReader(f.pending[from:to]), nil
	}
	f.flush()
	return bufio.NewReader(io.NewSectionReader(f.disk, from, to-from)), f.err
}

// Close frees the space and leaves the File empty.
func (f *File) Close() {
	if f.disk != nil {
		_ = f.disk.Close()
	}
	*f = File{}
}

func (f *File) flush() {
	f.write(f.pending)
	f.pending = f.pending[:0]
}

func (f *File) write(p []byte) {
	f.flushed += int64(len(p))
	if f.err != nil {
		return
	}
	var err error
	if f.disk == nil {
		if f.disk, err = os.CreateTemp("", "rowmill-"); err == nil {
			err = os.Remove(f.disk.Name())
		}
	}
	if err == nil {
		_, err = f.disk.Write(p)
	}
	if err != nil {
		f.err = fmt.Errorf("writing a temporary file (set TMPDIR to a folder with room): %w", err)
	}
}
