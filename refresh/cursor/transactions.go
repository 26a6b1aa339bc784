package cursor

import (
	"slices"
	"time"

	"github.com/rowmill/rowmill/drivers"
)

// maxWait is how long an open transaction can keep keys unsettled, or a window from ending.
const maxWait = day

// Waiting keeps a boundary from rising past the rows of a transaction that has not committed. The boundary is the floor
// of a keyed dataset, or the latest end of a time window.
//
// Say that the refresh at 10:00 wants the floor at 7, and the one at 10:30 is the first to list transaction A. A began
// after the refresh at 10:00 did, so it writes no key below 7. While A is open, the floor may therefore rise to 7 and
// no further. Each transaction has a limit of its own, so the floor keeps rising on a busy source, where some
// transaction is always open.
type Waiting struct {
	// Wanted is where the boundary would be if no transaction had been open. It is nil if the boundary is there.
	Wanted *Point `json:"wanted,omitempty"`
	// Transactions are those that the last refresh listed, and that the boundary may have to wait for.
	Transactions []OpenTransaction `json:"transactions,omitempty"`
}

// OpenTransaction is what is remembered of a transaction at the source.
type OpenTransaction struct {
	ID string `json:"id"`
	// Since is when a refresh first recorded it.
	Since time.Time `json:"since"`
	// Limit is the highest that the boundary may rise while the transaction is open. If it is nil, the boundary may not
	// rise at all.
	Limit *Point `json:"limit,omitempty"`
	// Overdue says that it was waited for too long. It has been reported, and limits nothing now.
	Overdue bool `json:"overdue,omitempty"`
}

// wantedOr returns where the last refresh wanted the boundary: Wanted, or else the boundary itself.
func (w Waiting) wantedOr(boundary *Point) *Point {
	if w.Wanted != nil {
		return w.Wanted
	}
	return boundary
}

// withoutEnded drops the transactions that are no longer open.
func (w Waiting) withoutEnded(open []drivers.Transaction) Waiting {
	listed := byID(open)
	var remaining []OpenTransaction
	for _, known := range w.Transactions {
		if _, ok := listed[known.ID]; ok {
			remaining = append(remaining, known)
		}
	}
	w.Transactions = remaining
	return w
}

// withNew records the open transactions that are not yet known. A refresh in which nothing moves
// need not call it, since the next one would give them the same limit.
func (w Waiting) withNew(open []drivers.Transaction, boundary *Point, now time.Time) Waiting {
	unknown := byID(open)
	for _, known := range w.Transactions {
		delete(unknown, known.ID)
	}
	w.Transactions = slices.Clone(w.Transactions)
	for _, transaction := range open {
		if _, ok := unknown[transaction.ID]; ok {
			w.Transactions = append(w.Transactions, OpenTransaction{ID: transaction.ID, Since: now, Limit: w.wantedOr(boundary)})
		}
	}
	return w
}

// raise moves a boundary as far toward wanted as the open transactions allow, and never down.
// It also returns the transactions that it has just stopped waiting for.
func (w Waiting) raise(boundary, wanted *Point, open []drivers.Transaction, now time.Time) (*Point, Waiting, []drivers.Transaction) {
	next := w.withoutEnded(open)
	if isAbove(wanted, w.wantedOr(boundary)) {
		next = next.withNew(open, boundary, now)
	}
	next.Wanted = nil
	if !isAbove(wanted, boundary) {
		return boundary, next, nil
	}

	listed := byID(open)
	allowed := wanted
	var overdue []drivers.Transaction
	for i, transaction := range next.Transactions {
		switch {
		case transaction.Overdue || !isAbove(wanted, transaction.Limit):
		case now.Sub(transaction.Since) >= maxWait:
			next.Transactions[i].Overdue = true
			overdue = append(overdue, listed[transaction.ID])
		case isAbove(allowed, transaction.Limit):
			allowed = transaction.Limit
		}
	}
	if isAbove(allowed, boundary) {
		boundary = allowed
	}
	if isAbove(wanted, boundary) {
		next.Wanted = wanted
	}
	return boundary, next, overdue
}

func byID(transactions []drivers.Transaction) map[string]drivers.Transaction {
	found := make(map[string]drivers.Transaction, len(transactions))
	for _, transaction := range transactions {
		found[transaction.ID] = transaction
	}
	return found
}

// Settle works out how far a time window may reach. It moves the position's Floor, which must be set, up to wanted, or
// less far while an open transaction could still write below that. The Floor falls only if wanted is below it.
//
// open are the transactions that the source listed just before the window's snapshot. overdue are those of them that
// have been waited for a day, and no longer are. Each is returned once.
func (p Position) Settle(wanted Point, open []drivers.Transaction, now time.Time) (next Position, overdue []drivers.Transaction) {
	if isAbove(p.Floor, &wanted) {
		p.Floor = &wanted
	}
	next.Floor, next.Waiting, overdue = p.raise(p.Floor, &wanted, open, now)
	return next, overdue
}
