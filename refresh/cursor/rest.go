package cursor

import (
	"math"
	"time"
)

// restPeriod is how often the unsettled rows of an idle table are still rechecked.
const restPeriod = day

// restIfIdle makes the rechecks of a time key rare once no row has arrived for lookback.
//
// The floor follows the highest key, so in an idle table it never rises, and every refresh would read the same rows
// again. restIfIdle leaves the floor alone, and sets the top at the highest key. The rows in between are then rechecked
// once each restPeriod, and as soon as another row has arrived.
func (s settler) restIfIdle(p Position, recheckedAll bool) Position {
	o := s.options
	if s.ledger.added.Len() > 0 || p.QuietSince.IsZero() {
		p.QuietSince = s.now
		if p.Resting {
			p.AllDue = o.Started
		}
		return p
	}
	isQuiet := !o.Started.Before(p.QuietSince.Add(o.Lookback)) && len(p.Transactions) == 0
	isWorthwhile := s.ledger.loaded.Len() > o.Limits.IdleRows && !o.Traits.Unfiltered
	if !recheckedAll || !isQuiet || !isWorthwhile || s.highest.latestPast == math.MinInt64 {
		return p
	}
	rank := s.highest.latestPast
	// Leave the highest key out of the rechecks too, unless it falls on a whole minute. Such a key may stand for an
	// hour or a day whose rows are still arriving, while any other came from a clock.
	if moment := o.Key.Time(rank); !moment.Equal(moment.Truncate(time.Minute)) {
		rank++
	}
	p.Top, p.AllDue, p.Resting = new(o.Key.AtRank(rank)), s.now.Add(restPeriod), true
	return p
}
