// Package deploy holds the files for running and watching rowmill, and their tests.
package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rowmill/rowmill/daemon"
	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/logging"
	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/postgres"
	"github.com/rowmill/rowmill/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.Command(testserver.Program(t, "", "promtool"), args...)
	cmd.Stdin = strings.NewReader(input)
	if printed, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("promtool %v: %v\n%s", args, err, printed)
	}
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "config", "prometheus.yml")
	promtool(t, "", "test", "rules", "alerts_test.yml")
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if err := check(); err == nil || time.Now().After(deadline) {
			must(t, err)
			return
		}
	}
}

func get(url string) ([]byte, error) {
	reply, err := http.Get(url)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s: %s", url, reply.Status, body)
	}
	return body, err
}

// startDaemon runs the example config and two more files. configure rewrites the second before it asks for a reload.
func startDaemon(t *testing.T, db *testserver.Database, fixed, more string) (address string, configure func(more string)) {
	dir, reload := t.TempDir(), make(chan os.Signal, 1)
	must(t, os.CopyFS(dir, os.DirFS("conf.d")))
	must(t, os.WriteFile(filepath.Join(dir, "fixed.toml"), []byte(fixed), 0o600))
	write := func(text string) { must(t, os.WriteFile(filepath.Join(dir, "more.toml"), []byte(text), 0o600)) }
	write(more)
	target, err := warehouse.Parse(db.URL)
	must(t, err)
	variables := map[string]string{"ROWMILL_WAREHOUSE": db.URL, "PGPASSWORD": target.Password()}
	options := daemon.Options{
		Conf: dir, Reload: reload, Warehouse: target, Workers: 4, KeepHistory: time.Hour, DrainTimeout: time.Second,
		Version: "test", Log: slog.New(slog.DiscardHandler), Secrets: &logging.Secrets{},
		Load: func() (*config.Config, error) {
			return config.Load(dir, config.Options{
				Drivers:   []drivers.Driver{postgres.Driver},
				LookupEnv: func(name string) (string, bool) { return variables[name], true },
			})
		},
	}
	options.Config, err = options.Load()
	must(t, err)
	options.Listener, err = net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- daemon.Run(ctx, options) }()
	t.Cleanup(func() { stop(); must(t, <-stopped) })
	return options.Listener.Addr().String(), func(text string) { write(text); reload <- syscall.SIGHUP }
}

func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct{ Targets []struct{ Expr string } }
	}
	text := strings.NewReplacer("$job", ".+", "$dataset", ".+", "$__rate_interval", "1m").Replace(read(t, "dashboard.json"))
	must(t, json.Unmarshal([]byte(text), &dashboard))
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).ReplaceAllString(variable.Query, `count by ($2) ($1) unless count($1)`))
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	if len(queries) < len(dashboard.Panels) || len(queries) == 0 {
		t.Fatalf("found only %d queries", len(queries))
	}
	return queries
}

func TestPrometheusWatchesADaemon(t *testing.T) {
	t.Parallel()
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer endpoint.Close()
	datasets := fmt.Sprintf(`
		defaults = { source = "example", strategy = "replace", query = "select * from missing", schedule = "@yearly" }
		dataset.sent = { query = "select now()", schedule = "@every 1s", deliver.url = %q }
		dataset.broken = {}
		dataset.paused = {}
	`, endpoint.URL)
	db := testserver.Postgres(t)
	shop := testserver.Logical(t, testserver.EnginePostgres)
	shop.Exec(`create table items (id int primary key)`)
	followed := fmt.Sprintf(`
		source.shop.url = %q
		dataset.items = { source = "shop", table = "items", strategy = "replace", follow = true }
	`, shop.URL)
	address, configure := startDaemon(t, db, followed, datasets+"dataset.removed = {}")
	p := startPrometheus(t, address)

	eventually(t, func() error {
		_, err := db.Query(t.Context(), `select rowmill.refresh('sent')`)
		if err == nil && len(db.Rows(`select id from rowmill.batches where dataset = 'sent'`)) <= 10 {
			err = errors.New("too few batches wait for the endpoint")
		}
		return err
	})
	p.awaitData(t, `sum(rowmill_dataset_failing) == 4`)
	db.Exec(`update rowmill.timer set owed_since = now() - interval '2 hours' where name in ('broken', 'paused', 'removed')`)
	p.awaitData(t, `count(ALERTS{alertname="RowmillDatasetStale"}) == 3`)
	db.Exec(`select rowmill.pause('paused')`)
	configure(datasets)
	db.Exec(`update rowmill.dataset_state set state = state || '{"rejects": {"count": 1}}' where dataset = 'table_sizes'`)
	p.awaitAlerts(t, "RowmillDatasetFailing broken", "RowmillDatasetFailing sent", "RowmillDatasetStale broken", "RowmillDatasetUnhealthy table_sizes", "RowmillDeliveryStuck sent")
	configure("not TOML")
	p.awaitData(t, `ALERTS{alertname="RowmillReloadFailed"}`)

	p.awaitData(t, `rowmill_last_success_timestamp_seconds{dataset="table_sizes"}`)
	for _, query := range dashboardQueries(t) {
		p.awaitData(t, query)
	}
	metrics, err := get("http://" + address + "/metrics")
	must(t, err)
	promtool(t, string(metrics), "check", "metrics")

	db.Exec(`alter view rowmill.datasets rename to unreadable`)
	p.awaitAlerts(t, "RowmillReloadFailed", "RowmillWarehouseDown")

	var rules struct {
		Groups []struct {
			Rules []struct{ Name, Health string }
		}
	}
	must(t, p.ask("rules", &rules))
	for _, rule := range rules.Groups[0].Rules {
		if rule.Health != "ok" {
			t.Errorf("%s is %s", rule.Name, rule.Health)
		}
	}
}
