package match

import (
	"encoding/binary"

	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
)

const (
	// windowSize is how many of the table's rows can be waiting for their match. They fit the CPU's cache.
	windowSize = 1 << 14
	// lead is how far the table is read past the row that is expected next.
	lead = windowSize / 2
)

type entry struct {
	group, exact uint64
	ctid         CTID
	waiting      bool
	// row is as it was read. It is valid while the window's buffers hold their rows.
	row pgcopy.Row
}

// window is a ring of the table's most recently read rows, each of which waits for an equal row of the result. One that
// is still waiting when its slot is reused is passed to evict.
type window struct {
	table       TableRows
	fingerprint Fingerprint
	evict       func(*entry)

	ring []entry
	// index finds a row's slot by its fingerprint. After a collision a row may be missed here, and is then matched
	// later by the Matcher.
	index   []uint16
	indexed int64
	// read counts the table's rows that have been read. expected is the number of the row that should match next.
	// misses counts the result's rows that have found no match since the last one that did.
	read, expected, misses int64

	buffers buffers
	// buf is the current buffer, and next is the index of its first unread row.
	buf   *pgcopy.Buffer
	next  int
	ended bool
}

func newWindow(table TableRows, fingerprint Fingerprint, evict func(*entry)) *window {
	return &window{table: table, fingerprint: fingerprint, evict: evict, buffers: buffers{holds: table.Exchange != nil}, buf: &pgcopy.Buffer{}}
}

// keepAhead reads the table until it is lead rows past the expected one. After many misses it reads further, on the
// assumption that both sides are passing through a run of changed rows.
func (w *window) keepAhead() error {
	for !w.ended && w.read < w.expected+max(w.misses-lead/2, 0)+lead {
		if err := w.readRow(); err != nil {
			return err
		}
	}
	return nil
}

func (w *window) readRow() error {
	for w.next == w.buf.Len() {
		w.buf, w.next = w.buffers.take(w.read), 0
		err := w.table.Next(w.buf)
		if err != nil && !rows.IsEnd(err) {
			return err
		}
		if w.ended = err != nil && w.buf.Len() == 0; w.ended {
			return nil
		}
	}
	read := w.buf.Row(w.next)
	columns := read.Columns()
	row, ctid := w.table.Split(read)
	group, exact := w.fingerprint(row)
	binary.BigEndian.PutUint16(read, uint16(columns))
	if len(w.ring) < windowSize {
		w.ring = append(w.ring, entry{})
	}
	slot := &w.ring[w.read%windowSize]
	if slot.waiting {
		w.evict(slot)
	}
	*slot = entry{group, exact, ctid, true, read}
	w.next, w.read = w.next+1, w.read+1
	return nil
}

// cancel removes and returns a waiting row with this fingerprint, or returns nil if it finds none. As long as rows can
// be exchanged, only the group has to match.
func (w *window) cancel(group, exact uint64) *entry {
	slot := w.expected % windowSize
	found := w.expected < w.read && w.expected >= w.read-windowSize && w.matches(slot, group, exact)
	if !found && len(w.ring) > 0 {
		slot = w.lookUp(group, exact)
		if found = w.matches(slot, group, exact); found {
			w.expected = w.read - 1 - (w.read-1-slot)%windowSize
		}
	}
	if !found {
		w.misses++
		return nil
	}
	w.expected, w.misses = w.expected+1, 0
	w.ring[slot].waiting = false
	return &w.ring[slot]
}

func (w *window) matches(slot int64, group, exact uint64) bool {
	e := &w.ring[slot]
	return e.waiting && e.group == group && (e.exact == exact || w.buffers.holds)
}

// lookUp returns the slot that may hold a row with this fingerprint. The index is updated only here, so an unchanged
// table never pays for it.
func (w *window) lookUp(group, exact uint64) int64 {
	const indexBits = 17
	bucket := func(group, exact uint64) uint64 {
		if w.table.Exchange == nil {
			group ^= exact
		}
		return group * spread >> (64 - indexBits)
	}
	if w.index == nil {
		w.index = make([]uint16, 1<<indexBits)
	}
	for w.indexed = max(w.indexed, w.read-windowSize); w.indexed < w.read; w.indexed++ {
		e := &w.ring[w.indexed%windowSize]
		w.index[bucket(e.group, e.exact)] = uint16(w.indexed % windowSize)
	}
	return int64(w.index[bucket(group, exact)])
}

// drain evicts the rest of the table.
func (w *window) drain() error {
	for !w.ended {
		if err := w.readRow(); err != nil {
			return err
		}
	}
	for n := max(w.read-windowSize, 0); n < w.read; n++ {
		if e := &w.ring[n%windowSize]; e.waiting {
			w.evict(e)
		}
	}
	return nil
}
