package postgres

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/drivers/pgstream"
)

const (
	// statusEvery is how often the server hears from the stream, whether or not it is being read.
	statusEvery = time.Second
	// senderTimeout is the session's wal_sender_timeout. A server that is busy decoding still answers within half of it.
	senderTimeout = time.Minute
	// gatherPause follows a read that found little. The server sends each message by itself, and waking for each would cost both sides more than the decoding.
	gatherPause = 2 * time.Millisecond
	// partingPatience is how long the server is given to take the last acknowledgement.
	partingPatience = time.Second
)

var errSilent = drivers.Retryable(errors.New("the server has sent nothing of its log for too long"))

// replicationStream is a replication connection. One goroutine receives, while another keeps the server informed. pgconn could not do both at once.
type replicationStream struct {
	conn     net.Conn
	incoming *bufio.Reader
	// foundLittle says that the last read of the connection did not come near filling the buffer.
	foundLittle bool
	// acknowledged is the position up to which the server may let go of the log.
	acknowledged *atomic.Uint64
	// silentFor counts the statuses that were sent while a read waits. It is negative while none does.
	silentFor atomic.Int64
	// wake asks for a status now. closing ends the goroutine that sends them, which then closes closed.
	wake, closing, closed chan struct{}
	stopWatching          func() bool
	parting               sync.Once
}

func (l *openLog) startStream(ctx context.Context, from drivers.LogPosition, acknowledged *atomic.Uint64, encoding string) (*replicationStream, error) {
	config := l.address.Balance(l.config.Copy())
	config.RuntimeParams["replication"] = "database"
	pg, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, pgstream.Refusal(err)
	}
	defer pg.Close(ctx)
	settings := fmt.Sprintf("set wal_sender_timeout = %d; set statement_timeout = 0; set lock_timeout = 0; set client_encoding = '%s'", senderTimeout.Milliseconds(), encoding)
	if err := errors.Join(pg.Exec(ctx, settings).Close(), pg.SyncConn(ctx)); err != nil {
		return nil, err
	}
	hijacked, err := pg.Hijack()
	if err != nil {
		return nil, err
	}
	s := &replicationStream{conn: hijacked.Conn, acknowledged: acknowledged, wake: make(chan struct{}, 1), closing: make(chan struct{}), closed: make(chan struct{})}
	s.incoming = bufio.NewReaderSize(s, pgcopy.BufferSize)
	s.silentFor.Store(-1)
	s.stopWatching = context.AfterFunc(ctx, s.hangUp)

	err = s.send(&pgproto3.Query{String: fmt.Sprintf("START_REPLICATION SLOT %s LOGICAL %s (proto_version '1', binary 'true', publication_names %s)",
		quote(l.slot), positionText(from), literal(l.publicationNames))})
	giveUp := time.AfterFunc(senderTimeout, s.hangUp)
	defer giveUp.Stop()
	if err == nil {
		_, err = s.receive('W')
	}
	if err != nil {
		s.stopWatching()
		s.hangUp()
		return nil, err
	}
	go s.sendStatuses()
	if s.stopWatching() {
		s.stopWatching = context.AfterFunc(ctx, s.part)
	}
	return s, nil
}

func positionText(position drivers.LogPosition) string {
	return fmt.Sprintf("%X/%X", position>>32, uint32(position))
}

// Read is the connection's, and notes how long it waits.
func (s *replicationStream) Read(p []byte) (int, error) {
	if s.foundLittle {
		time.Sleep(gatherPause)
	}
	s.silentFor.Store(0)
	n, err := s.conn.Read(p)
	if silence := s.silentFor.Swap(-1); err != nil && isTooLong(silence) {
		return n, errSilent
	}
	// TLS and SSH hand over one record at a time, however many have arrived, so only a plain connection can tell.
	_, isPlain := s.conn.(*net.TCPConn)
	s.foundLittle = isPlain && n < len(p)/8
	return n, err
}

func isTooLong(statuses int64) bool { return time.Duration(statuses)*statusEvery > 2*senderTimeout }

// hasMore reports whether some of the next message has arrived.
func (s *replicationStream) hasMore() bool { return s.incoming.Buffered() > 0 }

// receive returns the body of the next message of a type, which is valid until the next call.
func (s *replicationStream) receive(wanted byte) ([]byte, error) {
	const headerSize = 5
	for {
		header, err := s.incoming.Peek(headerSize)
		if err != nil {
			return nil, err
		}
		kind, size := header[0], 1+int(binary.BigEndian.Uint32(header[1:]))
		var message []byte
		if size <= s.incoming.Size() {
			message, err = s.incoming.Peek(size)
			_, _ = s.incoming.Discard(len(message))
		} else {
			message = make([]byte, size)
			_, err = io.ReadFull(s.incoming, message)
		}
		if err != nil {
			return nil, err
		}
		switch kind {
		case wanted:
			return message[headerSize:], nil
		case 'E':
			var refusal pgproto3.ErrorResponse
			if err := refusal.Decode(message[headerSize:]); err != nil {
				return nil, err
			}
			return nil, pgconn.ErrorResponseToPgError(&refusal)
		case 'c', 'C':
			return nil, drivers.Retryable(errors.New("the server stopped sending its log, as it does when it shuts down"))
		}
	}
}

func (s *replicationStream) send(message pgproto3.FrontendMessage) error {
	encoded, err := message.Encode(nil)
	if err == nil {
		_, err = s.conn.Write(encoded)
	}
	return err
}

func (s *replicationStream) sendStatusSoon() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *replicationStream) sendStatuses() {
	defer close(s.closed)
	ticker := time.NewTicker(statusEvery)
	defer ticker.Stop()
	for {
		var err error
		select {
		case <-s.closing:
			return
		case <-s.wake:
			err = s.sendStatus(false)
		case <-ticker.C:
			silence := s.silentFor.Load()
			if silence >= 0 && s.silentFor.CompareAndSwap(silence, silence+1) && isTooLong(silence) {
				s.hangUp()
			}
			err = s.sendStatus(silence >= 0)
		}
		if err != nil {
			return // The next read finds out why.
		}
	}
}

// sendStatus gives the acknowledged position as the one that is written, flushed and applied.
func (s *replicationStream) sendStatus(wantsReply bool) error {
	status := []byte{'r'}
	for range 3 {
		status = binary.BigEndian.AppendUint64(status, s.acknowledged.Load())
	}
	status = append(binary.BigEndian.AppendUint64(status, uint64(time.Since(postgresEpoch).Microseconds())), 0)
	if wantsReply {
		status[len(status)-1] = 1
	}
	return s.send(&pgproto3.CopyData{Data: status})
}

var postgresEpoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

func (s *replicationStream) hangUp() { _ = s.conn.Close() }

// part sends the last acknowledgement, and asks the server to end the session. A read that waits ends then, or when patience runs out.
func (s *replicationStream) part() {
	s.parting.Do(func() {
		time.AfterFunc(partingPatience, s.hangUp)
		close(s.closing)
		<-s.closed
		if s.sendStatus(false) != nil || s.send(&pgproto3.Terminate{}) != nil {
			s.hangUp()
		}
	})
}

// close waits briefly for the server to end the session, by when it has taken the last acknowledgement and freed the slot.
func (s *replicationStream) close() {
	defer s.hangUp()
	s.stopWatching()
	s.part()
	_, _ = io.Copy(io.Discard, s.conn)
}
