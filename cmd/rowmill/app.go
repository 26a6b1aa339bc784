package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/jobs"
	"github.com/rowmill/rowmill/daemon/localpg"
	"github.com/rowmill/rowmill/daemon/logging"
	"github.com/rowmill/rowmill/daemon/sources"
	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/all"
	"github.com/rowmill/rowmill/drivers/pgstream"
	"github.com/rowmill/rowmill/refresh"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/sql"
)

const (
	embedded       = "embedded"
	defaultWorkers = 8
)

// app is what the commands share: the common flags, and the things that they open.
type app struct {
	// emptyFiles is set by a command whose output is meant for the config folder.
	emptyFiles bool

	out, errs io.Writer
	// abort is closed when the user will wait no longer for a clean stop.
	abort <-chan struct{}

	conf, warehouseURL, dataDir string
	logFormat, logLevel         string
	json                        bool
	workers                     int

	// started is set once the command line has been accepted, and command is then the one that runs.
	started bool
	command *cobra.Command
	// folder is conf as an absolute path.
	folder   string
	log      *slog.Logger
	secrets  logging.Secrets
	sources  sources.Set
	followed followedMembers
	// id is the application_name of the pool's connections.
	id      string
	pool    *pgxpool.Pool
	closers []func()
}

func (a *app) close() {
	a.sources.Close()
	for _, closer := range slices.Backward(a.closers) {
		closer()
	}
}

func (a *app) readConfig(noEnv bool) (*config.Config, error) {
	return config.Load(a.conf, config.Options{Drivers: all.Drivers, NoEnv: noEnv, EmptyFiles: a.emptyFiles})
}

// config reads the config, and from then on hides its secrets.
func (a *app) config() (*config.Config, error) {
	conf, err := a.readConfig(false)
	if err != nil {
		return nil, wrongCall{err}
	}
	a.secrets.SetConfig(conf)
	return conf, nil
}

// address finds the warehouse, and starts it if it is the embedded one.
func (a *app) address(ctx context.Context) (warehouse.Address, error) {
	switch a.warehouseURL {
	case "":
		return warehouse.Address{}, wrongCallf("name the warehouse with --warehouse or ROWMILL_WAREHOUSE: a postgres:// URL, or %q", embedded)
	case embedded:
		server, err := a.startEmbedded(ctx)
		if err != nil {
			return warehouse.Address{}, err
		}
		a.warehouseURL = server.URL()
	}
	address, err := warehouse.Parse(a.warehouseURL)
	if err != nil {
		return address, wrongCall{err}
	}
	a.secrets.SetPassword(address.Password())
	return address, nil
}

// startEmbedded starts the embedded Postgres or attaches to it, until the command ends.
func (a *app) startEmbedded(ctx context.Context) (*localpg.Server, error) {
	server, err := localpg.Start(ctx, localpg.Options{Dir: filepath.Join(a.dataDir, "postgres"), Download: true})
	if err != nil {
		return nil, fmt.Errorf("embedded warehouse: %w", err)
	}
	a.closers = append(a.closers, func() {
		if err := server.Stop(); err != nil {
			a.explain(a.errs, fmt.Errorf("embedded warehouse: %w", err))
		}
	})
	return server, nil
}

// connect opens the pool, once, and leaves the schema as it is.
func (a *app) connect(ctx context.Context) (*pgxpool.Pool, error) {
	if a.pool != nil {
		return a.pool, nil
	}
	address, err := a.address(ctx)
	if err != nil {
		return nil, err
	}
	a.id = jobs.NewID()
	pool, err := address.Pool(a.id, jobs.Connections(max(a.workers, defaultWorkers)))
	if err != nil {
		return nil, err
	}
	a.closers = append(a.closers, pool.Close)
	if err := pool.AcquireFunc(ctx, func(*pgxpool.Conn) error { return nil }); err != nil {
		return nil, fmt.Errorf("warehouse: %w", pgstream.Refusal(err))
	}
	a.pool = pool
	a.closers = append(a.closers, warehouse.WatchLockWaits(ctx, pool, func(session string) {
		fmt.Fprintf(a.errs, "rowmill: waiting for a lock in the warehouse, held by %s\n", indented(session))
	}))
	return pool, nil
}

