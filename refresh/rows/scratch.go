package rows

import (
	"slices"

	"github.com/rowmill/rowmill/refresh/spill"
)

// memoryLimit is how many bytes a Scratch's spools may hold in memory together before Trim moves them to disk.
const memoryLimit = 8 << 20

// Scratch owns the spools, files and locks that one piece of work needs until it ends. The zero Scratch is ready.
type Scratch struct {
	cleanups []func()
	spools   []*Spool
	shelf    spill.Shelf
}

// OnClose registers a function for Close to call.
func (s *Scratch) OnClose(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// Spool returns an empty Spool that lasts until Close.
func (s *Scratch) Spool() *Spool {
	spool := &Spool{}
	s.Own(spool)
	return spool
}

// Own makes Close close the spool.
func (s *Scratch) Own(spool *Spool) {
	s.spools = append(s.spools, spool)
	s.OnClose(spool.Close)
}

// Trim moves the spools' rows to disk if together they take much memory. Work on many tables
// calls it between one table and the next, when no spool is being read or written.
func (s *Scratch) Trim() error {
	if s.memory() <= memoryLimit {
		return nil
	}
	for _, spool := range s.spools {
		if err := spool.shelve(&s.shelf); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scratch) memory() (total int) {
	for _, spool := range s.spools {
		total += spool.memory()
	}
	return total
}

// Buffered runs a stream now, and returns its rows in a Spool that lasts until Close.
func (s *Scratch) Buffered(stream Stream) (*Spool, error) {
	spool := s.Spool()
	return spool, stream(spool.Add)
}

// Close frees everything, the newest first.
func (s *Scratch) Close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	s.shelf.Close()
	s.cleanups, s.spools = nil, nil
}
