package rows

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"io"
	"slices"

	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/spill"
)

// Spool holds rows, with their bad values, to be read again in order. The zero Spool is empty and ready.
type Spool struct {
	// Compressed, set before the first row, stores the rows in Zstandard frames.
	Compressed bool

	file    spill.File
	pending pgcopy.Buffer
	// compressing are the blocks that come after those in file, oldest first.
	compressing []*compression
	rows        int64
}

// Len is the number of rows added.
func (s *Spool) Len() int64 { return s.rows }

// Size is the number of bytes that the rows take.
func (s *Spool) Size() int64 {
	s.flush()
	return s.file.Size()
}

// Add appends all of a buffer's rows.
func (s *Spool) Add(buf *pgcopy.Buffer) error {
	s.storePending()
	s.rows += int64(buf.Len())
	s.store(buf)
	return s.file.Err()
}

// AddRow appends row i of a buffer.
func (s *Spool) AddRow(buf *pgcopy.Buffer, i int) error {
	copyRow(&s.pending, buf, i)
	return s.countPending()
}

// AddEncoded appends a row that has no bad values.
func (s *Spool) AddEncoded(row pgcopy.Row) error {
	s.pending.AppendRow(row)
	return s.countPending()
}

func (s *Spool) countPending() error {
	s.rows++
	if s.pending.Full() {
		s.storePending()
	}
	return s.file.Err()
}

// AddBlock appends a block from another Spool's Blocks. Both spools must have the same value of Compressed. Len does
// not count the block's rows.
func (s *Spool) AddBlock(block []byte) error {
	s.flush()
	s.frame(block, nil)
	return s.file.Err()
}

// Close frees the space.
func (s *Spool) Close() {
	s.compressing = nil
	s.file.Close()
}

func (s *Spool) memory() int { return s.file.Memory() + cap(s.pending.Data) + s.compressingSize() }

func (s *Spool) compressingSize() (size int) {
	for _, block := range s.compressing {
		size += block.size
	}
	return size
}

// shelve moves the rows that the Spool holds in memory to the shelf.
func (s *Spool) shelve(shelf *spill.Shelf) error {
	s.flush()
	s.pending = pgcopy.Buffer{}
	return shelf.Take(&s.file)
}

// Blocks calls visit with each block, as it is stored. A block is the whole rows of one buffer.
func (s *Spool) Blocks(visit func(block []byte) error) error {
	return s.frames(func(block, _ []byte) error { return visit(block) })
}

// Stream yields the rows. It can be run any number of times.
func (s *Spool) Stream(yield func(*pgcopy.Buffer) error) error {
	var buf pgcopy.Buffer
	return s.frames(func(block, badValues []byte) (err error) {
		if s.Compressed {
			if block, err = decompressor().DecodeAll(block, buf.Data[:0]); err != nil {
				return err
			}
		}
		buf.Data, buf.Ends, buf.BadValues = block, buf.Ends[:0], nil
		for end := 0; end < len(block); {
			row := pgcopy.Row(block[end:])
			end += row.Offset(row.Columns())
			buf.Ends = append(buf.Ends, end)
		}
		if len(badValues) > 0 {
			if err := gob.NewDecoder(bytes.NewReader(badValues)).Decode(&buf.BadValues); err != nil {
				return err
			}
		}
		return yield(&buf)
	})
}

// flush puts all the rows into file.
func (s *Spool) flush() {
	s.storePending()
	s.flushCompressed()
}

func (s *Spool) flushCompressed() {
	for len(s.compressing) > 0 {
		s.storeCompressed()
	}
}

func (s *Spool) storePending() {
	s.store(&s.pending)
	s.pending.Reset()
}

func (s *Spool) store(buf *pgcopy.Buffer) {
	if buf.Len() == 0 {
		return
	}
	var badValues bytes.Buffer
	if len(buf.BadValues) > 0 {
		_ = gob.NewEncoder(&badValues).Encode(buf.BadValues) // Plain structs into memory cannot fail.
	}
	if !s.Compressed {
		s.frame(buf.Data, badValues.Bytes())
		return
	}
	if len(buf.Data) > mostCompressing {
		// A copy of a very large row would cost more than the wait.
		s.flushCompressed()
		s.frame(compressor().EncodeAll(buf.Data, nil), badValues.Bytes())
		return
	}
	var last *compression
	if n := len(s.compressing); n > 0 {
		last = s.compressing[n-1]
	}
	s.compressing = append(s.compressing, compress(buf.Data, badValues.Bytes(), last))
	for s.compressingSize() > mostCompressing {
		s.storeCompressed()
	}
}

// storeCompressed waits for the oldest block that is being compressed, and puts it into file.
func (s *Spool) storeCompressed() {
	oldest := s.compressing[0]
	s.compressing = s.compressing[1:]
	<-oldest.done
	s.frame(oldest.block.Data, oldest.badValues)
	putBuffer(oldest.block)
}

func (s *Spool) frame(block, badValues []byte) {
	var lengths [8]byte
	binary.LittleEndian.PutUint32(lengths[:], uint32(len(block)))
	binary.LittleEndian.PutUint32(lengths[4:], uint32(len(badValues)))
	s.file.Append(lengths[:])
	s.file.Append(block)
	s.file.Append(badValues)
}

func (s *Spool) frames(visit func(block, badValues []byte) error) error {
	s.flush()
	left := s.file.Size()
	source, err := s.file.Section(0, left)
	if err != nil {
		return err
	}
	var lengths [8]byte
	var frame []byte
	for left > 0 {
		if _, err := io.ReadFull(source, lengths[:]); err != nil {
			return err
		}
		blockSize := int(binary.LittleEndian.Uint32(lengths[:]))
		size := blockSize + int(binary.LittleEndian.Uint32(lengths[4:]))
		frame = slices.Grow(frame[:0], size)[:size]
		if _, err := io.ReadFull(source, frame); err != nil {
			return err
		}
		if err := visit(frame[:blockSize], frame[blockSize:]); err != nil {
			return err
		}
		left -= int64(len(lengths) + size)
	}
	return nil
}
