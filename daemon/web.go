package daemon

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/daemon/statuspage"
	"github.com/rowmill/rowmill/drivers"
)

// serve answers HTTP requests until stop is called.
func (d *daemon) serve(pool *pgxpool.Pool) (stop func()) {
	routes := http.NewServeMux()
	routes.Handle("GET /", statuspage.New(statuspage.Options{
		Warehouse: pool, Version: d.Version, Redact: d.Secrets.Redact, DefinedAt: d.definedAt, Hosts: os.Getenv("ROWMILL_PAGE_HOSTS"),
	}))
	routes.Handle("GET /metrics", d.metrics.Handler())
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if reason := d.health.unready(); reason != "" {
			http.Error(w, d.Secrets.Redact(reason), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})

	server := &http.Server{
		Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(d.Log.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := server.Serve(d.Listener); !errors.Is(err, http.ErrServerClosed) {
			d.Log.Error("the HTTP server stopped", "error", err)
		}
	}()
	return func() { server.Close() }
}

func (d *daemon) definedAt(name string) string {
	dataset := d.process.Config().Datasets[name]
	if dataset == nil {
		return ""
	}
	return fmt.Sprintf("%s:%d", dataset.File, dataset.Line)
}

// health is whether the daemon can take on work. It logs each change.
type health struct {
	log *slog.Logger

	mu                sync.Mutex
	started, draining bool
	fault             error
}

// reached records the outcome of the latest attempt to reach the warehouse.
func (h *health) reached(fault error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case fault != nil && h.fault == nil:
		h.log.Warn("waiting for the warehouse", "error", drivers.Describe(fault))
	case fault == nil && h.fault != nil:
		h.log.Info("the warehouse is up")
	}
	h.fault, h.started = fault, h.started || fault == nil
}

func (h *health) drain() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.draining = true
}

// unready says why the daemon is not ready, or is empty.
func (h *health) unready() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.draining:
		return "draining"
	case h.fault != nil:
		return "waiting for the warehouse: " + drivers.Describe(h.fault)
	case !h.started:
		return "starting"
	default:
		return ""
	}
}
