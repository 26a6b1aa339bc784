package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/mysql/binlog"
)

func (l changeLog) Begin(ctx context.Context, table drivers.Query) (drivers.Session, drivers.LogSnapshot, error) {
	session, pooled, err := l.source.Begin(ctx)
	if err != nil {
		return nil, drivers.LogSnapshot{}, err
	}
	snapshot, err := l.takeSnapshot(ctx, pooled.(*conn), table)
	if err != nil {
		_ = session.Close()
		return nil, snapshot, l.source.Fault(ctx, err)
	}
	return session, snapshot, nil
}

// guardSQL has the server drop a connection that holds a lock and falls silent, so that a frozen rowmill does not stop the application.
const guardSQL = "set session wait_timeout = 2"

// takeSnapshot starts a session's transaction while a second connection, the guard, holds a lock on the table.
func (l changeLog) takeSnapshot(ctx context.Context, session *conn, table drivers.Query) (snapshot drivers.LogSnapshot, err error) {
	guard, err := l.endpoint.connectForLog(ctx)
	if err != nil {
		return snapshot, err
	}
	defer guard.Close()
	opened := l.opened.Load()
	if session.identity.server != guard.identity.server || opened != nil && opened.serverName != guard.serverName() {
		return snapshot, drivers.ErrOtherServer
	}
	name, err := l.tableName(binlog.Server{FoldsNames: guard.foldsNames()}, table)
	if err != nil {
		return snapshot, err
	}
	if err := guard.exec(ctx, guardSQL); err != nil {
		return snapshot, err
	}
	if snapshot.End, err = guard.startSnapshot(ctx, session, name); err != nil {
		return snapshot, err
	}
	snapshot.Time = time.Now().Add(guard.clockAhead)
	// The session must keep this snapshot, and take none of its own.
	session.snapshot.started = true
	return snapshot, nil
}

// startSnapshot stops the table's writers only if the snapshot's position cannot be known otherwise.
func (guard *logConn) startSnapshot(ctx context.Context, session *conn, name binlog.Name) (drivers.LogPosition, error) {
	if guard.isMariaDB() {
		if position, err := guard.snapshotWithPosition(ctx, session, name); !errors.Is(err, errXAUnderWay) {
			return position, err
		}
	}
	return guard.snapshotUnderLock(ctx, session, name)
}

// errXAUnderWay says that MariaDB's position is not to be trusted. It takes in an XA COMMIT a moment before snapshots see its rows.
var errXAUnderWay = errors.New("an XA transaction may have been committing")

const xaCommitsSQL = "show global status like 'Com_xa_commit'"

const snapshotSQL = "start transaction with consistent snapshot, read only"

// holdSQL keeps a table's definition from changing until the transaction ends. It holds up no read or write.
func holdSQL(name binlog.Name) string { return "select 1 from " + quoteName(name) + " limit 0" }

// snapshotWithPosition asks MariaDB for the position of the snapshot. The guard only keeps the table from being swapped before the session holds it.
func (guard *logConn) snapshotWithPosition(ctx context.Context, session *conn, name binlog.Name) (drivers.LogPosition, error) {
	if err := firstError(guard.batch(ctx, "start transaction", holdSQL(name))); err != nil {
		return 0, err
	}
	status, err := guard.status(ctx)
	if err != nil {
		return 0, err
	}
	// All sessions get these values through one place in the server, so another's can overwrite ours.
	const positionSQL = "show session status like 'binlog_snapshot_%'"
	for range 100 {
		results := session.batch(ctx, "rollback", xaCommitsSQL, "xa recover", snapshotSQL, holdSQL(name), xaCommitsSQL, positionSQL, positionSQL, positionSQL)
		if err := firstError(results); err != nil {
			return 0, err
		}
		commitsBefore, prepared, commitsAfter, positions := results[1].rows, results[2].rows, results[5].rows, results[6:]
		if len(prepared) > 0 || !maps.Equal(pairs(commitsBefore), pairs(commitsAfter)) {
			return 0, cmp.Or(session.exec(ctx, "rollback"), guard.exec(ctx, "rollback"), errXAUnderWay)
		}
		position := snapshotPosition(positions[0].rows)
		// Any transaction is in the log a moment before the position takes it in.
		if position >= status.end.Position() && position == snapshotPosition(positions[1].rows) && position == snapshotPosition(positions[2].rows) {
			return position, guard.exec(ctx, "rollback")
		}
		time.Sleep(10 * time.Millisecond)
	}
	return 0, drivers.Retryable(errors.New("the server's snapshots lag behind its binary log"))
}

