package mysql

import (
	"sync"
	"time"

	"github.com/rowmill/rowmill/drivers"
)

// logEnds are the places at which the log was seen to end, oldest first, which the reader has yet to pass.
type logEnds struct {
	mutex sync.Mutex
	seen  []logEnd
}

// logEnd says that whatever lies after a position was written no earlier than a time.
type logEnd struct {
	position drivers.LogPosition
	at       time.Time
}

func (e *logEnds) add(end logEnd) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if last := len(e.seen) - 1; last >= 0 && e.seen[last].position == end.position {
		e.seen = e.seen[:last]
	}
	e.seen = append(e.seen, end)
}

// pass forgets the ends up to a position. It returns the time of the last of them, or the zero time.
func (e *logEnds) pass(position drivers.LogPosition) (at time.Time) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for len(e.seen) > 0 && e.seen[0].position <= position {
		at, e.seen = e.seen[0].at, e.seen[1:]
	}
	return at
}
