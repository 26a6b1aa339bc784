package refresh_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/refresh"
	"github.com/rowmill/rowmill/sql"
)

const hundredRows = createT + "insert into t select i, '2026-01-01', 'v' || i from generate_series(1, 100) i;"

// byVersions loads "d" from the table t, as if that were large, and makes sure that the next refresh reads none of it.
func (m *mill) byVersions(create string, lines ...string) {
	m.t.Helper()
	m.loadAsLarge(create, lines...)
	m.reads(0, 0, 0, 0)
}

func (m *mill) loadAsLarge(create string, lines ...string) {
	m.t.Helper()
	m.source.Exec(create)
	if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, "strategy") }) {
		lines = append(lines, replace)
	}
	m.define(append(lines, fromTable)...)
	m.refresh()
}

// reads makes a refresh that must read and write so many rows, and leave the table equal to its source.
func (m *mill) reads(read, inserted, updated, deleted int64) int64 {
	m.t.Helper()
	o := m.refresh()
	m.counted(o, inserted, updated, deleted)
	if o.Read != read || o.ComparedAll && read == 0 {
		m.t.Fatalf("read %d rows, and compared all: %t; want %d", o.Read, o.ComparedAll, read)
	}
	if report := m.verify(); report.Differs() {
		m.t.Fatalf("the table differs from its source: %+v", report)
	}
	return o.Batch
}

// runCase runs a test on an empty source and warehouse.
type runCase func(name string, test func(*mill))

// TestRowVersions has a server of its own, so that it need not wait for other tests' transactions. Its cases run one at a time.
func TestRowVersions(t *testing.T) {
	m := newMill(t)
	server := testserver.Dedicated(t, testserver.EnginePostgres, map[string]string{"autovacuum": "off"})
	m.source, m.warehouse = server.Database(t), server.Database(t)
	pool, err := pgxpool.New(m.ctx, m.warehouse.URL)
	m.must(err)
	defer pool.Close()
	m.must(sql.Migrate(m.ctx, pool))
	m.engine.Pool = pool
	run := func(name string, test func(*mill)) {
		t.Run(name, func(t *testing.T) {
			m.t, m.engine.Limits.LargeTable = t, 1
			m.source.Exec("drop schema public cascade; create schema public")
			m.warehouse.Exec(emptyWarehouse)
			test(m)
		})
	}
	onlyTheRowsThatWereWrittenAreRead(run)
	aValueThatChangesWithoutAWriteIsNoticed(run)
	anEditOfTheTableIsMended(run)
	aFunctionThatWritesTheTableIsNoticed(run)
	aFunctionOfTheTableThatWritesItIsNoticed(run)
	someDatasetsReadEveryRow(run)
	everyRowIsReadOnceADay(run)

	run("a server that has restarted", func(m *mill) {
		m.byVersions(hundredRows)
		m.must(server.Restart(m.ctx))
		pool.Reset()
		m.reads(100, 0, 0, 0)
		m.reads(0, 0, 0, 0)
	})
}

