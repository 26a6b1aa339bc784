package unpack

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
)

// IsZip reports whether a name is that of a zip archive.
func IsZip(name string) bool { return strings.EqualFold(path.Ext(name), ".zip") }

// Entry is a file in an archive.
type Entry struct {
	// Name is as the archive has it, and so is not safe to use as a path.
	Name  string
	Input tabular.Input
}

// Zip lists the files in an archive. It refuses one whose files together are larger than is allowed.
func Zip(ctx context.Context, archive tabular.Input) ([]Entry, error) {
	section, err := archive.Random(ctx)
	if err != nil {
		return nil, err
	}
	defer section.Close()
	watched := &watchedReaderAt{ReaderAt: section}
	directory, err := zip.NewReader(watched, section.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, watched.explain(err)
	}
	var total float64
	for _, f := range directory.File {
		total += float64(f.UncompressedSize64)
	}
	if err := archive.Allowance().Check(total); err != nil {
		return nil, err
	}
	var entries []Entry
	for _, f := range directory.File {
		if f.FileInfo().IsDir() {
			continue
		}
		offset, err := f.DataOffset()
		if err != nil {
			return nil, watched.explain(err)
		}
		share := archive.Allowance().Share(float64(f.UncompressedSize64) / max(total, 1))
		entries = append(entries, Entry{strings.ToValidUTF8(f.Name, "\ufffd"), &zipMember{archive, f.FileHeader, offset, share}})
	}
	return entries, nil
}

// watchedReaderAt remembers any error other than the end.
type watchedReaderAt struct {
	io.ReaderAt
	err error
}

func (r *watchedReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.ReaderAt.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

// explain words an error about the archive, unless it came from reading the archive's bytes.
func (r *watchedReaderAt) explain(err error) error {
	if r.err != nil {
		return r.err
	}
	return damaged("zip", err)
}

// zipMember knows where its bytes are, so that the archive's directory is read once and not for each member.
type zipMember struct {
	archive   tabular.Input
	header    zip.FileHeader
	offset    int64
	allowance tabular.Allowance
}

func (m *zipMember) Allowance() tabular.Allowance { return m.allowance }

func (m *zipMember) Random(ctx context.Context) (*tabular.Section, error) { return copyOf(ctx, m) }

func (m *zipMember) Stream(ctx context.Context) (io.ReadCloser, error) {
	const encrypted = 1
	switch method := m.header.Method; {
	case m.header.Flags&encrypted != 0:
		return nil, errors.New("it is protected by a password")
	case method != zip.Store && method != zip.Deflate:
		return nil, fmt.Errorf("it is packed by zip's method %d, and only Deflate is unpacked", method)
	}
	section, err := m.archive.Random(ctx)
	if err != nil {
		return nil, err
	}
	r := &memberReader{Closer: section, archive: watchedReaderAt{ReaderAt: section}, header: &m.header, sum: crc32.NewIEEE()}
	r.unpacked = io.NewSectionReader(&r.archive, m.offset, int64(m.header.CompressedSize64))
	if m.header.Method == zip.Deflate {
		r.unpacked = flate.NewReader(r.unpacked)
	}
	return r, nil
}

// memberReader holds a member to the size and the checksum that the directory gives.
type memberReader struct {
	io.Closer
	archive  watchedReaderAt
	header   *zip.FileHeader
	unpacked io.Reader
	sum      hash.Hash32
	size     uint64
}

func (r *memberReader) Read(p []byte) (int, error) {
	n, err := r.unpacked.Read(p)
	r.sum.Write(p[:n])
	r.size += uint64(n)
	switch isEnd := errors.Is(err, io.EOF); {
	case err != nil && !isEnd:
		return 0, r.archive.explain(err)
	case r.size > r.header.UncompressedSize64, isEnd && r.sum.Sum32() != r.header.CRC32:
		return 0, damaged("zip", zip.ErrChecksum)
	}
	return n, err
}
