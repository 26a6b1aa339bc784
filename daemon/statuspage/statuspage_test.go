package statuspage

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/internal/testwarehouse"
)

func TestMain(m *testing.M) { testserver.Main(m) }

// markup is the name of a dataset, and all its other text, in testdata/fleet.sql.
const markup = `z"'></a></title><img src=x onerror=alert(1)>&/../?#`

// serve starts the pages on a warehouse that holds the fixture, if one is named.
func serve(t *testing.T, fixture string) (*httptest.Server, *testserver.Database) {
	t.Helper()
	t.Parallel()
	db := testwarehouse.New(t)
	pool, err := pgxpool.New(t.Context(), db.URL)
	must(t, err)
	t.Cleanup(pool.Close)
	if fixture != "" {
		statements, err := os.ReadFile("testdata/" + fixture)
		must(t, err)
		db.Exec(string(statements))
	}
	redact := strings.NewReplacer("hunter2", "[redacted]").Replace
	definedAt := func(dataset string) string { return "conf.d/<i>" + dataset + ".toml:12" }
	server := httptest.NewServer(New(Options{Warehouse: pool, Version: "v1.2.3", Redact: redact, DefinedAt: definedAt, Hosts: "status.example.com, Other.Example.com:443"}))
	t.Cleanup(server.Close)
	return server, db
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ask checks the status of a reply, and that it has the texts. The host is sent only as a header.
func ask(t *testing.T, server *httptest.Server, method, host, path string, status int, texts ...string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, server.URL+path, nil)
	must(t, err)
	request.Host = host
	reply, err := server.Client().Do(request)
	must(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	must(t, err)
	if reply.StatusCode != status || reply.Header.Get("Content-Security-Policy") != policy {
		t.Fatalf("%s %s%s: got %s, want %d\n%v\n%.2000s", method, host, path, reply.Status, status, reply.Header, body)
	}
	for _, text := range texts {
		if !strings.Contains(string(body), text) {
			t.Errorf("%s lacks %q", path, text)
		}
	}
	return string(body)
}

func get(t *testing.T, server *httptest.Server, path string, status int, texts ...string) string {
	t.Helper()
	return ask(t, server, http.MethodGet, "", path, status, texts...)
}

func findAll(pattern, page string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(page, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestAThousandDatasets(t *testing.T) {
	server, db := serve(t, "fleet.sql")
	listed := func(path string) []string {
		return findAll(`href="dataset\?name=([^"]*)"`, get(t, server, path, http.StatusOK))
	}

	var all []string
	for _, page := range []string{"-1", "2", "3", "4", "99999999999999999999"} {
		all = append(all, listed("/?page="+page)...)
	}
	if len(all) != 1000 || len(slices.Compact(slices.Sorted(slices.Values(all)))) != 1000 {
		t.Errorf("the pages list %d datasets, or one twice", len(all))
	}
	if got := []string{all[0], all[1], all[3], all[4], all[5], all[6], all[998], all[999]}; !slices.Equal(got, []string{"orders", "retried", "stale", "t0001", "t0002", "busy", "resting", "gone"}) {
		t.Errorf("trouble is not first, or the inactive not last: %q", got)
	}
	for query, want := range map[string][]string{
		"state=incomplete": {"t0001"}, "state=rejects": {"t0002"},
		"state=late": {"stale"}, "state=running": {"busy"}, "state=paused": {"resting"}, "state=off": {"gone"}, "state=new": {"unloaded"},
		"q=REFUSED+shop.ord": {"orders"}, "tag=sales&state=failing": {"orders", "retried"}, "source=crm&q=t0991": {"t0991"},
		"source=shop&q=t0991": nil, "q=hunter2": nil,
	} {
		if got := listed("/?" + query); !slices.Equal(got, want) {
			t.Errorf("%s lists %q, want %q", query, got, want)
		}
	}
	get(t, server, "/", http.StatusOK, "<title>3 failing · 1 late · rowmill", "2 hours ago", "in 4 hours", "<code>4711</code>", "password [redacted] was refused",
		"rowmill refresh orders", "2 rows are kept out")

	for only, condition := range map[string]string{"": "true", "failed": "status = 'failed'"} {
		var got []string
		before := ""
		for range 2 {
			page := get(t, server, "/dataset?name=orders&only="+only+"&before="+before, http.StatusOK, "Duration of each batch")
			if strings.Contains(page, "hunter2") {
				t.Error("a secret is shown")
			}
			got, before = append(got, findAll(`id="batch-(\d+)"`, page)...), findAll(`rel="next" href="\?before=(\d+)`, page)[0]
		}
		if want := db.Rows(`select id from rowmill.batch where dataset = 'orders' and ` + condition + ` order by id desc limit 120`); !slices.Equal(got, want) {
			t.Errorf("batches where %s:\n got %v\nwant %v", condition, got, want)
		}
	}
	get(t, server, "/dataset?name=unloaded", http.StatusOK, "never", "none on record")
}

func TestRefusals(t *testing.T) {
	server, db := serve(t, "")
	for host, status := range map[string]int{
		"localhost:9470": 200, "[::1]:9470": 200, "127.0.0.1": 200, "rowmill:9470": 200, "a.localhost": 200, "STATUS.example.com.": 200, "other.example.com": 200,
		"example.com:9470": 403, "localhost.example.com": 403, "127.0.0.1.example.com": 403, "a.status.example.com": 403,
	} {
		ask(t, server, http.MethodGet, host, "/", status)
	}
	ask(t, server, http.MethodPost, "", "/", http.StatusMethodNotAllowed)
	get(t, server, "/", http.StatusOK, "no datasets yet")
	get(t, server, "/frame.html", http.StatusNotFound)
	get(t, server, "/dataset?name=%00%ff%3Cb%3E", http.StatusNotFound, "no dataset", "&lt;b&gt;")
	get(t, server, "/dataset?name=a&before=x", http.StatusBadRequest)
	get(t, server, "/?q="+strings.Repeat("a+", 17), http.StatusBadRequest, "at most 16 words")
	db.Exec(`drop view rowmill.datasets cascade`)
	get(t, server, "/", http.StatusServiceUnavailable, "The warehouse cannot be read")
}

func TestScales(t *testing.T) {
	for n, want := range map[float64][2]float64{0: {10, 1}, 10: {10, 1}, 11: {1000, 10}, 50000: {1e5, 100}, 1e15: {1e15, 1e7}} {
		if top := scaleFor(n); [2]float64{float64(top), top.middle()} != want {
			t.Errorf("the scale for %v has the top %v and the middle %v, want %v", n, top, top.middle(), want)
		}
	}
}