func onlyTheRowsThatWereWrittenAreRead(run runCase) {
	for name, c := range map[string]struct {
		columns, values, key string
		lines                []string
	}{
		"bigint":      {"k bigint", "i::bigint << 32", "k", nil},
		"uuid":        {"k uuid", "md5(i::text)::uuid", "k", nil},
		"text":        {"k text", "'é' || i", "k", []string{`strategy = "history"`}},
		"composite":   {"a timestamptz, b numeric", "to_timestamp(i / 10), i % 10 * 1.5", "b, a", nil},
		"masked":      {"k int", "i", "k", []string{`columns.k.mask = "hash"`, `mask_key = "0123456789abcdef0123456789abcdef"`}},
		"renamed":     {`"K" int`, "i", `"K"`, []string{`columns.K.name = "other"`, `columns.v.skip = true`, `checks.any = "select from {{table}} where false"`}},
		"of a tenant": {"k int", "i", "k", []string{`constants = { tenant = "a" }`}},
	} {
		run(name, func(m *mill) {
			insert := fmt.Sprintf("insert into t select %s, i, 0 from generate_series(%%d, %%d) i;", strings.ReplaceAll(c.values, "%", "%%"))
			m.byVersions(fmt.Sprintf("create table t (%s, n int, v int, primary key (%s));", c.columns, c.key)+fmt.Sprintf(insert, 1, 100), c.lines...)
			m.source.Exec("update t set n = -n where n <= 2; update t set n = n where n = 3; delete from t where n between 4 and 6;" + fmt.Sprintf(insert, 101, 103))
			m.reads(6, 3, 2, 3)
			m.source.Exec("delete from t where n = 50")
			m.reads(0, 0, 0, 1)
			m.source.Exec("update t set n = 0 where n = 60")
			m.source.Exec("vacuum (freeze) t")
			m.warehouse.Exec("vacuum (freeze) s.d")
			m.reads(1, 0, 1, 0)
			m.reads(0, 0, 0, 0)
		})
	}

	run("a transaction that was open, with a subtransaction", func(m *mill) {
		m.byVersions(hundredRows)
		commit := m.begin(m.source, "update t set v = 'a' where id = 1; savepoint s; update t set v = 'b' where id = 2; release s; delete from t where id = 3")
		m.source.Exec("update t set id = 200 where id = 4")
		m.refreshes(1, 0, 1)
		commit()
		m.reads(3, 0, 2, 1)
	})
	run("the dataset's own writes, while a transaction is open in the warehouse", func(m *mill) {
		m.byVersions(hundredRows)
		commit := m.begin(m.warehouse, "select txid_current()")
		defer commit()
		for i := range 3 {
			m.source.Exec(fmt.Sprint("update t set v = 'new' where id = ", i+1))
			if o := m.refresh(); o.Updated != 1 || o.Read > 3 {
				m.t.Fatalf("read %d rows and updated %d", o.Read, o.Updated)
			}
		}
	})
	run("reconcile, but not a repair or verify", func(m *mill) {
		m.byVersions(hundredRows)
		got := []int64{m.do(refresh.KindReconcile).Read, m.do(refresh.KindRepair).Read, m.verify().Compared, m.do(refresh.KindFull).Read, m.refresh().Read}
		if want := []int64{0, 100, 100, 100, 0}; !slices.Equal(got, want) {
			m.t.Fatalf("read %v; want %v", got, want)
		}
	})
	run("max_shrink counts every row", func(m *mill) {
		m.byVersions(hundredRows, `max_shrink = "10%"`)
		m.source.Exec("delete from t where id <= 5")
		m.reads(0, 0, 0, 5)
		m.source.Exec("delete from t where id <= 50")
		m.fails("50 of 95 rows")
	})
	run("revert and replay", func(m *mill) {
		m.byVersions(hundredRows)
		m.source.Exec("update t set v = 'new' where id = 1; delete from t where id = 2")
		batch := m.reads(1, 0, 1, 1)
		m.reverts(batch)
		m.has("select v from s.d where id <= 2 order by id", "v1", "v2")
		m.must(m.replay(batch))
		m.has("select count(*), min(v) from s.d", "99|new")
		m.source.Exec("insert into t (id) values (200)")
		m.must(m.revert(m.reads(100, 1, 0, 0), refresh.RevertOptions{Rewind: true}))
		m.refreshes(1, 0, 0)
	})
	run("an erasure", func(m *mill) {
		m.byVersions(hundredRows)
		m.source.Exec("delete from t where id = 7")
		m.erases("id", "7", 1)
		m.reads(99, 0, 0, 0)
		m.reads(0, 0, 0, 0)
	})
	run("a group with a cascade", func(m *mill) {
		m.source.Exec(ordersAndLines)
		m.defineGroup("", replace, replace)
		m.doGroup(refresh.KindRefresh)
		m.warehouse.Exec("alter table s.lines add foreign key (order_id) references s.orders on delete cascade")
		m.source.Exec(moveLine)
		if outcomes := m.doGroup(refresh.KindRefresh); outcomes[0].Read+outcomes[1].Read != 3 {
			m.t.Fatalf("read more than the rows that were written: %+v", outcomes)
		}
		m.has("select id, order_id from s.lines order by id", "1|3", "2|2", "3|3")
		// The cascade takes a line that the source still has, and that the next refresh must bring back.
		m.source.Exec("delete from orders where id = 2")
		m.doGroup(refresh.KindRefresh)
		m.warehouse.Exec("alter table s.lines drop constraint lines_order_id_fkey")
		m.doGroup(refresh.KindRefresh)
		m.has("select id from s.lines order by id", "1", "2", "3")
	})
	run("a backfill, which needs every key to spare a row that has left its range", func(m *mill) {
		m.loadAsLarge(hundredRows, upsert, byTime, `deletes = { schedule = "@daily" }`)
		m.source.Exec("update t set ts = '2020-01-01' where id = 1")
		request := m.request("d")
		request.Kind, request.From = refresh.KindBackfill, "2025-01-01"
		_, err := m.run(request)
		m.must(err)
		m.has("select count(*) from s.d", "100")
	})
	run("a delete check", func(m *mill) {
		m.loadAsLarge(hundredRows, upsert, byTime, `deletes = { schedule = "@daily", mode = "mark" }`, `max_shrink = "10%"`)
		if o := m.do(refresh.KindDeletes); o.Read != 0 {
			m.t.Fatalf("read %d keys of an equal table", o.Read)
		}
		m.source.Exec("delete from t where id in (7, 8); insert into t values (200, '2026-01-02')")
		m.warehouse.Exec("delete from s.d where id = 9")
		if o := m.do(refresh.KindDeletes); o.Deleted != 2 || o.Read > 70 {
			m.t.Fatalf("read %d keys and deleted %d rows", o.Read, o.Deleted)
		}
		m.has("select id, _rowmill_deleted_at is null from s.d where id in (7, 8, 9) order by id", "7|f", "8|f", "9|t")
	})
}

