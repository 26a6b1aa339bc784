package refresh_test

import (
	"fmt"
	"testing"
)

// The old rows fill several buffers, and one of them is larger than a buffer.
func TestAnUpsertOfManyRowsIsRevertedExactly(t *testing.T) {
	for name, line := range map[string]string{"alone": "", "as a tenant": `constants = { tenant = "it's" }`} {
		t.Run(name, func(t *testing.T) {
			m := newMill(t)
			m.engine.Limits.ManyRows = 2
			m.source.Exec(`create table t (id int primary key, ts timestamp, note text);
				insert into t select i, '2024-01-01', nullif(repeat('n', case i when 7 then 2000000 else i % 1000 end), '') from generate_series(1, 3000) i`)
			m.define(fromTable, upsert, byTime, line)
			m.refresh()
			const digest = `select count(*), sum(hashtext(d::text)) from s.d`
			loaded := m.warehouse.Rows(digest)

			m.source.Exec(`insert into t values (3001, '2024-01-02'), (3002, '2024-01-02')`)
			onlyNew := m.refreshes(2, 0, 0)
			before := m.warehouse.Rows(digest)
			m.source.Exec(`update t set ts = '2024-01-03', note = 'changed' where id % 3 > 0; insert into t values (0, '2024-01-03')`)
			changed := m.refreshes(1, 2002, 0)
			m.has(`select count(*) from s.d where note = 'changed'`, "2002")

			m.reverts(changed)
			m.has(digest, before...)
			m.reverts(onlyNew)
			m.has(digest, loaded...)
		})
	}
}

func TestAnUpsertKeepsTheLatestOfRowsWhoseKeysAreEqual(t *testing.T) {
	for name, c := range map[string]struct{ kind, first, second string }{
		"an integer":             {"int", "1", "1"},
		"text":                   {"text", "'a'", "'a'"},
		"a uuid":                 {"uuid", "md5('a')::uuid", "md5('a')::uuid"},
		"zeros of either sign":   {"float8", "'0'", "'-0'"},
		"intervals of two units": {"interval", "'1 day'", "'24 hours'"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMill(t)
			m.source.Exec(fmt.Sprintf(`create table t (id %s, ts timestamp, v text); insert into t values (%s, '2024-01-01', 'old')`, c.kind, c.first))
			m.define(fromTable, upsert, byTime, idIsKey)
			m.refresh()
			m.source.Exec(fmt.Sprintf(`truncate t; insert into t values (%s, '2024-01-03', 'latest'), (%s, '2024-01-02', 'older')`, c.first, c.second))
			m.refreshes(0, 1, 0)
			m.has(`select v from s.d`, "latest")
		})
	}
}

func TestAnUpdatedRowTakesTheNewSpellingOfItsKey(t *testing.T) {
	const ignoresCase = `create schema s; create collation s.any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		create table s.d (id text collate s.any_case primary key, ts timestamp)`
	for name, c := range map[string]struct{ kind, before, after, adopted string }{
		"a numeric":                  {kind: "numeric", before: "1.0", after: "1.00"},
		"an interval":                {kind: "interval", before: "1 day", after: "24:00:00"},
		"a column that ignores case": {"text", "ann", "Ann", ignoresCase},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMill(t)
			m.source.Exec(fmt.Sprintf(`create table t (id %s primary key, ts timestamp); insert into t values ('%s', '2024-01-01')`, c.kind, c.before))
			m.warehouse.Exec(c.adopted + "; select")
			m.define(fromTable, upsert, byTime, fmt.Sprintf("adopt = %t", c.adopted != ""))
			m.refresh()
			m.source.Exec(fmt.Sprintf(`update t set id = '%s', ts = '2024-01-02'`, c.after))
			changed := m.refreshes(0, 1, 0)
			m.has(`select id::text from s.d`, c.after)
			m.reverts(changed)
			m.has(`select id::text from s.d`, c.before)
		})
	}
}
