package main

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/internal/testwarehouse"
)

// newLogSite is a site whose source's log can be followed. The role that reads it is the manual's, and owns the tables.
func newLogSite(t *testing.T, source *testserver.Database, schema, datasets string) *site {
	t.Helper()
	s := &site{t: t, dir: t.TempDir(), warehouse: testwarehouse.New(t), source: source}
	role := s.logRole()
	s.source.Exec(fmt.Sprintf(`create role %s login replication password 'secret'; grant create on database %s to %[1]s; grant create on schema public to %[1]s`,
		role, s.source.Rows(`select current_database()`)[0]))
	s.asOwner(schema)
	address, err := url.Parse(s.source.URL)
	s.must(err)
	address.User = url.UserPassword(role, "secret")
	s.env = []string{"ROWMILL_WAREHOUSE=" + s.warehouse.URL, "SHOP_URL=" + address.String(), "MASK_KEY=0123456789abcdef"}
	s.write("conf.d/shop.toml", shopSource)
	s.write("conf.d/datasets.toml", datasets)
	return s
}

func newFollowSite(t *testing.T, schema, datasets string) *site {
	t.Helper()
	t.Parallel()
	return newLogSite(t, testserver.Logical(t, testserver.EnginePostgres), schema, datasets)
}

// onEachPostgres runs a test on the oldest and the newest Postgres.
func onEachPostgres(t *testing.T, schema, datasets string, test func(*site)) {
	t.Parallel()
	for _, engine := range []testserver.Engine{testserver.EnginePostgres, testserver.EnginePostgres18} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			test(newLogSite(t, testserver.Logical(t, engine), schema, datasets))
		})
	}
}

func (s *site) logRole() string { return s.source.Rows(`select 'reader_' || current_database()`)[0] }

func (s *site) asOwner(sql string) {
	s.t.Helper()
	s.source.Exec("set role " + s.logRole() + "; " + sql + "; reset role")
}

// each runs each statement at the source, in a transaction of its own.
func (s *site) each(statements ...string) {
	s.t.Helper()
	for _, statement := range statements {
		s.source.Exec(statement)
	}
}

func followed(name, table, strategy string, more ...string) string {
	return dataset(name, table, strategy, append(more, "follow = true")...)
}

// catchesUp refreshes every dataset, and checks each against its source. It wants a comparison for just these reasons, each as "dataset: reason".
func (s *site) catchesUp(reasons ...string) {
	s.t.Helper()
	last := s.warehouse.Rows(`select coalesce(max(id), 0) from rowmill.batches`)[0]
	s.run("refresh --all", 0)
	s.want(`select dataset || ': ' || reason from rowmill.batches where kind <> 'follow' and id > `+last+` order by dataset collate "C", id`, reasons...)
	s.run("verify --all", 0)
}

const itemsSchema = `create table items (id int primary key, name text); insert into items values (1, 'lamp'), (2, 'stool'), (3, 'tray')`

var everyStrategy = followed("copy", "items", "replace") + followed("kept", "items", "upsert") +
	followed("marked", "items", "upsert", `deletes = { mode = "mark" }`) + followed("removed", "items", "upsert", `deletes = { mode = "remove" }`) +
	followed("versions", "items", "history")

