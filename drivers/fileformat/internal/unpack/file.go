// Package unpack makes a tabular.Input of a file's bytes, of what they decompress to, or of a member of a zip archive.
// Nothing is written to disk under a name, or in the clear.
package unpack

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
	"github.com/rowmill/rowmill/drivers/sealed"
)

// NewFile returns the input of the first so many bytes that open gives.
func NewFile(open func(context.Context) (io.ReadCloser, error), size int64, allowance tabular.Allowance) tabular.Input {
	return file{open, size, allowance}
}

type file struct {
	open      func(context.Context) (io.ReadCloser, error)
	size      int64
	allowance tabular.Allowance
}

func (f file) Allowance() tabular.Allowance { return f.allowance }

func (f file) Stream(ctx context.Context) (io.ReadCloser, error) {
	reader, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	return &sizedReader{reader, ctx, f.size}, nil
}

func (f file) Random(ctx context.Context) (*tabular.Section, error) {
	reader, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	if at, ok := reader.(io.ReaderAt); ok {
		return &tabular.Section{SectionReader: io.NewSectionReader(governedReaderAt{at, ctx}, 0, f.size), Closer: reader}, nil
	}
	return copyAside(ctx, &sizedReader{reader, ctx, f.size})
}

// proceed tells whoever watches the refresh that it is making progress, and returns the error of a context that is done.
func proceed(ctx context.Context) error {
	drivers.Pulse(ctx)
	return ctx.Err()
}

// sizedReader reads exactly so many bytes, and stops when its context is done.
type sizedReader struct {
	io.ReadCloser
	ctx  context.Context
	left int64
}

func (r *sizedReader) Read(p []byte) (int, error) {
	if err := proceed(r.ctx); err != nil {
		return 0, err
	}
	if r.left <= 0 {
		return 0, io.EOF
	}
	n, err := r.ReadCloser.Read(p[:min(int64(len(p)), r.left)])
	r.left -= int64(n)
	if errors.Is(err, io.EOF) && r.left > 0 {
		return n, tabular.ErrChanged
	}
	return n, err
}

// governedReaderAt stops when its context is done. It is never asked for bytes past the file's size.
type governedReaderAt struct {
	io.ReaderAt
	ctx context.Context
}

func (r governedReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	if err := proceed(r.ctx); err != nil {
		return 0, err
	}
	n, err := r.ReaderAt.ReadAt(p, offset)
	if n < len(p) && errors.Is(err, io.EOF) {
		return n, tabular.ErrChanged
	}
	return n, err
}

// copyOf is Random for an input that can only be streamed.
func copyOf(ctx context.Context, input tabular.Input) (*tabular.Section, error) {
	stream, err := input.Stream(ctx)
	if err != nil {
		return nil, err
	}
	return copyAside(ctx, stream)
}

// copyAside copies a stream to an encrypted temporary file, and closes the stream.
func copyAside(ctx context.Context, stream io.ReadCloser) (*tabular.Section, error) {
	defer stream.Close()
	temporary, err := sealed.New()
	if err != nil {
		return nil, fmt.Errorf("making a temporary file (TMPDIR says where): %w", err)
	}
	size, err := io.Copy(io.NewOffsetWriter(temporary, 0), stream)
	if err != nil {
		return nil, errors.Join(err, temporary.Close())
	}
	return &tabular.Section{SectionReader: io.NewSectionReader(governedReaderAt{temporary, ctx}, 0, size), Closer: temporary}, nil
}
