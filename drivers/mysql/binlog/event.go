package binlog

import (
	"bytes"
	"compress/flate"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/rowmill/rowmill/drivers/mysql/codec"
)

// The types of event. Those from 160 on are MariaDB's.
const (
	eventQuery, eventStop, eventRotate, eventIntVar, eventAppendBlock, eventDeleteFile = 2, 3, 4, 5, 9, 11
	eventRand, eventUserVar, eventFormat, eventXID, eventBeginLoad, eventExecuteLoad   = 13, 14, 15, 16, 17, 18
	eventTableMap, eventWriteV1, eventUpdateV1, eventDeleteV1, eventIncident           = 19, 23, 24, 25, 26
	eventHeartbeat, eventIgnorable, eventRowsQuery                                     = 27, 28, 29
	eventWrite, eventUpdate, eventDelete, eventGTID, eventAnonymousGTID                = 30, 31, 32, 33, 34
	eventPreviousGTIDs, eventContext, eventViewChange, eventXAPrepare                  = 35, 36, 37, 38
	eventPartialUpdate, eventPayload, eventHeartbeatV2, eventTaggedGTID                = 39, 40, 41, 42

	eventAnnotate, eventCheckpoint, eventMariaGTID, eventGTIDList, eventEncryption = 160, 161, 162, 163, 164
	eventZipQuery, eventZipWriteV1, eventZipUpdateV1, eventZipDeleteV1             = 165, 166, 167, 168
)

// The flags of an event.
const flagUsesTemporary, flagArtificial, flagIgnorable = 0x04, 0x20, 0x80

const headerSize, checksumSize = 19, 4

var (
	little       = binary.LittleEndian
	errMalformed = errors.New("the binary log has a malformed event")
)

// event is an event's header and body, without its checksum.
type event []byte

func (e event) time() time.Time  { return time.Unix(int64(little.Uint32(e)), 0) }
func (e event) kind() byte       { return e[4] }
func (e event) serverID() uint32 { return little.Uint32(e[5:]) }
func (e event) size() uint32     { return little.Uint32(e[9:]) }
func (e event) flags() uint16    { return little.Uint16(e[17:]) }
func (e event) body() []byte     { return e[headerSize:] }

// end is the low 32 bits of the offset at which the event ends, or 0 if it does not say.
func (e event) end() uint32 { return little.Uint32(e[13:]) }

// payload yields the events of a transaction that MySQL has compressed.
type payload struct {
	decoder *zstd.Decoder
	// events is nil unless a payload is being read.
	events io.Reader
	buffer []byte
}

// open starts on an event. If that is only the first piece, the others come from rest.
func (p *payload) open(e event, rest *remainder) (err error) {
	const endOfHeader, compressionField, zstandard = 0, 2, 0
	f := codec.Fields{Rest: e.body()}
	compressed := false
	for field := f.Length(); field != endOfHeader; field = f.Length() {
		value := codec.Fields{Rest: f.Bytes()}
		compressed = compressed || field == compressionField && value.Length() == zstandard
	}
	if f.Short {
		return errMalformed
	}
	p.events = bytes.NewReader(f.Rest)
	if rest != nil {
		p.events = io.MultiReader(p.events, rest)
	}
	if !compressed {
		return nil
	}
	if p.decoder == nil {
		// Without concurrency it starts no goroutine, and so need not be closed.
		if p.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)); err != nil {
			return err
		}
	}
	err = p.decoder.Reset(p.events)
	p.events = p.decoder
	return err
}

// next returns an event that is valid until the next call, or nil after the last.
func (p *payload) next() (event, error) {
	p.buffer = resize(p.buffer, headerSize)
	if _, err := io.ReadFull(p.events, p.buffer); errors.Is(err, io.EOF) {
		p.events = nil
		return nil, nil
	} else if err != nil || event(p.buffer).size() < headerSize {
		return nil, errMalformed
	}
	p.buffer = resize(p.buffer, int(event(p.buffer).size()))
	if _, err := io.ReadFull(p.events, p.buffer[headerSize:]); err != nil {
		return nil, errMalformed
	}
	return p.buffer, nil
}

// resize keeps the bytes that fit.
func resize(buffer []byte, size int) []byte {
	if size <= cap(buffer) {
		return buffer[:size]
	}
	return append(buffer, make([]byte, size-len(buffer))...)
}

// inflater expands what MariaDB has compressed. Its result is valid until the next call.
type inflater struct {
	input         bytes.Reader
	wrapped, bare io.ReadCloser
	output        []byte
}

// inflate reads a byte that ends with the size of the length, the length when expanded, and a stream of zlib.
// The stream of a column's value may lack zlib's wrapper, and its first byte then says so.
func (z *inflater) inflate(data []byte) ([]byte, bool) {
	const zlibMethod, withoutWrapper, largest = 0x80, 0x08, 1 << 30
	f := codec.Fields{Rest: data}
	header := f.Number(1)
	size := bigEndian(f.Take(int(header & 7)))
	if f.Short || header&0xf0 != zlibMethod || size > largest {
		return nil, false
	}
	z.input.Reset(f.Rest)
	stream, err := z.reset(header&withoutWrapper != 0)
	if err != nil {
		return nil, false
	}
	z.output = resize(z.output[:0], int(size))
	_, err = io.ReadFull(stream, z.output)
	return z.output, err == nil
}

func (z *inflater) reset(bare bool) (_ io.Reader, err error) {
	switch {
	case bare && z.bare == nil:
		z.bare = flate.NewReader(&z.input)
		return z.bare, nil
	case bare:
		return z.bare, z.bare.(flate.Resetter).Reset(&z.input, nil)
	case z.wrapped == nil:
		z.wrapped, err = zlib.NewReader(&z.input)
		return z.wrapped, err
	}
	return z.wrapped, z.wrapped.(zlib.Resetter).Reset(&z.input, nil)
}

func bigEndian(v []byte) (n uint64) {
	for _, b := range v {
		n = n<<8 | uint64(b)
	}
	return n
}

func littleEndian(v []byte) uint64 { return (&codec.Fields{Rest: v}).Number(len(v)) }
