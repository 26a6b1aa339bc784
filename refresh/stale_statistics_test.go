package refresh_test

import (
	"fmt"
	"testing"
)

// tooManyScansSQL returns a row if the transaction has read the rows of a temporary table more than 20 times over.
const tooManyScansSQL = `select relname, seq_tup_read from pg_stat_xact_all_tables where schemaname like 'pg_temp%' and seq_tup_read > 20 * n_tup_ins`

// manyRows are enough for a first load to gather statistics.
const manyRows = createT + `insert into t select i, timestamp '2026-01-01' + i * interval '1 minute', 'old' from generate_series(1, 5000) i;`

func TestARevertDoesNotScanTheKeptRowsForEachRowOfItsBatch(t *testing.T) {
	m := newMill(t)
	m.source.Exec(manyRows)
	m.define(fromTable, upsert, byTime)
	m.refresh()
	m.source.Exec("update t set v = 'new', ts = '2026-03-01' where id <= 400")
	batch := m.refreshes(0, 400, 0)
	m.warehouse.Exec(`create table scans (name text, rows bigint);
		create function note_scans() returns trigger language plpgsql as $$ begin insert into scans ` + tooManyScansSQL + `; return null; end $$;
		create trigger note_scans after delete on s.d execute function note_scans()`)
	m.reverts(batch)
	m.has("select distinct v from s.d", "old")
	m.has("table scans")
}

func TestATenantThatTheStatisticsLackIsWrittenInLinearTime(t *testing.T) {
	const partitioned = `create schema s; create table s.d (tenant text, id int, ts timestamp, v text) partition by %s;
		create table s.rest partition of s.d default;`
	for name, c := range map[string]struct{ strategy, adopted string }{
		"upsert":                          {strategy: "upsert"},
		"history":                         {strategy: "history"},
		"upsert, partitioned by tenant":   {"upsert", fmt.Sprintf(partitioned, "list (tenant)")},
		"history, partitioned by its key": {"history", fmt.Sprintf(partitioned, "range (id)")},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMill(t)
			m.source.Exec(manyRows + "create table u (like t including all); insert into u select * from t where id <= 400")
			m.warehouse.Exec(c.adopted + "select")
			tenant := func(name, table string) string {
				return fmt.Sprintf("[dataset.%s]\ntable = %q\nconstants.tenant = %[1]q\ninto = 's.d'\nstrategy = %[3]q\nkey = 'ts'\nchecks.scans = %[4]q\nadopt = %[5]t\n",
					name, table, c.strategy, tooManyScansSQL, c.adopted != "")
			}
			m.configure(tenant("large", "t") + tenant("d", "u"))
			m.refreshOf("large")
			m.warehouse.Exec("analyze s.d")
			m.refreshes(400, 0, 0)
			m.source.Exec("update u set v = 'new', ts = '2026-03-01' where id <= 300")
			m.refreshes(0, 300, 0)
			m.source.Exec("alter table u add extra int default 1")
			m.refreshes(0, 0, 0)
			m.has("select tenant, count(*) from s.d where v = 'new' and extra = 1 group by 1", "d|300")
		})
	}
}
