package refresh

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
)

const (
	// blockerPoll is shorter than any wait for a lock, so that each wait is seen before it times out.
	blockerPoll = 400 * time.Millisecond
	// pollsBeforeWarning is how many polls in a row must find the connection blocked before a warning is logged. Only a
	// hook waits that long.
	pollsBeforeWarning = 8
)

// blockerWatch finds out who holds the lock that a connection waits for. Once the wait
// has timed out Postgres no longer knows, so it is asked meanwhile, on another connection.
type blockerWatch struct {
	last    atomic.Pointer[string]
	stopped chan struct{}
}

func watchBlockers(ctx context.Context, pool *pgxpool.Pool, process int32, log *slog.Logger) *blockerWatch {
	w := &blockerWatch{stopped: make(chan struct{})}
	go func() {
		for polls := 0; w.pause(); {
			blocker := findBlocker(ctx, pool, process)
			if blocker == "" {
				polls = 0
				continue
			}
			w.last.Store(&blocker)
			polls++
			if polls == pollsBeforeWarning {
				log.Warn("waiting for a lock in the warehouse", "blocked_by", blocker)
			}
		}
	}()
	return w
}

// pause waits until the next poll is due. It reports false if the watch was stopped first.
func (w *blockerWatch) pause() bool {
	select {
	case <-w.stopped:
		return false
	case <-time.After(blockerPoll):
		return true
	}
}

func (w *blockerWatch) stop() { close(w.stopped) }

// blocker describes the session that last blocked the connection, for an error message.
func (w *blockerWatch) blocker() string {
	if w == nil || w.last.Load() == nil {
		return "another session"
	}
	return *w.last.Load()
}

// findBlocker describes the session that blocks the Postgres backend with this process id, or returns "" if none does.
// If several block it, one that is not itself blocked is preferred.
func findBlocker(ctx context.Context, pool *pgxpool.Pool, process int32) string {
	ctx, cancel := txn.Afterwards(ctx)
	defer cancel()
	var session string
	// The name only improves a message, so an error is ignored.
	_ = pool.QueryRow(ctx, `select `+table.SessionSQL+`
		from pg_stat_activity a
		where a.pid in (select unnest(pg_blocking_pids(pid)) from pg_stat_get_activity($1) where wait_event_type = 'Lock')
		order by cardinality(pg_blocking_pids(a.pid)), a.pid limit 1`, process).Scan(&session)
	return session
}