func snapshotPosition(rows [][]string) drivers.LogPosition {
	values := pairs(rows)
	offset, _ := strconv.ParseUint(values["binlog_snapshot_position"], 10, 64)
	return binlog.Coordinates{File: values["binlog_snapshot_file"], Offset: offset}.Position()
}

// snapshotUnderLock stops the table's writers for a moment. Any position in that time is the snapshot's.
func (guard *logConn) snapshotUnderLock(ctx context.Context, session *conn, name binlog.Name) (drivers.LogPosition, error) {
	exclusive, err := guard.stopWriters(ctx, name)
	if err != nil {
		return 0, err
	}
	statements := []string{snapshotSQL, holdSQL(name)}
	if exclusive {
		// The session could not hold the table yet. If it is swapped before the session can, the log shows that.
		statements = statements[:1]
	}
	if err := firstError(session.batch(ctx, statements...)); err != nil {
		return 0, err
	}
	// An answer also shows that the lock was still held.
	status, err := guard.status(ctx)
	if err == nil {
		err = guard.exec(ctx, "unlock tables", "set session autocommit = 1")
	}
	if err == nil && exclusive {
		_, err = session.texts(ctx, holdSQL(name))
	}
	return status.end.Position(), err
}

// stopWriters locks a table. A wait for a read lock holds nobody up, but writers that overlap
// without a pause never let it in. Only then does it ask for an exclusive one, behind which they queue.
func (guard *logConn) stopWriters(ctx context.Context, name binlog.Name) (exclusive bool, err error) {
	// Without autocommit InnoDB locks the table too, and so waits for a prepared XA transaction whose session has ended.
	err = guard.exec(ctx, "set session autocommit = 0, session innodb_lock_wait_timeout = 1", "lock tables "+quoteName(name)+" read")
	if isRefusal(err, errDatabaseDenied) {
		// MariaDB needs the lock only while there are XA transactions.
		return false, drivers.Retryable(guard.lacksLock(name.Schema))
	}
	if !isRefusal(err, errLockTimeout) {
		return false, err
	}
	// It would not get past a session that has been at one statement, or idle, for all that time.
	blockers, _ := guard.lockHolders(ctx, name, lockWaitSeconds)
	if blockers == "" {
		err = guard.exec(ctx, "rollback", "set session transaction read write", "set session lock_wait_timeout = 1", "lock tables "+quoteName(name)+" write")
		if !isRefusal(err) {
			return true, err
		}
		if blockers, err = guard.lockHolders(ctx, name, 0); isRefusal(err, errTableDenied) {
			blockers = "a session that cannot be named without SELECT on performance_schema.metadata_locks and performance_schema.threads"
		} else if blockers == "" {
			blockers = "a prepared XA transaction, or a session that performance_schema does not show"
		}
	}
	return false, drivers.Retryable(fmt.Errorf("%s must be locked for a moment to begin its load, but is in use by %s", name, blockers))
}

// lockHolders names the sessions that hold a lock on a table, and have been in their present state for some seconds.
func (guard *logConn) lockHolders(ctx context.Context, name binlog.Name, seconds int) (string, error) {
	rows, err := guard.texts(ctx, fmt.Sprintf(`select distinct t.processlist_id, t.processlist_user, t.processlist_host, t.processlist_time
from performance_schema.metadata_locks l join performance_schema.threads t on t.thread_id = l.owner_thread_id
where l.object_type = 'TABLE' and l.object_schema = %s and l.object_name = %s and l.lock_status = 'GRANTED' and t.processlist_time >= %d
order by t.processlist_time desc limit 3`, literal(name.Schema), literal(name.Table), seconds))
	var holders []string
	for _, row := range rows {
		holders = append(holders, fmt.Sprintf("connection %s of %s@%s", row[0], row[1], row[2]))
	}
	return strings.Join(holders, ", "), err
}
