package main

import (
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh"
)

func (p *process) omits(text string) {
	p.t.Helper()
	if strings.Contains(p.printed.String(), text) {
		p.t.Fatalf("%q printed %q", p.cmd.Args[1:], text)
	}
}

// loginURL is the warehouse's URL for another role, with TLS offered but not required.
func (s *site) loginURL(role, password string) string {
	address, err := url.Parse(s.warehouse.URL)
	s.must(err)
	address.User, address.RawQuery = url.UserPassword(role, password), "sslmode=prefer"
	return address.String()
}

func TestCheckConnect(t *testing.T) {
	s := newUnmigratedSite(t, dataset("items", "items", "add-new-by-key", "key = 'id'"))
	s.run("check", 0).omits("connected")
	s.run("check --connect", 0, "connected to 1 source and the warehouse")
	s.run("check --connect --warehouse=", 0, "connected to 1 source; no warehouse was named")

	role := s.warehouse.Name + "_guest"
	s.warehouse.Exec("create role " + role + " login password 'let-me-in'")
	asGuest := "check --connect --warehouse " + s.loginURL(role, "let-me-in")
	s.run(asGuest, 1, "may not create it")
	s.warehouse.Exec("create schema rowmill authorization " + role)
	s.run(asGuest, 0)

	s.run("refresh items", 0)
	s.write("conf.d/datasets.toml", dataset("items", "itmes", "add-new-by-key", "key = 'id'"))
	s.run("check --connect", 1, `"itmes" does not exist`)
	s.write("conf.d/datasets.toml", dataset("items", "items", "add-new-by-key", "key = 'idd'"))
	s.run("check --connect", 1, "idd").omits("cursor")
	s.source.Exec(`create table others as table items`)
	s.write("conf.d/datasets.toml", dataset("items", "others", "add-new-by-key", "key = 'id'"))
	s.run("check --connect", 1, "cursor")
}

func TestAWrongPasswordIsAllThatIsShown(t *testing.T) {
	s := newSite(t, dataset("items", "items", "replace"))
	wrong := s.loginURL("stranger", "not-the-one")
	s.env = append(s.env, "SHOP_URL="+wrong)
	for _, command := range []string{"check --connect", "status --warehouse " + wrong, "run --listen 127.0.0.1:0 --warehouse " + wrong} {
		s.run(command, 1, "(127.0.0.1): FATAL: password authentication failed").omits("TLS")
	}
}

func TestTheLackOfADaemonIsPointedOut(t *testing.T) {
	s := newSite(t, dataset("items", "items", "replace"))
	s.run("refresh items", 0)
	settings, err := pgconn.ParseConfig(s.warehouse.URL)
	s.must(err)
	notices := 0
	settings.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		notices += strings.Count(notice.Message, "no daemon is running")
	}
	conn, err := pgconn.ConnectConfig(t.Context(), settings)
	s.must(err)
	defer conn.Close(t.Context())
	ask := func(want int) {
		t.Helper()
		notices = 0
		s.must(conn.Exec(t.Context(), `select rowmill.refresh('items')`).Close())
		if notices != want {
			t.Fatalf("%d notices, not %d", notices, want)
		}
	}

	ask(1)
	if printed := s.run("status --json", 0, "No daemon is running").stdout.String(); strings.Contains(printed, "No daemon") {
		t.Fatal(printed)
	}
	daemon := s.daemon()
	ask(0)
	s.run("status", 0).omits("No daemon")
	daemon.signal(syscall.SIGKILL).exits(-1)
	s.await(`select alive from rowmill.daemons`, "f")
	ask(1)
}

func TestRevertSaysWhatBecameOfTheCursor(t *testing.T) {
	s := newSite(t, dataset("items", "items", "add-new-by-key", "key = 'id'"))
	s.run("refresh items", 0)
	s.run("revert 1 --rewind", 0, "the cursor rewound")
	s.run("refresh items", 0)
	s.run("revert 2", 0, "the cursor stays")
}

func TestPreviewShowsSourceTypesOnlyIfThereAreAny(t *testing.T) {
	for native, shown := range map[string]bool{"": false, "varchar": true} {
		var out strings.Builder
		sample := refresh.Sample{Columns: []drivers.Column{{Name: "name", Type: "text", Native: native}}}
		if err := (&app{out: &out}).printPreview(preview{Sample: sample}); err != nil || strings.Contains(out.String(), "AT THE SOURCE") != shown {
			t.Errorf("%v\n%s", err, &out)
		}
	}
}
