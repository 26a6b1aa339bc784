package rows

import (
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// mostCompressing is how many bytes of a Spool's rows may wait to be compressed. It is about what one statement
// displaces, so that those rows are compressed while Postgres runs the next.
const mostCompressing = 4 << 20

// The constructors cannot fail with these options. The small window keeps the encoder's memory near the size of one
// buffer.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(pgcopy.BufferSize), zstd.WithLowerEncoderMem(true))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil)
		return decoder
	})
)

// compression is a block of a Spool that is being compressed in the background.
type compression struct {
	// size is that of the rows before they are compressed.
	size      int
	badValues []byte
	// block has the rows. They are compressed once done is closed.
	block *pgcopy.Buffer
	done  chan struct{}
}

// compress starts to compress a copy of some rows. It first waits for the compression before it, if there is one, so
// that a Spool takes no more than one core from a warehouse on the same machine.
func compress(rows, badValues []byte, before *compression) *compression {
	c := &compression{size: len(rows), badValues: badValues, block: getBuffer(), done: make(chan struct{})}
	c.block.Data = append(c.block.Data, rows...)
	go func() {
		defer close(c.done)
		if before != nil {
			<-before.done
		}
		compressed := getBuffer()
		compressed.Data = compressor().EncodeAll(c.block.Data, compressed.Data)
		putBuffer(c.block)
		c.block = compressed
	}()
	return c
}
