package main

import (
	"testing"

	"github.com/rowmill/rowmill/internal/testserver"
)

func TestRowsThatAWarehousesForeignKeyTakesFromAFollowedTableComeBack(t *testing.T) {
	s := newFollowSite(t, `create table a (id int primary key); create table b (id int primary key, a int references a on delete cascade);
		create table c (id int primary key, b int references b on delete cascade);
		insert into a select generate_series(1, 5); insert into b select id, id from a; insert into c select id, id from b`,
		followed("a", "a", "replace")+followed("b", "b", "replace")+followed("c", "c", "replace"))
	s.run("refresh --all", 0)
	s.warehouse.Exec(`alter table shop.b add foreign key (a) references shop.a on delete cascade;
		alter table shop.c add foreign key (b) references shop.b on delete cascade`)
	s.each(`update b set a = 5 where id = 1; delete from a where id in (1, 2)`)
	s.catchesUp()

	// The parent's delete comes first while its child is paused, whether the log brings it or a comparison.
	const reason = "compared because a foreign key in the warehouse passed a delete on to it"
	for _, change := range []string{
		`update b set a = 5 where id = 3; delete from a where id = 3`,
		`alter table a add note text; update b set a = 5 where id = 4; delete from a where id = 4`,
	} {
		s.run("pause b", 0)
		s.each(change)
		s.run("refresh a", 0)
		s.want(`select health from rowmill.datasets where name = 'c'`, "incomplete")
		s.run("resume b", 0)
		s.run("refresh b", 0, reason)
		s.catchesUp()
		s.want(`select id from shop.c order by id`, "1", "3", "4", "5")
	}
}

func TestAValueThatAWarehousesForeignKeyChangesInAFollowedTableComesBack(t *testing.T) {
	s := newFollowSite(t, `create table a (id int primary key, code int unique, note text);
		create table b (id int primary key, code int references a (code) on update cascade);
		insert into a values (1, 1), (2, 2), (3, 3); insert into b values (1, 3)`,
		followed("a", "a", "replace")+followed("b", "b", "replace"))
	s.run("refresh --all", 0)
	s.warehouse.Exec(`alter table shop.a add unique (code); alter table shop.b add foreign key (code) references shop.a (code) on update cascade`)
	s.each(`update a set note = 'not referred to'`)
	s.catchesUp()

	// The child gets a code from the log while its parent still has that code in another row.
	s.run("pause a", 0)
	s.each(`update a set code = 10 where id = 1; update a set code = 1 where id = 2; insert into b values (2, 1)`)
	s.run("refresh b", 0)
	s.run("resume a", 0)
	s.run("refresh a", 0)
	s.want(`select health from rowmill.datasets where name = 'b'`, "incomplete")
	s.run("refresh b", 0, "a foreign key in the warehouse passed an update on to it")
	s.want(`select code from shop.b order by id`, "3", "1")
}

func TestARowWhoseKeyIsRespelledStays(t *testing.T) {
	s := newFollowSite(t, `create table parts (id numeric primary key, parent numeric); insert into parts values (1.0), (2), (3)`,
		followed("copy", "parts", "replace")+followed("marked", "parts", "upsert", `deletes = { mode = "mark" }`))
	s.run("refresh --all", 0)
	s.warehouse.Exec(`alter table shop.copy add foreign key (parent) references shop.copy`)
	s.each(`delete from parts where id = 2; update parts set id = 4 where id = 3`)
	s.catchesUp()
	s.each(`update parts set id = 1.00 where id = 1`)
	s.run("refresh --all", 0, "spelled differently")
	s.want(`select id::int from shop.copy union all select id::int from shop.marked where _rowmill_deleted_at is null order by 1`, "1", "1", "4", "4")
}

func TestARowWhoseKeyChangesCaseStaysInAColumnThatIgnoresCase(t *testing.T) {
	s := newFollowSite(t, `create table users (id text primary key); insert into users values ('ann'), ('bob')`,
		followed("marked", "users", "upsert", `deletes = { mode = "mark" }`, `adopt = true`))
	s.warehouse.Exec(`create schema shop; create collation shop.any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		create table shop.marked (id text collate shop.any_case primary key)`)
	s.run("refresh --all", 0)
	s.each(`update users set id = 'Ann' where id = 'ann'`)
	s.run("refresh --all", 0, "spelled differently")
	s.want(`select id from shop.marked where _rowmill_deleted_at is null order by 1`, "Ann", "bob")
}

