package main

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/internal/testserver"
)

func TestTheDaemonOutlastsAnOutage(t *testing.T) {
	s := newUnmigratedSite(t, dataset("items", "gated", "add-all", "schedule = '@yearly'"))
	open := s.closeGate()
	proxy, through := s.warehouse.Proxy()
	proxy.Down()
	daemon := s.start("run", "--listen", "127.0.0.1:0", "--warehouse", through)
	daemon.serves("/readyz", http.StatusServiceUnavailable, "waiting for the warehouse")
	daemon.serves("/healthz", http.StatusOK, "ok")
	daemon.serves("/metrics", http.StatusOK, "rowmill_warehouse_up 0")
	proxy.Resume()
	s.awaitAtGate(1)

	proxy.Down()
	open()
	daemon.serves("/readyz", http.StatusServiceUnavailable, "waiting for the warehouse")
	proxy.Resume()
	daemon.serves("/readyz", http.StatusOK, "ready")
	s.await(`select state from rowmill.jobs`, "completed")
	s.want(`select count(*) from shop.items`, "3")
}

func TestANewerSchemaIsRefused(t *testing.T) {
	s := newSite(t, dataset("items", "items", "replace"))
	s.run("status", 0)
	s.warehouse.Exec(`insert into rowmill.migration (version_id, is_applied) values (9999, true)`)
	s.run("run --listen 127.0.0.1:0", 1, "upgrade rowmill")
}

// TestTheDocumentedGrants runs the SQL of the manual's section on roles.
func TestTheDocumentedGrants(t *testing.T) {
	s := newUnmigratedSite(t, dataset("items", "items", "replace"))
	manual, err := os.ReadFile("../../docs/production.md")
	s.must(err)
	names := strings.NewReplacer("etl", s.warehouse.Name+"_etl", "reader", s.warehouse.Name+"_reader",
		"operator_role", s.warehouse.Name+"_operator", "database warehouse", "database "+s.warehouse.Name)
	blocks := regexp.MustCompile("(?s)```sql\n(create role .*?)```").FindAllStringSubmatch(names.Replace(string(manual)), -1)
	as := func(role string) string {
		address, err := url.Parse(s.warehouse.URL)
		s.must(err)
		s.warehouse.Exec("alter role " + names.Replace(role) + " login password 'let-me-in'")
		address.User = url.UserPassword(names.Replace(role), "let-me-in")
		return " --warehouse " + address.String()
	}

	s.warehouse.Exec(blocks[0][1])
	s.daemon(strings.Fields(as("etl"))...)
	s.warehouse.Exec(blocks[1][1])
	s.run("pause items"+as("reader"), 1, "permission denied")
	s.run("pause items"+as("operator_role"), 0)
	s.warehouse.Exec(names.Replace(`set local role operator_role; select rowmill.refresh('items')`))
	s.await(`select count(*) from shop.items`, "3")
	s.run("status"+as("reader"), 0, "paused")
	s.run("batches items"+as("reader"), 0, "3 inserted")
}

func TestBehindPgBouncer(t *testing.T) {
	s := newUnmigratedSite(t, dataset("items", "items", "replace"))
	program, port := testserver.Program(t, "", "pgbouncer"), testserver.FreePort(t)
	direct, err := pgx.ParseConfig(s.warehouse.URL)
	s.must(err)
	target := fmt.Sprintf("host=%s port=%d dbname=%s user=%s password=%s", direct.Host, direct.Port, direct.Database, direct.User, direct.Password)
	settings := fmt.Sprintf("[databases]\nsession = %s pool_mode=session\ntransaction = %[1]s pool_mode=transaction\n"+
		"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\nauth_type = any\napplication_name_add_host = 1\n", target, port)
	if os.Getuid() == 0 {
		settings += "user = nobody\n"
	}
	s.write("pgbouncer.ini", settings)
	bouncer := exec.Command(program, filepath.Join(s.dir, "pgbouncer.ini"))
	testserver.Process(t, bouncer)

	through := fmt.Sprintf("postgres://any@127.0.0.1:%d/", port)
	s.run("run --listen 127.0.0.1:0 --warehouse "+through+"transaction", 1, "transaction mode")
	daemon := s.daemon("--warehouse", through+"session")
	s.run("refresh items --warehouse "+through+"session", 0, "3 inserted")

	t.Log("the pooler changes the name given at start-up, and the daemon's sessions are still known as its own")
	s.await(`select distinct (application_name in (select id from rowmill.daemons))::text from pg_stat_activity
		where datname = current_database() and query like '%rowmill.beat(%' and pid <> pg_backend_pid()`, "true")
	daemon.signal(syscall.SIGTERM).exits(0)
}
