package binlog

import (
	"fmt"
	"sync"

	"github.com/rowmill/rowmill/drivers"
)

// Sightings holds what the catalog last said of each table, so that a Reader can tell whether a Definition is still true.
// The log itself does not show that an ENUM has other labels, or that two columns of one type have changed places.
// It is safe for concurrent use.
type Sightings struct {
	mutex  sync.Mutex
	latest map[string]sighting
}

// sighting says that a table had a layout when the log ended at first, and still when it ended at last.
type sighting struct {
	layout      string
	first, last drivers.LogPosition
}

// SeeTable notes a table's Layout. It was looked up after the log had reached a position.
func (s *Sightings) SeeTable(name Name, layout string, at drivers.LogPosition) {
	s.see(tableClaim(name, layout), at)
}

// SeeAncestor is SeeTable for the places of an ancestor's columns.
func (s *Sightings) SeeAncestor(ancestor Ancestor, at drivers.LogPosition) {
	s.see(ancestorClaim(ancestor), at)
}

func (s *Sightings) see(c claim, at drivers.LogPosition) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	seen := s.latest[c.subject]
	if at < seen.last {
		return
	}
	if seen.layout != c.layout {
		seen = sighting{layout: c.layout, first: at}
	}
	seen.last = at
	if s.latest == nil {
		s.latest = map[string]sighting{}
	}
	s.latest[c.subject] = seen
}

// claim is what a Definition takes a table's layout to be.
type claim struct {
	subject, layout string
	// altered is the position of a statement that may have made it untrue, or 0.
	altered drivers.LogPosition
	// trueFrom is the position at which it was first seen to be true after that statement, or 0.
	// Rows before it may have another layout, which a later statement undid.
	trueFrom drivers.LogPosition
}

func tableClaim(name Name, layout string) claim {
	return claim{subject: fmt.Sprintf("%q.%q", name.Schema, name.Table), layout: layout}
}

func ancestorClaim(a Ancestor) claim {
	return claim{subject: fmt.Sprintf("%q.%q%q", a.Name.Schema, a.Name.Table, a.Columns), layout: fmt.Sprint(a.Places)}
}

// key names the claim in a Bookmark.
func (c *claim) key() string { return c.subject + " " + c.layout }

// confirm reports whether a claim is true of the rows at a position. It forgets an alteration once the layout is known to be the same.
func (s *Sightings) confirm(c *claim, at drivers.LogPosition) bool {
	s.mutex.Lock()
	seen, ok := s.latest[c.subject]
	s.mutex.Unlock()
	if ok && seen.layout != c.layout && seen.first < at {
		return false
	}
	if c.altered == 0 {
		return true
	}
	if c.trueFrom == 0 && seen.layout == c.layout && seen.last >= c.altered {
		c.trueFrom = seen.last
	}
	if c.trueFrom != 0 && at >= c.trueFrom {
		c.altered = 0
	}
	return c.altered == 0
}
