package cursor

import (
	"math"
	"slices"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/spill"
)

// settler works out the Position that follows a refresh, from what the refresh read.
type settler struct {
	options *Options
	highest *highWater
	ledger  *ledger
	// cut says that max_rows ended the read early.
	cut bool
	now time.Time
}

// next returns the position after p, and the transactions that it no longer waits for.
func (s settler) next(p Position) (_ Position, overdue []drivers.Transaction, err error) {
	advanced := s.highest.exceeds(p.Cursor)
	if advanced {
		p = s.moveCursor(p)
	}
	p.Cut = s.cut
	p.Overlap = p.Overlap && s.cut

	// A read that max_rows cut short was in the order of the key. If it got past the cursor, it has therefore rechecked
	// every unsettled key.
	recheckedAll := p.fullRecheckDue(s.options.Started) && (advanced || !s.cut)
	if recheckedAll {
		var wanted *Point
		wanted, p.Marks = s.wantedFloor(p)
		p.Floor, p.Waiting, overdue = p.raise(p.Floor, wanted, s.options.Transactions, s.now)
		p.Top = nil
		p.AllDue = time.Time{}
		p.Resting = false
	}

	top, err := s.findTop(p)
	if top != nil {
		p = s.moveTop(p, top)
	}
	if s.options.Key.IsTime() {
		p = s.restIfIdle(p, recheckedAll)
	}
	return p, overdue, err
}

// moveCursor moves the cursor to the highest key read.
func (s settler) moveCursor(p Position) Position {
	o := s.options
	p.Cursor = s.highest.point()
	p.Vouched = false
	if !o.Key.IsOwnRank() {
		p.LastRank = p.Cursor.Rank
	}
	if !o.Key.IsTime() && o.Lookback > 0 {
		p.Marks = withMark(p.Marks, *p.Cursor, s.now, o.Lookback)
	}
	p.Waiting = p.withoutEnded(o.Transactions).withNew(o.Transactions, p.Floor, s.now)
	return p
}

// wantedFloor returns where the floor would be by lookback alone, ignoring open transactions. It also returns the marks
// that are still too young to raise it.
func (s settler) wantedFloor(p Position) (*Point, []Mark) {
	o := s.options
	wanted, marks := p.wantedOr(p.Floor), p.Marks
	oldEnough := o.Started.Add(-o.Lookback)
	for len(marks) > 0 && !marks[0].At.After(oldEnough) {
		wanted = higherOf(wanted, new(marks[0].Key))
		marks = marks[1:]
	}
	switch {
	case o.Key.IsTime():
		ranks, latest := o.Key.ranksIn(o.Lookback), s.highest.latestPast
		if latest > math.MinInt64+ranks {
			wanted = higherOf(wanted, new(o.Key.AtRank(latest-ranks)))
		}
	case o.Lookback == 0 && s.highest.encoded != nil:
		wanted = higherOf(wanted, p.Cursor)
	}
	return wanted, marks
}

// mostRechecked is how many unsettled rows every refresh may recheck.
func (s settler) mostRechecked() int64 {
	o := s.options
	most := o.Limits.RereadRows
	switch {
	case o.Key.IsTime():
		most = o.Limits.TimeRows
	case o.canProbe():
		most = o.Limits.ProbedRows
	}
	if s.cut {
		return min(most, o.backfillRecheckRows())
	}
	return most
}

// findTop returns a new top if more rows are unsettled than every refresh may recheck, and otherwise nil.
func (s settler) findTop(p Position) (*Point, error) {
	most := s.mostRechecked()
	if p.Cursor == nil || s.ledger.loaded.Len()+s.ledger.added.Len() <= most {
		return nil, nil
	}
	first := higherOf(p.Floor, p.Top).firstRank()
	var count int64
	topRanks := highestRanks{size: int(s.options.Limits.TopRows)}
	err := s.ledger.eachValid(func(fingerprint spill.Record) {
		if fingerprint.Ref >= first && fingerprint.Ref <= s.highest.nowRank {
			count++
			topRanks.add(fingerprint.Ref)
		}
	})
	if err != nil || count <= most {
		return nil, err
	}
	top := s.highest.top
	if s.options.Key.IsOwnRank() {
		top = new(s.options.Key.AtRank(min(topRanks.lowest(), p.Cursor.Rank)))
	}
	if top == nil || top.Rank <= first {
		return nil, nil
	}
	return top, nil
}

// moveTop sets the top. If there was none, it also plans the recheck that will settle the keys below it.
func (s settler) moveTop(p Position, top *Point) Position {
	hadTop := p.Top != nil
	p.Top = top
	if hadTop {
		return p
	}
	p.AllDue = s.now.Add(s.options.Lookback)
	// That recheck can raise the floor only to a mark that is lookback old by then, so make sure of one that no later
	// mark replaces.
	p.Marks = slices.Clone(p.Marks)
	if s.options.Key.IsTime() || len(p.Marks) == 0 {
		p.Marks = append(p.Marks, Mark{Key: *top, At: s.now})
	} else {
		p.Marks[len(p.Marks)-1].ReplaceableUntil = time.Time{}
	}
	return p
}

// highestRanks keeps the highest of the ranks that are added to it, at most size of them.
type highestRanks struct {
	size  int
	ranks []int64
}

func (h *highestRanks) add(rank int64) {
	h.ranks = append(h.ranks, rank)
	if len(h.ranks) == 4*h.size {
		h.trim()
	}
}

func (h *highestRanks) trim() {
	slices.Sort(h.ranks)
	h.ranks = slices.Delete(h.ranks, 0, max(len(h.ranks)-h.size, 0))
}

// lowest is the lowest of the ranks that are kept. There must be one.
func (h *highestRanks) lowest() int64 {
	h.trim()
	return h.ranks[0]
}
