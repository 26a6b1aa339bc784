// Package fileformat turns the bytes of files into typed columns, and rows in Postgres's binary COPY format.
//
// A column's type is known only after its last value, so each file is read twice. The first pass is a Survey.
// Combine matches the columns of several surveys with those that the table already has. The second pass delivers the rows:
//
//	survey, err := fileformat.NewSurvey(ctx, file, options) // for each file
//	columns, err := fileformat.Combine(query.Known, surveys...)
//	rows := fileformat.Read(ctx, columns, "_rowmill_file", surveys...)
//
// A Survey holds neither rows nor an open file. It is not changed by use, and any number may be made or read at once.
//
// A value or a row that cannot be loaded becomes a pgcopy.BadValue, whose reason names the file and the line.
// A file that cannot be read, or that can be read in two ways, is an error that also names the key of "format" that settles it.
package fileformat

import (
	"bytes"
	"context"
	"io"
)

// File is bytes that can be read more than once.
type File struct {
	// Name is shown in messages and in the name column. Its extensions tell the format, unless Options.Type does. It is never used as a path.
	Name string
	// Size is the number of bytes. Any after them are ignored, so a file may grow while it is read. To find fewer is an error.
	Size int64
	// Open returns the bytes from the first on, the same each time. The context lasts until the reader is closed.
	//
	// Parquet, XLSX and zip are not read in order. For them the reader should also be an io.ReaderAt, as an *os.File is.
	// If it is not, each pass first copies the bytes to an encrypted temporary file.
	Open func(context.Context) (io.ReadCloser, error)
}

// InMemory returns a File of the given bytes, such as the body of a reply.
func InMemory(name string, data []byte) File {
	return File{Name: name, Size: int64(len(data)), Open: func(context.Context) (io.ReadCloser, error) {
		return memoryReader{bytes.NewReader(data)}, nil
	}}
}

type memoryReader struct{ *bytes.Reader }

func (memoryReader) Close() error { return nil }
