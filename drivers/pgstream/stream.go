// Package pgstream reads a Postgres query's result as binary COPY rows.
//
// COPY takes no bound parameters, but the body of a DataRow message with binary
// results is byte for byte a COPY row. A Stream reads the socket straight into
// the caller's buffer and squeezes out the message headers, decoding nothing.
package pgstream

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

const (
	headerSize = 5
	minRead    = 16 << 10
	// stopWait is how long a cancelled query has to end before its connection is given up.
	stopWait = 3 * time.Second
)

// Stream is a running query. Its connection is busy until Next has returned an error or Close is called.
type Stream struct {
	ctx     context.Context
	conn    *pgconn.PgConn
	unwatch func()
	fields  []pgconn.FieldDescription
	// first holds the rows that arrived with the description.
	first pgcopy.Buffer
	// partial is the start of a message whose end has not arrived.
	partial []byte
	// pending are the statements that have not completed, the running one first. Nil stands for the query.
	pending []*Command
	// replies holds the rows of the running Command.
	replies   pgcopy.Buffer
	described bool
	failure   error
	// refused says that the server sent an error, after which it runs no more of the request.
	refused bool
	ended   bool
	// suspended says that the server stopped at the request's limit of rows.
	suspended bool
}

// Query starts a statement whose result is binary. See Request for the arguments.
func Query(ctx context.Context, conn *pgconn.PgConn, sql string, params [][]byte, paramOIDs []uint32) (*Stream, error) {
	return Start(ctx, conn, Request{SQL: sql, Params: params, ParamOIDs: paramOIDs})
}

// QueryAs starts a statement with a format for each column. See Request for the arguments.
func QueryAs(ctx context.Context, conn *pgconn.PgConn, sql string, params [][]byte, paramOIDs []uint32, formats []int16) (*Stream, error) {
	return Start(ctx, conn, Request{SQL: sql, Params: params, ParamOIDs: paramOIDs, Formats: formats})
}

// Start sends a request, and waits for the result's description. If the
// connection is left in an unknown state, it is closed.
func Start(ctx context.Context, conn *pgconn.PgConn, request Request) (*Stream, error) {
	return start(ctx, conn, request.send)
}

// start is Start for any messages that describe a result. send returns what Request.send does.
func start(ctx context.Context, conn *pgconn.PgConn, send func(*pgproto3.Frontend) []*Command) (*Stream, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := conn.SyncConn(ctx); err != nil {
		return nil, err
	}
	s := &Stream{ctx: ctx, conn: conn}
	s.watch()
	s.pending = send(conn.Frontend())
	if err := conn.Frontend().Flush(); err != nil {
		s.broken(err)
	}
	for !s.ended && s.failure == nil && !s.described {
		s.receive(&s.first, 0)
	}
	if s.failure != nil {
		return nil, s.fail()
	}
	return s, nil
}

// Prefetch reads ahead until the request has ended or a buffer is full. It returns the error that it met, if any.
func (s *Stream) Prefetch() error {
	for !s.ended && s.failure == nil && !s.first.Full() {
		s.receive(&s.first, 2*len(s.first.Data))
		drivers.Pulse(s.ctx)
	}
	if s.failure != nil {
		return s.fail()
	}
	return nil
}

// Fields describes the result's columns.
func (s *Stream) Fields() []pgconn.FieldDescription { return s.fields }

// Next appends rows until the buffer is full. After the last it returns io.EOF.
func (s *Stream) Next(buf *pgcopy.Buffer) error {
	for i := range s.first.Len() {
		buf.AppendRow(s.first.Row(i))
	}
	s.first = pgcopy.Buffer{}
	for !s.ended && s.failure == nil && !buf.Full() {
		s.receive(buf, pgcopy.BufferSize)
		drivers.Pulse(s.ctx)
	}
	if s.failure != nil {
		return s.fail()
	}
	if !s.ended {
		return nil
	}
	return io.EOF
}

// Close cancels the query if it is still running, which also aborts its transaction.
func (s *Stream) Close() error {
	if s.ended {
		return nil
	}
	if !s.refused {
		s.unwatch()
		s.unwatch = func() {}
		s.stop()
	}
	for discard := new(pgcopy.Buffer); !s.ended; discard.Reset() {
		s.receive(discard, pgcopy.BufferSize)
	}
	return nil
}

