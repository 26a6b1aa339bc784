package faults

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rowmill/rowmill/internal/testserver"
)

// TestNoSecretShows makes each kind of source and delivery fail in each way, with a secret in each place that takes one.
func TestNoSecretShows(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	s := &plantedSite{site: newSite(t, testserver.Postgres(t))}
	// The warehouse's own password is one more.
	role, password := s.warehouse.Name+"_etl", s.secret()
	s.warehouse.Exec(fmt.Sprintf(`create user %s password '%s'; grant all on database %s to %[1]s`, role, password, s.warehouse.Name))
	s.env = append(s.env, "ROWMILL_WAREHOUSE="+withLogin(t, s.warehouse.URL, role, password))
	s.plantInDatabases()
	s.plantInAPIs()
	s.write("conf.d/planted.toml", "[defaults]\nstrategy = 'replace'\nschedule = '@yearly'\nretries = 0\n"+s.conf)

	daemon := s.daemon("--log-level", "debug", "--log-format", "json", "--workers", "32")
	daemon.prints(`"ready"`)
	await(t, s.warehouse, fmt.Sprintf(`select 1 from rowmill.jobs where last_error is not null having count(distinct dataset) = %d`, len(s.datasets)))
	t.Logf("%d secrets, %d failing datasets", s.secrets, len(s.datasets))
	for _, failure := range s.warehouse.Rows(`select distinct dataset, last_error from rowmill.jobs where last_error is not null`) {
		name, text, _ := strings.Cut(failure, "|")
		if !strings.Contains(text, s.datasets[name]) {
			t.Errorf("%s did not fail with %q, but: %s", name, s.datasets[name], text)
		}
	}

	shown := map[string]string{}
	for _, path := range []string{"/", "/metrics", "/healthz", "/readyz"} {
		shown[path] = daemon.get(path, http.StatusOK)
	}
	for name := range s.datasets {
		shown["the page of "+name] = daemon.get("/dataset?name="+name, http.StatusOK)
	}
	s.runCommands()
	s.breakConfig(daemon)
	must(t, daemon.Process.Signal(syscall.SIGTERM))
	daemon.exits(0)
	s.start("refresh", "--tag", "quick", "--workers", "32", "--log-level", "debug").exits(1)

	shown["logs and output"] = s.logs()
	for _, table := range s.warehouse.Rows(`select oid::regclass from pg_class where relkind = 'r' and relnamespace <> 'information_schema'::regnamespace
		and relname not in ('pg_statistic', 'pg_authid')`) {
		shown[table] = strings.Join(s.warehouse.Rows(`select t::text from `+table+` t`), "\n")
	}
	spellings := markerSpellings()
	for place, text := range shown {
		lines := slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool {
			return !slices.ContainsFunc(spellings, func(spelling string) bool { return strings.Contains(line, spelling) })
		})
		if len(lines) > 0 {
			t.Errorf("%s: a secret shows in %d lines, such as:\n%.4000s", place, len(lines), strings.Join(lines, ""))
		}
	}
}

// markerSpellings are the marker as text, as a bytea, and in base64 wherever in a text it may begin.
func markerSpellings() []string {
	spellings := []string{marker, hex.EncodeToString([]byte(marker))}
	for offset := range 3 {
		spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(marker[offset:][:6])))
	}
	return spellings
}

func withLogin(t *testing.T, address, user, password string) string {
	parsed, err := url.Parse(address)
	must(t, err)
	parsed.User = url.UserPassword(user, password)
	return parsed.String()
}

func (s *plantedSite) runCommands() {
	closed := closedAddress(s.t)
	for command, status := range map[string]int{
		"check": 0, "check --connect": 1, "check --connect --json": 1, "refresh --tag quick --json": 1, "status": 0, "status --json": 0,
		"batches postgres_param": 0, "batches maria_param --json": 0, "preview postgres_param": 1, "preview postgres_param --plan --json": 1,
		"preview postgres_quiet_param": 0, "preview postgres_quiet_param --json": 0, "preview api_refusal_bearer": 1, "preview api_value_oauth2 --plan": 1,
		"verify postgres_param": 1, "discover postgres_wrong_url": 1, "discover maria_closed_dsn": 1, "run --help": 0,
		"status --warehouse " + withLogin(s.t, s.warehouse.URL, "nobody", s.secret()):                       1,
		"run --listen 127.0.0.1:0 --warehouse " + withLogin(s.t, s.warehouse.URL, "nobody", s.secret()):     1,
		"status --warehouse postgres://" + closed + "/warehouse?password=" + url.QueryEscape(s.secret()):    1,
		"status --warehouse " + withLogin(s.t, "postgres://"+closed+"/?sslmode=none", "nobody", s.secret()): 2,
	} {
		defer s.start(append(strings.Fields(command), "--log-level", "debug")...).exits(status)
	}
	waiting := s.daemon("--log-level", "debug", "--warehouse", withLogin(s.t, "postgres://"+closed, "nobody", s.secret()))
	waiting.prints("waiting for the warehouse")
	s.write("logs/pages", waiting.get("/readyz", http.StatusServiceUnavailable)+waiting.get("/", http.StatusServiceUnavailable)+waiting.get("/metrics", http.StatusOK))
}

// breakConfig has a daemon and "check" read files whose faults lie in or next to a secret.
func (s *plantedSite) breakConfig(daemon *process) {
	closed := closedAddress(s.t)
	must(s.t, os.Mkdir(s.path("conf.d/broken"), 0o700))
	for i, source := range []string{
		`password = "SECRET`,
		`password = SECRET`,
		`password = "\qSECRET"`,
		`password = ["SECRET"]`,
		`pasword = "SECRET"`,
		`password = "SECRET${"`,
		`url = "postgres://me:SECRET@HOST/shop"`,
		`url = "postgress://me:SECRET@HOST/shop"`,
		`url = "mysql://me:SECRET%zz@HOST/shop"`,
		`url = "me:SECRET@tcp(HOST/shop"`,
		`url = "http://me:SECRET@HOST:port/"`,
		`url = "host=127.0.0.1 password=SECRET"`,
		`url = "http://HOST"` + "\n" + `auth = "SECRET"`,
		`url = "http://HOST"` + "\n" + `auth.bearer = "SECRET\nSECRET"`,
		`url = "http://HOST"` + "\n" + `headers = ["Authorization: SECRET"]`,
		`url = "http://HOST"` + "\n" + `auth.oauth2 = { token_url = "http://HOST", client_id = "me", key_id = "1", private_key = "SECRET" }`,
		`url = "postgres://HOST"` + "\n" + `max_connections = "${SHOP_TOKEN}"`,
	} {
		s.write(fmt.Sprintf("conf.d/broken/%d.toml", i),
			fmt.Sprintf("[source.broken_%d]\n%s\n", i, strings.NewReplacer("SECRET", s.secret(), "HOST", closed).Replace(source)))
	}
	must(s.t, daemon.Process.Signal(syscall.SIGHUP))
	daemon.prints("reload failed")
	for _, command := range []string{"check", "check --json", "check --no-env", "run --listen 127.0.0.1:0"} {
		s.start(strings.Fields(command)...).exits(2)
	}
	must(s.t, os.RemoveAll(s.path("conf.d/broken")))
}
