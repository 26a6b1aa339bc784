package main

import "testing"

func TestALongBacklogArrivesOnceAndIsAcknowledged(t *testing.T) {
	s := newFollowSite(t, `create table visits (n int, page text); alter table visits replica identity full`, followed("visits", "visits", "replace"))
	s.run("refresh visits", 0)
	for range 2 {
		s.each(`insert into visits values (0, 'first')`, `insert into visits select n, repeat('x', 1000) from generate_series(1, 6000) n`, `delete from visits where n = 7`)
		end := s.source.Rows(`select pg_current_wal_lsn()`)[0]
		s.catchesUp()
		s.awaitIn(s.source, `select confirmed_flush_lsn >= '`+end+`' from pg_replication_slots where database = current_database()`, "t")
	}
	s.want(`select count(*) from shop.visits`, "12000")
}

func TestAPartitionThatCameAndWentWhileNothingReadTheLogIsAGap(t *testing.T) {
	s := newFollowSite(t, `create table sales (day int primary key) partition by range (day)`, followed("sales", "sales", "history"))
	s.run("refresh sales", 0)
	s.asOwner(`create table sales_1 partition of sales for values from (1) to (2)`)
	s.each(`insert into sales values (1)`, `drop table sales_1`)
	s.catchesUp("sales: what looks like a partition of it came and went; the versions that came and went in the gap are not known")
}
