package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
)

// logReader turns pgoutput's messages into changes. "Logical Replication Message Formats" in Postgres's manual describes them.
type logReader struct {
	ctx context.Context
	log *openLog
	// peek is read first, if it is set. stream is nil until then.
	peek *peek
	// peeked is a position within the last transaction that the peek had changes of, or 0.
	peeked drivers.LogPosition
	stream atomic.Pointer[replicationStream]
	// acknowledged is the position up to which the server may let go of the log.
	acknowledged atomic.Uint64
	// control computes values, and looks up partitions.
	control control
	tables  []*logTable
	// bindings say, for each relation that the log has described, which of the tables it holds rows of.
	bindings map[uint32][]binding

	// position is that of the last commit. transaction is the one that is being sent, if inTransaction.
	position      drivers.LogPosition
	transaction   drivers.Commit
	inTransaction bool
	// isRepeat says that the transaction was read before. A peek begins where the slot was last acknowledged.
	isRepeat bool
	// before and after are the fields of the row that is being decoded.
	before, after []field
}

func (l *openLog) Read(ctx context.Context, from drivers.Checkpoint, tables []drivers.LogTable) (drivers.LogReader, error) {
	c, err := l.connectControl(ctx)
	if err != nil {
		return nil, l.source.Fault(ctx, err)
	}
	r := &logReader{ctx: ctx, log: l, control: c, bindings: map[uint32][]binding{}, position: from.Position}
	if err := r.start(tables); err != nil {
		_ = r.Close()
		return nil, l.slotFault(ctx, err)
	}
	return r, nil
}

func (r *logReader) start(tables []drivers.LogTable) (err error) {
	for i, table := range tables {
		decoded, err := newLogTable(r.control.conn, i, table)
		if err != nil {
			return err
		}
		r.tables = append(r.tables, decoded)
	}
	if err := errors.Join(r.control.exec(r.ctx, computeSettings), r.control.freeSlot(r.ctx, r.log.slot)); err != nil {
		return err
	}
	r.acknowledged.Store(uint64(r.position))
	span, err := r.log.spanOf(r.ctx, r.control, r.position)
	if err != nil {
		return err
	}
	if r.peek, err = r.log.startPeek(r.ctx, r.position, span); err != nil {
		return err
	}
	if r.peek == nil {
		return r.startStream()
	}
	return r.checkSlot()
}

func (r *logReader) startStream() error {
	stream, err := r.log.startStream(r.ctx, r.position, &r.acknowledged, r.control.logEncoding())
	if err != nil {
		return err
	}
	r.stream.Store(stream)
	return r.checkSlot()
}

// checkSlot follows the start of any reading. Postgres passes over all that lies before the slot's own position, without a word.
func (r *logReader) checkSlot() error {
	facts, err := r.control.serverFacts(r.ctx, r.log.slot, r.log.publicationOf(r.log.slot))
	if lost := facts.whyLost(r.log.checkpoint(r.position)); err == nil && lost != "" {
		return drivers.Retryable(errors.New(lost))
	}
	return err
}

func (r *logReader) Acknowledge(position drivers.LogPosition) {
	r.acknowledged.Store(uint64(position))
	if stream := r.stream.Load(); stream != nil {
		stream.sendStatusSoon()
	}
}

func (r *logReader) Close() error {
	if r.peek != nil {
		r.peek.close()
	}
	stream := r.stream.Load()
	if stream == nil && r.peeked != 0 {
		// Only a stream can pass an acknowledgement on at once.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), 5*partingPatience)
		defer cancel()
		stream, _ = r.log.startStream(ctx, r.position, &r.acknowledged, r.control.logEncoding())
	}
	if stream != nil {
		stream.close()
	}
	return r.control.Close()
}

func (r *logReader) Next(chunk *drivers.LogChunk) error {
	return r.log.slotFault(r.ctx, r.next(chunk))
}

func (r *logReader) next(chunk *drivers.LogChunk) error {
	for !r.isReady(chunk) {
		if err := r.advance(chunk); err != nil {
			return err
		}
	}
	chunk.Checkpoint = r.log.checkpoint(r.position)
	if r.peek != nil {
		chunk.Behind += time.Since(r.peek.beganHere)
	}
	for _, table := range r.tables {
		if err := table.finish(r.ctx, r.control, chunk, r.transaction.ID); err != nil {
			return err
		}
	}
	return nil
}

func (r *logReader) isReady(chunk *drivers.LogChunk) bool {
	if r.inTransaction {
		return chunk.Overfull()
	}
	stream := r.stream.Load()
	hasMore := r.peek != nil || stream != nil && stream.hasMore()
	return len(chunk.Commits) > 0 && (chunk.Full() || !hasMore)
}

// advance adds the next message to the chunk.
func (r *logReader) advance(chunk *drivers.LogChunk) error {
	if r.peek != nil {
		return r.advancePeek(chunk)
	}
	stream := r.stream.Load()
	if stream == nil {
		return r.followPeek()
	}
	data, err := stream.receive('d')
	if err != nil {
		return r.dropIfUnreadable(err)
	}
	return r.take(chunk, data)
}

