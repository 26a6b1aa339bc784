// Package sealed keeps temporary data on disk in a form that only this process can read.
// A driver needs that for whatever may hold a value that its dataset skips or masks.
package sealed

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"os"
	"sync"
)

// File is an unlinked temporary file whose key is only in memory. It is safe for concurrent use.
type File struct {
	file  *os.File
	block cipher.Block
}

// New makes an empty File.
func New() (*File, error) {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // It never fails.
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp("", "rowmill-records-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &File{file, block}, nil
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// WriteAt implements io.WriterAt. No place may be written twice, since it would be encrypted in the same way both times.
func (f *File) WriteAt(p []byte, offset int64) (int, error) {
	encrypted := buffers.Get().(*[]byte)
	defer buffers.Put(encrypted)
	*encrypted = append((*encrypted)[:0], p...)
	f.crypt(*encrypted, offset)
	return f.file.WriteAt(*encrypted, offset)
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(p, offset)
	f.crypt(p[:n], offset)
	return n, err
}

// Close frees the space.
func (f *File) Close() error { return f.file.Close() }

// crypt encrypts or decrypts the bytes at an offset. The counter starts at zero, since each key serves one file.
func (f *File) crypt(data []byte, offset int64) {
	var counter, skipped [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize))
	stream := cipher.NewCTR(f.block, counter[:])
	stream.XORKeyStream(skipped[:offset%aes.BlockSize], skipped[:offset%aes.BlockSize])
	stream.XORKeyStream(data, data)
}
