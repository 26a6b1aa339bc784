package fileformat

import (
	"context"
	"errors"
	"io"

	"github.com/rowmill/rowmill/drivers"
)

var errChanged = drivers.Retryable(errors.New("the file changed while it was being read"))

// fileInput is the tabular.Input of a File's own bytes.
type fileInput struct{ File }

func (f fileInput) Stream(ctx context.Context) (io.ReadCloser, error) {
	reader, err := f.Open(ctx)
	if err != nil {
		return nil, err
	}
	return &sizedReader{reader, ctx, f.Size}, nil
}

// sizedReader reads exactly so many bytes, and stops when its context is done.
type sizedReader struct {
	io.ReadCloser
	ctx  context.Context
	left int64
}

func (r *sizedReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	if r.left <= 0 {
		return 0, io.EOF
	}
	n, err := r.ReadCloser.Read(p[:min(int64(len(p)), r.left)])
	r.left -= int64(n)
	if errors.Is(err, io.EOF) && r.left > 0 {
		return n, errChanged
	}
	return n, err
}
