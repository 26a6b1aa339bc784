package rows

import (
	"errors"
	"io"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Next appends more rows to a buffer, as drivers.Rows does.
type Next func(*pgcopy.Buffer) error

// None is the Next of no rows.
func None(*pgcopy.Buffer) error { return io.EOF }

// Stream reads the rows on the caller's goroutine.
func (next Next) Stream() Stream {
	return func(yield func(*pgcopy.Buffer) error) error {
		buf := getBuffer()
		defer putBuffer(buf)
		for ; ; buf.Reset() {
			if more, err := pass(buf, next(buf), yield); !more {
				return err
			}
		}
	}
}

// pass yields what a call of Next read, and reports whether to call it again.
func pass(buf *pgcopy.Buffer, readErr error, yield func(*pgcopy.Buffer) error) (bool, error) {
	if readErr != nil && !IsEnd(readErr) {
		return false, readErr
	}
	if buf.Len() > 0 {
		if err := yield(buf); err != nil {
			return false, err
		}
	}
	return readErr == nil, nil
}

// IsEnd reports whether err is io.EOF itself, which marks the end of the rows. An error that only wraps io.EOF means
// that a connection was cut short.
func IsEnd(err error) bool { return errors.Is(err, io.EOF) && errors.Unwrap(err) == nil }

// Reader reads a source one buffer ahead of the warehouse, so that both work at once.
type Reader struct {
	next  Next
	first *pgcopy.Buffer
	err   error
}

// Start reads the first rows, so that a query which fails at once does so before anything is written.
func Start(next Next) (*Reader, error) {
	r := &Reader{next: next, first: getBuffer()}
	for r.err == nil && r.first.Len() == 0 {
		r.err = next(r.first)
	}
	if r.err != nil && !IsEnd(r.err) {
		return nil, r.err
	}
	return r, nil
}

// Empty reports whether the result has no rows. It is valid until Stream is run.
func (r *Reader) Empty() bool { return r.first.Len() == 0 }

// Stream returns the rows as a Stream that can be run once. If that stops early, it calls interrupt, which must make
// any running call of Next return.
func (r *Reader) Stream(interrupt func()) Stream {
	return func(yield func(*pgcopy.Buffer) error) error {
		current, spare, readErr := r.first, getBuffer(), r.err
		ahead, reading := make(chan error, 1), false
		defer func() {
			if reading {
				interrupt()
				readErr = <-ahead
			}
			putBuffer(current)
			putBuffer(spare)
		}()
		for {
			if reading = readErr == nil && !oversized(current); reading {
				go r.readInto(spare, ahead)
			}
			if more, err := pass(current, readErr, yield); !more {
				return err
			}
			if current.Reset(); reading {
				readErr, reading = <-ahead, false
				current, spare = spare, current
			} else {
				readErr = r.next(current)
			}
		}
	}
}

func (r *Reader) readInto(buf *pgcopy.Buffer, done chan<- error) {
	var err error
	defer func() { done <- err }()
	defer drivers.Recover(&err)
	err = r.next(buf)
}
