package match

import (
	"cmp"
	"container/heap"
	"errors"
	"math/bits"
	"slices"

	"github.com/rowmill/rowmill/refresh/spill"
)

// runLength is how many records a sorter holds in memory: 3 MB of them.
const runLength = 1 << 17

// sorter is an external merge sort of records whose groups are evenly spread.
type sorter struct {
	pending, scratch []spill.Record
	runs             spill.List
	runEnds          []int64
}

func compare(a, b spill.Record) int {
	if a.Group != b.Group {
		return cmp.Compare(a.Group, b.Group)
	}
	return cmp.Or(cmp.Compare(a.Exact, b.Exact), cmp.Compare(a.Ref, b.Ref))
}

func (s *sorter) add(record spill.Record) {
	if s.pending = append(s.pending, record); len(s.pending) == runLength {
		s.endRun()
	}
}

// endRun sorts the pending records and stores them as a run. It first distributes them into buckets by their top bits,
// so that each bucket needs little sorting.
func (s *sorter) endRun() {
	shift := 64 - min(bits.Len(uint(len(s.pending))), 16)
	ends := make([]int32, 1<<(64-shift)+1)
	for _, record := range s.pending {
		ends[record.Group>>shift+1]++
	}
	for i := 1; i < len(ends); i++ {
		ends[i] += ends[i-1]
	}
	s.scratch = slices.Grow(s.scratch[:0], len(s.pending))[:len(s.pending)]
	for _, record := range s.pending {
		s.scratch[ends[record.Group>>shift]] = record
		ends[record.Group>>shift]++
	}
	start := int32(0)
	for _, end := range ends {
		if end-start > 1 {
			slices.SortFunc(s.scratch[start:end], compare)
		}
		start = end
	}
	for _, record := range s.scratch {
		s.runs.Append(record)
	}
	s.runEnds, s.pending = append(s.runEnds, s.runs.Len()), s.pending[:0]
}

// sorted ends the adding, and returns the records in order.
func (s *sorter) sorted() *merger {
	s.endRun()
	s.pending, s.scratch = nil, nil
	m, start := &merger{}, int64(0)
	for _, end := range s.runEnds {
		reader := s.runs.Read(start, end)
		if head, ok := reader.Next(); ok {
			m.runs = append(m.runs, run{head, reader})
		}
		m.err, start = errors.Join(m.err, reader.Err()), end
	}
	heap.Init(m)
	return m
}

type run struct {
	head spill.Record
	rest *spill.Reader
}

// merger is a heap of sorted runs.
type merger struct {
	runs []run
	err  error
}

func (m *merger) Len() int           { return len(m.runs) }
func (m *merger) Less(i, j int) bool { return compare(m.runs[i].head, m.runs[j].head) < 0 }
func (m *merger) Swap(i, j int)      { m.runs[i], m.runs[j] = m.runs[j], m.runs[i] }
func (m *merger) Push(any)           { panic("runs are only taken from a merger") }
func (m *merger) Pop() any           { m.runs = m.runs[:len(m.runs)-1]; return nil }

// in reports whether the lowest record left is of this group.
func (m *merger) in(group uint64) bool { return len(m.runs) > 0 && m.head().Group == group }

func (m *merger) head() spill.Record { return m.runs[0].head }

func (m *merger) take() spill.Record {
	top := &m.runs[0]
	taken, ok := top.head, false
	if top.head, ok = top.rest.Next(); ok {
		heap.Fix(m, 0)
	} else {
		m.err = errors.Join(m.err, top.rest.Err())
		heap.Pop(m)
	}
	return taken
}
