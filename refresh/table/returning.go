package table

import (
	"bytes"
	"cmp"
	"context"

	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
)

// streamChanged is stream for a DELETE or an UPDATE with RETURNING, on a table that has no rule.
//
// Postgres holds back the result of such a statement until it has ended, on disk if it is large. Inside a COPY it sends
// each row at once, so rowmill can work on the first rows while the server changes the rest.
func (s *statement) streamChanged(ctx context.Context, sql string) rows.Stream {
	if len(s.params) > 0 {
		return s.stream(ctx, sql) // COPY takes no parameters.
	}
	return func(yield func(*pgcopy.Buffer) error) error {
		out := copiedRows{yield: yield}
		_, err := s.conn.PgConn().CopyTo(ctx, &out, "copy ("+sql+") to stdout (format binary)")
		if err := cmp.Or(out.err, err); err != nil {
			return err
		}
		return rows.Of(&out.buf)(yield)
	}
}

// copiedRows gathers the messages of a binary COPY into buffers. Postgres sends a message for each row, and one for the
// trailer. The first message also has the header.
type copiedRows struct {
	yield     func(*pgcopy.Buffer) error
	buf       pgcopy.Buffer
	hasHeader bool
	// err is yield's. Write does not return it, since pgx would then close the connection.
	err error
}

func (c *copiedRows) Write(message []byte) (int, error) {
	row := message
	if !c.hasHeader {
		row = bytes.TrimPrefix(message, []byte(pgcopy.Header))
		c.hasHeader = true
	}
	if c.err != nil || string(row) == pgcopy.Trailer {
		return len(message), nil
	}
	c.buf.AppendRow(row)
	if c.buf.Full() {
		c.err = c.yield(&c.buf)
		c.buf.Reset()
	}
	return len(message), nil
}