func TestEachStrategyTakesTheLogsChangesAsItPromises(t *testing.T) {
	onEachPostgres(t, itemsSchema, everyStrategy, func(s *site) {
		s.run("check --connect", 0)
		s.run("refresh --all", 0, "compared because it began to follow the log")
		s.each(`update items set name = 'desk' where id = 1`, `update items set name = 'lamp' where id = 1`, `update items set name = name`,
			`update items set id = 4 where id = 2`, `insert into items values (5, 'vase')`, `delete from items where id in (3, 5)`,
			`begin; insert into items values (6, 'rug'); savepoint a; insert into items values (7, 'never'); rollback to a; update items set name = 'mat' where id = 6; commit`)
		s.catchesUp()
		for _, table := range []string{"copy", "removed", "marked where _rowmill_deleted_at is null", "versions where _rowmill_valid_to is null"} {
			s.want(`select id, name from shop.`+table+` order by id`, "1|lamp", "4|stool", "6|mat")
		}
		s.want(`select id, name from shop.kept order by id`, "1|lamp", "2|stool", "3|tray", "4|stool", "5|vase", "6|mat")
		s.want(`select id from shop.marked where _rowmill_deleted_at is not null order by id`, "2", "3", "5")
		s.want(`select id, name, _rowmill_valid_to = lead(_rowmill_valid_from) over (partition by id order by _rowmill_valid_from) is true
			from shop.versions where id in (1, 6) order by id, _rowmill_valid_from`, "1|lamp|t", "1|desk|t", "1|lamp|f", "6|mat|f")
		s.want(`select extract(epoch from _rowmill_valid_from) from shop.versions where id = 6`,
			s.source.Rows(`select extract(epoch from pg_xact_commit_timestamp(xmin)) from items where id = 6`)...)

		s.each(`insert into items values (8, 'gone'); truncate items; insert into items values (1, 'lamp'), (9, 'bed')`)
		s.catchesUp()
		for _, table := range []string{"copy", "removed", "marked where _rowmill_deleted_at is null", "versions where _rowmill_valid_to is null"} {
			s.want(`select id, name from shop.`+table+` order by id`, "1|lamp", "9|bed")
		}
		s.want(`select count(*) from shop.versions where id = 8`, "0")
		s.run("refresh copy", 0, "copy: up to date with the source's log")
		s.run("revert "+s.warehouse.Rows(`select max(id) from rowmill.batches where dataset = 'copy'`)[0], 1, "follows its source's log", `"history"`)
		s.run("revert --since 2020-01-01 copy", 1, `"history"`)
		s.want(`select distinct health from rowmill.datasets`, "ok")
	})
}

// incompressible is a text that Postgres has to keep outside its row.
const incompressible = `(select string_agg(md5(n::text), '') from generate_series(1, 500) n)`

func TestALargeValueThatAnUpdateLeavesAloneStays(t *testing.T) {
	schema := `create table notes (id int primary key, title text, body text, size int generated always as (length(title) + length(body)) stored);
		insert into notes values (1, 'old', ` + incompressible + `), (2, 'moves', ` + incompressible + `)`
	datasets := followed("copy", "notes", "replace") + followed("versions", "notes", "history") +
		followed("hidden", "notes", "replace", `mask_key = "${MASK_KEY}"`, `columns.body.mask = "hash"`, `columns.id.type = "bigint"`)
	onEachPostgres(t, schema, datasets, func(s *site) {
		s.run("refresh --all", 0)
		s.each(`update notes set title = 'new' where id = 1`, `update notes set id = 5 where id = 2`,
			`insert into notes values (3, 'a', `+incompressible+`); update notes set title = 'bb' where id = 3`)
		s.catchesUp()
		s.want(`select id, title, length(body), size from shop.versions order by id, _rowmill_valid_from`,
			"1|old|16000|16003", "1|new|16000|16003", "2|moves|16000|16005", "3|bb|16000|16002", "5|moves|16000|16005")

		// Before Postgres 18, the first of these sizes is in neither the log nor the table any more.
		s.each(`update notes set id = 6 where id = 5`, `update notes set id = 7 where id = 6`)
		s.run("refresh --all", 0)
		s.run("verify --all", 0)
		s.want(`select count(*) from shop.versions where size is distinct from length(title) + length(body)`, "0")

		s.warehouse.Exec(`delete from shop.copy where id = 1`)
		s.each(`update notes set title = 'newer' where id = 1`)
		s.catchesUp("copy: the table lacked a row whose large value an update left alone")
	})
}

