package unpack

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
)

// Compression is a way to compress one file.
type Compression string

// The compressions that are undone.
const (
	Gzip Compression = "gzip"
	Zstd Compression = "zstd"
)

// maxZstdWindow is the most that the zstd program itself accepts by default.
const maxZstdWindow = 128 << 20

var compressions = map[string]Compression{".gz": Gzip, ".gzip": Gzip, ".zst": Zstd, ".zstd": Zstd}

// Split takes the extension of a compression off a name, if it has one.
func Split(name string) (inner string, compression Compression) {
	extension := path.Ext(name)
	if compression = compressions[strings.ToLower(extension)]; compression == "" {
		return name, ""
	}
	return strings.TrimSuffix(name, extension), compression
}

// Decompress returns the input that another decompresses to.
func Decompress(packed tabular.Input, compression Compression) tabular.Input {
	return compressed{packed, compression}
}

type compressed struct {
	tabular.Input
	compression Compression
}

func (c compressed) Random(ctx context.Context) (*tabular.Section, error) { return copyOf(ctx, c) }

func (c compressed) Stream(ctx context.Context) (io.ReadCloser, error) {
	packed, err := c.Input.Stream(ctx)
	if err != nil {
		return nil, err
	}
	r := &inflater{compressed: c, packed: countingReader{ReadCloser: packed}}
	if r.unpacked, err = c.newDecoder(bufio.NewReaderSize(&r.packed, 32<<10)); err != nil {
		return nil, errors.Join(r.explain(err), packed.Close())
	}
	return r, nil
}

func (c compressed) newDecoder(packed *bufio.Reader) (io.ReadCloser, error) {
	// No bytes at all are not a whole stream.
	if _, err := packed.Peek(1); err != nil {
		return nil, err
	}
	if c.compression == Gzip {
		return gzip.NewReader(packed)
	}
	decoder, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

// countingReader remembers how much it has read, and any error other than the end.
type countingReader struct {
	io.ReadCloser
	count int64
	err   error
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.count += int64(n)
	if !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

// inflater reads what a stream decompresses to, as far as is allowed.
type inflater struct {
	compressed
	packed   countingReader
	unpacked io.ReadCloser
	size     int64
}

func (r *inflater) Read(p []byte) (int, error) {
	n, err := r.unpacked.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, r.explain(err)
	}
	r.size += int64(n)
	if err := r.Allowance().After(r.packed.count).Check(float64(r.size)); err != nil {
		return 0, err
	}
	return n, err
}

// explain words a decoder's error, unless it came from reading the packed bytes.
func (r *inflater) explain(err error) error {
	if r.packed.err != nil {
		return r.packed.err
	}
	return damaged(string(r.compression), err)
}

// damaged does not wrap the error, which must pass neither for the end of the file nor for a lost connection.
func damaged(kind string, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("its %s data is cut short", kind)
	}
	return fmt.Errorf("it is damaged, cut short or not %s data: %s", kind, err.Error())
}

func (r *inflater) Close() error {
	_ = r.unpacked.Close() // It only repeats the error of a Read.
	return r.packed.Close()
}
