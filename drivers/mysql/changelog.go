package mysql

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/mysql/binlog"
	"github.com/rowmill/rowmill/drivers/sqlsource"
)

// changeLog is the server's binary log. Following it makes nothing at the source.
type changeLog struct {
	source   sqlsource.Reader
	endpoint endpoint
	// opened is the source's open log, if this process has one. Begin must reach the same server.
	opened *atomic.Pointer[openLog]
}

func (changeLog) Remove(context.Context, string) error { return nil }
func (changeLog) Removal(string) string                { return "" }

// OtherReader finds none, since the server keeps no place for a reader.
func (changeLog) OtherReader(context.Context, string, drivers.Checkpoint) (string, error) {
	return "", nil
}

// openLog is a drivers.Log.
type openLog struct {
	changeLog
	replica replica
	// serverName is that of the server that Open reached. Positions mean nothing on another.
	serverName string
	server     binlog.Server
	inspector  *inspector
	// end is the furthest that the log is known to go, and acknowledged is how far it is no longer needed.
	end, acknowledged atomic.Uint64

	ends logEnds

	// mutex guards the rest.
	mutex    sync.Mutex
	conn     *logConn
	charsets map[string]binlog.Charset
}

func (l changeLog) Open(ctx context.Context, name string, from drivers.Checkpoint) (drivers.Log, drivers.LogStart, error) {
	c, err := l.endpoint.connectForLog(ctx)
	if err != nil {
		return nil, drivers.LogStart{}, l.source.Fault(ctx, err)
	}
	o := &openLog{changeLog: l, replica: replicaNamed(name), serverName: c.serverName(), conn: c, charsets: map[string]binlog.Charset{}}
	start, err := o.start(ctx, from)
	if err == nil {
		o.server, err = c.describeServer(ctx)
	}
	if err != nil {
		_ = c.Close()
		return nil, drivers.LogStart{}, l.source.Fault(ctx, err)
	}
	o.inspector = l.newInspector(o.server)
	o.acknowledged.Store(uint64(start.Position))
	l.opened.Store(o)
	return o, start, nil
}

func (o *openLog) start(ctx context.Context, from drivers.Checkpoint) (start drivers.LogStart, err error) {
	before := o.conn.now()
	status, err := o.conn.status(ctx)
	if err != nil {
		return start, err
	}
	o.end.Store(uint64(status.end.Position()))
	if from != (drivers.Checkpoint{}) {
		var lost binlog.LostError
		if err := o.verify(ctx, from); !errors.As(err, &lost) {
			return drivers.LogStart{Checkpoint: from}, err
		}
		start.Lost = string(lost)
	}
	bookmark, err := binlog.BookmarkAt(o.dial(ctx, replica{}), status.end)
	bookmark.Server, bookmark.NotBefore = o.conn.variables["server_uuid"], before.Unix()
	start.Checkpoint = bookmark.Checkpoint()
	return start, err
}

// verify returns a binlog.LostError if the log cannot be read from a checkpoint.
func (o *openLog) verify(ctx context.Context, from drivers.Checkpoint) error {
	bookmark, err := binlog.ParseBookmark(from)
	if err != nil {
		return err
	}
	if bookmark.Server != o.conn.variables["server_uuid"] {
		return binlog.LostError("another server answers at the source's address, as after a failover")
	}
	files, err := o.conn.files(ctx)
	if err != nil {
		return err
	}
	if !hasFile(files, bookmark.File) {
		return binlog.LostError(fmt.Sprintf("the server no longer has %s: its binary log was purged or reset, or the server is another", bookmark.File))
	}
	return binlog.Verify(o.dial(ctx, replica{}), bookmark)
}

// connect makes a further connection to the server that Open reached.
func (o *openLog) connect(ctx context.Context) (*logConn, error) {
	c, err := o.endpoint.connectForLog(ctx)
	if err == nil && c.serverName() != o.serverName {
		_ = c.Close()
		return nil, drivers.ErrOtherServer
	}
	return c, err
}

func (o *openLog) dial(ctx context.Context, as replica) binlog.Dial {
	return func(from binlog.Coordinates) (binlog.Dump, error) {
		c, err := o.connect(ctx)
		if err != nil {
			return nil, err
		}
		return c.startDump(ctx, from, as)
	}
}

func (o *openLog) CheckAddress(ctx context.Context) error {
	c, err := o.connect(ctx)
	if isRefusal(err, errServerFull, errUserFull, errUserLimit) {
		return nil
	}
	if err != nil {
		return o.source.Fault(ctx, err)
	}
	_ = c.Close()
	return nil
}

