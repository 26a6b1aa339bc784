package feed

import (
	"context"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/spec"
)

// Sessions are a unit's sessions, one for each source, so that the datasets on a source read one snapshot of it.
// The zero Sessions is ready.
type Sessions struct{ bySource map[sessionKey]*Session }

type sessionKey struct{ source, followed string }

// LogSource is the source of a followed dataset. Each of its sessions reads a snapshot whose position in the log is
// known.
type LogSource interface {
	// SharesSession reports whether the unit's datasets on this source can share one session. If not, each has its own.
	SharesSession() bool
}

// Join returns the session at a dataset's source. Every dataset must join before any of them reads. A shared session
// has the longest of its datasets' idle timeouts.
func (all *Sessions) Join(ctx context.Context, d *spec.Dataset, source drivers.Source, watch Watch) *Session {
	key := sessionKey{source: d.Source}
	if log, isLog := source.(LogSource); isLog && !log.SharesSession() {
		key.followed = d.Name
	}
	s := all.bySource[key]
	if s == nil {
		s = &Session{name: d.Source, source: source, idleLimit: d.IdleTimeout}
		s.ctx, s.cancel = context.WithCancelCause(ctx)
		if all.bySource == nil {
			all.bySource = map[sessionKey]*Session{}
		}
		all.bySource[key] = s
	}
	if s.session != nil {
		return s
	}
	s.watch = max(s.watch, watch)
	if d.IdleTimeout == 0 || s.idleLimit != 0 && d.IdleTimeout > s.idleLimit {
		s.idleLimit = d.IdleTimeout
	}
	return s
}

// Close ends every session. A dataset that joins afterwards gets a new one.
func (all *Sessions) Close() {
	for _, s := range all.bySource {
		s.close()
	}
	all.bySource = nil
}

// Leave ends the session that a dataset has to itself, once it has read all its rows, so that another can have its connection.
func (all *Sessions) Leave(d *spec.Dataset) {
	key := sessionKey{d.Source, d.Name}
	if s := all.bySource[key]; s != nil {
		s.close()
		delete(all.bySource, key)
	}
}

// Watch says whether a feed must know of the source's open transactions, whose rows may commit late, and how long it waits for them to end.
type Watch time.Duration

// The values of Watch.
const (
	WatchNone Watch = 0
	// WatchBriefly is for a cursor on a key, where an open transaction only keeps keys unsettled for longer. Most
	// transactions end within this time, and then need not be remembered.
	WatchBriefly = Watch(20 * time.Millisecond)
	// WatchPatiently is for time windows, which cannot advance past an open transaction.
	WatchPatiently = Watch(time.Second)
)

func (w Watch) list(ctx context.Context, source drivers.Source) ([]drivers.Transaction, error) {
	lister, ok := source.(drivers.TransactionLister)
	if !ok || w == WatchNone {
		return nil, nil
	}
	return lister.OpenTransactions(ctx, time.Duration(w))
}
