package follow_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/refresh"
)

// The table visits has no primary key, so a change that arrives twice shows in it.
const (
	overlapDatasets = `
dataset.items  = { source = "s", table = "items", strategy = "replace", follow = true }
dataset.events = { source = "s", table = "events", strategy = "replace", follow = true }
dataset.visits = { source = "s", table = "visits", strategy = "replace", follow = true }`
	overlapSchema = `create table items (id int primary key, name int, body text); alter table items alter body set storage external;
		create table visits (n int); alter table visits replica identity full;
		create table events (id int primary key) partition by range (id);
		create table early_events partition of events for values from (0) to (100);
		create table late_events (id int primary key);
		create table unfollowed (n int)`
)

// Postgres writes a transaction to disk once it outgrows logical_decoding_work_mem.
func TestLargeTransactionsThatOverlapArriveWhole(t *testing.T) {
	t.Parallel()
	for _, engine := range []testserver.Engine{testserver.EnginePostgres, testserver.EnginePostgres18} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			settings := testserver.LogicalSettings()
			settings["logical_decoding_work_mem"] = "64kB"
			// These transactions stay open, which would keep other tests from making a slot on a shared server.
			m := newMillOn(t, testserver.Dedicated(t, engine, settings).Database(t), overlapDatasets, 0)
			m.source.Exec(overlapSchema)
			m.refreshAll()

			m.interleave(*seeds)
			if spilled := m.source.Rows(`select spill_txns > 0 from pg_stat_replication_slots`); spilled[0] != "t" {
				t.Error("no transaction outgrew the server's memory")
			}
			m.rollBackASavepointDuringWhichAPartitionWasAttached()
			m.rollBackASavepointThatWasReadPast()
			m.want(`select dataset, reason from rowmill.batches where kind <> 'follow' and reason <> 'it began to follow the log'`, nil)
		})
	}
}

// session returns a function that runs statements on a connection of its own to the source.
func (m *mill) session() func(format string, args ...any) {
	conn, err := pgconn.Connect(m.t.Context(), m.source.URL)
	m.must(err)
	m.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return func(format string, args ...any) {
		m.t.Helper()
		m.must(conn.Exec(m.t.Context(), fmt.Sprintf(format, args...)).Close())
	}
}

// catchUpOnBacklog makes the log long enough to be read with one query, reads it, and compares the tables.
func (m *mill) catchUpOnBacklog() {
	m.t.Helper()
	m.source.Exec(`select pg_logical_emit_message(true, 'padding', repeat('x', 5000000))`)
	m.must(m.run(m.members[0], refresh.KindRefresh))
	for _, query := range []string{`select id, name, md5(body) from %s.items order by id`, `select n, count(*) from %s.visits group by n order by n`, `select id from %s.events order by id`} {
		m.want(fmt.Sprintf(query, "s"), m.source.Rows(fmt.Sprintf(query, "public")))
	}
}

// With the option "streaming", Postgres would send this savepoint's rows, and not say that it was rolled back.
func (m *mill) rollBackASavepointThatWasReadPast() {
	run := m.session()
	run(`begin; insert into visits values (0); savepoint a; insert into visits select generate_series(1, 10000)`)
	m.catchUpOnBacklog()
	run(`insert into visits values (-1); rollback to a; insert into visits values (-2); commit`)
	m.catchUpOnBacklog()
}

// With the option "streaming", Postgres would leave out the row of the new partition.
func (m *mill) rollBackASavepointDuringWhichAPartitionWasAttached() {
	run := m.session()
	run(`begin; insert into visits values (0); savepoint a; insert into unfollowed values (0)`)
	m.source.Exec(`alter table events attach partition late_events for values from (100) to (200)`)
	m.catchUpOnBacklog()
	run(`insert into unfollowed select generate_series(1, 3000); rollback to a; insert into events values (1), (101); commit`)
	m.catchUpOnBacklog()
}

// interleave has three sessions take turns, each on its own rows, and catches up while their transactions are open.
func (m *mill) interleave(catchUps int) {
	const rowsEach, stepsPerCatchUp = 1000, 80
	random := rand.New(rand.NewPCG(uint64(catchUps), 3))
	sessions := []func(string, ...any){m.session(), m.session(), m.session()}
	savepoints := make([]int, len(sessions))
	for _, run := range sessions {
		run(`begin`)
	}
	for step := 1; step <= catchUps*stepsPerCatchUp; step++ {
		i := random.IntN(len(sessions))
		run := sessions[i]
		from := i*rowsEach + random.IntN(rowsEach/2)
		to := from + random.IntN(rowsEach/2)
		switch choice := random.IntN(12); {
		case choice == 0:
			run(`commit and chain`)
			savepoints[i] = 0
		case choice <= 2:
			savepoints[i]++
			run(`savepoint s%d`, savepoints[i])
		case choice <= 4 && savepoints[i] > 0:
			run(`release s%d`, savepoints[i])
			savepoints[i]--
		case choice == 5:
			run(`delete from items where id between %d and %d`, from, to)
		case choice == 6:
			run(`update items set body = repeat(id || '/%d', 1000) where id between %d and %d and mod(id, 20) = 0`, step, from, to)
		case choice <= 8:
			run(`insert into visits select generate_series(%d, %d)`, from, to)
		default:
			run(`insert into items select generate_series(%d, %d), %d on conflict (id) do update set name = excluded.name`, from, to, step)
		}
		if step%stepsPerCatchUp == 0 {
			m.catchUpOnBacklog()
		}
	}
	for _, run := range sessions {
		run(`commit`)
	}
	m.catchUpOnBacklog()
}
