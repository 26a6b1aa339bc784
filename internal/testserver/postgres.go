package testserver

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/daemon/localpg"
)

type postgresInstance struct {
	*localpg.Server
	isDurable bool
}

// fewPageFaults has glibc take memory in huge pages and keep it. The tests open thousands of short sessions, which
// would otherwise each get their memory from the kernel 4 KB at a time.
const fewPageFaults = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.trim_threshold=67108864:glibc.malloc.mmap_threshold=33554432"

func startPostgres(ctx context.Context, engine Engine, dir string, options Options) (instance, error) {
	local := localpg.Options{Dir: dir, DieWithProcess: true, Settings: map[string]string{"max_connections": "300"}}
	if !options.Durable {
		maps.Copy(local.Settings, map[string]string{"fsync": "off", "full_page_writes": "off", "wal_init_zero": "off", "jit": "off"})
		local.Env = []string{fewPageFaults}
	}
	maps.Copy(local.Settings, options.Settings)
	if engine != EnginePostgres {
		program, err := findInInstallation(string(engine), "postgres")
		if err != nil {
			return nil, err
		}
		local.Bin = filepath.Dir(program)
	}
	server, err := localpg.Start(ctx, local)
	return postgresInstance{server, options.Durable}, err
}

func (p postgresInstance) CreateDatabase(ctx context.Context, name string) (string, error) {
	if p.isDurable {
		return p.Server.CreateDatabase(ctx, name)
	}
	return p.DatabaseURL(name), p.copyDatabase(ctx, "template1", name)
}

// copyDatabase copies a database's files. Where nothing is synced, that is half the work of copying it through the log.
func (p postgresInstance) copyDatabase(ctx context.Context, original, name string) error {
	conn, err := pgconn.Connect(ctx, p.URL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, fmt.Sprintf("create database %q template %q strategy file_copy", name, original)).Close()
}

type postgresClient struct{ pool *pgxpool.Pool }

func (p postgresInstance) connect(database string) (client, error) {
	config, err := pgxpool.ParseConfig(p.DatabaseURL(database) + "&application_name=testserver&pool_max_conns=16")
	if err != nil {
		return nil, err
	}
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return true }
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	return postgresClient{pool}, err
}

func (c postgresClient) rows(ctx context.Context, sql string) (rows []string, err error) {
	conn, err := c.pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Release()
	results := conn.Conn().PgConn().Exec(ctx, sql)
	for results.NextResult() {
		for result := results.ResultReader(); result.NextRow(); {
			rows = append(rows, joinRow(result.Values()))
		}
	}
	return rows, results.Close()
}

func (c postgresClient) close() { c.pool.Close() }
