package jobs

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/rowmill/rowmill/sql"
)

// Runner has River work the jobs that may start in a process.
type Runner struct {
	process *Process
	river   *river.Client[pgx.Tx]
	queues  queues
	// worked is signalled after each attempt.
	worked signal
}

// NewRunner returns the process's runner. Once it is told to stop, the jobs under way have drainTimeout to finish.
func (p *Process) NewRunner(drainTimeout time.Duration) (*Runner, error) {
	r := &Runner{process: p, queues: newQueues(p.Workers + deliveryWorkers), worked: newSignal()}
	workers := river.NewWorkers()
	river.AddWorker(workers, &worker{process: p, worked: r.worked})
	var err error
	r.river, err = river.NewClient(riverpgxv5.New(p.Control), &river.Config{
		ID:      p.ID,
		Schema:  sql.Schema,
		Logger:  slog.New(riverLog{p.Log.Handler(), p}),
		Workers: workers,
		Queues:  map[string]river.QueueConfig{r.queues.current(): r.queues.config},
		// A batch has timeouts of its own, and takeover rescues jobs sooner than River would.
		JobTimeout:      -1,
		SoftStopTimeout: max(drainTimeout, time.Millisecond),
		FetchCooldown:   river.FetchCooldownMin,
		// A command does not live long enough for River's upkeep.
		LeaderElectionDisabled: !p.isDaemon(),

		CompletedJobRetentionPeriod: keepCompletedJobs,
		CancelledJobRetentionPeriod: keepOtherJobs,
		DiscardedJobRetentionPeriod: keepOtherJobs,
	})
	return r, err
}

// Start starts River, which works whatever Dispatch starts.
func (r *Runner) Start(ctx context.Context) error { return r.river.Start(ctx) }

// Stop waits for the jobs under way, and puts back those that outlast the drain timeout.
func (r *Runner) Stop(ctx context.Context) error { return r.river.Stop(ctx) }

// Abort puts back the jobs under way at once.
func (r *Runner) Abort(ctx context.Context) error { return r.river.StopAndCancel(ctx) }

// worker is what River calls for every kind of job.
type worker struct {
	river.WorkerDefaults[args]
	process *Process
	worked  signal
}

func (w *worker) Work(ctx context.Context, job *river.Job[args]) error {
	defer w.worked.raise()
	return w.process.work(ctx, job)
}

// NextRetry leaves the time to River if the attempt chose none, as after a panic.
func (w *worker) NextRetry(job *river.Job[args]) time.Time {
	if job.Args.retryIn == 0 {
		return time.Time{}
	}
	return time.Now().Add(job.Args.retryIn)
}

// riverLog drops River's messages below the level of a warning. It drops all of them during an outage, which the
// heartbeat reports once.
type riverLog struct {
	slog.Handler
	process *Process
}

func (h riverLog) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && !h.process.unreachable.Load() && h.Handler.Enabled(ctx, level)
}
