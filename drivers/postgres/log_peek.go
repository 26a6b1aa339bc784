package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/drivers/pgstream"
)

// A replication connection is sent each message by itself, which costs the server several times what the decoding does.
// A query is sent its rows in bulk, so a reader that starts far behind first reads up to the present with one.
// The server keeps that query's result in a temporary file, which is why it has an upper limit too.
const (
	leastPeek = 4 << 20
	mostPeek  = 1 << 30
)

// peek is the log up to a position, as the result of a query.
type peek struct {
	control control
	rows    *pgstream.Stream
	buffer  pgcopy.Buffer
	next    int
	isDone  bool
	end     drivers.LogPosition
	// began is by the server's clock, and beganHere by this one.
	began, beganHere time.Time
}

// slotSpan is where a slot stands in the log.
type slotSpan struct {
	Restart, Flushed drivers.LogPosition
	Now              time.Time
}

const slotSpanSQL = `
select pg_catalog.json_build_object('Restart', restart_lsn - '0/0', 'Flushed', pg_catalog.pg_current_wal_flush_lsn() - '0/0', 'Now', pg_catalog.clock_timestamp())
from pg_catalog.pg_replication_slots where slot_name = $1`

// spanOf moves the slot's restart point as near to an acknowledged position as it can go, since every reader decodes from there.
func (l *openLog) spanOf(ctx context.Context, c control, from drivers.LogPosition) (slotSpan, error) {
	span, err := ask[slotSpan](ctx, c, slotSpanSQL, l.slot)
	if err != nil || span.Restart == 0 || span.Restart+leastPeek > from {
		return span, err
	}
	if err := c.exec(ctx, fmt.Sprintf("select pg_catalog.pg_replication_slot_advance(%s, '%s')", literal(l.slot), positionText(from))); err != nil {
		return span, err
	}
	return ask[slotSpan](ctx, c, slotSpanSQL, l.slot)
}

// limitFilesSQL gives a session a temp_file_limit, if it has none and the role may, and says whether it then has one.
// Nothing else bounds a peek's file: it has in full the values that the log has compressed.
const limitFilesSQL = `
select pg_catalog.to_json(case when pg_catalog.current_setting('temp_file_limit') <> '-1' then true
  when pg_catalog.has_parameter_privilege('temp_file_limit', 'set') then pg_catalog.set_config('temp_file_limit', '2GB', false) is not null
  else false end)`

// startPeek returns nil if the log is better read as a stream, if the query could fill the server's disk, or if the server refuses it.
func (l *openLog) startPeek(ctx context.Context, from drivers.LogPosition, span slotSpan) (*peek, error) {
	if span.Flushed < from+leastPeek || span.Flushed > span.Restart+mostPeek {
		return nil, nil
	}
	p := &peek{end: span.Flushed, began: span.Now, beganHere: time.Now()}
	var err error
	if p.control, err = l.connectControl(ctx); err != nil {
		return nil, err
	}
	isLimited, err := ask[bool](ctx, p.control, limitFilesSQL)
	if isLimited {
		if err = p.query(ctx, l); err == nil {
			return p, nil
		}
	}
	_ = p.control.Close()
	if _, isRefusal := errors.AsType[*pgconn.PgError](err); isRefusal {
		return nil, nil
	}
	return nil, err
}

// query waits for the first of the result, by when the server has decoded all of it.
//
// pgoutput's option "streaming" would decode a large transaction more than twice as fast, but Postgres then gets two
// things wrong about a savepoint that was rolled back:
//
//   - It may send the savepoint's changes, and never say that they were rolled back.
//   - It may forget what other sessions did to the catalog during the savepoint. If they published a table or attached
//     a partition, it leaves out the rows that the transaction then writes there.
func (p *peek) query(ctx context.Context, l *openLog) (err error) {
	if err := p.control.exec(ctx, "set lock_timeout = 0; set client_encoding = "+literal(p.control.logEncoding())); err != nil {
		return err
	}
	p.rows, err = pgstream.Query(ctx, p.control.pg, `select data from pg_catalog.pg_logical_slot_peek_binary_changes(
		$1, $2, null, 'proto_version', '1', 'binary', 'true', 'publication_names', $3)`,
		[][]byte{[]byte(l.slot), []byte(positionText(p.end)), []byte(l.publicationNames)}, nil)
	if err != nil {
		return err
	}
	return p.rows.Prefetch()
}

// receive returns the next message of pgoutput, which is valid until the next call, or io.EOF.
func (p *peek) receive() (message, error) {
	for p.next == p.buffer.Len() {
		if p.isDone {
			return nil, io.EOF
		}
		p.buffer.Reset()
		p.next = 0
		err := p.rows.Next(&p.buffer)
		if p.isDone = err == io.EOF; err != nil && !p.isDone { //nolint:errorlint // Only a bare io.EOF ends a result.
			return nil, err
		}
	}
	p.next++
	return p.buffer.Row(p.next - 1).Field(0), nil
}

func (p *peek) close() {
	_ = p.rows.Close()
	_ = p.control.Close()
}

func (r *logReader) advancePeek(chunk *drivers.LogChunk) error {
	data, err := r.peek.receive()
	if err == io.EOF { //nolint:errorlint // Only a bare io.EOF ends a result.
		r.reach(chunk, r.peek.end)
		r.peek.close()
		r.peek = nil
		return nil
	}
	if err != nil {
		return err
	}
	changes := len(chunk.Changes)
	err = r.takeOutput(chunk, r.peek.began, data)
	if len(chunk.Changes) > changes {
		r.peeked = r.position + 1
	}
	return err
}

// followPeek starts the stream once the peek's changes have been acknowledged. It would otherwise decode them all again while they are being written.
func (r *logReader) followPeek() error {
	isWritten := func() (bool, error) { return drivers.LogPosition(r.acknowledged.Load()) >= r.peeked, nil }
	if _, err := poll(r.ctx, time.Minute, isWritten); err != nil {
		return err
	}
	if _, err := r.log.spanOf(r.ctx, r.control, drivers.LogPosition(r.acknowledged.Load())); err != nil {
		return err
	}
	return r.startStream()
}
