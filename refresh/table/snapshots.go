package table

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
)

// A change of type rewrites the table, and a transaction whose snapshot is older than the
// rewrite then sees it as empty. So the rewrite first waits up to snapshotWait for such transactions.
const (
	snapshotWait = 10 * time.Second
	snapshotPoll = 50 * time.Millisecond
)

// BlockedError means that another session of the warehouse stands in the way. Another attempt may find it gone.
type BlockedError struct {
	// Session names it, as in `process 4711 (role "analyst", application "psql")`.
	Session string
	// Err is what could not be done.
	Err error
}

func (e *BlockedError) Error() string { return fmt.Sprintf("blocked by %s: %v", e.Session, e.Err) }
func (e *BlockedError) Unwrap() error { return e.Err }

// Blocker is the Session.
func (e *BlockedError) Blocker() string { return e.Session }

// SessionSQL names the session a of pg_stat_activity for a BlockedError.
// The view rowmill.job reads the process id from the start of it.
const SessionSQL = `format('process %s (role "%s"%s)', a.pid, a.usename, ', application "' || nullif(a.application_name, '') || '"')`

// reader is a transaction that has a snapshot.
type reader struct{ Transaction, Session string }

// awaitOlderSnapshots returns once the transactions that had a snapshot when it was called have ended. It then
// goes on waiting, for as long as its time lasts, for a moment at which no other transaction has one either.
func (t *Table) awaitOlderSnapshots(ctx context.Context) error {
	deadline := time.Now().Add(snapshotWait)
	older, err := t.readers(ctx)
	for now := older; err == nil && len(now) > 0 && time.Now().Before(deadline); {
		if !drivers.Sleep(ctx, snapshotPoll) {
			return ctx.Err()
		}
		now, err = t.readers(ctx)
		older = slices.DeleteFunc(older, func(r reader) bool { return !slices.Contains(now, r) })
	}
	if err != nil || len(older) == 0 {
		return err
	}
	return &BlockedError{older[0].Session, fmt.Errorf("its transaction would see %s as empty once a column's type has been changed", t.Name)}
}

// readers lists the other transactions in this database that have a snapshot. It leaves out rowmill's own, which guard themselves.
func (t *Table) readers(ctx context.Context) ([]reader, error) {
	if err := script(ctx, t.conn, "select pg_stat_clear_snapshot()"); err != nil {
		return nil, err
	}
	found, _ := t.conn.Query(ctx, `select l.virtualxid, `+SessionSQL+`
		from pg_stat_activity a join pg_locks l on l.pid = a.pid and l.virtualxid = l.virtualtransaction
		where a.datname = current_database() and a.pid <> pg_backend_pid() and a.backend_xmin is not null
		  and a.usesysid is not null and a.application_name not like 'rowmill%'
		  and not exists (select from pg_replication_slots where active_pid = a.pid)`)
	return pgx.CollectRows(found, pgx.RowToStructByPos[reader])
}