func aValueThatChangesWithoutAWriteIsNoticed(run runCase) {
	const (
		table       = "create table t (id int primary key, v %s); insert into t values (1, %s), (2, null);"
		mood        = "create type mood as enum ('sad');"
		partitioned = `create table t (id int primary key, v text) partition by list (id);
			create table one partition of t for values in (1); create table two partition of t for values in (2); insert into t values (1, 'a'), (2, 'b');`
	)
	plain := fmt.Sprintf(table, "text", "'a'")
	for name, c := range map[string]struct {
		create, change string
		// isTrusted says that row versions are used up to the change.
		isTrusted bool
	}{
		"an enum's label":          {mood + fmt.Sprintf(table, "mood", "'sad'"), "alter type mood rename value 'sad' to 'blue'", true},
		"a label deep in a domain": {mood + "create domain moods as mood[];" + fmt.Sprintf(table, "moods", "'{sad}'"), "alter type mood rename value 'sad' to 'blue'", true},
		"a new column":             {plain, "alter table t add w int default 7", true},
		"a column added again":     {plain, "alter table t drop v, add v text default 'b'", true},
		"swapped columns":          {plain + "alter table t add w text", "alter table t rename v to x; alter table t rename w to v; alter table t rename x to w", true},
		"a new type":               {plain, "alter table t alter v type text using upper(v)", true},
		"a swapped table":          {plain + "create table u (like t including all); insert into u values (1, 'b'), (2, 'c')", "drop table t; alter table u rename to t", true},
		"a swapped partition": {partitioned + "create table old (like t); insert into old values (1, 'old')",
			"alter table t detach partition one; alter table t attach partition old for values in (1)", true},
		"a detached partition": {partitioned, "alter table t detach partition one", true},
		"an heir":              {plain + "create table old (like t); insert into old values (3, 'old')", "delete from t where id = 1; alter table old inherit t", true},
		"a composite":          {"create type pair as (a int);" + fmt.Sprintf(table, "pair", "row(1)"), "alter type pair add attribute b int", false},
		"a regclass":           {"create table u ();" + fmt.Sprintf(table, "regclass", "'u'"), "alter table u rename to w", false},
		"a view":               {"create view t as select 1 as id, 'a' as v", "create or replace view t as select 1 as id, 'b' as v", false},
		"a cast of the user's": {mood + `create function words(mood[]) returns text[] language sql return array['a'];
			create cast (mood[] as text[]) with function words;` + fmt.Sprintf(table, "mood[]", "'{sad}'"),
			"create or replace function words(mood[]) returns text[] language sql return array['b']", false},
	} {
		run(name, func(m *mill) {
			m.loadAsLarge(c.create)
			if read := m.refresh().Read; (read == 0) != c.isTrusted {
				m.t.Fatalf("read %d rows before the change", read)
			}
			m.source.Exec(c.change)
			if o, report := m.refresh(), m.verify(); o.Changed()+o.Filled == 0 || report.Differs() {
				m.t.Fatalf("the refresh made %+v, and left %+v", o.Counts, report)
			}
		})
	}
}

