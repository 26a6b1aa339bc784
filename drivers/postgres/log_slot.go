package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
)

// slotPatience is how long the making of a slot waits for the transactions that are open.
const slotPatience = 10 * time.Second

// sessionSQL names the holder of a lock l. A prepared transaction has no process.
const sessionSQL = `coalesce('process ' || l.pid || coalesce(
  (select ' of the role "' || usename || '"' from pg_catalog.pg_stat_activity a where a.pid = l.pid), ''), 'a prepared transaction (see pg_prepared_xacts)')`

const slotBlockerSQL = `
select pg_catalog.to_json(` + sessionSQL + `)
from pg_catalog.pg_locks l join pg_catalog.pg_locks waiting using (transactionid)
where l.granted and waiting.pid = $1::int and not waiting.granted`

// createSlot returns the position from which the new slot can be read. If it fails, Postgres drops what there is of the slot.
func (l *openLog) createSlot(ctx context.Context) (position drivers.LogPosition, err error) {
	watcher, err := l.connectControl(ctx)
	if err != nil {
		return 0, err
	}
	defer watcher.Close()
	// Postgres waits for each open transaction in turn, so the limit is on the whole statement.
	if err := l.control.exec(ctx, fmt.Sprintf("set lock_timeout = 0; set statement_timeout = %d", slotPatience.Milliseconds())); err != nil {
		return 0, err
	}
	process := strconv.Itoa(int(l.control.pg.PID()))
	watching, stop := context.WithCancel(ctx)
	blocker := make(chan string)
	go func() {
		var last string
		_, _ = poll(watching, slotPatience, func() (bool, error) {
			session, err := ask[string](watching, watcher, slotBlockerSQL, process)
			last = cmp.Or(session, last)
			return false, err
		})
		blocker <- last
	}()
	position, err = ask[drivers.LogPosition](ctx, l.control,
		`select pg_catalog.to_json(lsn - '0/0') from pg_catalog.pg_create_logical_replication_slot($1, 'pgoutput')`, l.slot)
	stop()
	session := <-blocker
	const queryCanceled = "57014"
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == queryCanceled && session != "" {
		return 0, drivers.Retryable(fmt.Errorf("the replication slot cannot be made while the transaction of %s stays open; rowmill tries again", session))
	}
	if err != nil {
		return 0, fmt.Errorf("making the replication slot: %w", err)
	}
	return position, l.control.exec(ctx, controlSettings)
}

// freeSlot ends the session that has a slot, which is one that a process left behind when it died or froze.
func (c control) freeSlot(ctx context.Context, slot string) error {
	var holder int
	free, err := poll(ctx, slotPatience, func() (_ bool, err error) {
		holder, err = ask[int](ctx, c, `select pg_catalog.to_json(active_pid)
			from pg_catalog.pg_replication_slots, pg_catalog.pg_terminate_backend(active_pid) where slot_name = $1`, slot)
		return holder == 0, err
	})
	if err == nil && !free {
		return drivers.Retryable(fmt.Errorf("the replication slot %s is in use by process %d", slot, holder))
	}
	return err
}

func (c control) dropSlot(ctx context.Context, slot string) error {
	if err := c.freeSlot(ctx, slot); err != nil {
		return err
	}
	return c.exec(ctx, `select pg_catalog.pg_drop_replication_slot(slot_name) from pg_catalog.pg_replication_slots where slot_name = `+literal(slot))
}

// slotFault takes a slot that was dropped, invalidated or taken since it was looked at to be worth another attempt, since Open then deals with that.
func (l *changeLog) slotFault(ctx context.Context, err error) error {
	const undefinedObject, duplicateObject, wrongState, inUse = "42704", "42710", "55000", "55006"
	refusal, isRefusal := errors.AsType[*pgconn.PgError](err)
	if isRefusal && slices.Contains([]string{undefinedObject, duplicateObject, wrongState, inUse}, refusal.Code) {
		err = drivers.Retryable(err)
	}
	return l.source.Fault(ctx, err)
}

// logEnd is how far the log has been written.
type logEnd struct {
	End, Flushed drivers.LogPosition
	Retained     int64
	NextID       uint64
}

const logEndSQL = `
select pg_catalog.json_build_object('End', lsn - '0/0', 'Flushed', pg_catalog.pg_current_wal_flush_lsn() - '0/0',
  'Retained', (select lsn - restart_lsn from pg_catalog.pg_replication_slots where slot_name = $1),
  'NextID', pg_catalog.txid_snapshot_xmax(pg_catalog.txid_current_snapshot()))
from pg_catalog.pg_current_wal_insert_lsn() lsn`

// flushPatience is how long the end of the log is given to reach the disk by itself.
const flushPatience = 10 * time.Millisecond

// end returns the end of the log, and sees to it that a reader gets there. A reader is sent only what is on disk,
// and what no commit follows may wait in memory for many seconds. An empty transaction's commit then takes it along.
func (c control) end(ctx context.Context, slot string) (logEnd, error) {
	end, err := ask[logEnd](ctx, c, logEndSQL, slot)
	if err != nil || end.Flushed >= end.End {
		return end, err
	}
	flushed, err := poll(ctx, flushPatience, func() (bool, error) {
		now, err := ask[logEnd](ctx, c, logEndSQL, slot)
		return now.Flushed >= end.End, err
	})
	if err != nil || flushed {
		return end, err
	}
	return end, c.exec(ctx, `select pg_catalog.pg_current_xact_id()`)
}
