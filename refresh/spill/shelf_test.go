package spill_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowmill/rowmill/refresh/spill"
)

func TestShelvedFilesKeepTheirContents(t *testing.T) {
	t.Parallel()
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	var shelf spill.Shelf
	defer shelf.Close()
	// The last of these outgrows memory between two turns on the shelf.
	longest := []int{1, 50, 5000, 1 << 20}
	files, contents := make([]spill.File, len(longest)), make([][]byte, len(longest))
	for range 200 {
		i := random.IntN(len(files))
		f := &files[i]
		if random.IntN(3) == 0 {
			if err := shelf.Take(f); err != nil || f.Memory() != 0 {
				t.Fatalf("%d bytes stay in memory, and the error is %v", f.Memory(), err)
			}
		} else {
			added := make([]byte, random.IntN(longest[i]+1))
			_, _ = source.Read(added)
			f.Append(added)
			contents[i] = append(contents[i], added...)
		}
		size := int64(len(contents[i]))
		from := random.Int64N(size + 1)
		to := from + random.Int64N(size-from+1)
		section, err := f.Section(from, to)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(section); err != nil || f.Size() != size || !bytes.Equal(got, contents[i][from:to]) {
			t.Fatalf("file %d has %d of %d bytes, and gives others from %d to %d; the error is %v", i, f.Size(), size, from, to, err)
		}
	}
	for i := range files {
		files[i].Close()
	}
}

func TestAShelfThatCannotBeWrittenSaysSo(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	var shelf spill.Shelf
	var f spill.File
	f.Append([]byte("rows"))
	if err := shelf.Take(&f); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v", err)
	}
}
