package document

import (
	"io"

	"github.com/rowmill/rowmill/drivers/sealed"
)

// sealedFile is a temporary file that is written from start to end. Records may hold values that a dataset skips or masks.
type sealedFile struct {
	*sealed.File
	size int64
}

func newSealedFile() (*sealedFile, error) {
	file, err := sealed.New()
	if err != nil {
		return nil, err
	}
	return &sealedFile{File: file}, nil
}

func (f *sealedFile) append(data []byte) error {
	n, err := f.WriteAt(data, f.size)
	f.size += int64(n)
	return err
}

// contents returns a reader of all that was appended.
func (f *sealedFile) contents() io.Reader { return io.NewSectionReader(f, 0, f.size) }
