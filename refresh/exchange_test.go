package refresh_test

import (
	"fmt"
	"testing"
)

// A comparison writes changed rows while it is still reading. The table is larger than the comparison's window, and spans many pages.
func TestManyChangedRowsAreWrittenOnceAndRevertedExactly(t *testing.T) {
	for name, c := range map[string]struct{ note, warehouse string }{
		"narrow rows":                {note: "'n' || i"},
		"rows that become very wide": {note: "repeat('w', case when i between 12000 and 14000 then 9000 else 1 end)"},
		"unique values that move":    {note: "'n' || i", warehouse: "create unique index on s.d (rank)"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMill(t)
			m.engine.Limits.ManyRows = 300
			m.source.Exec(`create table t (id int primary key, rank int); insert into t select i, i from generate_series(1, 20000) i`)
			m.define(replace, `query = "select * from t order by id"`, `primary_key = "id"`)
			m.refresh()
			// In the warehouse, this column comes after the batch's.
			m.source.Exec(fmt.Sprintf(`alter table t add note text; update t set note = %s from (select id i from t) n where i = id`, c.note))
			m.refresh()
			if c.warehouse != "" {
				m.warehouse.Exec(c.warehouse)
			}
			const digest = `select count(*), sum(hashtext(d::text)) from s.d`
			before := m.warehouse.Rows(digest)

			m.source.Exec(`delete from t where id % 10 = 0; update t set rank = rank + 2 where id % 2 = 1; insert into t values (20001, 0, null)`)
			batch := m.refreshes(1, 10000, 2000)
			if report := m.verify(); report.Differs() {
				t.Fatalf("the table differs from its source: %+v", report)
			}
			m.has(fmt.Sprintf(`select count(*) from s.d where _rowmill_batch = %d`, batch), "10001")
			m.reverts(batch)
			m.has(digest, before...)
		})
	}
}

func TestARefreshThatFailsAfterWritingChangedRowsChangesNothing(t *testing.T) {
	m := newMill(t)
	m.engine.Limits.ManyRows = 10
	m.source.Exec(`create table t (id int, v int); insert into t select i, 0 from generate_series(1, 1000) i`)
	m.define(replace, `query = "select * from t order by id, v"`, `primary_key = "id"`, `max_shrink = "20%"`)
	m.refresh()
	m.source.Exec(`update t set v = 1; insert into t values (500, 2)`)
	m.fails("primary_key must be unique")
	m.source.Exec(`delete from t where v = 2 or id > 700`)
	m.fails("would leave 700 of 1000 rows")
	m.has(`select count(*), sum(v) from s.d`, "1000|0")
}
