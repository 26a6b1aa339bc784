package binlog

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math"
)

// Dump is a connection over which the server sends its log.
type Dump interface {
	// Receive returns the next event, or the first piece of a long one. It returns a LostError if the server no longer has it.
	Receive() ([]byte, error)
	// More returns a further piece, or nothing if there is none. A piece is valid until the next is asked for.
	More() ([]byte, error)
	// Ready reports whether the next event has arrived.
	Ready() bool
	Close() error
}

// ErrEnd is what a Dump that does not wait returns at the end of the log.
var ErrEnd = errors.New("the server has stopped sending its binary log")

// Dial has the server send its log from an event's start. The offset fits in 32 bits.
type Dial func(from Coordinates) (Dump, error)

// stream checks the events of a Dump, and keeps track of where they are.
type stream struct {
	dump Dump
	// at is the end of the last event.
	at Coordinates
	// origin and last are as in a Bookmark.
	origin string
	last   fingerprint
	// checksums says that the events of this file end with one.
	checksums bool
	// finished says that the server closed this file in good order, and crashed that it did not close the one before.
	finished, crashed bool
	// rotated is the file that the next event starts, if it starts one.
	rotated string
	// remainder is set while a long event is being read in pieces.
	remainder *remainder
}

// openStream starts at an event.
func openStream(dial Dial, from Coordinates) (*stream, error) {
	s := &stream{at: from}
	if from.Offset > math.MaxUint32 {
		// The protocol cannot ask for such an offset.
		s.at.Offset = firstOffset
	}
	var err error
	if s.dump, err = dial(s.at); err != nil {
		return nil, err
	}
	for err == nil && (s.origin == "" || s.at.Offset < from.Offset) {
		err = s.skip()
	}
	if err != nil {
		_ = s.dump.Close()
		return nil, err
	}
	return s, nil
}

// resume starts at a bookmark, once it has made sure that the log is the one that was being read.
func resume(dial Dial, from Bookmark) (*stream, error) {
	s, err := openStream(dial, Coordinates{from.File, from.Offset - uint64(from.Last.Size)})
	if err != nil {
		return nil, err
	}
	for err == nil && s.origin == from.Origin && s.at.Offset < from.Offset {
		err = s.skip()
	}
	isAnother := s.origin != from.Origin || s.at != from.Coordinates || from.Last.Size > 0 && s.last != from.Last
	if err == nil && isAnother || errors.Is(err, errMalformed) || errors.Is(err, ErrEnd) {
		err = LostError(fmt.Sprintf("%s is not the binary log that was being read: it was reset or restored, or the server is another", from.File))
	}
	if err != nil {
		_ = s.dump.Close()
		return nil, err
	}
	return s, nil
}

// Verify returns a LostError if the log cannot be read on from a bookmark, as far as the end of the next transaction.
func Verify(dial Dial, from Bookmark) error {
	s, err := resume(dial, from)
	if err != nil {
		return err
	}
	defer s.dump.Close()
	switch _, err := (&scanner{stream: s, tables: &tables{maps: map[uint64]*tableMap{}}}).nextOutline(); {
	case errors.Is(err, ErrEnd):
		return nil
	case errors.Is(err, errMalformed):
		return LostError(err.Error())
	default:
		return err
	}
}

// BookmarkAt makes the bookmark for a place between two transactions.
func BookmarkAt(dial Dial, at Coordinates) (Bookmark, error) {
	s, err := openStream(dial, Coordinates{at.File, firstOffset})
	if err != nil {
		return Bookmark{}, err
	}
	return Bookmark{Coordinates: at, Origin: s.origin}, s.dump.Close()
}

// skip passes over an event.
func (s *stream) skip() error {
	if _, err := s.next(); err != nil {
		return err
	}
	return s.endLong()
}

// next returns an event that is valid until the next call. It is nil for one that only concerns the stream.
func (s *stream) next() (event, error) {
	packet, err := s.dump.Receive()
	if err != nil {
		return nil, err
	}
	e := event(packet)
	switch {
	case len(e) < headerSize || int(e.size()) < len(e):
		return nil, errMalformed
	case e.kind() == eventPayload && int(e.size()) > len(e)+checksumSize:
		s.beginLong(e)
		return e, nil
	case int(e.size()) > len(e):
		if e, err = s.join(e); err != nil {
			return nil, err
		}
		packet = e
	}
	switch {
	case e.kind() == eventFormat:
		return s.beginFile(e)
	case e.kind() == eventHeartbeat, e.kind() == eventHeartbeatV2:
		return nil, nil
	case e.kind() == eventRotate && s.origin == "":
		// This one repeats what was asked for.
		return nil, nil
	}
	if s.checksums {
		if len(e) < headerSize+checksumSize {
			return nil, errMalformed
		}
		e = e[:len(e)-checksumSize]
	}
	checksum := crc32.ChecksumIEEE(e)
	if s.checksums && checksum != little.Uint32(packet[len(e):]) {
		return nil, errChecksum
	}
	isArtificial := e.flags()&flagArtificial != 0
	switch {
	case e.kind() == eventRotate:
		const offsetSize = 8
		s.finished = s.finished || !isArtificial
		s.rotated = string(e.body()[min(offsetSize, len(e.body())):])
		return nil, nil
	case e.kind() == eventStop:
		s.finished = true
		return nil, nil
	case isArtificial, e.kind() == eventEncryption:
		return nil, nil
	}
	s.advance(e)
	s.last = fingerprint{e.size(), checksum}
	return e, nil
}

// advance moves past an event, and past any before it that the server has left out.
func (s *stream) advance(e event) {
	if e.end() == 0 {
		s.at.Offset += uint64(e.size())
	} else {
		s.at.Offset += uint64(e.end() - uint32(s.at.Offset))
	}
}

// beginFile reads the event with which a file starts. The server also sends it ahead of a stream that starts further on.
func (s *stream) beginFile(e event) (event, error) {
	const crc32Algorithm = 1
	if len(e.body()) <= checksumSize {
		return nil, errMalformed
	}
	s.checksums = e[len(e)-checksumSize-1] == crc32Algorithm
	if s.origin != "" {
		if fileNumber(s.rotated) != fileNumber(s.at.File)+1 {
			return nil, LostError(fmt.Sprintf("the binary log goes on from %s with %s: it was reset, or a file is missing", s.at.File, s.rotated))
		}
		s.at = Coordinates{s.rotated, firstOffset}
		s.crashed, s.finished = !s.finished, false
	}
	s.origin = fmt.Sprintf("%d@%d", e.serverID(), e.time().Unix())
	if s.at.Offset == firstOffset {
		s.advance(e)
	}
	// The server changes this event when it closes the file.
	s.last = fingerprint{}
	return e, nil
}
