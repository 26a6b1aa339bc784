package files

import (
	"bufio"
	"context"
	"io"
	"sync"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/sealed"
)

const copyBufferSize = 256 << 10

// Downloads keeps copies of a remote store's files, since each is read more than once. They lie one after
// another in one encrypted temporary file. The zero Downloads is ready, and it is safe for concurrent use.
type Downloads struct {
	mu     sync.Mutex
	file   *sealed.File
	end    int64
	copies map[drivers.File]*io.SectionReader
}

// Open returns the copy of a file. If there is none yet, download is to write the file's content.
func (d *Downloads) Open(ctx context.Context, file drivers.File, download func(io.Writer) error) (Content, error) {
	if content := d.Find(file); content != nil {
		return content, nil
	}
	w, err := d.reserve(ctx, file.Size)
	if err != nil {
		return nil, err
	}
	section, err := w.fill(download)
	if err != nil {
		return nil, err
	}
	if section.Size() != file.Size {
		return nil, ErrChanged
	}
	d.Keep(file, section)
	return copied{section}, nil
}

// Add downloads content of any size up to a limit, past which it returns ErrChanged. No other download may be under way.
func (d *Downloads) Add(ctx context.Context, limit int64, download func(io.Writer) error) (*io.SectionReader, error) {
	w, err := d.reserve(ctx, limit)
	if err != nil {
		return nil, err
	}
	section, err := w.fill(download)
	// Even a failed download uses up its room, since the cipher must not write one place twice.
	d.end = w.start + w.written
	return section, err
}

// Keep notes what Add has returned as the copy of a file.
func (d *Downloads) Keep(file drivers.File, section *io.SectionReader) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.copies == nil {
		d.copies = map[drivers.File]*io.SectionReader{}
	}
	d.copies[key(file)] = section
}

// Find returns the copy of a file, or nil if there is none.
func (d *Downloads) Find(file drivers.File) Content {
	d.mu.Lock()
	defer d.mu.Unlock()
	if section := d.copies[key(file)]; section != nil {
		return copied{section}
	}
	return nil
}

// Close frees the space.
func (d *Downloads) Close() error {
	if d.file == nil {
		return nil
	}
	return d.file.Close()
}

// key is what tells one version of a file from the others.
func key(file drivers.File) drivers.File {
	file.Modified, file.Digest = file.Modified.UTC(), ""
	return file
}

// reserve sets room aside for a copy.
func (d *Downloads) reserve(ctx context.Context, size int64) (w *sectionWriter, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.file == nil {
		d.file, err = sealed.New()
	}
	w = &sectionWriter{ctx: ctx, file: d.file, start: d.end, limit: size}
	d.end += size
	return w, err
}

// sectionWriter fills the room of one copy.
type sectionWriter struct {
	ctx                   context.Context
	file                  *sealed.File
	start, limit, written int64
}

func (w *sectionWriter) fill(download func(io.Writer) error) (*io.SectionReader, error) {
	buffered := bufio.NewWriterSize(w, int(min(w.limit+1, copyBufferSize)))
	err := download(buffered)
	if err == nil {
		err = buffered.Flush()
	}
	return io.NewSectionReader(w.file, w.start, w.written), err
}

func (w *sectionWriter) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	if int64(len(p)) > w.limit-w.written {
		return 0, ErrChanged
	}
	drivers.Pulse(w.ctx)
	n, err := w.file.WriteAt(p, w.start+w.written)
	w.written += int64(n)
	return n, err
}

type copied struct{ io.ReaderAt }

func (copied) Close() error  { return nil }
func (copied) Changed() bool { return false }