func TestTheLogAndAQueryGiveTheSameValues(t *testing.T) {
	const row = `'-1.500', '1e-7', 'ü€', 'a', '\x00ff', 'infinity', '2020-02-29 10:00+05:30', '1 mon 2 days', '{"a": [1.0]}', '{{1,2},{3,NULL}}', '[1,5)', '10.0.0.0/8',
		'12.30', 'sad', '{sad,ok}', 7, '(1,"x y","2020-01-01 00:00+01")', 'a=>1', 'MiXed', 'a:1 b', 'pg_class', 'x', '<a/>', B'101'`
	onEachPostgres(t, `create extension hstore; create extension citext;
		create type mood as enum ('sad', 'ok'); create domain positive as int check (value > 0); create type pair as (n int, t text, at timestamptz);
		create table every (id citext primary key, n numeric(8, 3), f float8, t text, c char(3), b bytea, d date, at timestamptz, i interval, j jsonb, a int[], r int4range, ip cidr,
			m money, e mood, es mood[], p positive, pair pair, h hstore, ci citext, v tsvector, o regclass, ch "char", x xml, bits varbit,
			twice numeric(9, 1) generated always as (n * 2) stored, loud citext generated always as (upper(t)) stored)`,
		followed("every", "every", "replace"), func(s *site) {
			s.run("refresh --all", 0)
			s.each(`insert into every values ('Full', `+row+`), ('gone', `+row+`)`, `insert into every (id) values ('empty')`, `delete from every where id = 'GONE'`,
				`update every set id = 'FULL' where id = 'full'`)
			s.catchesUp()
			s.want(`select id, m, es, pair, h, twice from shop.every where m is not null`, `FULL|12.30|{sad,ok}|(1,"x y","2019-12-31 23:00:00+00")|"a"=>"1"|-3.0`)
			s.each(`alter type mood add value 'glad'`, `update every set e = 'glad'`)
			s.catchesUp("every: an enum that it uses has a new label")
			s.each(`alter type mood rename value 'glad' to 'happy'`)
			s.catchesUp("every: a type that it uses was altered")
			s.each(`alter type mood add value 'typo'`, `update every set e = 'typo'`, `alter type mood rename value 'typo' to 'calm'`)
			s.catchesUp("every: an enum that it uses has a new label")
		})
}

func TestATableWithNoReplicaIdentityFailsAloneAndCanStillBeUpdated(t *testing.T) {
	s := newFollowSite(t, itemsSchema+`; create table visits (page text, n json); insert into visits values ('a', '1'), ('a', '1'), ('b', null)`,
		followed("items", "items", "replace")+followed("visits", "visits", "replace"))
	const remedy = "alter table public.visits replica identity full;"
	s.run("check --connect", 1, remedy)
	s.run("refresh --all", 1, "items: batch", remedy)
	s.want(`select name, health from rowmill.datasets order by 1`, "items|ok", "visits|failing")
	s.each(`update visits set page = page`, remedy)
	s.catchesUp("visits: it began to follow the log")

	s.each(`insert into visits values ('a', '1'), ('c', null), ('c', null)`, `delete from visits where ctid = (select min(ctid) from visits where page = 'a')`,
		`update visits set page = 'd' where page = 'b'`)
	s.run("refresh visits", 0)
	s.each(`delete from visits where ctid = (select min(ctid) from visits where page = 'c')`)
	s.catchesUp()
	s.want(`select page from shop.visits order by 1`, "a", "a", "c", "d")

	s.each(`alter table visits replica identity default`)
	s.run("refresh items", 0)
	s.each(`update visits set page = page`)
	s.run("status", 0, remedy)
}

func TestWhatTheLogCannotDescribeIsMendedByAComparison(t *testing.T) {
	s := newFollowSite(t, itemsSchema+`; create table sales (id int, day int, primary key (id, day)) partition by range (day);
		create table sales_1 partition of sales for values from (1) to (2); create table sales_2 partition of sales for values from (2) to (3);
		insert into sales values (1, 1), (2, 2)`, followed("items", "items", "history")+followed("sales", "sales", "replace"))
	s.run("refresh --all", 0)
	const rewritten = "sales: it was rewritten, and may have been unlogged for a while"
	const unknown = "; the versions that came and went in the gap are not known"
	for _, step := range []struct{ sql, reason string }{
		{`update sales set day = 2 where id = 1; alter table items alter name set default 'x'; create index on items (name)`, ""},
		{`create table sales_3 partition of sales for values from (3) to (4)`, ""},
		{`insert into sales values (3, 3)`, ""},
		{`create table sales_4 (day int not null, id int not null); insert into sales_4 values (4, 4); alter table sales attach partition sales_4 for values from (4) to (5)`,
			"sales: a partition with rows was added"},
		{`insert into sales values (5, 4)`, ""},
		{`alter table sales detach partition sales_2`, "sales: a partition was detached or dropped"},
		{`truncate sales_3`, "sales: a partition was truncated"},
		{`truncate sales; insert into sales values (6, 1)`, rewritten},
		{`alter table sales_1 set unlogged; insert into sales values (7, 1); alter table sales_1 set logged`, rewritten},
		{`alter table items add tier text not null default 'basic'`, "items: its columns changed" + unknown},
		{`alter table items alter name type text using upper(name)`, "items: a column was altered and the table rewritten" + unknown},
		{`create table next (like items including all); insert into next values (1, 'new'); alter table items rename to old; alter table next rename to items`,
			"items: another table took its name" + unknown},
		{`update old set name = 'stale'; insert into items values (2, 'newer')`, ""},
	} {
		t.Log(step.sql)
		s.asOwner(step.sql)
		s.catchesUp(slicesOf(step.reason)...)
	}
	s.warehouse.Exec(`truncate shop.sales`)
	s.catchesUp("sales: its table in the warehouse was dropped or emptied")

	s.each(`update items set name = 'before' where id = 1`, `update items set name = 'just before' where id = 1`, `alter table items drop tier`, `update items set name = 'after' where id = 1`)
	s.catchesUp("items: its columns changed" + unknown)
	s.want(`select name from shop.items where id = 1 and name ~ 'before|after' order by _rowmill_valid_from`, "before", "just before", "after")
}

