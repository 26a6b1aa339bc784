package refresh_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/files/dir"
	"github.com/rowmill/rowmill/drivers/httpapi"
	"github.com/rowmill/rowmill/drivers/mysql"
	"github.com/rowmill/rowmill/drivers/postgres"
	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/refresh"
	"github.com/rowmill/rowmill/sql"
)

func TestMain(m *testing.M) { testserver.Main(m) }

var testDrivers = []drivers.Driver{postgres.Driver, mysql.Driver, httpapi.Driver, dir.Driver}

// reporter is what a mill needs of a test, or of one case of a property test.
type reporter interface {
	Helper()
	Fatalf(string, ...any)
}

// mill is a source, a warehouse and an engine between them, on a clock that the test moves.
type mill struct {
	t         reporter
	ctx       context.Context
	dir       string
	source    *testserver.Database
	warehouse *testserver.Database
	engine    *refresh.Engine
	now       time.Time
	config    *config.Config
	open      map[string]drivers.Source
}

func newMill(t *testing.T) *mill {
	return newMillOn(t, func(t testing.TB) *testserver.Database {
		source := testserver.Reused(t, testserver.EnginePostgres, "source")
		source.Exec("drop schema public cascade; create schema public")
		return source
	})
}

const emptyWarehouse = `drop schema if exists s, public cascade; create schema public; drop publication if exists p;
	delete from rowmill.batch; delete from rowmill.seen; delete from rowmill.parent; delete from rowmill.file; delete from rowmill.dataset_state; delete from rowmill.managed_table; delete from rowmill.notification; delete from rowmill.schema_change; delete from rowmill.erasure;
	select setval('rowmill.batch_id_seq', 1, false)`

func newMillOn(t *testing.T, source func(testing.TB) *testserver.Database) *mill {
	t.Parallel()
	m := &mill{t: t, ctx: t.Context(), dir: t.TempDir(), source: source(t), warehouse: testserver.Reused(t, testserver.EnginePostgres, "warehouse")}
	m.now, m.open = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC), map[string]drivers.Source{}
	pool, err := pgxpool.New(m.ctx, m.warehouse.URL)
	m.must(err)
	t.Cleanup(func() {
		pool.Close()
		for _, source := range m.open {
			_ = source.Close()
		}
	})
	m.must(sql.Migrate(m.ctx, pool))
	m.warehouse.Exec(emptyWarehouse)
	m.engine = &refresh.Engine{Pool: pool, Log: slog.New(slog.DiscardHandler), Now: func() time.Time { return m.now }}
	return m
}

func (m *mill) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatalf("unexpected error: %v", err)
	}
}

// define makes the dataset "d", which reads the source "s" into s.d unless the lines say otherwise.
func (m *mill) define(lines ...string) {
	m.t.Helper()
	m.configure("[dataset.d]\n" + strings.Join(lines, "\n"))
}

// configure loads datasets that read the source "s" by default. "other" is the same database under another name.
func (m *mill) configure(datasets string) {
	m.t.Helper()
	text := fmt.Sprintf("[source.s]\nurl = %q\n[source.other]\nurl = %[1]q\n[defaults]\nsource = \"s\"\n%s\n", m.source.URL, datasets)
	m.must(os.WriteFile(filepath.Join(m.dir, "test.toml"), []byte(text), 0o600))
	var err error
	m.config, err = config.Load(m.dir, config.Options{Drivers: testDrivers, LookupEnv: os.LookupEnv})
	m.must(err)
}

// order is a request for one dataset.
type order struct {
	refresh.Member
	refresh.Request
}

func (m *mill) request(name string) order {
	m.t.Helper()
	dataset := m.config.Datasets[name]
	source := m.config.Sources[dataset.Source]
	if m.open[source.URL] == nil {
		opened, err := source.Driver.Open(source.Settings)
		m.must(err)
		m.open[source.URL] = opened
	}
	defined := func(_ context.Context, name string) (bool, error) { return m.config.Datasets[name] != nil, nil }
	return order{
		Member:  refresh.Member{Dataset: &dataset.Dataset, Source: m.open[source.URL]},
		Request: refresh.Request{Trigger: "test", Defined: defined},
	}
}

// with lends a connection to the warehouse.
func with[T any](m *mill, call func(*pgx.Conn) (T, error)) (T, error) {
	conn, err := m.engine.Pool.Acquire(m.ctx)
	m.must(err)
	defer conn.Release()
	return call(conn.Conn())
}

func (m *mill) run(o order) (refresh.Outcome, error) {
	outcomes, err := with(m, func(conn *pgx.Conn) ([]refresh.Outcome, error) {
		return m.engine.Run(m.ctx, conn, refresh.Alone(o.Member), o.Request)
	})
	if len(outcomes) == 0 {
		return refresh.Outcome{}, err
	}
	return outcomes[0], err
}

func (m *mill) try(kind refresh.Kind) (refresh.Outcome, error) {
	request := m.request("d")
	request.Kind = kind
	return m.run(request)
}

// force makes a full refresh of "d" that may remove the rows which its strategy keeps.
func (m *mill) force() refresh.Outcome {
	m.t.Helper()
	request := m.request("d")
	request.Kind, request.Forced = refresh.KindFull, []string{"d"}
	outcome, err := m.run(request)
	m.must(err)
	return outcome
}

// do makes a batch of "d" that must succeed.
func (m *mill) do(kind refresh.Kind) refresh.Outcome {
	m.t.Helper()
	outcome, err := m.try(kind)
	m.must(err)
	return outcome
}