// refresh makes sure of a working connection, and reads the server's variables and status anew. The caller holds the mutex.
func (o *openLog) refresh(ctx context.Context) (logStatus, error) {
	limited, cancel := context.WithTimeout(ctx, o.endpoint.config.Timeout)
	defer cancel()
	rows, _ := o.conn.texts(limited, variablesSQL)
	if rows != nil && o.conn.broken == nil {
		o.conn.variables = pairs(rows)
	} else {
		c, err := o.connect(ctx)
		if err != nil {
			return logStatus{}, err
		}
		_ = o.conn.Close()
		o.conn = c
	}
	before := o.conn.now()
	status, err := o.conn.status(ctx)
	if err != nil {
		return status, err
	}
	if uint64(status.end.Position()) < o.end.Load() {
		return status, drivers.Retryable(errors.New("the binary log has become shorter: it was reset, or its end was lost"))
	}
	o.end.Store(uint64(status.end.Position()))
	o.ends.add(logEnd{status.end.Position(), before})
	return status, nil
}

// inspectTimeout bounds an inspection on a connection that has gone quiet. The next goes on with what it has looked up.
const inspectTimeout = 5 * time.Minute

func (o *openLog) Inspect(ctx context.Context, tables []drivers.FollowedTable) (drivers.Inspection, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	limited, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	inspection, err := o.inspect(limited, tables)
	return inspection, o.source.Fault(ctx, err)
}

func (o *openLog) inspect(ctx context.Context, tables []drivers.FollowedTable) (found drivers.Inspection, err error) {
	status, err := o.refresh(ctx)
	if err != nil {
		return found, err
	}
	found.End = status.end.Position()
	files, err := o.conn.files(ctx)
	if err != nil {
		return found, err
	}
	found.Retained = bytesAfter(files, drivers.LogPosition(o.acknowledged.Load()))
	faults, err := o.conn.settingFaults(ctx, status)
	if err != nil {
		return found, err
	}
	if len(faults) > 0 {
		for range tables {
			found.Tables = append(found.Tables, drivers.TableReport{Fault: errors.Join(faults...)})
		}
		return found, nil
	}
	found.Tables, err = o.inspector.inspect(ctx, o.conn, tables, found.End)
	return found, err
}

func (o *openLog) Read(ctx context.Context, from drivers.Checkpoint, tables []drivers.LogTable) (drivers.LogReader, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	r := &logReader{ctx: ctx, log: o}
	bookmark, err := binlog.ParseBookmark(from)
	if err == nil {
		_, err = o.refresh(ctx)
	}
	if err != nil {
		return nil, r.fault(err)
	}
	clockAhead := o.conn.clockAhead
	r.Reader, err = binlog.NewReader(binlog.Config{
		Server: o.server, Tables: tables,
		Dial: o.dial(ctx, o.replica), DialAgain: o.dial(ctx, replica{}),
		Charset:   func(name string) (binlog.Charset, error) { return o.charset(ctx, name) },
		Sightings: &o.inspector.sightings, Redefined: o.inspector.catalog.outdate,
		Sight: func(name binlog.Name) error { return o.sight(ctx, name) },
		Now:   func() time.Time { return time.Now().Add(clockAhead) },
		End:   func() drivers.LogPosition { return drivers.LogPosition(o.end.Load()) },
		Pass:  o.ends.pass,
	}, bookmark)
	if err != nil {
		return nil, r.fault(err)
	}
	return r, nil
}

// sight looks a table up for the reader, which has just passed a change of its definition. A table that is gone or busy is left to Inspect.
func (o *openLog) sight(ctx context.Context, name binlog.Name) error {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	status, err := o.refresh(ctx)
	if err != nil {
		return err
	}
	// This waits for the change to end. It is in the log a moment before it is in the catalog.
	if _, err := o.conn.texts(ctx, holdSQL(name)); err != nil {
		return o.conn.broken
	}
	seen := newCatalog(o.server)
	if err := seen.lookUp(ctx, o.conn, []binlog.Name{name}, 0); err != nil {
		return err
	}
	o.inspector.sightings.SeeTable(name, seen.tables[name].layout, status.end.Position())
	return nil
}

func (o *openLog) Close() error {
	o.opened.CompareAndSwap(o, nil)
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.conn.Close()
}

// logReader is a drivers.LogReader.
type logReader struct {
	*binlog.Reader
	ctx context.Context
	log *openLog
}

func (r *logReader) Next(chunk *drivers.LogChunk) error { return r.fault(r.Reader.Next(chunk)) }

// fault takes a log that has ended or is lost to be worth another attempt, since Open then says how to go on.
func (r *logReader) fault(err error) error {
	if err == nil {
		return nil
	}
	if grant := (grantError{}); !errors.As(err, &grant) {
		err = drivers.Retryable(err)
	}
	return r.log.source.Fault(r.ctx, err)
}

// Acknowledge tells the server nothing, as it keeps its log for a fixed time.
func (r *logReader) Acknowledge(position drivers.LogPosition) {
	r.log.acknowledged.Store(uint64(position))
}
