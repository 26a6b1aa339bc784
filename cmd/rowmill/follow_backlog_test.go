package main

import "testing"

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