func (m *mill) refresh() refresh.Outcome {
	m.t.Helper()
	return m.do(refresh.KindRefresh)
}

func (m *mill) refreshOf(name string) refresh.Outcome {
	m.t.Helper()
	outcome, err := m.run(m.request(name))
	m.must(err)
	return outcome
}

// refreshes makes a refresh that must insert, update and delete so many rows, and returns its batch.
func (m *mill) refreshes(inserted, updated, deleted int64) int64 {
	m.t.Helper()
	o := m.refresh()
	m.counted(o, inserted, updated, deleted)
	return o.Batch
}

func (m *mill) counted(o refresh.Outcome, inserted, updated, deleted int64) {
	m.t.Helper()
	if o.Inserted != inserted || o.Updated != updated || o.Deleted != deleted {
		m.t.Fatalf("inserted, updated and deleted %d, %d, %d; want %d, %d, %d", o.Inserted, o.Updated, o.Deleted, inserted, updated, deleted)
	}
}

// fails makes a refresh that must fail with these words.
func (m *mill) fails(words ...string) refresh.Outcome {
	m.t.Helper()
	outcome, err := m.try(refresh.KindRefresh)
	m.refused(err, words...)
	return outcome
}

func (m *mill) refused(err error, words ...string) {
	m.t.Helper()
	if err == nil {
		m.t.Fatalf("no error; want one with %q", words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			m.t.Fatalf("the error lacks %q: %v", word, err)
		}
	}
}

func (m *mill) revert(batch int64, options refresh.RevertOptions) error {
	_, err := with(m, func(conn *pgx.Conn) ([]refresh.Outcome, error) { return m.engine.Revert(m.ctx, conn, batch, options) })
	return err
}

func (m *mill) reverts(batch int64) {
	m.t.Helper()
	m.must(m.revert(batch, refresh.RevertOptions{}))
}

func (m *mill) replay(batch int64) error {
	o := m.request("d")
	_, err := with(m, func(conn *pgx.Conn) ([]refresh.Outcome, error) {
		return m.engine.Replay(m.ctx, conn, refresh.Alone(o.Member), o.Request, batch)
	})
	return err
}

func (m *mill) setCursor(value string) {
	m.t.Helper()
	o := m.request("d")
	_, err := with(m, func(conn *pgx.Conn) (struct{}, error) {
		return struct{}{}, m.engine.SetCursor(m.ctx, conn, o.Member, o.Request, value)
	})
	m.must(err)
}

func (m *mill) verify() refresh.Report {
	m.t.Helper()
	o := m.request("d")
	report, err := with(m, func(conn *pgx.Conn) (refresh.Report, error) { return m.engine.Verify(m.ctx, conn, o.Member, o.Request) })
	m.must(err)
	return report
}

// deliver sends what waits for the dataset "d".
func (m *mill) deliver() error {
	d := m.config.Datasets["d"]
	return m.engine.Deliver(m.ctx, refresh.Recipient{Name: d.Name, Deliver: d.Deliver, Notify: d.Notify})
}

// has compares the rows of a query on the warehouse.
func (m *mill) has(query string, want ...string) {
	m.t.Helper()
	got, err := m.warehouse.Query(m.ctx, query)
	m.must(err)
	if !slices.Equal(got, want) {
		m.t.Fatalf("%s\n got %q\nwant %q", query, got, want)
	}
}

// hasIDs compares the ids in s.d, in order and separated by spaces.
func (m *mill) hasIDs(want string) {
	m.t.Helper()
	m.has("select id from s.d order by id", strings.Fields(want)...)
}

func (m *mill) hasCursor(want string) {
	m.t.Helper()
	m.has("select cursor from rowmill.dataset_state where dataset = 'd'", want)
}

// begin opens a transaction on a Postgres database, runs a statement in it, and returns its commit.
func (m *mill) begin(db *testserver.Database, statement string) (commit func()) {
	conn, err := pgx.Connect(m.ctx, db.URL)
	m.must(err)
	_, err = conn.Exec(m.ctx, "begin; "+statement)
	m.must(err)
	return func() {
		_, err := conn.Exec(m.ctx, "commit")
		m.must(err)
		m.must(conn.Close(m.ctx))
	}
}

// await waits until a query on the warehouse returns a row.
func (m *mill) await(query string) {
	for len(m.warehouse.Rows(query)) == 0 {
		m.must(m.ctx.Err())
		time.Sleep(5 * time.Millisecond)
	}
}

const waitingForLock = "select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"

// inBackground starts a refresh of "d", and returns a wait for its result.
func (m *mill) inBackground() func() (refresh.Outcome, error) {
	var outcome refresh.Outcome
	done, request := make(chan error), m.request("d")
	go func() {
		var err error
		outcome, err = m.run(request)
		done <- err
	}()
	return func() (refresh.Outcome, error) {
		err := <-done
		return outcome, err
	}
}

const (
	fromTable  = `table = "t"`
	fromQuery  = `query = "select * from t"`
	replace    = `strategy = "replace"`
	addNew     = `strategy = "add-new-by-key"`
	addAll     = `strategy = "add-all"`
	newestOnly = `strategy = "newest-only"`
	upsert     = `strategy = "upsert"`
	byID       = `key = "id"`
	byTime     = `key = "ts"`
	idIsKey    = `primary_key = "id"`

	createT = "create table t (id int primary key, ts timestamp(6) null, v text);"
)