func anEditOfTheTableIsMended(run runCase) {
	for name, c := range map[string]struct {
		edit                       string
		inserted, updated, deleted int64
	}{
		"update":            {"update s.d set v = 'edited' where id = 1", 0, 1, 0},
		"delete":            {"delete from s.d where id = 1", 1, 0, 0},
		"delete and insert": {"delete from s.d where id = 1; insert into s.d (id) values (200)", 1, 0, 1},
		"truncate":          {"truncate s.d", 100, 0, 0},
		"restore":           {"create temp table dump as table s.d; update dump set v = '' where id = 1; truncate s.d; insert into s.d table dump; drop table dump", 0, 1, 0},
		"a column emptied":  {"alter table s.d drop v, add v text", 0, 100, 0},
	} {
		run(name, func(m *mill) {
			m.byVersions(hundredRows)
			m.warehouse.Exec(c.edit)
			m.reads(100, c.inserted, c.updated, c.deleted)
			m.reads(0, 0, 0, 0)
		})
	}
	run("an edit that was open during a refresh", func(m *mill) {
		m.byVersions(hundredRows, `constants = { tenant = "a" }`)
		commit := m.begin(m.warehouse, "savepoint s; update s.d set v = 'edited' where id = 1")
		m.source.Exec("update t set v = 'new' where id = 2")
		m.refreshes(0, 1, 0)
		commit()
		m.reads(100, 0, 1, 0)
	})
	for name, meddler := range map[string]string{
		"a trigger": `create function s.meddle() returns trigger language plpgsql as $$ begin update s.d set v = 'edited' where id = 1; return null; end $$;
			create table s.child (id int references s.d on delete cascade); insert into s.child values (2);
			create trigger meddle after delete on s.child for each row execute function s.meddle()`,
		"a foreign key": `alter table s.d add unique (v), add foreign key (w) references s.d (v) on delete set null`,
	} {
		run(name, func(m *mill) {
			m.byVersions(hundredRows + "alter table t add w text; update t set w = 'v2' where id = 1")
			m.warehouse.Exec(meddler)
			m.source.Exec("delete from t where id = 2")
			m.refreshes(0, 0, 1)
			m.warehouse.Exec("alter table s.d drop constraint if exists d_w_fkey")
			m.reads(99, 0, 1, 0)
		})
	}
}

func aFunctionThatWritesTheTableIsNoticed(run runCase) {
	const check = `checks.c = "select where meddle()"`
	for name, c := range map[string]struct{ group, lines, orders string }{
		"the dataset's check":        {lines: check},
		"the group's check":          {group: check},
		"another member's transform": {orders: `transform = "select * from {{fetched}} where not (select meddle())"`},
	} {
		run(name, func(m *mill) {
			const meddle = "create or replace function meddle() returns bool language plpgsql as $$ begin %s return false; end $$"
			m.source.Exec(ordersAndLines)
			m.warehouse.Exec(fmt.Sprintf(meddle, ""))
			defer m.warehouse.Exec("drop function meddle")
			m.defineGroup(c.group, replace+"\n"+c.lines, replace+"\n"+c.orders)
			m.doGroup(refresh.KindRefresh)
			m.warehouse.Exec(fmt.Sprintf(meddle, "update s.lines set order_id = 0 where id = 1;"))
			m.source.Exec("update lines set order_id = 1 where id = 2")
			if o := m.doGroup(refresh.KindRefresh)[0]; o.Dataset != "lines" || o.Read != 1 {
				m.t.Fatalf("the refresh did not go by row versions: %+v", o)
			}
			m.has("select order_id from s.lines order by id", "0", "1")
			m.warehouse.Exec(fmt.Sprintf(meddle, ""))
			m.doGroup(refresh.KindRefresh)
			m.has("select order_id from s.lines order by id", "1", "1")
		})
	}
}

