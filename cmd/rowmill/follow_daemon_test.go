package main

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/internal/testserver"
)

// session runs SQL on a connection that stays open until the test ends.
func (s *site) session(db *testserver.Database, sql string) *pgx.Conn {
	s.t.Helper()
	conn, err := pgx.Connect(s.t.Context(), db.URL)
	s.must(err)
	s.t.Cleanup(func() { conn.Close(s.t.Context()) })
	_, err = conn.Exec(s.t.Context(), sql)
	s.must(err)
	return conn
}

func TestADaemonFollowsAWholeDatabaseAndAnotherTakesOver(t *testing.T) {
	s := newFollowSite(t, itemsSchema+`; create table notes (id int primary key); create table tmp_busy (n int)`,
		"[dataset.shop]\nsource = 'shop'\ntables = ['public.*']\nexclude = ['public.tmp_*']\nstrategy = 'replace'\nfollow = true\n")
	first := s.daemon()
	s.await(`select name, health, reconcile from rowmill.datasets order by 1`, "shop.public.items|ok|@every 24h", "shop.public.notes|ok|@every 24h")
	s.each(`update items set name = 'desk' where id = 1`)
	s.await(`select name from shop.items where id = 1`, "desk")
	first.serves("/metrics", http.StatusOK, `rowmill_follow_lag_seconds{source="shop"}`)
	first.serves("/metrics", http.StatusOK, `rowmill_follow_retained_bytes{source="shop"}`)

	second := s.daemon()
	first.signal(syscall.SIGKILL)
	s.each(`delete from items where id = 2`)
	s.await(`select count(*) from shop.items`, "2")

	// A locked table and a paused one hold up neither each other nor the log.
	analyst := s.session(s.warehouse, `begin; lock table shop.items in share mode`)
	s.each(`insert into items values (4, 'vase'); insert into notes values (1)`)
	s.await(`select count(*) from shop.notes`, "1")
	s.await(`select health, blocked_by like 'process %' from rowmill.datasets where name = 'shop.public.items'`, "failing|t")
	s.run("pause shop.notes", 0)
	s.each(`insert into notes values (2)`, `insert into tmp_busy select generate_series(1, 1000)`)
	end := s.source.Rows(`select pg_current_wal_lsn()`)[0]
	s.awaitIn(s.source, fmt.Sprintf(`select confirmed_flush_lsn >= '%s' from pg_replication_slots where database = current_database()`, end), "t")
	s.want(`select count(*) from shop.notes`, "1")
	s.must(analyst.Close(t.Context()))
	s.run("resume shop.notes", 0)
	s.await(`select (select count(*) from shop.items), (select count(*) from shop.notes)`, "3|2")
	s.await(`select distinct health from rowmill.datasets`, "ok")

	s.asOwner(`create table later (id int primary key); insert into later values (1)`)
	s.each(`insert into notes values (3)`)
	s.run("refresh shop", 0)
	s.want(`select (select count(*) from shop.later), (select count(*) from shop.notes)`, "1|3")
	s.want(`select dataset, reason from rowmill.batches where reason <> 'it began to follow the log'`, "shop.public.notes|it was paused")

	s.write("conf.d/shop.toml", "[source.other]\nurl = 'sqlite:none.db'")
	s.write("conf.d/datasets.toml", "# none")
	second.signal(syscall.SIGHUP)
	s.await(`select count(*) from rowmill.logs`, "0")
	s.awaitIn(s.source, `select pubname::text from pg_publication union all select slot_name from pg_replication_slots where database = current_database()`)
}
