// Package daemon is the process that "rowmill run" starts. It runs the schedules and the jobs, follows logs, reloads
// the config, and serves the metrics and the status page. Start with [Run]. Package jobs does most of the work.
//
// Several daemons may share a warehouse. Each one offers its config, which means that it records its datasets'
// definitions there. A daemon that is told to stop first drains: it starts no more jobs, and gives the running ones
// DrainTimeout to finish.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/jobs"
	"github.com/rowmill/rowmill/daemon/logging"
	"github.com/rowmill/rowmill/daemon/metrics"
	"github.com/rowmill/rowmill/daemon/patterns"
	"github.com/rowmill/rowmill/daemon/sources"
	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/drivers/pgstream"
	"github.com/rowmill/rowmill/refresh"
	"github.com/rowmill/rowmill/sql"
)

// controlConnections is the size of the pool for River, the dispatcher, the schedules, the heartbeat and the sweep for
// dead daemons. webConnections is the size of a separate pool for HTTP requests, so that a flood of them cannot delay
// the heartbeat.
const (
	controlConnections = 6
	webConnections     = 2
)

// Options say how to run a daemon.
type Options struct {
	// Conf is the absolute path of the config folder. Config is what it holds at the start, and Load reads it again.
	Conf   string
	Config *config.Config
	Load   func() (*config.Config, error)
	// Reload asks for a reload each time it receives a signal. With Watch, the daemon also reloads when the config's
	// files change.
	Reload <-chan os.Signal
	Watch  bool

	Warehouse warehouse.Address
	// Listener takes the HTTP requests. The daemon closes it.
	Listener    net.Listener
	Workers     int
	KeepHistory time.Duration
	// DrainTimeout is how long the jobs under way may take once the daemon is told to stop. Closing Abort ends it early.
	DrainTimeout time.Duration
	Abort        <-chan struct{}

	Version string
	Log     *slog.Logger
	Secrets *logging.Secrets
}

type daemon struct {
	Options
	process *jobs.Process
	metrics *metrics.Metrics
	health  health
	// adopted is the last good config, with the datasets that the watcher has found for its patterns.
	adopted *config.Config
	watcher *patterns.Watcher
}

// Run works until the context ends, and then drains. It waits for a warehouse that is down.
func Run(ctx context.Context, options Options) error {
	defer options.Listener.Close()
	id := jobs.NewID()
	control, controlErr := options.Warehouse.Pool(id, controlConnections)
	batches, batchesErr := options.Warehouse.Pool(id, jobs.Connections(options.Workers))
	web, webErr := options.Warehouse.Pool(id, webConnections)
	if err := errors.Join(controlErr, batchesErr, webErr); err != nil {
		return err
	}
	defer control.Close()
	defer batches.Close()
	defer web.Close()

	d := &daemon{Options: options, metrics: metrics.New(web, options.Version)}
	d.health.log = d.Log
	d.process = &jobs.Process{
		ID: id, Conf: d.Conf, Workers: d.Workers, Control: control, Log: d.Log, Observer: d.metrics,
		Engine: &refresh.Engine{Pool: batches, Log: d.Log, Now: time.Now}, Sources: &sources.Set{Warehouse: batches},
	}
	defer d.process.Sources.Close()
	d.watcher = patterns.NewWatcher(&patterns.Matcher{Warehouse: control, Sources: d.process.Sources}, d.Log)
	defer d.watcher.Close()
	d.adopt(d.Config)
	d.metrics.Reloaded()

	defer d.serve(web)()
	d.Log.Info("listening", "address", d.Listener.Addr().String(), "version", d.Version, "process", id)
	return d.work(ctx)
}

func (d *daemon) work(ctx context.Context) error {
	runner, err := d.process.NewRunner(d.DrainTimeout)
	if err != nil {
		return err
	}
	// The heartbeat and River must keep running during the drain, after ctx has ended.
	alive, exit := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer exit()

	stopWatching := warehouse.WatchLockWaits(ctx, d.process.Control, func(session string) {
		d.Log.Warn("waiting for a lock in the warehouse", "blocked_by", session)
	})
	err = d.whenWarehouseIsUp(ctx, func() error {
		if err := sql.Migrate(ctx, d.process.Control); err != nil {
			return err
		}
		// Add the tables that the patterns matched before this start. An offer that lacked their datasets would mark
		// those as removed.
		d.watcher.Watch(ctx, d.Config)
		expanded, _, err := d.watcher.Expand(ctx)
		if err != nil {
			return err
		}
		d.adopt(expanded)
		if err := d.process.Offer(ctx); err != nil {
			return err
		}
		return runner.Start(alive)
	})
	stopWatching()
	if ctx.Err() != nil && err != nil {
		return nil
	}
	if err != nil {
		return fmt.Errorf("warehouse: %w", err)
	}
	d.health.reached(nil)
	d.Log.Info("ready", "datasets", len(d.adopted.Datasets), "workers", d.Workers)

	background.Go(func() { d.process.KeepAlive(alive, d.health.reached) })
	background.Go(func() { runner.Dispatch(ctx) })
	background.Go(func() { d.process.Schedule(ctx) })
	background.Go(func() { d.process.Prune(ctx, d.KeepHistory) })
	background.Go(func() { d.process.Followers().Run(ctx, d.process.InForce) })
	d.refreshNow(ctx, failingUnits(d.adopted))
	d.reloadOnRequest(ctx)

	d.health.drain()
	d.Log.Info("draining", "timeout", d.DrainTimeout)
	background.Go(func() { d.tell(d.process.Withdraw(alive)) })
	background.Go(func() {
		select {
		case <-d.Abort:
			_ = runner.Abort(alive)
		case <-alive.Done():
		}
	})
	if err := runner.Stop(alive); err != nil {
		return err
	}
	d.tell(d.process.Leave(alive))
	d.Log.Info("stopped")
	return nil
}

// whenWarehouseIsUp calls start until it succeeds, or fails for another reason than an outage.
func (d *daemon) whenWarehouseIsUp(ctx context.Context, start func() error) error {
	for pause := time.Second / 10; ; pause = min(2*pause, 2*time.Second) {
		err := pgstream.Refusal(start())
		if ctx.Err() != nil || !warehouse.IsDown(err) {
			return err
		}
		d.health.reached(err)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// tell logs a failure to tell the warehouse that this daemon is stopping. The other daemons then find out by its
// missing heartbeat.
func (d *daemon) tell(err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		d.Log.Warn("could not tell the warehouse that this daemon is stopping", "error", err)
	}
}