func slicesOf(reason string) []string {
	if reason == "" {
		return nil
	}
	return []string{reason}
}

func TestALostSlotIsNoticedAndNoGapIsSkipped(t *testing.T) {
	s := newFollowSite(t, itemsSchema, followed("items", "items", "replace"))
	s.run("refresh --all", 0)
	slot := s.warehouse.Rows(`select name from rowmill.logs`)[0]
	drop := `select pg_drop_replication_slot('` + slot + `')`
	for i, step := range []struct {
		statements []string
		reason     string
	}{
		{[]string{drop}, "the replication slot was dropped"},
		{[]string{drop, `select pg_create_logical_replication_slot('` + slot + `', 'pgoutput')`}, "the replication slot is ahead of the warehouse"},
		{[]string{`drop publication ` + slot}, "the publication was dropped or replaced"},
		{[]string{`alter publication ` + slot + ` drop table items`, `update items set name = 'unseen'`}, "it was out of the publication"},
	} {
		s.each(fmt.Sprintf(`insert into items values (%d, 'new')`, 10+i))
		s.each(step.statements...)
		s.run("refresh items", 0, "compared because "+step.reason)
		s.run("verify items", 0)
	}
}

func TestAUniqueValueMovesBetweenRows(t *testing.T) {
	s := newFollowSite(t, itemsSchema+`; create unique index on items (name);
		create table seats (n int primary key deferrable, guest text); alter table seats replica identity full; insert into seats values (1, 'a'), (2, 'b')`,
		followed("items", "items", "replace")+followed("seats", "seats", "replace"))
	s.run("refresh --all", 0)
	s.warehouse.Exec(`create unique index on shop.items (name)`)
	s.each(`update items set name = 'spare' where id = 1; update items set name = 'lamp' where id = 2; update items set name = 'stool' where id = 1`,
		`delete from items where id = 3; insert into items values (4, 'tray')`, `update seats set n = n + 1`)
	s.catchesUp("seats: two of the source's rows had the same primary key")
}

func TestBadValuesAndHiddenColumnsAreTreatedAsInAnyRefresh(t *testing.T) {
	s := newFollowSite(t, `create table people (id int primary key, email text, pin text, age text); insert into people values (1, 'first@example.com', 'pin-1', '30')`,
		"[defaults]\nmask_key = '${MASK_KEY}'\ncolumns = { email.mask = 'hash', pin.skip = true, age.type = 'integer' }\n"+
			followed("strict", "people", "replace")+followed("lenient", "people", "history", `on_bad_value = "reject"`, `constants = { shop = "north" }`))
	s.run("refresh --all", 0)
	s.warehouse.Exec(`alter table shop.lenient add check (age < 150)`)
	s.each(`update people set age = 'old'`, `insert into people values (2, 'second@example.com', 'pin-2', '200'), (3, null, null, 'x'), (4, null, null, '4')`,
		`update people set age = '3' where id = 3`)
	s.run("refresh --all", 1, `the value "old" does not fit`)
	s.want(`select name, health, rejected_rows from rowmill.datasets order by 1`, "lenient|rejects|2", "strict|failing|0")
	s.want(`select shop, id, age from shop.lenient order by id`, "north|1|30", "north|3|3", "north|4|4")

	s.each(`update people set age = '31' where id = 1`, `delete from people where id = 2`)
	s.catchesUp("strict: a change had a bad value")
	s.want(`select distinct health from rowmill.datasets`, "ok")
	for _, secret := range []string{"example.com", "pin-"} {
		if places := testserver.Holding(t.Context(), s.warehouse, secret); places != nil {
			t.Errorf("%q is in %s", secret, places)
		}
	}

	s.each(`update people set age = '5' where id = 4`, `delete from people where id = 4`)
	s.run("erase lenient --where id=4", 0)
	s.catchesUp()
	s.want(`select count(*) from shop.lenient where id = 4`, "0")

	s.each(`alter table people rename email to mail`, `insert into people values (5, 'third@example.com')`)
	s.run("refresh --all", 1, "columns.email")
	if places := testserver.Holding(t.Context(), s.warehouse, "example.com"); places != nil {
		t.Errorf("a renamed column's value is in %s", places)
	}
}

