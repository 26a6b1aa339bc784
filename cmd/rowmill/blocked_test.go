package main

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestALockedTableHoldsUpOnlyItsOwnDatasets(t *testing.T) {
	datasets := dataset("other", "items", "replace")
	for i := range 10 {
		datasets += dataset(fmt.Sprint("tenant", i), "items", "replace",
			"into = 'shop.shared'", fmt.Sprintf("constants = { tenant = %d }", i), "tags = ['tenants']", "retries = 0")
	}
	s := newSite(t, datasets)
	s.run("refresh --all", 0)
	s.source.Exec(`insert into items values (4, 'shelf')`)
	analyst, err := pgx.Connect(t.Context(), s.warehouse.URL)
	s.must(err)
	defer analyst.Close(t.Context())
	_, err = analyst.Exec(t.Context(), `begin; lock table shop.shared`)
	s.must(err)
	session := fmt.Sprint(analyst.PgConn().PID())

	daemon := s.daemon("--workers", "4")
	command := s.start("refresh", "--tag", "tenants")
	command.prints(`tenant\d: waiting for a lock held by .*` + session)
	daemon.prints(`job waits for a locked table.* blocked_by=.*` + session)
	s.run("refresh other", 0, "1 inserted")
	s.run("status", 0, "blocked", "waiting for a lock held by", session)

	s.must(analyst.Close(t.Context()))
	command.exits(0)
	s.want(`select count(*) from shop.shared`, "40")
	s.want(`select name from rowmill.datasets where blocked_by is not null or last_error is not null`)
}

func TestALockedRowIsBackedOffFromAndNamedOnlyWhileItIsHeld(t *testing.T) {
	s := newSite(t, dataset("items", "items", "upsert", "key = 'id'"))
	s.run("refresh items", 0)
	s.source.Exec(`update items set name = 'desk'`)
	analyst, err := pgx.Connect(t.Context(), s.warehouse.URL)
	s.must(err)
	defer analyst.Close(t.Context())
	_, err = analyst.Exec(t.Context(), `begin; update shop.items set name = 'mine'`)
	s.must(err)

	daemon := s.daemon()
	s.warehouse.Exec(`select rowmill.refresh('items')`)
	s.await(`select metadata ->> 'wasted_reads' from rowmill.unfinished_job`, "1")
	daemon.signal(syscall.SIGKILL).exits(-1)
	s.want(`select name from rowmill.datasets where blocked_by is not null`, "items")
	s.must(analyst.Close(t.Context()))
	s.await(`select count(blocked_by) from rowmill.datasets`, "0")
}

// holdLock runs a statement in a transaction that stays open, and returns a pattern that matches the name of its session.
func (s *site) holdLock(statement string) (session string, release func()) {
	s.t.Helper()
	conn, err := pgx.Connect(s.t.Context(), s.warehouse.URL)
	s.must(err)
	release = func() { conn.Close(s.t.Context()) }
	s.t.Cleanup(release)
	_, err = conn.Exec(s.t.Context(), `set application_name = 'psql'; begin; `+statement)
	s.must(err)
	return fmt.Sprintf(`process %d \(role .*psql`, conn.PgConn().PID()), release
}

func TestAWaitForADatasetsLockNamesItsHolder(t *testing.T) {
	s := newSite(t, dataset("items", "items", "replace"))
	s.run("refresh items", 0)
	daemon := s.daemon()
	session, release := s.holdLock(`select pg_advisory_xact_lock(rowmill.lock_key('items'))`)
	commands := []*process{s.start("refresh", "items"), s.start("verify", "items")}
	for _, command := range commands {
		command.prints(`items: waiting for the dataset's lock, held by ` + session)
	}
	daemon.prints(`job waits for its dataset's lock.* held_by="` + session)
	release()
	for _, command := range commands {
		command.exits(0)
	}
	s.want(`select id from rowmill.jobs where waits_for is not null`)
}

func TestAWaitForAnUncommittedRequestNamesItsSession(t *testing.T) {
	s := newSite(t, dataset("items", "items", "replace"))
	s.run("refresh items", 0)
	operator, _ := s.operator()
	session, release := s.holdLock(`select rowmill.refresh('items')`)
	command := operator.start("pause", "items")
	command.prints(`waiting for a lock in the warehouse, held by ` + session)
	release()
	command.exits(0)
}

func TestAWaitToMigrateNamesTheSessionInTheWay(t *testing.T) {
	s := newUnmigratedSite(t, dataset("items", "items", "replace"))
	session, release := s.holdLock(`select pg_advisory_xact_lock(hashtextextended('rowmill migration', 0))`)
	daemon := s.start("run", "--listen", "127.0.0.1:0")
	daemon.prints(`waiting for a lock in the warehouse.* blocked_by="` + session)
	release()
	daemon.prints(`msg=ready`)
}
