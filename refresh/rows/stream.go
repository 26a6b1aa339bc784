// Package rows carries rows from a source to the warehouse. They stay in Postgres's binary COPY format all the way, in
// buffers of many rows.
//
//   - A [Stream] passes its buffers to a function, and can be filtered and reshaped.
//   - A [Result] is a Stream together with its columns.
//   - A [Spool] stores rows, on disk if they are many, so that they can be read again.
//   - A [Scratch] owns the spools of one piece of work, and frees them when that ends.
//
// For example, this stores the first and the third of five columns:
//
//	spool, err := scratch.Buffered(stream.Project([]int{0, 2}, 5))
//
// A position is the index of a column in a row, from 0. A bad value is one that its Postgres type cannot hold, such as
// the date 0000-00-00. The buffer lists it beside the rows, until package convert decides what becomes of it.
package rows

import (
	"errors"
	"slices"
	"sort"
	"sync"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Stream hands rows to yield, a buffer at a time, and stops at yield's first
// error. A buffer is valid only during the call, and must not be changed.
type Stream func(yield func(*pgcopy.Buffer) error) error

// Empty is the Stream of no rows.
func Empty(func(*pgcopy.Buffer) error) error { return nil }

// Of is the Stream of one buffer's rows.
func Of(buf *pgcopy.Buffer) Stream {
	if buf.Len() == 0 {
		return Empty
	}
	return func(yield func(*pgcopy.Buffer) error) error { return yield(buf) }
}

// Each calls visit with every row.
func (s Stream) Each(visit func(pgcopy.Row) error) error {
	return s(func(buf *pgcopy.Buffer) error {
		for i := range buf.Len() {
			if err := visit(buf.Row(i)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Drain runs the stream, and does nothing with its rows.
func (s Stream) Drain() error {
	return s(func(*pgcopy.Buffer) error { return nil })
}

// Tee calls see with every buffer before passing it on.
func (s Stream) Tee(see func(*pgcopy.Buffer) error) Stream {
	return func(yield func(*pgcopy.Buffer) error) error {
		return s(func(buf *pgcopy.Buffer) error {
			if err := see(buf); err != nil {
				return err
			}
			return yield(buf)
		})
	}
}

// Count adds the rows to a count as they pass.
func (s Stream) Count(count *int64) Stream {
	return s.Tee(func(buf *pgcopy.Buffer) error {
		*count += int64(buf.Len())
		return nil
	})
}

// Finally calls done when the stream ends, for whatever reason.
func (s Stream) Finally(done func()) Stream {
	return func(yield func(*pgcopy.Buffer) error) error {
		defer done()
		return s(yield)
	}
}

// Filter keeps the rows for which keep is true, along with their bad values. If all the rows of a buffer are kept, it
// is passed on without a copy.
func (s Stream) Filter(keep func(buf *pgcopy.Buffer, i int) (bool, error)) Stream {
	return func(yield func(*pgcopy.Buffer) error) error {
		out := getBuffer()
		defer putBuffer(out)
		return s(func(buf *pgcopy.Buffer) error {
			out.Reset()
			whole := true
			for i := range buf.Len() {
				kept, err := keep(buf, i)
				switch {
				case err != nil:
					return err
				case kept && !whole:
					copyRow(out, buf, i)
				case !kept && whole:
					whole = false
					for earlier := range i {
						copyRow(out, buf, earlier)
					}
				}
			}
			if whole {
				return yield(buf)
			}
			if out.Len() == 0 {
				return nil
			}
			return yield(out)
		})
	}
}

// errEnough stops a stream that has given all the rows that are wanted.
var errEnough = errors.New("enough rows")

// First yields the first limit rows, and then stops reading.
func (s Stream) First(limit int) Stream {
	return func(yield func(*pgcopy.Buffer) error) error {
		left := limit
		err := s(func(buf *pgcopy.Buffer) error {
			wanted := Of(buf).Filter(func(*pgcopy.Buffer, int) (bool, error) {
				left--
				return left >= 0, nil
			})
			if err := wanted(yield); err != nil || left >= 0 {
				return err
			}
			return errEnough
		})
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	}
}

// Map makes new rows from old ones. For each row, change appends the new row to out.
func (s Stream) Map(change func(out *pgcopy.Buffer, row pgcopy.Row)) Stream {
	return func(yield func(*pgcopy.Buffer) error) error {
		out := getBuffer()
		defer putBuffer(out)
		return s(func(buf *pgcopy.Buffer) error {
			out.Reset()
			for i := range buf.Len() {
				change(out, buf.Row(i))
			}
			return yield(out)
		})
	}
}

// Project keeps the columns at these positions, which must be ascending. The rows have "of" columns in all.
func (s Stream) Project(positions []int, of int) Stream {
	if len(positions) == of {
		return s
	}
	return s.Map(func(out *pgcopy.Buffer, row pgcopy.Row) {
		out.StartRow(len(positions))
		column, offset := 0, 2
		for _, position := range positions {
			for ; column < position; column++ {
				_, offset = row.At(offset)
			}
			_, end := row.At(offset)
			out.Data = append(out.Data, row[offset:end]...)
		}
		out.EndRow()
	})
}

// Reorder makes rows of the columns at these positions, in any order.
func (s Stream) Reorder(positions []int) Stream {
	offsets := make([]int, slices.Max(positions)+2)
	offsets[0] = 2
	return s.Map(func(out *pgcopy.Buffer, row pgcopy.Row) {
		for i := 1; i < len(offsets); i++ {
			_, offsets[i] = row.At(offsets[i-1])
		}
		out.StartRow(len(positions))
		for _, position := range positions {
			out.Data = append(out.Data, row[offsets[position]:offsets[position+1]]...)
		}
		out.EndRow()
	})
}

// Extend adds the fields of tail to the end of every row.
func (s Stream) Extend(tail pgcopy.Row) Stream {
	return s.Map(func(out *pgcopy.Buffer, row pgcopy.Row) {
		out.StartRow(row.Columns() + tail.Columns())
		out.Data = append(append(out.Data, row[2:]...), tail[2:]...)
		out.EndRow()
	})
}

func copyRow(out, from *pgcopy.Buffer, i int) { out.CopyRow(from, i, from.Row(i).Columns()) }

// BadValues returns the bad values of row i of a buffer.
func BadValues(buf *pgcopy.Buffer, i int) []pgcopy.BadValue {
	if len(buf.BadValues) == 0 {
		return nil
	}
	first := func(offset int) int {
		return sort.Search(len(buf.BadValues), func(n int) bool { return buf.BadValues[n].Offset >= offset })
	}
	return buf.BadValues[first(buf.Start(i)):first(buf.Ends[i])]
}

var buffers = sync.Pool{New: func() any { return new(pgcopy.Buffer) }}

func getBuffer() *pgcopy.Buffer { return buffers.Get().(*pgcopy.Buffer) }

func putBuffer(buf *pgcopy.Buffer) {
	if !oversized(buf) {
		buf.Reset()
		buffers.Put(buf)
	}
}

// oversized reports whether a very large row has made the buffer grow far beyond its usual size.
func oversized(buf *pgcopy.Buffer) bool { return cap(buf.Data) > 16*pgcopy.BufferSize }
