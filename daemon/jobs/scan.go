package jobs

import "time"

// A scan pauses for scanShare times as long as its query took, so that it uses at most a twentieth of the time. The
// pause is at least shortestPause.
const (
	scanShare     = 20
	shortestPause = 500 * time.Millisecond
)

// scan paces a query that reads a whole table of the warehouse. Such a query can become slow: while any transaction
// stays open, it also reads the dead row versions of every job since then.
type scan struct {
	next time.Time
	took time.Duration
}

// done records that the query, which started at began, has just ended. It is due again after longestPause at the
// latest.
func (s *scan) done(began time.Time, longestPause time.Duration) {
	// One slow answer may be a hiccup. It takes two in a row to slow the pace.
	took := time.Since(began)
	s.next, s.took = time.Now().Add(min(max(scanShare*min(took, s.took), shortestPause), longestPause)), took
}

// wait is the time until the query is due again.
func (s *scan) wait() time.Duration { return time.Until(s.next) }