func TestKeysThatDifferOnlyInCaseAreNotMergedInAColumnThatIgnoresCase(t *testing.T) {
	for name, kind := range map[string]string{"a collation": "text collate shop.any_case", "citext": "citext"} {
		t.Run(name, func(t *testing.T) {
			s := newFollowSite(t, `create table users (id text primary key); insert into users values ('ann'), ('bob')`,
				followed("marked", "users", "upsert", `deletes = { mode = "mark" }`, `adopt = true`))
			s.warehouse.Exec(`create schema shop; create extension citext;
				create collation shop.any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
				create table shop.marked (id ` + kind + ` primary key)`)
			s.run("refresh --all", 0)
			s.each(`insert into users values ('Ann')`)
			s.run("refresh --all", 1, "more than one row with the primary key")
			s.each(`delete from users where id = 'ann'`)
			s.run("refresh --all", 0)
			s.want(`select id::text from shop.marked where _rowmill_deleted_at is null order by 1`, "Ann", "bob")
		})
	}
}

func TestDifferentKeysAreNotMergedByATypeOverride(t *testing.T) {
	for kind, c := range map[string]struct{ likeAnn, likeBob string }{"citext": {"Ann", "BOB"}, "char(5)": {"ann ", "bob "}} {
		t.Run(kind, func(t *testing.T) {
			override := `columns.id.type = "` + kind + `"`
			s := newFollowSite(t, `create table users (id text primary key); insert into users values ('ann'), ('bob')`,
				followed("marked", "users", "upsert", `deletes = { mode = "mark" }`, override)+followed("copy", "users", "replace", override))
			s.warehouse.Exec(`create extension citext`)
			s.run("refresh --all", 0)
			s.each(`insert into users values ('`+c.likeBob+`')`, `delete from users where id = '`+c.likeBob+`'`)
			s.run("refresh --all", 0)
			s.want(`select id::text from shop.copy order by 1`, "ann", "bob")
			s.want(`select id::text from shop.marked where _rowmill_deleted_at is null order by 1`, "ann", "bob")

			s.each(`insert into users values ('` + c.likeAnn + `')`)
			s.run("refresh --all", 1, "primary_key must be unique")
		})
	}
}

func TestAFollowedDatasetIsRenamedPolledAndPublishedByAnother(t *testing.T) {
	s := newFollowSite(t, itemsSchema, followed("copy", "items", "replace")+followed("old", "items", "history"))
	s.run("refresh --all", 0)
	s.write("conf.d/datasets.toml", dataset("copy", "items", "replace")+followed("old", "items", "history"))
	s.run("refresh copy", 0)
	s.want(`select health, lag is null from rowmill.datasets where name = 'copy'`, "ok|t")

	s.write("conf.d/datasets.toml", followed("versions", "items", "history", `renamed_from = "old"`))
	s.run("refresh versions", 0, "the versions that came and went in the gap are not known")

	s.each(`create publication theirs for table items`)
	s.write("conf.d/shop.toml", shopSource+`publication = "theirs"`)
	s.run("refresh versions", 0)
	s.awaitIn(s.source, `select pubname from pg_publication`, "theirs")
}

func TestAFollowedTableThatIsLostIsNoticedWithoutAChange(t *testing.T) {
	s := newFollowSite(t, itemsSchema, followed("dropped", "items", "replace")+followed("emptied", "items", "replace")+followed("packed", "items", "replace"))
	s.run("refresh --all", 0)
	for _, statement := range []string{`drop table shop.dropped`, `truncate shop.emptied`, `vacuum full shop.packed`, `analyze shop.emptied`} {
		s.warehouse.Exec(statement)
	}
	s.warehouse.Exec(`select rowmill.queue_comparisons('shop')`)
	s.want(`select unit from rowmill.unfinished_job order by 1`, "dropped", "emptied")
	s.catchesUp("dropped: its table in the warehouse was dropped or emptied", "emptied: its table in the warehouse was dropped or emptied")
}

func TestADatasetThatNoDaemonTakesOnIsNotHealthy(t *testing.T) {
	s := newFollowSite(t, itemsSchema, dataset("items", "items", "replace"))
	s.run("refresh items", 0)
	s.session(s.warehouse, `select pg_advisory_lock(rowmill.log_lock_key('shop'))`)
	s.write("conf.d/datasets.toml", followed("items", "items", "replace"))
	s.daemon()
	s.awaitIn(s.warehouse, `select health from rowmill.datasets`, "incomplete")
}

func TestAVirtualColumnsNewExpressionReachesTheOldRows(t *testing.T) {
	t.Parallel()
	s := newLogSite(t, testserver.Logical(t, testserver.EnginePostgres18),
		`create table items (id int primary key, more int generated always as (id * 2) virtual); insert into items values (1)`, followed("items", "items", "replace"))
	s.each(`create publication theirs for all tables`)
	s.write("conf.d/shop.toml", shopSource+`publication = "theirs"`)
	s.run("refresh items", 0)
	s.each(`alter table items alter more set expression as (id * 3)`)
	s.catchesUp("items: a virtual column was altered")
}
