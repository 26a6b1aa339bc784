package httpapi

import (
	"errors"
	"io"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// rowReader goes through rows one field at a time.
type rowReader struct {
	rows drivers.Rows
	buf  pgcopy.Buffer
	// taken counts the buffer's rows that next has moved to. offset is where in the last of them the next field starts.
	taken, offset int
	ended         bool
}

// next moves to the next row, or returns io.EOF.
func (r *rowReader) next() error {
	for r.taken == r.buf.Len() {
		if r.ended {
			return io.EOF
		}
		r.buf.Reset()
		r.taken = 0
		err := r.rows.Next(&r.buf)
		r.ended = errors.Is(err, io.EOF)
		if err != nil && !r.ended {
			return err
		}
	}
	r.taken++
	r.offset = 2
	return nil
}

// field returns the row's next field. If that is a bad value, it returns the nearest one, and what is wrong.
func (r *rowReader) field() (value []byte, bad *pgcopy.BadValue) {
	start := r.buf.Start(r.taken-1) + r.offset
	if i, isBad := slices.BinarySearchFunc(r.buf.BadValues, start, func(b pgcopy.BadValue, at int) int { return b.Offset - at }); isBad {
		bad = &r.buf.BadValues[i]
	}
	value, r.offset = r.buf.Row(r.taken - 1).At(r.offset)
	return value, bad
}
