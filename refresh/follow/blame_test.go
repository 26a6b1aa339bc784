package follow_test

import (
	"context"
	"strings"
	"testing"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh"
)

// interruptedChangeLog is a real log that calls a function whenever a comparison has taken its snapshot.
type interruptedChangeLog struct {
	drivers.ChangeLog
	interrupt func()
}

func (l interruptedChangeLog) Begin(ctx context.Context, table drivers.Query) (drivers.Session, drivers.LogSnapshot, error) {
	defer l.interrupt()
	return l.ChangeLog.Begin(ctx, table)
}

func TestAWarehouseThatFailsAsAComparisonBeginsIsBlamedAndTriedAgain(t *testing.T) {
	t.Parallel()
	m := newMillOf(t, `dataset.links = { source = "s", table = "links", strategy = "replace", follow = true }`, 0)
	m.source.Exec(`create table links (item int primary key)`)
	m.refreshAll()
	m.follower.ChangeLog = interruptedChangeLog{m.follower.ChangeLog, func() {
		m.warehouse.Exec(`select pg_terminate_backend(pid, 60000) from pg_locks
			where locktype = 'advisory' and classid::bigint << 32 | objid::bigint = rowmill.lock_key('links')
			  and database = (select oid from pg_database where datname = current_database())`)
	}}
	err := m.run(m.members[0], refresh.KindFull)
	if !drivers.IsRetryable(err) || !strings.HasPrefix(err.Error(), "warehouse: ") {
		t.Errorf("got %v, want a retryable error of the warehouse", err)
	}
}

// droppedChangeLog is a real log that calls a function once it has been opened.
type droppedChangeLog struct {
	drivers.ChangeLog
	drop func(name string)
}

func (l droppedChangeLog) Open(ctx context.Context, name string, from drivers.Checkpoint) (drivers.Log, drivers.LogStart, error) {
	defer l.drop(name)
	return l.ChangeLog.Open(ctx, name, from)
}

func TestASlotThatIsDroppedBeforeItIsReadIsWorthAnotherAttempt(t *testing.T) {
	t.Parallel()
	m := newMillOf(t, `dataset.links = { source = "s", table = "links", strategy = "replace", follow = true }`, 0)
	m.source.Exec(`create table links (item int primary key)`)
	log := m.follower.ChangeLog
	m.follower.ChangeLog = droppedChangeLog{log, func(name string) { m.source.Exec(`select pg_drop_replication_slot('` + name + `')`) }}
	err := m.run(m.members[0], refresh.KindRefresh)
	if !drivers.IsRetryable(err) || !strings.HasPrefix(err.Error(), `source "s": `) {
		t.Errorf("got %v, want a retryable error of the source", err)
	}
	m.follower.ChangeLog = log
	m.refreshAll()
}
