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
