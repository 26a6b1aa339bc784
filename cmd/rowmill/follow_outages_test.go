package main

import (
	"errors"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/rowmill/rowmill/internal/testserver"
)

func TestAPhysicalCopyOfTheWarehouseLeavesItsSlotAlone(t *testing.T) {
	p := startPair(newFollowSite(t, itemsSchema, followed("items", "items", "history")))
	original, copied := " --warehouse "+p.primary.URL(), " --warehouse "+p.standby.URL()
	p.run("refresh items"+original, 0)
	p.holds(p.standby, `select count(*) = 3 from shop.items`)
	p.holds(p.standby, `select pg_promote()`)

	copiedAt := p.source.Rows(`select pg_current_wal_insert_lsn()`)[0]
	p.each(`insert into items values (4, 'vase')`)
	eventually(t, func() error {
		p.run("refresh items"+original, 0)
		if p.source.Rows(`select confirmed_flush_lsn > '` + copiedAt + `' from pg_replication_slots where database = current_database()`)[0] != "t" {
			return errors.New("the slot has not moved")
		}
		return nil
	})
	p.run("refresh items --retries 0"+copied, 1, "was read past this warehouse's place", "rename its database", "pg_drop_replication_slot")
	p.run("status"+copied, 0, "failing")

	// Nor does it drop the slot when it stops following.
	p.write("conf.d/datasets.toml", dataset("other", "items", "replace"))
	p.run("refresh other"+copied, 0, "leaves the slot alone")
	p.write("conf.d/datasets.toml", followed("items", "items", "history"))

	// The original goes on from its place, also after a restart.
	p.must(p.primary.Stop())
	p.must(p.primary.Restart(t.Context()))
	p.each(`insert into items values (5, 'rug')`)
	p.run("refresh items"+original, 0)
	p.holds(p.primary, `select (select count(*) from shop.items) = 5 and count(*) = 1 from rowmill.batches where kind <> 'follow'`)

	// Once the slot is dropped, the copy takes the original's place.
	p.dropSlot()
	p.run("refresh items"+copied, 0, "compared because")
	p.holds(p.standby, `select count(*) = 5 from shop.items`)
}

func TestAWarehouseThatWasRestartedEndsNoSessionAtTheSource(t *testing.T) {
	s := newFollowSite(t, itemsSchema, followed("items", "items", "replace"))
	s.run("refresh items", 0)
	s.warehouse.Exec(`update rowmill.log set server_started_at = '2020-01-01'`)
	slot := s.warehouse.Rows(`select name from rowmill.logs`)[0]
	reader, err := pgconn.Connect(t.Context(), s.source.URL+"&replication=database")
	s.must(err)
	defer reader.Close(t.Context())
	s.awaitIn(s.source, `select active from pg_replication_slots where database = current_database()`, "f")
	reader.Frontend().Send(&pgproto3.Query{String: "START_REPLICATION SLOT " + slot + " LOGICAL 0/0 (proto_version '1', publication_names '" + slot + "')"})
	s.must(reader.Frontend().Flush())
	s.awaitIn(s.source, `select active from pg_replication_slots where database = current_database()`, "t")

	s.run("refresh items --retries 0", 1, "another session is reading the replication slot")
	s.must(reader.Close(t.Context()))
	s.run("refresh items", 0, "up to date with the source's log")
}

func TestTheSizeOfALogIsNotReportedWhileItsSourceCannotBeReached(t *testing.T) {
	t.Parallel()
	s := newLogSite(t, testserver.Logical(t, testserver.EnginePostgres), itemsSchema, followed("items", "items", "replace"))
	proxy, address := s.source.Proxy()
	s.env = append(s.env, "SHOP_URL="+address)
	daemon := s.daemon()
	daemon.serves("/metrics", http.StatusOK, `rowmill_follow_retained_bytes{source="shop"}`)
	s.await(`select health from rowmill.datasets`, "ok")

	proxy.Down()
	s.await(`select error is not null from rowmill.logs`, "t")
	s.warehouse.Exec(`update rowmill.log set lag = '0', seen_at = now() - interval '400 seconds'`)
	metrics := daemon.serves("/metrics", http.StatusOK, `rowmill_follow_lag_seconds{source="shop"} 4`)
	if strings.Contains(metrics, "rowmill_follow_retained_bytes{") || !strings.Contains(metrics, `rowmill_dataset_failing{dataset="items"} 1`) {
		t.Errorf("the metrics are:\n%s", metrics)
	}

	s.write("conf.d/datasets.toml", "# none")
	daemon.signal(syscall.SIGHUP).serves("/metrics", http.StatusOK, `rowmill_follow_left_over{source="shop"} 1`)
}

func TestATableThatIsLockedAtTheSourceAsItJoinsIsTriedAgain(t *testing.T) {
	s := newFollowSite(t, itemsSchema+`; create table notes (id int primary key)`, followed("notes", "notes", "replace"))
	s.run("refresh notes", 0)
	s.write("conf.d/datasets.toml", followed("notes", "notes", "replace")+followed("items", "items", "replace"))
	migration := s.session(s.source, `begin; lock table items in share mode`)
	refresh := s.start("refresh", "items")
	refresh.prints(`attempt 1 of \d+ failed: adding .* to the publication`)
	s.must(migration.Close(t.Context()))
	refresh.exits(0, "3 inserted")
}