// dropIfUnreadable drops the slot if the stream has failed at a change that Postgres will never read past, since it decodes
// each under the publication as it then was. The next Open finds the log lost, and starts anew.
func (r *logReader) dropIfUnreadable(failure error) error {
	const undefinedObject, dataExceptions = "42704", "22"
	var change string
	switch refusal, ok := errors.AsType[*pgconn.PgError](failure); {
	case ok && refusal.Code == undefinedObject:
		change = "from a time when the publication was missing"
	case ok && strings.HasPrefix(refusal.Code, dataExceptions):
		// The server's message may quote a value.
		change = "that the source fails to send, as when a row filter of the publication fails on it (SQLSTATE " + refusal.Code + ")"
	default:
		return failure
	}
	if err := r.control.dropSlot(r.ctx, r.log.slot); err != nil {
		return fmt.Errorf("the log has a change %s, and its replication slot cannot be dropped: %w", change, err)
	}
	return drivers.Retryable(fmt.Errorf("the log has a change %s, and cannot be read past it; the replication slot is made anew", change))
}

// reach notes that every transaction up to a position has been sent.
func (r *logReader) reach(chunk *drivers.LogChunk, position drivers.LogPosition) {
	if position > r.position && !r.inTransaction {
		r.position = position
		chunk.Commit(drivers.Commit{Position: position})
	}
}

// take adds a message of the replication protocol to the chunk.
func (r *logReader) take(chunk *drivers.LogChunk, data message) error {
	switch data.byte() {
	case 'k':
		r.reach(chunk, drivers.LogPosition(data.uint64()))
		return nil
	case 'w':
		data.skip(16)
		sent := data.time()
		return r.takeOutput(chunk, sent, data)
	default:
		return nil
	}
}

// takeOutput adds a message of pgoutput, which was sent at a time.
func (r *logReader) takeOutput(chunk *drivers.LogChunk, sent time.Time, data message) error {
	kind := data.byte()
	if r.isRepeat && kind != 'B' && kind != 'R' {
		return nil
	}
	switch kind {
	case 'B':
		r.isRepeat = drivers.LogPosition(data.uint64()) < r.position
		r.inTransaction, r.transaction.Time = !r.isRepeat, data.time()
		// The log has only the low half of the ID.
		recent := r.log.nextID.Load()
		r.transaction.ID = recent + uint64(int32(data.uint32()-uint32(recent)))
	case 'C':
		data.skip(9)
		r.inTransaction, r.transaction.Position = false, drivers.LogPosition(data.uint64())
		r.position = r.transaction.Position
		chunk.Commit(r.transaction)
		chunk.Behind = max(sent.Sub(r.transaction.Time), 0)
	case 'R':
		return r.bind(parseLogRelation(data))
	case 'I', 'U', 'D':
		r.takeRow(chunk, drivers.ChangeKind(kind), data)
	case 'T':
		r.takeTruncation(chunk, data)
	case 'Y', 'O', 'A':
		// These name a type or an origin, or abort a transaction of which nothing was sent.
	default:
		return fmt.Errorf("the log has a message of the unknown type %q", kind)
	}
	return nil
}

func (r *logReader) takeRow(chunk *drivers.LogChunk, kind drivers.ChangeKind, data message) {
	bindings := r.bindings[data.uint32()]
	if len(bindings) == 0 {
		return
	}
	r.before, r.after = r.before[:0], r.after[:0]
	for len(data) > 0 {
		if data.byte() == 'N' {
			r.after = data.fields(r.after)
		} else {
			r.before = data.fields(r.before)
		}
	}
	for _, b := range bindings {
		b.add(chunk, r.transaction.ID, kind, r.before, r.after)
	}
}

func (r *logReader) takeTruncation(chunk *drivers.LogChunk, data message) {
	count := data.uint32()
	data.skip(1)
	truncated := make([]int, len(r.tables))
	for range count {
		for _, b := range r.bindings[data.uint32()] {
			truncated[b.table.index]++
			if b.table.definition.leaf(b.relation) == nil {
				b.table.addGap(chunk, r.transaction.ID, b.gap)
			}
		}
	}
	for i, table := range r.tables {
		switch truncated[i] {
		case 0:
		case len(table.definition.Leaves):
			chunk.Add(drivers.Change{Table: i, Kind: drivers.Truncate})
		default:
			table.addGap(chunk, r.transaction.ID, "a partition was truncated")
		}
	}
}

// message is what is left of one. The server is trusted to send whole messages.
type message []byte

func (m *message) take(n int) []byte {
	taken := (*m)[:n]
	*m = (*m)[n:]
	return taken
}

func (m *message) skip(n int)     { m.take(n) }
func (m *message) byte() byte     { return m.take(1)[0] }
func (m *message) uint16() uint16 { return binary.BigEndian.Uint16(m.take(2)) }
func (m *message) uint32() uint32 { return binary.BigEndian.Uint32(m.take(4)) }
func (m *message) uint64() uint64 { return binary.BigEndian.Uint64(m.take(8)) }

func (m *message) time() time.Time {
	return postgresEpoch.Add(time.Duration(m.uint64()) * time.Microsecond)
}

func (m *message) text() []byte {
	text := m.take(bytes.IndexByte(*m, 0))
	m.skip(1)
	return text
}

// field is one value of a logged row.
type field struct {
	// kind is 'b' for a binary value, 'n' for NULL, 'u' for a large value that an update left alone, and 't' for text.
	kind  byte
	value []byte
}

func (m *message) fields(into []field) []field {
	for range m.uint16() {
		f := field{kind: m.byte()}
		if f.kind == 'b' || f.kind == 't' {
			f.value = m.take(int(m.uint32()))
		}
		into = append(into, f)
	}
	return into
}