// watch stops the query when the context ends.
func (s *Stream) watch() {
	stopped := make(chan struct{})
	cancel := context.AfterFunc(s.ctx, func() {
		defer close(stopped)
		s.stop()
	})
	s.unwatch = func() {
		if !cancel() {
			<-stopped
		}
	}
}

func (s *Stream) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), stopWait)
	defer cancel()
	// A connection through a bastion has no deadlines.
	if s.conn.Conn().SetDeadline(time.Now().Add(stopWait)) != nil {
		defer s.conn.Conn().Close()
	}
	_ = s.conn.CancelRequest(ctx) // The deadline ends the read if this fails.
}

// receive reads until it has at least one whole message, with room to fill the buffer to size bytes.
func (s *Stream) receive(buf *pgcopy.Buffer, size int) {
	end := len(buf.Data)
	data := append(buf.Data, s.partial...)
	for need := messageSize(data[end:]); len(data)-end < need; need = messageSize(data[end:]) {
		data = slices.Grow(data, max(need-(len(data)-end), size-len(data))+minRead)
		n, err := s.conn.Conn().Read(data[len(data):min(cap(data), max(end+need, size)+minRead)])
		if err != nil {
			s.broken(err)
			return
		}
		data = data[:len(data)+n]
	}
	rest := data[end:]
	for len(rest) >= headerSize && !s.ended {
		length := messageSize(rest)
		if length < headerSize {
			s.broken(errors.New("the server sent a malformed message"))
		}
		if s.ended || len(rest) < length {
			break
		}
		if rest[0] == 'D' && len(s.pending) > 0 && s.pending[0] == nil {
			end += copy(data[end:], rest[headerSize:length])
			buf.Ends = append(buf.Ends, end)
		} else {
			s.handle(rest[0], rest[headerSize:length])
		}
		rest = rest[length:]
	}
	s.partial = append(s.partial[:0], rest...)
	buf.Data = data[:end]
	if s.ended && len(rest) > 0 {
		// The server spoke unasked, as it does when it shuts down, and pgconn did not hear it.
		_ = s.conn.Close(context.Background())
	}
}

// messageSize is the length of the message that data starts with, as far as data tells.
func messageSize(data []byte) int {
	if len(data) < headerSize {
		return headerSize
	}
	return 1 + int(binary.BigEndian.Uint32(data[1:]))
}

func (s *Stream) handle(kind byte, body []byte) {
	switch kind {
	case 'D':
		s.replies.AppendRow(body)
	case 'C':
		s.complete()
	case 's':
		s.suspended = true
	case 'T':
		var description pgproto3.RowDescription
		if err := description.Decode(body); err != nil {
			s.broken(err)
		}
		for _, f := range description.Fields {
			s.fields = append(s.fields, pgconn.FieldDescription{
				Name: string(f.Name), TableOID: f.TableOID, TableAttributeNumber: f.TableAttributeNumber,
				DataTypeOID: f.DataTypeOID, DataTypeSize: f.DataTypeSize, TypeModifier: f.TypeModifier, Format: f.Format,
			})
		}
		s.described = true
	case 'E':
		var response pgproto3.ErrorResponse
		if err := response.Decode(body); err != nil {
			s.broken(err)
			return
		}
		s.refused = true
		if s.failure == nil {
			s.failure = pgconn.ErrorResponseToPgError(&response)
		}
	case 'G', 'H', 'W':
		s.failure = errors.New("COPY is not a query; write a select")
		s.broken(nil)
	case 'Z':
		s.end()
	}
}

// complete moves on to the request's next statement.
func (s *Stream) complete() {
	if len(s.pending) == 0 {
		return
	}
	if command := s.pending[0]; command != nil && command.Inspect != nil && s.failure == nil {
		s.failure = command.Inspect(&s.replies)
	}
	s.pending = s.pending[1:]
	s.replies.Reset()
}

func (s *Stream) end() {
	s.ended = true
	s.unwatch()
	s.unwatch = func() {}
	_ = s.conn.Conn().SetDeadline(time.Time{})
}

// broken gives up the connection. An error that the server sent first says more, and is kept.
func (s *Stream) broken(err error) {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if s.failure == nil {
		s.failure = drivers.Retryable(fmt.Errorf("the connection was lost: %w", err))
	}
	s.end()
	_ = s.conn.Conn().Close()
	_ = s.conn.Close(context.Background())
}

// fail frees the connection after a failure, and returns the error to report.
func (s *Stream) fail() error {
	_ = s.Close()
	if err := s.ctx.Err(); err != nil {
		return err
	}
	return s.failure
}
