package mysql

import (
	"context"
	"io"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/mysql/codec"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

type rows struct {
	ctx         context.Context
	conn        *conn
	unwatch     func() (killed bool)
	definitions []definition
	columns     []drivers.Column
	decoders    []decoder
	ended       bool
}

func (r *rows) Columns() []drivers.Column { return r.columns }

func (r *rows) Next(buffer *pgcopy.Buffer) error {
	for first := true; first || !buffer.Full(); first = false {
		packet, err := r.row()
		if err != nil {
			return err
		}
		if !decodeRow(buffer, packet, r.decoders) {
			r.ended = true
			return r.conn.fail(errMalformed)
		}
	}
	return nil
}

// row returns the next row's packet, or io.EOF if the server says that the result is whole.
func (r *rows) row() ([]byte, error) {
	packet, err := r.conn.receive()
	if r.ended = err != nil || packet[0] != replyOK; !r.ended {
		return packet, nil
	}
	switch {
	case r.ctx.Err() != nil:
		// A killed SLEEP ends as if it had not been.
		return nil, r.ctx.Err()
	case err != nil:
		return nil, err
	case packet[0] == replyEnd:
		return nil, io.EOF
	}
	return nil, r.conn.fail(errMalformed)
}

func decodeRow(buffer *pgcopy.Buffer, packet []byte, decoders []decoder) bool {
	// After the first byte comes a bitmap of NULLs, which leaves its first two bits unused.
	at := 1 + (len(decoders)+2+7)/8
	if at > len(packet) {
		return false
	}
	buffer.StartRow(len(decoders))
	for i, d := range decoders {
		if bit := uint(8 + 2 + i); packet[bit/8]&(1<<(bit%8)) != 0 {
			buffer.Null()
			continue
		}
		size := d.size
		if size == 0 && at < len(packet) && packet[at] < 0xfb {
			size, at = int(packet[at]), at+1
		} else if size == 0 {
			f := codec.Fields{Rest: packet[at:]}
			if size = f.Length(); f.Short {
				return false
			}
			at = len(packet) - len(f.Rest)
		}
		if uint(size) > uint(len(packet)-at) {
			return false
		}
		d.append(buffer, packet[at:at+size])
		at += size
	}
	buffer.EndRow()
	return at == len(packet)
}

func (r *rows) drain() (err error) {
	for !r.ended {
		_, err = r.row()
	}
	if err == io.EOF { //nolint:errorlint // Only a bare io.EOF ends a result.
		return nil
	}
	return err
}

// Close kills a statement that is still running. The session's snapshot outlives that.
func (r *rows) Close() error {
	if r.unwatch == nil {
		return nil
	}
	killed := r.unwatch()
	r.unwatch = nil
	if !r.ended && !killed {
		r.conn.kill()
		giveUp := time.AfterFunc(stopWait, func() { _ = r.conn.socket.Close() })
		defer giveUp.Stop()
		_ = r.drain()
	}
	return nil
}
