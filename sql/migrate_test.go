package sql_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"golang.org/x/sync/errgroup"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/internal/testwarehouse"
	"github.com/rowmill/rowmill/sql"
)

func TestMain(m *testing.M) { testserver.Main(m) }

type schema struct {
	*testserver.Database
	t    *testing.T
	pool *pgxpool.Pool
}

func empty(t *testing.T) schema    { return connect(t, testserver.Postgres(t)) }
func migrated(t *testing.T) schema { return connect(t, testwarehouse.New(t)) }

func connect(t *testing.T, db *testserver.Database) schema {
	t.Helper()
	pool, err := pgxpool.New(t.Context(), db.URL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return schema{db, t, pool}
}

func (s schema) want(query string, rows ...string) {
	s.t.Helper()
	if got := s.Rows(query); !slices.Equal(got, rows) {
		s.t.Fatalf("%s\n got %q\nwant %q", query, got, rows)
	}
}

func TestMigrate(t *testing.T) {
	s := empty(t)
	var starts errgroup.Group
	for range 3 {
		starts.Go(func() error { return sql.Migrate(t.Context(), s.pool) })
	}
	if err := starts.Wait(); err != nil {
		t.Fatal(err)
	}

	t.Log("every table, view and function has a comment")
	s.want(`select relname from pg_class where relnamespace = 'rowmill'::regnamespace and relkind in ('r', 'v') and obj_description(oid, 'pg_class') is null
		union all select proname from pg_proc where pronamespace = 'rowmill'::regnamespace and obj_description(oid, 'pg_proc') is null`)
	t.Log("no function is open to all, and none that runs as its owner trusts the caller's search_path")
	s.want(`select proname from pg_proc where pronamespace = 'rowmill'::regnamespace
		and (has_function_privilege('public', oid, 'execute') or prosecdef and proconfig is null)`)

	s.Exec(`insert into rowmill.migration (version_id, is_applied) values (9999, true)`)
	if err := sql.Migrate(t.Context(), s.pool); !errors.Is(err, sql.ErrNewerSchema) {
		t.Fatalf("a newer schema gave %v", err)
	}
}

// released is the schema as the first release left it.
func released(t *testing.T) schema {
	t.Helper()
	s := empty(t)
	s.Exec(`create schema rowmill`)
	s.migrateRiver(sql.Schema)
	db := stdlib.OpenDBFromPool(s.pool)
	defer db.Close()
	provider, err := goose.NewProvider(goose.DialectPostgres, db, os.DirFS("migrations"), goose.WithTableName("rowmill.migration"))
	if err == nil {
		_, err = provider.UpTo(t.Context(), 5)
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestRefreshKeepsItsGrantsAndCallers(t *testing.T) {
	s := released(t)
	s.Exec(`grant execute on function rowmill.refresh, rowmill.pause to pg_monitor; grant execute on function rowmill.resume to public;
		create function public.nightly() returns bigint language sql return rowmill.refresh('a')`)

	if err := sql.Migrate(t.Context(), s.pool); err != nil {
		t.Fatal(err)
	}
	const callable = `select proname from pg_proc where pronamespace = 'rowmill'::regnamespace and has_function_privilege('%s', oid, 'execute') order by 1`
	s.want(fmt.Sprintf(callable, "pg_monitor"), "pause", "refresh", "refresh_without_force", "resume")
	s.want(fmt.Sprintf(callable, "public"), "resume")
	s.daemon("one", dataset("a"))
	s.want(`select public.nightly(), rowmill.refresh('a'), rowmill.refresh('a', "full" => true)`, "1|1|2")
}

// awaitWaiters returns once so many sessions wait for a lock.
func (s schema) awaitWaiters(count int) {
	for len(s.Rows(`select pid from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`)) < count {
		time.Sleep(10 * time.Millisecond)
	}
}

func TestMigrateOutlastsADeadlockWithAReader(t *testing.T) {
	s, ctx := released(t), t.Context()
	// This stops the migration after it has locked the table of batches, and before it locks their view.
	gate, err := s.pool.Begin(ctx)
	if err == nil {
		_, err = gate.Exec(ctx, `lock rowmill.kept in access share mode`)
	}
	if err != nil {
		t.Fatal(err)
	}
	var sessions errgroup.Group
	sessions.Go(func() error { return sql.Migrate(ctx, s.pool) })
	s.awaitWaiters(1)
	sessions.Go(func() error {
		_, err := s.pool.Exec(ctx, `set deadlock_timeout = '1min'; select from rowmill.batches`)
		return err
	})
	s.awaitWaiters(2)
	if err := errors.Join(gate.Rollback(ctx), sessions.Wait()); err != nil {
		t.Fatal(err)
	}
	if current, err := sql.IsCurrent(ctx, s.pool); !current {
		t.Fatalf("the schema is not current: %v", err)
	}
}