func TestARoleThatOnlyReadsFollowsAnAdministratorsPublication(t *testing.T) {
	s := newFollowSite(t, "select", followed("items", "public.items", "replace"))
	role := s.logRole()
	s.each(itemsSchema, `revoke usage on schema public from public`, `alter role `+role+` noreplication`)
	usage, selection := `grant usage on schema public to `+role+`;`, `grant select on public.items to `+role+`;`
	const creation = `create publication "rowmill" for table public.items;`
	s.run("check --connect", 1, "alter role "+role+" replication;", usage, selection, creation, `set publication = "rowmill"`)
	s.each(`alter role `+role+` replication`, usage, selection, creation)
	s.write("conf.d/shop.toml", shopSource+`publication = "rowmill"`)
	s.run("check --connect", 0)
	s.run("refresh items", 0)
	s.each(`delete from items where id = 1`)
	s.catchesUp()

	s.each(`alter publication rowmill set (publish = 'insert')`)
	s.run("refresh items", 1, "set (publish = 'insert, update, delete, truncate')")

	s.write("conf.d/datasets.toml", dataset("items", "items", "replace"))
	s.run("refresh items", 0)
	s.awaitIn(s.source, `select pubname::text from pg_publication union all select slot_name from pg_replication_slots where database = current_database()`, "rowmill")
	s.want(`select count(*) from rowmill.logs`, "0")
}

func TestNoSlotIsMadeThatCouldFillTheDiskOrIsHeldUp(t *testing.T) {
	t.Parallel()
	source := testserver.Dedicated(t, testserver.EnginePostgres, map[string]string{"wal_level": "logical"}).Database(t)
	s := newLogSite(t, source, itemsSchema, followed("items", "items", "replace"))
	s.run("check --connect", 1, "alter system set max_slot_wal_keep_size")
	s.run("refresh items", 1, "alter system set max_slot_wal_keep_size")
	s.awaitIn(source, `select count(*) from pg_replication_slots`, "0")

	s.write("conf.d/shop.toml", shopSource+`unbounded_log = true`)
	blocker := s.session(source, `begin; insert into items values (4, 'late')`)
	s.run("refresh items --retries 0", 1, fmt.Sprintf("the transaction of process %d", blocker.PgConn().PID()))
	s.awaitIn(source, `select count(*) from pg_replication_slots`, "0")
	_, err := blocker.Exec(t.Context(), `commit`)
	s.must(err)
	s.catchesUp("items: it began to follow the log")

	// The config loses the source while no daemon runs that could drop its slot.
	s.write("conf.d/shop.toml", strings.ReplaceAll(shopSource, "shop]", "other]"))
	s.write("conf.d/datasets.toml", strings.ReplaceAll(dataset("polled", "items", "replace"), "'shop'", "'other'"))
	s.run("refresh polled", 0, "could not remove a replication slot")
	log := s.warehouse.Rows(`select name, removal from rowmill.logs where left_over`)[0]
	slot, removal, _ := strings.Cut(log, "|")
	s.run("status", 1, removal, "rowmill forget "+slot)
	s.each(removal)
	s.run("forget "+slot, 0)
	s.run("status", 0)
	s.awaitIn(source, `select count(*) from pg_replication_slots`, "0")
}
