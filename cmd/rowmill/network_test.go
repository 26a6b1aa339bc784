package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/rowmill/rowmill/internal/testserver"
)

func TestDeliveryOutlastsItsEndpoint(t *testing.T) {
	var (
		up       atomic.Bool
		received transcript
	)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			http.Error(w, "not \x00 now \xff", http.StatusBadRequest)
			return
		}
		_, _ = io.Copy(&received, r.Body)
	}))
	t.Cleanup(endpoint.Close)
	s := newSite(t, dataset("items", "items", "replace", "retries = 0", "deliver = { url = '"+endpoint.URL+"' }"))
	s.run("refresh items", 0, "3 inserted", "kept until they can be delivered")

	daemon := s.daemon("--workers", "1")
	s.source.Exec(`update items set name = 'lantern' where id = 1`)
	s.run("refresh items", 0, "1 updated")
	daemon.serves("/metrics", http.StatusOK, `rowmill_undelivered_batches{dataset="items"} 2`)
	up.Store(true)
	s.await(`select count(used_by) from rowmill.batches`, "2")
	if text := received.String(); strings.Count(text, "stool") != 2 || strings.Index(text, "lamp") > strings.Index(text, "lantern") {
		t.Fatal(text)
	}
}

func TestSSH(t *testing.T) {
	s := newSite(t, dataset("items", "items", "replace", "retries = 0")+dataset("slow", "gated", "replace"))
	server := testserver.OpenSSH(t, "PermitOpen "+s.source.Address())
	proxy := testserver.NewProxy(t, server.Address)
	s.write("conf.d/shop.toml", shopSource+fmt.Sprintf(
		"ssh = { host = '%s', user = '%s', key_file = '%s', known_hosts = '../known_hosts' }", proxy.Address(), server.User, server.KeyFile))

	s.write("known_hosts", "")
	s.run("refresh items", 1, "host key is not in")
	s.write("known_hosts", testserver.KnownHost(proxy.Address(), server.OtherKey))
	s.run("refresh items", 1, "host key is not the one at")
	s.write("known_hosts", testserver.KnownHost(proxy.Address(), server.HostKey))
	s.run("refresh items", 0, "3 inserted")

	t.Log("a cancel reaches the source through the tunnel, and a broken tunnel is made anew")
	s.daemon()
	open := s.closeGate()
	s.warehouse.Exec(`select rowmill.refresh('slow')`)
	s.awaitAtGate(1)
	s.run("cancel slow", 0)
	s.awaitAtGate(0)
	open()
	proxy.Cut()
	s.run("refresh slow", 0, "3 inserted")
}

func TestARotatedTokenSurvivesARestart(t *testing.T) {
	var issued atomic.Int64
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path != "/token":
			fmt.Fprint(w, `[{"id": 1}]`)
		case r.FormValue("refresh_token") != fmt.Sprint("rotating-", issued.Load()):
			http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
		default:
			fmt.Fprintf(w, `{"access_token": "short-lived", "token_type": "bearer", "expires_in": 1, "refresh_token": "rotating-%d"}`, issued.Add(1))
		}
	}))
	t.Cleanup(api.Close)
	s := newUnmigratedSite(t, fmt.Sprintf(`
		[source.api]
		url = "%s"
		auth.oauth2 = { token_url = "%[1]s/token", client_id = "rowmill", client_secret = "client-secret", refresh_token = "rotating-0" }
		[dataset.things]
		source = "api"
		request = { path = "/things" }
		records = ".[]"
		strategy = "replace"`, api.URL))
	s.run("preview things --warehouse=", 2, "must be kept")
	s.run("preview things", 0)
	s.run("refresh things", 0)
	s.run("refresh things", 0)
	if issued.Load() < 3 {
		t.Fatalf("only %d tokens were issued", issued.Load())
	}
	s.want(`select position('rotating' in sealed) from rowmill.token`, "0")
}

func TestNoSecretIsShownOrStored(t *testing.T) {
	const secret = "hush-hush"
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, r.URL, r.Header, r.FormValue("client_secret"), r.FormValue("refresh_token"))
	}))
	t.Cleanup(echo.Close)
	s := newSite(t, "")
	closed := fmt.Sprint("127.0.0.1:", testserver.FreePort(t))
	sources := []string{
		`url = "postgres://reader:hush-hush-1@` + s.source.Address() + `/shop"`,
		`url = "postgres://reader@` + closed + `/shop"` + "\n" + `password = "hush-hush-2"`,
		`url = "postgres://reader@` + closed + `/shop?password=hush-hush-3"`,
		`url = "postgres://reader@` + closed + `/shop"` + "\n" + `ssh = { host = "` + closed + `", user = "me", key_file = "shop.toml", passphrase = "hush-hush-4" }`,
		`url = "` + echo.URL + `"` + "\n" + `auth = { bearer = "${TOKEN}" }`,
		`url = "` + echo.URL + `"` + "\n" + `auth = { query = { key = "hush-hush-6" } }`,
		`url = "` + echo.URL + `?api_key=hush-hush-7"` + "\n" + `auth = { header = { X-Key = "hush-hush-8" } }`,
		`url = "` + echo.URL + `"` + "\n" + `auth.oauth2 = { token_url = "` + echo.URL + `", client_id = "a", client_secret = "hush-hush-9", refresh_token = "hush-hush-10" }`,
	}
	conf := dataset("sent", "items", "replace", "schedule = '@daily'",
		`deliver = { url = "`+echo.URL+`/?token=hush-hush-11", headers = { Authorization = "Bearer hush-hush-12" } }`)
	for i, source := range sources {
		selection := "table = 'items'"
		if strings.Contains(source, echo.URL) {
			selection = "request = { path = '/' }\nrecords = '.[]'"
		}
		conf += fmt.Sprintf("[source.s%d]\n%s\n[dataset.d%[1]d]\nsource = 's%[1]d'\n%[3]s\nstrategy = 'replace'\nschedule = '@daily'\nretries = 0\n", i, source, selection)
	}
	s.write("conf.d/datasets.toml", conf)
	s.env = append(s.env, "TOKEN=hush-hush-5")

	daemon := s.daemon("--log-level", "debug")
	s.await(`select count(distinct dataset) from rowmill.jobs where last_error is not null`, fmt.Sprint(len(sources)+1))
	shown := []string{daemon.serves("/metrics", http.StatusOK, "")}
	for command, status := range map[string]int{
		"refresh --all": 1, "check --connect": 1, "preview d5": 1, "status --json": 0,
		"status --warehouse postgres://me:hush-hush-13@" + closed: 1, "status --warehouse postgres://me:hush-hush/%14@" + closed: 1,
	} {
		shown = append(shown, s.run(command, status).printed.String())
	}
	s.write("conf.d/broken.toml", "[source.broken]\npassword = \"hush-hush-15\" oops\n")
	daemon.signal(syscall.SIGHUP).prints("reload failed")
	shown = append(shown, daemon.printed.String())
	for _, table := range s.warehouse.Rows(`select oid::regclass from pg_class where relnamespace = 'rowmill'::regnamespace and relkind = 'r'`) {
		shown = append(shown, s.warehouse.Rows(`select t::text from `+table+` t`)...)
	}
	for line := range strings.Lines(strings.Join(shown, "\n")) {
		if strings.Contains(line, secret) {
			t.Errorf("a secret shows in: %s", line)
		}
	}
}
