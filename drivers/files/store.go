// Package files reads a source's files. The packages below it each reach one kind of Store, and package fileformat parses what they fetch.
//
// A read sees each file as it was listed: the first bytes up to the listed size, whose digest the refresh then stores.
// A name from a listing is only ever given back to its store, and never becomes a local path.
package files

import (
	"context"
	"errors"
	"io"

	"github.com/rowmill/rowmill/drivers"
)

// Store is one connection to a place that has files.
type Store interface {
	// List calls visit with each file that the pattern matches. earlier is as in drivers.FileSession.
	List(ctx context.Context, pattern Pattern, earlier *drivers.File, visit func(drivers.File) error) error
	// Open returns a listed file's content. Several calls, for different files, may be under way at once.
	Open(context.Context, drivers.File) (Content, error)
	Close() error
}

// Content is an open file.
type Content interface {
	io.ReaderAt
	io.Closer
	// Changed reports whether the bytes may have been written since the file was listed. A downloaded copy never is.
	Changed() bool
}

// ErrChanged means that a file is no longer as it was listed.
var ErrChanged = drivers.Retryable(errors.New("it changed while it was being read"))
