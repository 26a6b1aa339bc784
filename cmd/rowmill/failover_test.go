package main

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/daemon/localpg"
	"github.com/rowmill/rowmill/internal/testserver"
)

// pair is a primary and its standby.
type pair struct {
	*site
	primary, standby *localpg.Server
}

func startPair(s *site) pair {
	start := func(dir string, settings map[string]string) *localpg.Server {
		settings["fsync"] = "off"
		server, err := localpg.Start(s.t.Context(), localpg.Options{Dir: dir, Settings: settings, DieWithProcess: true})
		s.must(err)
		s.t.Cleanup(func() { s.must(server.Crash()) })
		return server
	}
	first, second := s.t.TempDir(), s.t.TempDir()
	primary := start(first, map[string]string{})
	s.must(primary.Stop())
	s.must(os.WriteFile(filepath.Join(first, "data/pg_hba.conf"), []byte("host all,replication all 127.0.0.1/32 scram-sha-256\n"), 0o600))
	s.must(os.CopyFS(second, os.DirFS(first)))
	s.must(os.Chmod(filepath.Join(second, "data"), 0o700))
	s.must(os.WriteFile(filepath.Join(second, "data/standby.signal"), nil, 0o600))
	s.must(primary.Restart(s.t.Context()))
	return pair{s, primary, start(second, map[string]string{"primary_conninfo": primary.URL()})}
}

// holds waits until a statement succeeds on the server, and any row that it returns is true.
func (p pair) holds(server *localpg.Server, statement string) {
	p.t.Helper()
	eventually(p.t, func() error {
		conn, err := pgx.Connect(p.t.Context(), server.URL())
		if err != nil {
			return err
		}
		defer conn.Close(p.t.Context())
		results, err := conn.PgConn().Exec(p.t.Context(), statement).ReadAll()
		if err == nil && len(results[0].Rows) > 0 && string(results[0].Rows[0][0]) != "t" {
			return fmt.Errorf("not so: %s", statement)
		}
		return err
	})
}

func TestTheDaemonFollowsAFailover(t *testing.T) {
	p := startPair(newSite(t, dataset("items", "items", "replace", "schedule = '@every 1s'")))
	both, err := url.Parse(p.primary.URL())
	p.must(err)
	standby, err := url.Parse(p.standby.URL())
	p.must(err)
	both.Host += "," + standby.Host
	daemon := p.daemon("--warehouse", both.String())
	p.holds(p.standby, `select count(*) = 3 from shop.items`)
	p.run("status --warehouse "+p.standby.URL(), 0, "items")

	// The old primary is fenced off, and keeps its connections.
	p.holds(p.primary, `alter system set default_transaction_read_only = on`)
	p.holds(p.primary, `select pg_reload_conf()`)
	daemon.serves("/readyz", http.StatusServiceUnavailable, "read-only")
	p.holds(p.standby, `select pg_promote()`)
	p.source.Exec(`insert into items values (4, 'vase')`)
	p.holds(p.standby, `select count(*) = 4 from shop.items`)
	p.holds(p.primary, `select count(*) = 0 from pg_stat_activity where application_name like 'rowmill%' and backend_start < now() - interval '2s'`)
	daemon.serves("/readyz", http.StatusOK, "ready")
}

func TestTheDaemonWaitsForAReadOnlyWarehouse(t *testing.T) {
	s := newUnmigratedSite(t, dataset("items", "items", "replace", "schedule = '@yearly'"))
	s.source.Exec(`alter database ` + s.warehouse.Name + ` set default_transaction_read_only = on`)
	daemon := s.start("run", "--listen", "127.0.0.1:0")
	daemon.serves("/readyz", http.StatusServiceUnavailable, "read-only")
	s.source.Exec(`alter database ` + s.warehouse.Name + ` reset default_transaction_read_only`)
	s.await(`select count(*) from shop.items`, "3")
}

func TestTheRolesTimeoutsAreLifted(t *testing.T) {
	timeouts := []string{"idle_session_timeout", "statement_timeout", "idle_in_transaction_session_timeout", "transaction_timeout", "lock_timeout"}
	s := newUnmigratedSite(t, dataset("items", "gated", "replace", "retries = 0", "after = 'select pg_sleep(1.5)'"))
	db := testserver.Postgres18(t)
	for _, name := range timeouts {
		db.Exec(fmt.Sprintf(`alter database %s set %s = '1s'`, db.Name, name))
	}
	open := s.closeGate()
	refresh := s.start("refresh", "items", "--warehouse", db.URL)
	s.awaitIn(s.source, `select count(*) from pg_stat_activity
		where datname = current_database() and wait_event = 'advisory' and query_start < now() - interval '1.5s'`, "1")
	open()
	refresh.exits(0, "3 inserted")
}

func TestAWarehouseThatCannotCheckItsClients(t *testing.T) {
	s := newSite(t, dataset("items", "items", "replace"))
	// This function comes before Postgres's own, and refuses what a server on Windows refuses.
	s.warehouse.Exec(`create function public.set_config(name text, value text, local boolean) returns text language plpgsql as $$ begin
			if name = 'client_connection_check_interval' and value <> '0' then
				raise invalid_parameter_value using detail = 'client_connection_check_interval must be set to 0 on this platform.';
			end if;
			return pg_catalog.set_config(name, value, local);
		end $$;
		alter database ` + s.warehouse.Name + ` set search_path = public, pg_catalog`)
	s.run("refresh items", 0, "3 inserted")
}
