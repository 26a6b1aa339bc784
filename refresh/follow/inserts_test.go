package follow_test

import (
	"context"
	"testing"

	"github.com/rowmill/rowmill/drivers"
)

// beforeSnapshot is a real log that calls a function just before a load takes its snapshot.
type beforeSnapshot struct {
	drivers.ChangeLog
	call func()
}

func (l beforeSnapshot) Begin(ctx context.Context, table drivers.Query) (drivers.Session, drivers.LogSnapshot, error) {
	l.call()
	return l.ChangeLog.Begin(ctx, table)
}

func TestInsertsThatALoadSawAreNotCopiedAgain(t *testing.T) {
	t.Parallel()
	m := newMillOf(t, `dataset.visits = { source = "s", table = "visits", strategy = "replace", follow = true }`, 0)
	m.source.Exec(`create table visits (n int); alter table visits replica identity full`)
	m.follower.ChangeLog = beforeSnapshot{m.follower.ChangeLog, func() { m.source.Exec(`insert into visits values (1)`) }}
	m.refreshAll()
	m.source.Exec(`insert into visits values (2)`)
	m.refreshAll()
	m.want(`select n from s.visits order by n`, []string{"1", "2"})
}

func TestInsertsAloneAreConvertedAndCounted(t *testing.T) {
	t.Parallel()
	m := newMillOf(t, `[dataset.items]
		source = "s"
		table = "items"
		strategy = "replace"
		follow = true
		constants = { shop = "north" }
		columns.secret.skip = true
		columns.amount.type = "integer"`, 0)
	m.source.Exec(`create table items (id int primary key, secret text, amount text, name text)`)
	m.refreshAll()
	m.source.Exec(`insert into items select n, 'hidden', 2 * n, md5(n::text) from generate_series(1, 10000) n`)
	m.refreshAll()
	m.want(`select shop, count(*), count(*) filter (where amount = 2 * id and name = md5(id::text)) from s.items group by shop`, []string{"north|10000|10000"})
	m.want(`select rows_read, rows_inserted from rowmill.batches where kind = 'follow'`, []string{"10000|10000"})
}

func TestARowThatIsRejectedAmongInsertsIsCountedUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	m := newMillOf(t, `dataset.items = { source = "s", table = "items", strategy = "replace", follow = true, on_bad_value = "reject", columns.amount.type = "integer" }`, 0)
	m.source.Exec(`create table items (id int primary key, amount text)`)
	m.refreshAll()
	const standing = `select coalesce(state -> 'rejects' ->> 'count', '0') from rowmill.dataset_state`
	m.source.Exec(`insert into items values (1, '1'), (2, 'two')`)
	m.refreshAll()
	m.want(`select id from s.items`, []string{"1"})
	m.want(standing, []string{"1"})
	m.source.Exec(`delete from items where id = 2`)
	m.refreshAll()
	m.want(standing, []string{"0"})
}
