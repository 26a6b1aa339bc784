package sealed

import (
	"bytes"
	"testing"
)

func TestAnyStretchReadsBackAndNoneIsOnDiskInTheClear(t *testing.T) {
	f, err := New()
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	text := bytes.Repeat([]byte("ann@example.com,"), 20)
	for _, stretch := range [][2]int{{37, len(text)}, {0, 5}, {5, 37}} {
		if _, err := f.WriteAt(text[stretch[0]:stretch[1]], int64(stretch[0])); err != nil {
			t.Fatal(err)
		}
	}
	for offset := range text {
		got := make([]byte, len(text)-offset)
		if _, err := f.ReadAt(got, int64(offset)); err != nil || !bytes.Equal(got, text[offset:]) {
			t.Fatalf("from %d: got %q, %v", offset, got, err)
		}
	}
	onDisk := make([]byte, len(text))
	if _, err := f.file.ReadAt(onDisk, 0); err != nil || bytes.Contains(onDisk, []byte("example")) {
		t.Errorf("on disk: %q, %v", onDisk, err)
	}
}
