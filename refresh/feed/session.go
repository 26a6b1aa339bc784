package feed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
)

// maxRowSize keeps a row, which is held in memory a few times over, well within Postgres's own limit.
const maxRowSize = 256 << 20

// SourceError is an error that came from a source, and not from the warehouse.
type SourceError struct {
	Source string
	Err    error
}

func (e *SourceError) Error() string { return fmt.Sprintf("source %q: %v", e.Source, e.Err) }
func (e *SourceError) Unwrap() error { return e.Err }

// LogError is a failure to apply the log to a followed table up to the snapshot of a new session. It happens while the
// session begins, but the warehouse may be its cause, so it is not wrapped in a SourceError.
type LogError struct{ Err error }

func (e *LogError) Error() string { return e.Err.Error() }
func (e *LogError) Unwrap() error { return e.Err }

// Session is a unit's session at one source. It connects when it is first used, and enforces idle_timeout.
type Session struct {
	// BeforeRead, if set, sees and may change each query for whole rows.
	BeforeRead func(context.Context, drivers.Session, *drivers.Query) error
	// Samples says that only the first rows are wanted.
	Samples bool

	name   string
	source drivers.Source
	ctx    context.Context
	cancel context.CancelCauseFunc
	// idleLimit is the idle_timeout, or 0 for none. watch says whether to list the source's open transactions before
	// the snapshot is taken.
	idleLimit time.Duration
	watch     Watch

	idle         *time.Timer
	transactions []drivers.Transaction
	session      drivers.Session
	open         drivers.Rows
}

// Traits are the source's.
func (s *Session) Traits() drivers.Traits { return s.source.Traits() }

func (s *Session) connect() error {
	if s.session != nil {
		return nil
	}
	if s.idleLimit > 0 && s.idle == nil {
		s.idle = time.AfterFunc(s.idleLimit, func() {
			s.cancel(drivers.Retryable(fmt.Errorf("it sent nothing for %s, the dataset's idle_timeout", s.idleLimit)))
		})
		s.ctx = drivers.WithPulse(s.ctx, func() { s.idle.Reset(s.idleLimit) })
	}
	return s.call(func() (err error) {
		s.transactions, err = s.watch.list(s.ctx, s.source)
		if err != nil {
			return err
		}
		session, err := s.source.Begin(s.ctx)
		if err == nil {
			s.session = session
		}
		return err
	})
}

// call makes a call to the driver, and wraps its error in a SourceError. The idle timer runs only during such calls, so
// time spent on the warehouse does not count.
func (s *Session) call(driver func() error) error {
	if s.idle != nil {
		s.idle.Reset(s.idleLimit)
		defer s.idle.Stop()
	}
	err := driver()
	if err == nil {
		return nil
	}
	if cause := context.Cause(s.ctx); cause != nil {
		err = cause
	}
	if _, isOfLog := errors.AsType[*LogError](err); isOfLog {
		return err
	}
	return &SourceError{s.name, err}
}

// openTransactions are those that were open at the source just before the session's snapshot was taken.
func (s *Session) openTransactions() ([]drivers.Transaction, error) {
	err := s.connect()
	return s.transactions, err
}

func (s *Session) describe(query drivers.Query) (shape drivers.Shape, err error) {
	if err := s.connect(); err != nil {
		return shape, err
	}
	s.closeRows()
	err = s.call(func() error {
		shape, err = s.session.Describe(s.ctx, query)
		return err
	})
	return shape, err
}

// starter starts a query on a driver's session. It is plainRead, except for a dataset with for_each.
type starter func(context.Context, drivers.Session, drivers.Query) (drivers.Rows, error)

func plainRead(ctx context.Context, session drivers.Session, query drivers.Query) (drivers.Rows, error) {
	return session.Read(ctx, query)
}

// read starts a query, and ends the one before it.
func (s *Session) read(query drivers.Query, start starter) (rows.Result, error) {
	if err := s.connect(); err != nil {
		return rows.Result{}, err
	}
	s.closeRows()
	err := s.call(func() error {
		if s.BeforeRead != nil && query.Only == nil {
			if err := s.BeforeRead(s.ctx, s.session, &query); err != nil {
				return err
			}
		}
		open, err := start(s.ctx, s.session, query)
		if err == nil {
			s.open = open
		}
		return err
	})
	if err != nil {
		return rows.Result{}, err
	}
	reader, err := rows.Start(s.next)
	if err != nil {
		return rows.Result{}, err
	}
	return rows.Result{Columns: s.open.Columns(), Empty: reader.Empty(), Rows: reader.Stream(func() { s.cancel(nil) })}, nil
}

func (s *Session) next(buf *pgcopy.Buffer) error {
	ended := false
	err := s.call(func() error {
		err := s.open.Next(buf)
		ended = rows.IsEnd(err)
		if err != nil && !ended {
			return err
		}
		return checkRowSizes(buf)
	})
	if err == nil && ended {
		return io.EOF
	}
	return err
}

func checkRowSizes(buf *pgcopy.Buffer) error {
	if len(buf.Data) <= maxRowSize {
		return nil
	}
	for i := range buf.Len() {
		if size := len(buf.Row(i)); size > maxRowSize {
			return fmt.Errorf("a row of %d MB is over the limit of %d MB; leave its large columns out of the query", size>>20, maxRowSize>>20)
		}
	}
	return nil
}

func (s *Session) closeRows() {
	if s.open != nil {
		_ = s.open.Close() // Whether the result was whole is already known.
		s.open = nil
	}
}

// close frees the source's connection and snapshot.
func (s *Session) close() {
	var ignored error
	defer s.cancel(nil)
	defer drivers.Recover(&ignored)
	if s.idle != nil {
		s.idle.Stop()
	}
	s.closeRows()
	if s.session != nil {
		_ = s.session.Close()
	}
}