// warehouse connects, and brings the schema up to date.
func (a *app) warehouse(ctx context.Context) (*pgxpool.Pool, error) {
	pool, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := sql.Migrate(ctx, pool); err != nil {
		return nil, fmt.Errorf("warehouse: %w", err)
	}
	a.sources.Warehouse = pool
	return pool, nil
}

// warehouseIfReady is for reading sources without changing anything. It is nil if no warehouse
// is named, or if its schema would need migrating, unless a source may rotate its token.
func (a *app) warehouseIfReady(ctx context.Context, used ...*config.Source) (*pgxpool.Pool, error) {
	for _, source := range used {
		if oauth := source.Auth.OAuth2; oauth != nil && oauth.RefreshToken != "" {
			pool, err := a.warehouse(ctx)
			if err != nil {
				err = fmt.Errorf("source %q may be given a new refresh token, which must be kept: %w", source.Name, err)
			}
			return pool, err
		}
	}
	if a.warehouseURL == "" {
		return nil, nil
	}
	pool, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	if current, err := sql.IsCurrent(ctx, pool); !current {
		return nil, err
	}
	return pool, nil
}

// withEngine gives work the engine, and a connection for it that goes back to the pool afterwards.
func (a *app) withEngine(ctx context.Context, work func(*refresh.Engine, *pgxpool.Conn) error) error {
	pool, err := a.warehouse(ctx)
	if err != nil {
		return err
	}
	return pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return work(a.newEngine(pool), conn) })
}

func (a *app) newEngine(pool *pgxpool.Pool) *refresh.Engine {
	return &refresh.Engine{Pool: pool, Log: a.log, Now: time.Now}
}

// source stays open until the app closes.
func (a *app) source(definition *config.Source) (drivers.Source, error) {
	source, done, err := a.sources.Use(definition)
	if err == nil {
		done()
	}
	return source, err
}

// request is for reading a dataset's source in this process, outside any job.
func (a *app) request(conf *config.Config, name string) (refresh.Member, refresh.Request, error) {
	if fault := conf.Datasets[name].Fault; fault != nil {
		return refresh.Member{}, refresh.Request{}, fault
	}
	return a.member(conf, name)
}

// member is request for work that can also be done on a dataset that cannot be loaded.
func (a *app) member(conf *config.Config, name string) (refresh.Member, refresh.Request, error) {
	dataset := conf.Datasets[name]
	source, err := a.source(conf.Sources[dataset.Source])
	request := refresh.Request{Redact: conf.Redact, Defined: jobs.Defined(a.pool, conf, a.folder, time.Now())}
	member := refresh.Member{Dataset: &dataset.Dataset, Source: source}
	if dataset.Follow && dataset.Enabled && dataset.Fault == nil && err == nil {
		member.Follower = a.followers().Of(conf, dataset.Source, source, a.followed.of(conf, dataset.Source))
	}
	return member, request, err
}

// betweenRefreshes does work that needs a dataset to itself, as soon as it can.
func (a *app) betweenRefreshes(ctx context.Context, conf *config.Config, name string, work func(*refresh.Engine, *pgx.Conn, refresh.Member, refresh.Request) error) error {
	return a.withEngine(ctx, func(engine *refresh.Engine, conn *pgxpool.Conn) error {
		member, request, err := a.request(conf, name)
		if err != nil {
			return err
		}
		return a.whenFree(ctx, name, func() error { return work(engine, conn.Conn(), member, request) })
	})
}

// whenFree calls try until it no longer finds its datasets busy. If that takes long, it names the holder of their lock, after the given name.
func (a *app) whenFree(ctx context.Context, name string, try func() error) error {
	err := jobs.WhenFree(ctx, time.Second, try)
	if !errors.Is(err, refresh.ErrBusy) {
		return err
	}
	if holder := ledger.Holder(ctx, a.pool, err); holder != "" {
		printHolder(a.errs, name, holder)
	}
	return jobs.WhenFree(ctx, math.MaxInt64, try)
}

func printHolder(out io.Writer, name, holder string) {
	fmt.Fprintf(out, "%s: waiting for the dataset's lock, held by %s\n", name, indented(holder))
}