func aFunctionOfTheTableThatWritesItIsNoticed(run runCase) {
	for name, caller := range map[string]string{
		"a constraint": "alter table s.d add check (s.meddle()) not valid",
		"a default":    "alter table s.d add w bool; alter table s.d alter w set default s.meddle()",
		"a domain":     "create domain s.flag as bool check (s.meddle()); alter table s.d add w s.flag",
	} {
		run(name, func(m *mill) {
			m.byVersions(hundredRows)
			m.warehouse.Exec(`create table s.armed (); create function s.meddle() returns bool language plpgsql as $$ begin
				delete from s.armed; if found then update s.d set v = 'edited' where id = 1; end if; return true; end $$;` + caller)
			m.refresh()
			m.warehouse.Exec("insert into s.armed default values")
			m.source.Exec("insert into t (id) values (101)")
			m.refreshes(1, 0, 0)
			m.reads(101, 0, 1, 0)
		})
	}
}

func everyRowIsReadOnceADay(run runCase) {
	// comparisons makes refreshes at an interval, and returns the times of those that compared every row.
	comparisons := func(m *mill, count int, interval time.Duration) (times []time.Time) {
		for range count {
			m.now = m.now.Add(interval)
			if o := m.refresh(); o.ComparedAll && o.Read == 100 {
				times = append(times, m.now)
			}
		}
		return times
	}
	run("frequent refreshes", func(m *mill) {
		m.byVersions(hundredRows)
		if times := comparisons(m, 8, 6*time.Hour); len(times) != 2 || times[1].Sub(times[0]) != 24*time.Hour {
			m.t.Fatalf("in two days, every row was compared at %v", times)
		}
	})
	run("daily refreshes, and a clock that is set back", func(m *mill) {
		m.byVersions(hundredRows)
		if times := append(comparisons(m, 2, 24*time.Hour), comparisons(m, 1, -48*time.Hour)...); len(times) != 3 {
			m.t.Fatalf("every row was compared only at %v", times)
		}
		m.reads(0, 0, 0, 0)
	})
}

func someDatasetsReadEveryRow(run runCase) {
	for name, lines := range map[string][]string{
		"a transform":            {`transform = "select * from {{fetched}}"`},
		"a check of the rows":    {`checks.all = "select from {{fetched}} having count(*) <> 100"`},
		"a hook":                 {`after = "update {{table}} set v = v where id = 1"`},
		"deliver":                {`deliver = { url = "http://127.0.0.1:1/never-sent" }`},
		"page_size":              {`page_size = 30`},
		"a rejected row":         {`columns.v.type = "varchar(3)"`, `on_bad_value = "reject"`},
		"another primary key":    {`primary_key = "v"`},
		"a primary key's cast":   {`columns.id.type = "text"`},
		"a primary key left out": {`columns.id.skip = true`},
	} {
		run(name, func(m *mill) {
			m.loadAsLarge(hundredRows, lines...)
			m.reads(100, 0, 0, 0)
		})
	}
	run("a small table", func(m *mill) {
		m.byVersions(hundredRows)
		m.engine.Limits.LargeTable = 0
		m.reads(100, 0, 0, 0)
	})
	run("most rows changed", func(m *mill) {
		m.byVersions(hundredRows + "insert into t select generate_series(101, 1500)")
		m.source.Exec("update t set v = 'new' where id > 100")
		m.reads(1500, 0, 1400, 0)
	})
	run("once, for a new definition", func(m *mill) {
		m.byVersions(hundredRows)
		m.define(fromTable, replace, `columns.v.mask = "hash"`, `mask_key = "0123456789abcdef0123456789abcdef"`)
		m.reads(100, 0, 0, 0)
		m.reads(0, 0, 0, 0)
		m.has("select from rowmill.dataset_state where state::text like '%0123456789abcdef%'")
	})
	for name, grant := range map[string]string{
		"a grant of columns": "grant select (id, ts, v) on t to %s",
		"row security":       "grant select on t to %[1]s; alter table t enable row level security; create policy p on t to %[1]s using (id <= 100)",
		"select alone":       "grant select on t to %s",
	} {
		run(name, func(m *mill) {
			owner, role := m.source.URL, m.source.Name+"_"+strings.ReplaceAll(name, " ", "_")
			defer func() { m.source.URL = owner }()
			address, err := url.Parse(owner + "&row_security=on")
			m.must(err)
			address.User = url.UserPassword(role, "secret")
			m.source.URL = address.String()
			m.loadAsLarge(fmt.Sprintf("%screate role %s login password 'secret'; grant usage on schema public to %[2]s;", hundredRows, role) + fmt.Sprintf(grant, role))
			if read := m.refresh().Read; (read == 0) != (name == "select alone") {
				m.t.Fatalf("read %d rows", read)
			}
		})
	}
}
