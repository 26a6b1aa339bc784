package follow

import (
	"slices"
	"testing"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

func TestEachRowKeepsItsCommitInAWindowThatSpills(t *testing.T) {
	t.Parallel()
	commitOf := func(n int64) drivers.Commit {
		return drivers.Commit{Position: drivers.LogPosition(n << 32), ID: uint64(n) + 7, Time: time.UnixMicro(n * 1_000_003)}
	}
	w := newWindow([]*member{{columns: []drivers.Column{{Name: "transaction", Type: pgcopy.Int8}}}})
	defer w.close()
	chunk := &drivers.LogChunk{Rows: make([]pgcopy.Buffer, 1)}
	addChunk := func() {
		if err := w.add(chunk); err != nil {
			t.Fatal(err)
		}
		chunk.Reset()
	}
	added := 0
	for n := int64(1); n <= 50_000; n++ {
		// Most transactions are small, and a few span several chunks.
		size := 1 + n%3
		if n%20_000 == 0 {
			size = 30_000
		}
		for range size {
			chunk.Rows[0].StartRow(1)
			chunk.Rows[0].Int8(n)
			chunk.Rows[0].EndRow()
			chunk.Add(drivers.Change{Kind: drivers.Insert})
			added++
			if chunk.Overfull() {
				addChunk()
			}
		}
		chunk.Commit(commitOf(n))
	}
	addChunk()

	// A commit that fails is tried again, so the changes are read twice.
	for range 2 {
		read := 0
		var areLast []bool
		err := w.changes[0].pieces("")(func(p *piece) error {
			row := 0
			for _, r := range p.Runs {
				for range r.Rows {
					if want := commitOf(pgcopy.Integer(p.Rows.Row(row).Field(0))); r.Commit != want {
						t.Fatalf("row %d has the commit %v, want %v", read+row, r.Commit, want)
					}
					row++
				}
			}
			read += row
			areLast = append(areLast, p.IsLast)
			return nil
		})
		if err != nil || read != added {
			t.Fatalf("read %d of %d rows: %v", read, added, err)
		}
		if first := slices.Index(areLast, true); first != len(areLast)-1 {
			t.Errorf("piece %d of %d says that it is the last", first+1, len(areLast))
		}
	}
}
