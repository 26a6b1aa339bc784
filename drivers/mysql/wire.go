package mysql

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	client "github.com/go-sql-driver/mysql"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/mysql/codec"
)

const (
	// maxPayload is the size of a packet that another continues.
	maxPayload = 1<<24 - 1
	headerSize = 4
	readSize   = 256 << 10
)

// The first byte of a command, and of a reply.
const (
	comQuit, comQuery, comPing, comPrepare, comExecute, comCloseStatement = 0x01, 0x03, 0x0e, 0x16, 0x17, 0x19
	replyOK, replyLocalFile, replyEnd, replyError                         = 0x00, 0xfb, 0xfe, 0xff
)

var errMalformed = errors.New("the server sent a malformed reply")

// wire sends and receives the packets of the client/server protocol.
type wire struct {
	socket net.Conn
	// unread is the part of buffer that has arrived but is not yet taken.
	buffer, unread []byte
	// joined is the room for a packet that comes in several pieces.
	joined []byte
	// outgoing holds commands that have no reply, to go with the next.
	outgoing []byte
	// broken is why the connection can no longer be used.
	broken error
}

func (w *wire) fail(err error) error {
	if w.broken == nil {
		w.broken = err
		_ = w.socket.Close()
	}
	return w.broken
}

func connectionLost(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return drivers.Retryable(fmt.Errorf("the connection was lost: %w", err))
}

// shrink frees the room that one large row needed, so that an idle connection does not keep it.
func (w *wire) shrink() {
	if len(w.buffer) > 2*readSize {
		w.buffer, w.unread, w.joined = nil, nil, nil
	}
}

func (w *wire) queue(command []byte) {
	for sequence, more := byte(0), true; more; sequence++ {
		n := min(len(command), maxPayload)
		w.outgoing = append(append(w.outgoing, byte(n), byte(n>>8), byte(n>>16), sequence), command[:n]...)
		command, more = command[n:], n == maxPayload
	}
}

// ask sends a command, and returns the first packet of its reply.
func (w *wire) ask(command []byte) ([]byte, error) {
	if err := w.send(command); err != nil {
		return nil, err
	}
	return w.receive()
}

func (w *wire) send(command []byte) error {
	if w.broken != nil {
		return w.broken
	}
	w.queue(command)
	_, err := w.socket.Write(w.outgoing)
	w.outgoing = nil
	if err != nil {
		return w.fail(connectionLost(err))
	}
	return nil
}

// receive returns the next packet, which is not empty and is valid until the next call. An error packet is an error.
func (w *wire) receive() ([]byte, error) {
	packet, err := w.piece()
	if len(packet) == maxPayload {
		packet = append(w.joined[:0], packet...)
		for piece := packet; len(piece) == maxPayload && err == nil; packet = append(packet, piece...) {
			piece, err = w.piece()
		}
		w.joined = packet
	}
	return w.reply(packet, err)
}

// reply passes on a packet or its first piece, unless it is empty or an error.
func (w *wire) reply(packet []byte, err error) ([]byte, error) {
	switch {
	case err != nil:
		return nil, err
	case len(packet) == 0:
		return nil, w.fail(errMalformed)
	case packet[0] != replyError:
		return packet, nil
	}
	f := codec.Fields{Rest: packet[1:]}
	server := &client.MySQLError{Number: uint16(f.Number(2))}
	if len(f.Rest) >= 6 && f.Rest[0] == '#' {
		copy(server.SQLState[:], f.Take(6)[1:])
	}
	server.Message = string(f.Rest)
	return nil, server
}

// hasPacket reports whether the next packet has arrived.
func (w *wire) hasPacket() bool {
	return len(w.unread) >= headerSize && len(w.unread)-headerSize >= int(binary.LittleEndian.Uint32(w.unread)&maxPayload)
}

func (w *wire) piece() ([]byte, error) {
	for need := headerSize; ; {
		if len(w.unread) >= headerSize {
			need = headerSize + int(binary.LittleEndian.Uint32(w.unread)&maxPayload)
		}
		if len(w.unread) >= need {
			piece := w.unread[headerSize:need]
			w.unread = w.unread[need:]
			return piece, nil
		}
		if len(w.buffer) < need {
			w.buffer = make([]byte, min(need*2, maxPayload)+readSize)
		}
		have := copy(w.buffer, w.unread)
		n, err := io.ReadAtLeast(w.socket, w.buffer[have:], need-have)
		if err != nil {
			return nil, w.fail(connectionLost(err))
		}
		w.unread = w.buffer[:have+n]
	}
}
