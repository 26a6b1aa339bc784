package csvfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
)

// windowSize is how much text is held at once, unless a record is longer.
const windowSize = 256 << 10

var windows = sync.Pool{New: func() any { return new([windowSize]byte) }}

// scanner reads the records of a file, one at a time, into memory that it reuses.
type scanner struct {
	syntax
	record

	source io.Reader
	closer io.Closer
	pooled *[windowSize]byte
	window []byte
	// unread is the part of the window that has been filled, but not yet cut into records.
	unread []byte
	// isLast says that the file ends with unread.
	isLast bool
	// hasEnding says that a line ending follows the record.
	hasEnding bool
}

// newScanner opens the input and reads its start. Its syntax has yet to be set.
func newScanner(ctx context.Context, input tabular.Input, settings tabular.Settings) (*scanner, error) {
	stream, err := input.Stream(ctx)
	if err != nil {
		return nil, err
	}
	pooled := windows.Get().(*[windowSize]byte)
	s := &scanner{record: record{line: 1}, closer: stream, pooled: pooled, window: pooled[:]}
	if s.source, err = settings.Text(stream); err == nil {
		err = s.fill()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// scanText returns a scanner of text that is in memory. It takes no record that the text's end may have cut, unless isLast is set.
func scanText(text []byte, isLast bool, syntax syntax) *scanner {
	return &scanner{syntax: syntax, record: record{line: 1}, unread: text, isLast: isLast}
}

// next moves to the next record. After the last it returns io.EOF.
func (s *scanner) next() error {
	s.line += s.lines
	for {
		size := s.cut(&s.record, s.unread, s.isLast)
		switch {
		case size > 0:
			s.unread, s.hasEnding = s.unread[size:], size > len(s.text)
			return nil
		case s.isLast && len(s.unread) > 0:
			return fmt.Errorf(`line %d: a quoted field is never closed; the file may be cut short, or need format.quote = "" or format.escape`, s.line)
		case s.isLast, s.source == nil:
			return io.EOF
		}
		if err := s.fill(); err != nil {
			return err
		}
	}
}

// skipLines passes the lines above the given one, whatever quotes they have.
func (s *scanner) skipLines(line int64) error {
	quote := s.quote
	defer func() { s.quote = quote }()
	s.quote = 0
	for s.line+s.lines < line {
		if err := s.next(); err != nil {
			return err
		}
	}
	return nil
}

// fill reads more text after that which is unread. It grows the window if that is full of one record.
func (s *scanner) fill() error {
	if len(s.unread) == len(s.window) {
		if len(s.window) >= tabular.MaxRowSize {
			return fmt.Errorf("line %d: %w, or has a quote that is never closed", s.line, tabular.ErrRowTooLong)
		}
		s.window = make([]byte, 2*len(s.window))
	}
	size := copy(s.window, s.unread)
	for size < len(s.window) && !s.isLast {
		n, err := s.source.Read(s.window[size:])
		size += n
		if s.isLast = errors.Is(err, io.EOF); err != nil && !s.isLast {
			return err
		}
	}
	s.unread = s.window[:size]
	return nil
}

// Close closes the input.
func (s *scanner) Close() error {
	if s.pooled == nil {
		return nil
	}
	windows.Put(s.pooled)
	s.pooled, s.window, s.unread = nil, nil, nil
	return s.closer.Close()
}
