// Package metrics serves the daemon's Prometheus metrics, which docs/metrics.md lists. A counter, such as
// rowmill_refreshes_total, covers only this daemon's work. A gauge of a dataset, such as rowmill_dataset_health, is
// read from the warehouse at each scrape, and is the same on every daemon.
package metrics

import (
	"net/http"
	"runtime"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/refresh"
)

// Metrics is the metrics of one daemon.
type Metrics struct {
	registry           *prometheus.Registry
	refreshes, rows    *prometheus.CounterVec
	duration           *prometheus.HistogramVec
	startDelay         prometheus.Histogram
	reloadOK, loadedAt prometheus.Gauge
	// loaded is the config whose datasets have series. Only Track touches it.
	loaded *config.Config
}

// New registers the metrics.
func New(warehouse *pgxpool.Pool, version string) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), state{warehouse})
	add := promauto.With(registry)
	add.NewGauge(prometheus.GaugeOpts{
		Name: "rowmill_build_info", Help: "Always 1. The labels name the build.",
		ConstLabels: prometheus.Labels{"version": version, "goversion": runtime.Version()},
	}).Set(1)
	return &Metrics{
		registry: registry,
		loaded:   &config.Config{},
		refreshes: add.NewCounterVec(prometheus.CounterOpts{
			Name: "rowmill_refreshes_total", Help: "Batches that this daemon ended, by their status.",
		}, []string{"dataset", "status"}),
		rows: add.NewCounterVec(prometheus.CounterOpts{
			Name: "rowmill_rows_total", Help: "Rows in the batches that this daemon committed.",
		}, []string{"dataset", "change"}),
		duration: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "rowmill_refresh_duration_seconds", Help: "How long this daemon's batches took.",
			Buckets: []float64{0.01, 0.1, 1, 10, 60, 600, 3600},
		}, []string{"dataset"}),
		startDelay: add.NewHistogram(prometheus.HistogramOpts{
			Name: "rowmill_job_start_delay_seconds", Help: "How long jobs waited, once due, before this daemon started them.",
			Buckets: []float64{0.01, 0.1, 0.25, 0.5, 1, 2, 10, 60, 600, 3600},
		}),
		reloadOK: add.NewGauge(prometheus.GaugeOpts{
			Name: "rowmill_config_last_reload_successful", Help: "1 if the config was valid when it was last read.",
		}),
		loadedAt: add.NewGauge(prometheus.GaugeOpts{
			Name: "rowmill_config_last_reload_success_timestamp_seconds", Help: "When the running config was read.",
		}),
	}
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

// Started counts a job that began this many seconds after it was due.
func (m *Metrics) Started(delay float64) { m.startDelay.Observe(delay) }

// Ended counts a batch.
func (m *Metrics) Ended(batch refresh.Outcome) {
	m.refreshes.WithLabelValues(batch.Dataset, string(batch.Status)).Inc()
	m.duration.WithLabelValues(batch.Dataset).Observe(batch.Duration.Seconds())
	if batch.Status == refresh.Succeeded {
		m.addRows(batch.Dataset, batch.Counts)
	}
}

func (m *Metrics) addRows(dataset string, rows refresh.Counts) {
	m.rows.WithLabelValues(dataset, "inserted").Add(float64(rows.Inserted))
	m.rows.WithLabelValues(dataset, "updated").Add(float64(rows.Updated))
	m.rows.WithLabelValues(dataset, "deleted").Add(float64(rows.Deleted))
	m.rows.WithLabelValues(dataset, "rejected").Add(float64(rows.Rejected))
	m.rows.WithLabelValues(dataset, "mended").Add(float64(rows.Mended))
	m.rows.WithLabelValues(dataset, "filled").Add(float64(rows.Filled))
}

// ReloadFailed notes that the config on disk is not the one running.
func (m *Metrics) ReloadFailed() { m.reloadOK.Set(0) }

// Reloaded notes that the config on disk is the one running.
func (m *Metrics) Reloaded() {
	m.reloadOK.Set(1)
	m.loadedAt.SetToCurrentTime()
}

// Track drops the series of datasets that are gone, and starts the others
// at zero, so that increase() sees a first failure. Calls must not overlap.
func (m *Metrics) Track(loaded *config.Config) {
	for name := range m.loaded.Datasets {
		if loaded.Datasets[name] == nil {
			gone := prometheus.Labels{"dataset": name}
			m.refreshes.DeletePartialMatch(gone)
			m.rows.DeletePartialMatch(gone)
			m.duration.DeletePartialMatch(gone)
		}
	}
	for name := range loaded.Datasets {
		m.refreshes.WithLabelValues(name, string(refresh.Succeeded))
		m.refreshes.WithLabelValues(name, string(refresh.Failed))
		m.addRows(name, refresh.Counts{})
	}
	m.loaded = loaded
}
