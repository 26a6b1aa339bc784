package spill

import "io"

// Shelf is one temporary file for the contents of many Files, which would otherwise each take memory or a file descriptor.
// The zero Shelf is empty and ready.
type Shelf struct{ file File }

// Take moves the bytes that f holds in memory to disk. f can still be read and appended to, until the Shelf is closed.
func (s *Shelf) Take(f *File) error {
	switch size := int64(len(f.pending)); {
	case f.flushed > 0:
		f.flush()
	case size > 0:
		start := s.file.Size()
		if s.file.write(f.pending); s.file.err != nil {
			return s.file.err
		}
		f.shelved = append(f.shelved, io.NewSectionReader(s.file.disk, start, size))
		f.shelvedSize += size
	}
	f.pending = nil
	return f.err
}

// Close frees the space and leaves the Shelf empty.
func (s *Shelf) Close() { s.file.Close() }
