package metrics

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rowmill/rowmill/daemon/warehouse"
)

const scrapeTimeout = 5 * time.Second

var (
	byDataset   = []string{"dataset"}
	warehouseUp = prometheus.NewDesc("rowmill_warehouse_up", "1 if this scrape could read the warehouse.", nil, nil)
	jobCount    = prometheus.NewDesc("rowmill_jobs", "Jobs in the queue, and those that were lately given up or cancelled.", []string{"state"}, nil)
	lastSuccess = prometheus.NewDesc("rowmill_last_success_timestamp_seconds", "When an active dataset was last refreshed.", byDataset, nil)
	nextRun     = prometheus.NewDesc("rowmill_next_run_timestamp_seconds", "When an active dataset is next due.", byDataset, nil)
	overdue     = prometheus.NewDesc("rowmill_overdue_seconds", "How long ago the oldest scheduled run that has yet to succeed fell due; 0 if there is none.", byDataset, nil)
	failing     = prometheus.NewDesc("rowmill_dataset_failing", "1 if an active dataset's health is failing.", byDataset, nil)
	health      = prometheus.NewDesc("rowmill_dataset_health", "Always 1. The label is the dataset's health.", []string{"dataset", "health"}, nil)
	compared    = prometheus.NewDesc("rowmill_last_compared_timestamp_seconds", "When an active dataset's whole table was last compared with its source.", byDataset, nil)
	rejected    = prometheus.NewDesc("rowmill_rejected_rows", "The rows that a bad value still keeps out of an active dataset's table.", byDataset, nil)
	paused      = prometheus.NewDesc("rowmill_dataset_paused", "1 if the dataset is paused.", byDataset, nil)
	keptBytes   = prometheus.NewDesc("rowmill_kept_bytes", "The size of the rows set aside for reverts, replays and deliveries.", byDataset, nil)
	undelivered = prometheus.NewDesc("rowmill_undelivered_batches", "Batches whose rows wait to be delivered.", byDataset, nil)
	followLag   = prometheus.NewDesc("rowmill_follow_lag_seconds", "How far the tables that follow a source's log are behind it.", []string{"source"}, nil)
	retained    = prometheus.NewDesc("rowmill_follow_retained_bytes", "How much log a source keeps for rowmill. It is absent while the log is not being read.", []string{"source"}, nil)
	leftOver    = prometheus.NewDesc("rowmill_follow_left_over", "Whether a source that is no longer followed may still have its replication slot.", []string{"source"}, nil)
)

// state collects the gauges that are the same on every daemon.
type state struct{ pool *pgxpool.Pool }

func (state) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{warehouseUp, jobCount, lastSuccess, nextRun, overdue, failing, health, compared, rejected, paused, keptBytes, undelivered, followLag, retained, leftOver} {
		out <- desc
	}
}

func (s state) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	gauges(out).set(warehouseUp, oneIf(s.collect(ctx, out) == nil))
}

func (s state) collect(ctx context.Context, out gauges) error {
	datasets, err := warehouse.Datasets(ctx, s.pool)
	if err != nil {
		return err
	}
	for _, dataset := range datasets {
		out.describe(dataset)
	}
	logs, err := warehouse.Logs(ctx, s.pool)
	if err != nil {
		return err
	}
	for _, log := range logs {
		out.describeLog(log)
	}
	// Completed jobs are left out: there are many, and rowmill_refreshes_total counts their batches.
	rows, _ := s.pool.Query(ctx, `
		select state, coalesce(n, 0) from unnest('{available,retryable,running,discarded,cancelled}'::text[]) state
		left join (select shown_state as state, count(*) as n from rowmill.job
		           where state in ('available', 'scheduled', 'retryable', 'running', 'discarded', 'cancelled') group by 1) j using (state)`)
	var (
		jobState string
		count    int64
	)
	_, err = pgx.ForEachRow(rows, []any{&jobState, &count}, func() error {
		out.set(jobCount, float64(count), jobState)
		return nil
	})
	return err
}

type gauges chan<- prometheus.Metric

func (g gauges) set(desc *prometheus.Desc, value float64, labels ...string) {
	g <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

// describe sends a dataset's gauges. A dataset that is paused or disabled gets none of those on which a staleness alert
// could fire.
func (g gauges) describe(d warehouse.Dataset) {
	if d.UndeliveredBatches > 0 {
		g.set(undelivered, float64(d.UndeliveredBatches), d.Name)
	}
	if d.Removed {
		return
	}
	g.set(health, 1, d.Name, string(d.Health))
	g.set(paused, oneIf(d.Paused), d.Name)
	g.set(keptBytes, float64(d.KeptBytes), d.Name)
	if !d.Active() {
		return
	}
	g.set(failing, oneIf(d.Health == warehouse.Failing), d.Name)
	g.set(rejected, float64(d.RejectedRows), d.Name)
	if d.LastComparedAt != nil {
		g.set(compared, unixSeconds(*d.LastComparedAt), d.Name)
	}
	if d.LastSuccessAt != nil {
		g.set(lastSuccess, unixSeconds(*d.LastSuccessAt), d.Name)
	}
	if d.NextRunAt != nil {
		g.set(nextRun, unixSeconds(*d.NextRunAt), d.Name)
		var late time.Duration
		if d.DueSince != nil {
			late = max(time.Since(*d.DueSince), 0)
		}
		g.set(overdue, late.Seconds(), d.Name)
	}
}

func (g gauges) describeLog(log warehouse.Log) {
	g.set(leftOver, oneIf(log.LeftOver), log.Source)
	if log.Lag != nil {
		g.set(followLag, *log.Lag, log.Source)
	}
	if log.RetainedBytes != nil {
		g.set(retained, float64(*log.RetainedBytes), log.Source)
	}
}

func unixSeconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
