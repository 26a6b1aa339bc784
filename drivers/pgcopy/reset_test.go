package pgcopy

import "testing"

func TestBuffersThatFillInTurnDoNotAllKeepTheirMemory(t *testing.T) {
	t.Parallel()
	buffers, value := make([]Buffer, 100), make([]byte, BufferSize)
	for i := range buffers {
		buffers[i].StartRow(1)
		buffers[i].Raw(value)
		buffers[i].EndRow()
		ResetAll(buffers)
		kept := 0
		for _, b := range buffers {
			kept += cap(b.Data)
		}
		if b := buffers[i]; b.Len() != 0 || cap(b.Data) == 0 || kept > spareMemory+cap(b.Data) {
			t.Fatalf("buffer %d has %d rows and %d bytes, and all have %d", i, b.Len(), cap(b.Data), kept)
		}
	}
}
