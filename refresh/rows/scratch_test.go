package rows

import (
	"bytes"
	"testing"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

func TestTrimBoundsTheMemoryOfManySpools(t *testing.T) {
	t.Parallel()
	const spoolCount, rowCount = 100, 5
	valueOf := func(spool, row int) []byte { return bytes.Repeat([]byte{byte(spool), byte(row)}, 30_000) }
	var scratch Scratch
	defer scratch.Close()
	spools := make([]*Spool, spoolCount)
	for i := range spools {
		spools[i] = scratch.Spool()
		spools[i].Compressed = i%10 == 0
	}
	var buf pgcopy.Buffer
	for row := range rowCount {
		for i, spool := range spools {
			buf.Reset()
			buf.StartRow(1)
			buf.Raw(valueOf(i, row))
			buf.EndRow()
			if err := spool.AddRow(&buf, 0); err != nil {
				t.Fatal(err)
			}
			if err := scratch.Trim(); err != nil || scratch.memory() > memoryLimit {
				t.Fatalf("%d bytes stay in memory, and the error is %v", scratch.memory(), err)
			}
		}
	}
	for i, spool := range spools {
		read := 0
		err := Stream(spool.Stream).Each(func(row pgcopy.Row) error {
			if !bytes.Equal(row.Field(0), valueOf(i, read)) {
				t.Errorf("row %d of spool %d is another", read, i)
			}
			read++
			return nil
		})
		if err != nil || read != rowCount {
			t.Errorf("spool %d has %d rows, and the error is %v", i, read, err)
		}
	}
}
