package rows

import (
	"bytes"
	"testing"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// The caller reuses its buffer at once, while the rows that it held are still to be compressed.
func TestACompressedSpoolKeepsItsRowsInOrderInBoundedMemory(t *testing.T) {
	t.Parallel()
	const rowCount = 300
	valueOf := func(row int) []byte {
		repeats := 50_000
		if row%101 == 0 {
			repeats = mostCompressing
		}
		return bytes.Repeat([]byte{byte(row), byte(row >> 8)}, repeats)
	}
	spool := Spool{Compressed: true}
	defer spool.Close()
	var buf pgcopy.Buffer
	for row := range rowCount {
		buf.Reset()
		buf.StartRow(1)
		buf.Raw(valueOf(row))
		buf.EndRow()
		add := spool.Add
		if row%5 > 0 {
			add = func(buf *pgcopy.Buffer) error { return spool.AddRow(buf, 0) }
		}
		if err := add(&buf); err != nil || spool.compressingSize() > mostCompressing {
			t.Fatalf("%d bytes wait to be compressed, and the error is %v", spool.compressingSize(), err)
		}
	}
	read := 0
	err := Stream(spool.Stream).Each(func(row pgcopy.Row) error {
		if !bytes.Equal(row.Field(0), valueOf(read)) {
			t.Errorf("row %d is another", read)
		}
		read++
		return nil
	})
	if err != nil || read != rowCount {
		t.Errorf("read %d rows, and the error is %v", read, err)
	}
}
