package main

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/internal/testwarehouse"
)

func TestALongBacklogArrivesOnceAndIsAcknowledged(t *testing.T) {
	s := newFollowSite(t, `create table visits (n int, page text); alter table visits replica identity full`, followed("visits", "visits", "replace"))
	s.each(`grant set on parameter temp_file_limit to ` + s.logRole())
	s.run("refresh visits", 0)
	for range 2 {
		s.each(`insert into visits values (0, 'first')`, `insert into visits select n, repeat('x', 1000) from generate_series(1, 6000) n`, `delete from visits where n = 7`)
		end := s.source.Rows(`select pg_current_wal_lsn()`)[0]
		s.catchesUp()
		s.awaitIn(s.source, `select confirmed_flush_lsn >= '`+end+`' from pg_replication_slots where database = current_database()`, "t")
	}
	s.want(`select count(*) from shop.visits`, "12000")
}

func TestABacklogRepeatsNothingWhoseAcknowledgementWasLost(t *testing.T) {
	s := newFollowSite(t, `create table visits (n int); alter table visits replica identity full`, followed("visits", "visits", "replace"))
	s.each(`alter role ` + s.logRole() + ` set temp_file_limit = '100MB'`)
	s.run("refresh visits", 0)
	slot := s.warehouse.Rows(`select name from rowmill.logs`)[0]
	copySlot := func(from, to string) {
		s.awaitIn(s.source, `select active from pg_replication_slots where slot_name = '`+from+`'`, "f")
		s.each(`select pg_copy_logical_replication_slot('` + from + `', '` + to + `')`)
	}
	copySlot(slot, slot+"_old")
	s.each(`insert into visits values (1)`)
	s.catchesUp()
	s.awaitIn(s.source, `select active from pg_replication_slots where slot_name = '`+slot+`'`, "f")
	s.each(`select pg_drop_replication_slot('` + slot + `')`)
	copySlot(slot+"_old", slot)
	s.each(`select pg_drop_replication_slot('`+slot+`_old')`, `insert into visits values (2)`, padLog)
	s.catchesUp()
	s.want(`select n from shop.visits order by n`, "1", "2")
}

// padLog writes enough of other things to the log for it to count as a backlog.
const padLog = `select pg_logical_emit_message(true, 'padding', repeat('x', 5000000))`

// The log has these values compressed, so its length says nothing of how large they are.
func TestABacklogTakesNoTemporaryFileThatNothingBounds(t *testing.T) {
	s := newFollowSite(t, `create table notes (id int primary key, body text)`, followed("notes", "notes", "replace"))
	s.run("refresh notes", 0)
	s.each(`insert into notes select n, repeat('x', 100000) from generate_series(1, 60) n`, padLog)
	s.run("refresh notes", 0)
	s.want(`select count(*) from shop.notes`, "60")
	s.awaitIn(s.source, `select count(*) from pg_stat_activity where usename = '`+s.logRole()+`'`, "0")
	s.awaitIn(s.source, `select temp_files from pg_stat_database where datname = current_database()`, "0")
}

func TestAPartitionThatCameAndWentWhileNothingReadTheLogIsAGap(t *testing.T) {
	s := newFollowSite(t, `create table sales (day int primary key) partition by range (day)`, followed("sales", "sales", "history"))
	s.run("refresh sales", 0)
	s.asOwner(`create table sales_1 partition of sales for values from (1) to (2)`)
	s.each(`insert into sales values (1)`, `drop table sales_1`)
	s.catchesUp("sales: what looks like a partition of it came and went; the versions that came and went in the gap are not known")
}

// Postgres 18 sends nothing, and raises no error, if it is asked for a publication that it does not have.
func TestAPublicationIsNamedInTheSourcesEncoding(t *testing.T) {
	t.Parallel()
	first := testserver.Logical(t, testserver.EnginePostgres18)
	name := first.Name + "_win1252"
	first.Exec("create database " + name + " template template0 locale 'C' encoding 'WIN1252'")
	address := strings.Replace(first.URL, "/"+first.Name, "/"+name, 1)
	s := &site{t: t, dir: t.TempDir(), warehouse: testwarehouse.New(t)}
	s.env = []string{"ROWMILL_WAREHOUSE=" + s.warehouse.URL, "SHOP_URL=" + address, "MASK_KEY=0123456789abcdef"}
	s.write("conf.d/shop.toml", shopSource+`publication = "données"`)
	s.write("conf.d/datasets.toml", followed("items", "items", "replace"))
	source, err := pgconn.Connect(t.Context(), address+"&client_encoding=UTF8")
	s.must(err)
	defer source.Close(t.Context())
	for _, sql := range []string{
		itemsSchema + `; create publication données for table items`,
		`insert into items values (4, 'streamed')`,
		`insert into items values (5, 'in a backlog'); ` + padLog,
	} {
		s.must(source.Exec(t.Context(), sql).Close())
		s.run("refresh items", 0)
	}
	s.want(`select id from shop.items order by id`, "1", "2", "3", "4", "5")
}

func TestAChangeMadeWhileThePublicationHadAnotherNameIsMended(t *testing.T) {
	s := newFollowSite(t, itemsSchema, followed("items", "items", "replace"))
	s.run("refresh items", 0)
	name := s.warehouse.Rows(`select name from rowmill.logs`)[0]
	s.each(`alter publication `+name+` rename to aside`, `delete from items where id = 1`, `alter publication aside rename to `+name)
	s.catchesUp("items: the replication slot was dropped")
}

func TestAChangeThatAFormerRowFilterFailsOnIsMended(t *testing.T) {
	s := newFollowSite(t, itemsSchema, followed("items", "items", "replace"))
	s.run("refresh items", 0)
	publish := `alter publication ` + s.warehouse.Rows(`select name from rowmill.logs`)[0] + ` set table items`
	s.each(publish+` where (1 / (id - 1) > 0)`, `delete from items where id = 1`, publish)
	s.catchesUp("items: the replication slot was dropped")
}
