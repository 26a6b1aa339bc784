package binlog

import (
	"fmt"
	"hash/crc32"
	"io"
)

var errChecksum = fmt.Errorf("%w: its checksum is wrong", errMalformed)

// remainder reads what follows the first piece of a long event, so that a compressed transaction need not fit in memory.
type remainder struct {
	dump  Dump
	piece []byte
	// left counts the bytes to come before the event's checksum, and checksum is that of those that have come.
	left     int
	checksum uint32
	// err is why the dump could not be read.
	err error
}

func (r *remainder) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	if len(r.piece) == 0 && r.err == nil {
		r.piece, r.err = nextPiece(r.dump)
	}
	if r.err != nil {
		return 0, r.err
	}
	n := copy(p, r.piece[:min(len(r.piece), r.left)])
	r.piece, r.left, r.checksum = r.piece[n:], r.left-n, crc32.Update(r.checksum, crc32.IEEETable, p[:n])
	return n, nil
}

func nextPiece(dump Dump) ([]byte, error) {
	piece, err := dump.More()
	if err == nil && len(piece) == 0 {
		err = errMalformed
	}
	return piece, err
}

// join adds the other pieces to an event's first.
func (s *stream) join(first event) (event, error) {
	whole := append(make(event, 0, first.size()), first...)
	for len(whole) < cap(whole) {
		piece, err := nextPiece(s.dump)
		if err != nil {
			return nil, err
		}
		if len(piece) > cap(whole)-len(whole) {
			return nil, errMalformed
		}
		whole = append(whole, piece...)
	}
	return whole, nil
}

// beginLong moves past an event of which only the first piece has come. The others are read from the stream's remainder.
func (s *stream) beginLong(first event) {
	s.remainder = &remainder{dump: s.dump, left: int(first.size()) - len(first), checksum: crc32.ChecksumIEEE(first)}
	if s.checksums {
		s.remainder.left -= checksumSize
	}
	s.advance(first)
	s.last = fingerprint{Size: first.size()}
}

// endLong passes over what is left of such an event, if there is one, and checks it.
func (s *stream) endLong() error {
	r := s.remainder
	if r == nil {
		return nil
	}
	s.remainder = nil
	if _, err := io.Copy(io.Discard, r); err != nil {
		return err
	}
	s.last.Checksum = r.checksum
	if !s.checksums {
		return nil
	}
	var sent [checksumSize]byte
	r.left = checksumSize
	if _, err := io.ReadFull(r, sent[:]); err != nil {
		return err
	}
	if little.Uint32(sent[:]) != s.last.Checksum {
		return errChecksum
	}
	return nil
}
