package tabular

import (
	"fmt"
	"io"
)

// ErrRowTooLong says that a row passes MaxRowSize.
var ErrRowTooLong = fmt.Errorf("the row is longer than the limit of %d MiB", MaxRowSize>>20)

// Bounded keeps a decoder that buffers a whole token or value from reading more than MaxRowSize for one row.
type Bounded struct {
	io.Reader
	read int
}

// StartRow starts the count again.
func (b *Bounded) StartRow() { b.read = 0 }

func (b *Bounded) Read(p []byte) (int, error) {
	if b.read >= MaxRowSize {
		return 0, ErrRowTooLong
	}
	n, err := b.Reader.Read(p[:min(len(p), MaxRowSize-b.read)])
	b.read += n
	return n, err
}
