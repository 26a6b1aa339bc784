package warehouse

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/table"
)

// longWait is longer than txn.LockTimeout, since a refresh that gives up on a lock names the holder itself.
const longWait = 3 * time.Second

// WatchLockWaits calls tell once for each session that keeps a connection of this process waiting for a lock, until stop is called.
// It knows the process's connections by their application_name. It needs no privilege and no schema, so it also sees a migration wait.
func WatchLockWaits(ctx context.Context, pool *pgxpool.Pool, tell func(session string)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		told := map[string]bool{}
		for drivers.Sleep(ctx, longWait/2) {
			for _, session := range longBlockers(ctx, pool) {
				if !told[session] {
					told[session] = true
					tell(session)
				}
			}
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}

// longBlockers names the sessions of other processes for which this one has waited for longWait.
func longBlockers(ctx context.Context, pool *pgxpool.Pool) []string {
	rows, _ := pool.Query(ctx, `select distinct `+table.SessionSQL+`
		from pg_stat_activity own, unnest(pg_blocking_pids(own.pid)) blocker, pg_stat_activity a
		where own.application_name = current_setting('application_name') and own.wait_event_type = 'Lock'
		  and own.pid in (select pid from pg_locks where waitstart < now() - $1::interval)
		  and a.pid = blocker and a.application_name <> own.application_name`, longWait)
	// The names only explain a wait, so an error is as good as no answer.
	sessions, _ := pgx.CollectRows(rows, pgx.RowTo[string])
	return sessions
}
