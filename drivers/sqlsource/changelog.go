package sqlsource

import (
	"context"

	"github.com/rowmill/rowmill/drivers"
)

// Reader is the source as its own drivers.ChangeLog uses it.
type Reader struct{ source *source }

// ChangeLog is what drivers.LogOf calls.
func (s *source) ChangeLog() drivers.ChangeLog {
	if s.engine.ChangeLog == nil {
		return nil
	}
	return s.engine.ChangeLog(Reader{s})
}

// Begin starts a session, and also returns the connection that serves it until it is closed.
// The connection is a new one, because an idle one may lead to the server that was the source before a failover.
func (r Reader) Begin(ctx context.Context) (drivers.Session, Conn, error) {
	lease, err := r.source.pool.beginAnew(ctx)
	if err != nil {
		return nil, nil, r.Fault(ctx, err)
	}
	return &session{source: r.source, lease: lease}, lease.conn, nil
}

// ParseTable reads a dataset's "table".
func (r Reader) ParseTable(text string) (TableName, error) { return r.source.dialect.parseTable(text) }

// Fault prepares an error to leave the driver: it marks one that is worth another attempt, and takes secrets out.
func (r Reader) Fault(ctx context.Context, err error) error { return r.source.fault(ctx, err) }
