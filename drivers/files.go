package drivers

import (
	"cmp"
	"context"
	"time"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// FileColumn is the column in which each row of a file has that file's name.
const FileColumn = "_rowmill_file"

// The Native types of a column of files whose values Postgres writes in another way than some file has.
const (
	// NativeDecimalComma is for numbers such as 1,5.
	NativeDecimalComma = "number with a decimal comma"
	// NativeOwnSpelling is for any other, such as TRUE or 25.03.2024.
	NativeOwnSpelling = "value in a spelling of its own"
)

// HasOwnSpelling reports whether a column of files, if it were cast to text, might differ from what the files have.
func (c Column) HasOwnSpelling() bool {
	return c.Native == NativeDecimalComma || c.Native == NativeOwnSpelling || c.Type == pgcopy.Float4 || c.Type == pgcopy.Float8
}

// FileSession is a Session whose source has files. Its Read takes a Selection with Files, reads those
// in the query's OnlyFiles in their order, and adds FileColumn to each row.
type FileSession interface {
	// ListFiles returns the files that a selection matches now, in the order of CompareFiles.
	// earlier, if set, is one of them as it was last found, which may spare a source with no listing a download.
	ListFiles(ctx context.Context, selection Selection, earlier *File) ([]File, error)
	// DigestFile hashes the first bytes of a listed file. They are the same bytes that Read reads,
	// and both fail with a Retryable error if the file is no longer as it was listed.
	DigestFile(ctx context.Context, file File, length int64) (string, error)
	// OutlineFiles returns the outline of each of a query's files.
	OutlineFiles(context.Context, Query) ([]FileOutline, error)
}

// FileOutline is what a file has by itself.
type FileOutline struct {
	// Columns have only their names.
	Columns []Column
	// OpenColumn names the column in which the file ends, if nothing closes its last value, as in a CSV whose last line has no line ending.
	OpenColumn string
}

// FileFormat is a dataset's "format". It is always a fileformat.Options, which this package cannot import.
type FileFormat interface {
	Check() error
}

// File is a file as its source lists it.
type File struct {
	// Name is its path below the source's URL, with slashes.
	Name string
	Size int64
	// Modified is whole microseconds. It is zero if the source does not tell.
	Modified time.Time
	// Version is whatever else the source changes along with the content, such as an ETag.
	Version string
	// Digest is that of the whole content, if it is known.
	Digest string
}

// LooksLike reports whether two listings of a file show no change.
func (f File) LooksLike(other File) bool {
	return f.Size == other.Size && f.Modified.Equal(other.Modified) && f.Version == other.Version
}

// CompareFiles orders files by modification time, and then by name.
func CompareFiles(a, b File) int {
	return cmp.Or(a.Modified.Compare(b.Modified), cmp.Compare(a.Name, b.Name))
}
