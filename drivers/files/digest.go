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
	if file.MayGrow && !isWhole {
		// The digest of the whole is what ties these bytes to the ones that are read later.
		if _, err := s.DigestFile(ctx, file, file.Size); err != nil {
			return "", err
		}
	}
	content, err := s.store.Open(ctx, file)
	if err != nil {
		return "", inFile(file.Name, err)
	}
	defer content.Close()
	digest, err := Digest(ctx, content, length)
	if err == nil && content.Changed() && !mayHaveGrown(content, file) {
		err = ErrChanged
	}
	if err == nil && file.MayGrow && !isWhole {
		return digest, checkUnchanged(ctx, content, file, s.knownDigest(file))
	}
	if err == nil && isWhole {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.digests[key(file)] = digest
	}
	return digest, inFile(file.Name, err)
}

// mayHaveGrown reports whether the listed bytes of a file that has changed can still be read. They must end with a line,
// because the listed size of a file that was overwritten could otherwise cut a value short.
func mayHaveGrown(content io.ReaderAt, file drivers.File) bool {
	if !file.MayGrow {
		return false
	}
	var last [1]byte
	_, err := content.ReadAt(last[:], file.Size-1)
	return err == nil && last[0] == '\n'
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
