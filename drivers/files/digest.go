package files

import (
	"context"
	"encoding/hex"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/rowmill/rowmill/drivers"
)

// Digest hashes so many bytes from the start. It returns ErrChanged if there are fewer.
func Digest(ctx context.Context, content io.ReaderAt, length int64) (string, error) {
	hash := xxh3.New()
	n, err := io.CopyBuffer(hash, io.NewSectionReader(watched{ctx, content}, 0, length), make([]byte, min(length+1, copyBufferSize)))
	if err == nil && n < length {
		err = ErrChanged
	}
	sum := hash.Sum128().Bytes()
	return hex.EncodeToString(sum[:]), err
}

// DigestFile implements drivers.FileSession.
func (s *Session) DigestFile(ctx context.Context, file drivers.File, length int64) (string, error) {
	isWhole := length == file.Size
	if digest := s.knownDigest(file); isWhole && digest != "" {
		return digest, nil
	}
	content, err := s.store.Open(ctx, file)
	if err != nil {
		return "", inFile(file.Name, err)
	}
	defer content.Close()
	digest, err := Digest(ctx, content, length)
	if err == nil && content.Changed() {
		err = ErrChanged
	}
	if err == nil && isWhole {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.digests[key(file)] = digest
	}
	return digest, inFile(file.Name, err)
}

func (s *Session) knownDigest(file drivers.File) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.digests[key(file)]
}

// watched is content whose reads stop with a context, and hold off idle_timeout.
type watched struct {
	ctx     context.Context
	content io.ReaderAt
}

func (w watched) ReadAt(p []byte, offset int64) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	drivers.Pulse(w.ctx)
	return w.content.ReadAt(p, offset)
}
