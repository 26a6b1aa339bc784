package match

import "github.com/rowmill/rowmill/drivers/pgcopy"

// mostHeldBytes limits the memory that a window's rows may take. It is reached if they average about 1 kB.
const mostHeldBytes = 16 << 20

// buffers are the buffers into which a window's rows are read.
type buffers struct {
	// holds says that a row's buffer is not reused until the row has left the window. It turns false if the rows take
	// too much memory.
	holds bool
	// used are in the order in which they were taken.
	used []usedBuffer
}

type usedBuffer struct {
	*pgcopy.Buffer
	// first is how many rows had been read before its own.
	first int64
}

// take returns an empty buffer. read is how many rows have been read so far.
func (b *buffers) take(read int64) *pgcopy.Buffer {
	size := 0
	for _, used := range b.used {
		size += len(used.Data)
	}
	if b.holds && size > mostHeldBytes {
		b.holds, b.used = false, nil
	}
	var buf *pgcopy.Buffer
	if len(b.used) > 0 && (!b.holds || b.used[0].first+int64(b.used[0].Len()) <= read-windowSize) {
		buf, b.used = b.used[0].Buffer, b.used[1:]
		buf.Reset()
	} else {
		buf = &pgcopy.Buffer{}
	}
	b.used = append(b.used, usedBuffer{buf, read})
	return buf
}
