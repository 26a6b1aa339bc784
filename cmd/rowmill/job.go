package main

import (
	"context"
	"fmt"
	"os/signal"
	"syscall"
	"time"

	"github.com/riverqueue/river/rivertype"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/jobs"
	"github.com/rowmill/rowmill/daemon/warehouse"
)

// jobResult is what --json prints for each batch of a job that has ended, or for the job if it has none.
type jobResult struct {
	// Dataset is the batch's, or else the job's dataset or group.
	Dataset string             `json:"dataset"`
	Group   string             `json:"group,omitempty"`
	Job     int64              `json:"job_id"`
	Kind    jobs.Kind          `json:"kind"`
	State   rivertype.JobState `json:"state"`
	Error   string             `json:"error,omitempty"`
	Batch   *warehouse.Batch   `json:"batch,omitempty"`

	// wayBack is the command that would undo a revert, or empty if none would be accepted.
	wayBack string
}

// doJobs has the request worked, by a daemon or else by this process, and shows how it goes.
func (a *app) doJobs(ctx context.Context, conf *config.Config, request jobs.Request) error {
	if err := refuseDisabled(conf, request.Names...); err != nil {
		return err
	}
	// A terminal that closes must leave no job behind. Under nohup the command goes on.
	if !signal.Ignored(syscall.SIGHUP) {
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}
	pool, err := a.warehouse(ctx)
	if err != nil {
		return err
	}
	process := &jobs.Process{
		ID: a.id, Conf: a.folder, Workers: max(a.workers, 1), Control: pool, Engine: a.newEngine(pool), Sources: &a.sources, Log: a.log,
	}
	process.Load(conf)

	shown := newJobReport(a)
	return shown.finish(process.Do(ctx, request, func(statuses []jobs.Status) error { return shown.update(ctx, statuses) }))
}

func refuseDisabled(conf *config.Config, names ...string) error {
	for _, name := range names {
		if dataset := conf.Datasets[name]; dataset != nil && !dataset.Enabled {
			return wrongCallf("dataset %q has enabled = false", name)
		}
	}
	return nil
}

// jobReport prints a line for each attempt that ends, and the progress of the rest.
type jobReport struct {
	*app
	progress *progress
	began    time.Time
	// retried is the last failed attempt that was shown, by job.
	retried map[int64]int
	// blocked has the jobs that were shown to wait for a table's lock, and held those that were shown to wait for their dataset's.
	blocked, held map[int64]bool
	results       []jobResult
	failed        bool
}

func newJobReport(a *app) *jobReport {
	return &jobReport{
		app: a, progress: newProgress(a.errs), began: time.Now(),
		retried: map[int64]int{}, blocked: map[int64]bool{}, held: map[int64]bool{}, results: []jobResult{},
	}
}

// finish takes the error with which the jobs stopped being followed, and returns the command's.
func (r *jobReport) finish(err error) error {
	r.progress.clear()
	if err == nil && r.json {
		err = r.printJSON(r.results)
	}
	if err == nil && r.failed {
		return errReported
	}
	return err
}

func (r *jobReport) update(ctx context.Context, statuses []jobs.Status) error {
	var open []jobs.Status
	for _, status := range statuses {
		if status.Ended() {
			if err := r.ended(ctx, status); err != nil {
				return err
			}
			continue
		}
		open = append(open, status)
		switch {
		case status.State == rivertype.JobStateRunning:
		case status.Blocker != "":
			if !r.blocked[status.Job] {
				r.progress.clear()
				fmt.Fprintf(r.errs, "%s: waiting for a lock held by %s\n", status.Unit, indented(status.Blocker))
			}
			r.blocked[status.Job] = true
		case status.Holder != "":
			if !r.held[status.Job] && time.Since(r.began) > quietFor {
				r.held[status.Job] = true
				r.progress.clear()
				printHolder(r.errs, status.Unit, status.Holder)
			}
		case status.State == rivertype.JobStateRetryable && r.retried[status.Job] != status.Attempt:
			r.retried[status.Job] = status.Attempt
			r.progress.clear()
			fmt.Fprintf(r.errs, "%s: attempt %d of %d failed: %s\n", status.Unit, status.Attempt, status.MaxAttempts, indented(status.Error))
		}
	}
	r.progress.show(open)
	return nil
}

func (r *jobReport) ended(ctx context.Context, status jobs.Status) error {
	results, err := r.resultsOf(ctx, status)
	if err != nil {
		return err
	}
	r.progress.clear()
	if status.Earlier {
		r.printEarlier(status, results)
		return nil
	}
	switch {
	case status.State == rivertype.JobStateCompleted:
		for _, line := range summaries(status, results) {
			if !r.json {
				fmt.Fprintf(r.out, "%s: %s\n", line.dataset, line.text)
			}
		}
	case status.Kind == jobs.Deliver && status.Error == "":
		fmt.Fprintf(r.errs, "%s: what there is to send is kept for a daemon, or for the next refresh\n", status.Unit)
	case status.Kind == jobs.Deliver:
		fmt.Fprintf(r.errs, "%s: the rows are loaded, and kept until they can be delivered: %s\n", status.Unit, indented(status.Error))
	case status.State == rivertype.JobStateCancelled:
		r.failed = true
		fmt.Fprintf(r.errs, "%s: cancelled\n", status.Unit)
	default:
		r.failed = true
		r.printFailure(status, results)
	}
	if r.json {
		r.results = append(r.results, results...)
	}
	return r.printSchemaChanges(ctx, status)
}

// printSchemaChanges tells of the changes of columns that a job found. The batches of a revert or a replay found theirs earlier.
func (r *jobReport) printSchemaChanges(ctx context.Context, status jobs.Status) error {
	if len(status.Batches) == 0 || status.Kind == jobs.Revert || status.Kind == jobs.Replay {
		return nil
	}
	found, err := warehouse.SchemaChanges(ctx, r.pool, status.Batches)
	for _, c := range found {
		fmt.Fprintf(r.errs, "%s: column %q %s: %s\n", c.Dataset, c.Column, c.Change, c.Action)
	}
	return err
}

// printEarlier tells of another request's job. It is no part of the command's result or exit status.
func (r *jobReport) printEarlier(status jobs.Status, results []jobResult) {
	label := fmt.Sprintf("earlier job %d (%s)", status.Job, status.Kind)
	switch status.State {
	case rivertype.JobStateCompleted:
		for _, line := range summaries(status, results) {
			fmt.Fprintf(r.errs, "%s: %s: %s\n", line.dataset, label, line.text)
		}
	case rivertype.JobStateCancelled:
		fmt.Fprintf(r.errs, "%s: %s: cancelled\n", status.Unit, label)
	default:
		fmt.Fprintf(r.errs, "%s: %s: failed: %s\n", status.Unit, label, indented(status.Error))
	}
}

func (r *jobReport) resultsOf(ctx context.Context, status jobs.Status) (results []jobResult, err error) {
	whole := jobResult{Dataset: status.Unit, Job: status.Job, Kind: status.Kind, State: status.State}
	if status.State != rivertype.JobStateCompleted && status.State != rivertype.JobStateCancelled {
		whole.Error = status.Error
	}
	if len(status.Batches) == 0 {
		return []jobResult{whole}, nil
	}
	batches, err := warehouse.FindBatches(ctx, r.pool, status.Batches...)
	if err != nil {
		return nil, err
	}
	for _, batch := range batches {
		result := whole
		result.Dataset, result.Batch = batch.Dataset, &batch
		if batch.Dataset != status.Unit {
			result.Group = status.Unit
		}
		results = append(results, result)
	}
	if status.Kind == jobs.Revert && !status.Since && !r.json {
		addWaysBack(ctx, r.pool, results)
	}
	return results, nil
}

// printFailure gives a group's error once, after a line for each of its batches.
func (r *jobReport) printFailure(status jobs.Status, results []jobResult) {
	what := "failed"
	for _, result := range results {
		switch b := result.Batch; {
		case result.Group != "":
			fmt.Fprintf(r.errs, "%s: batch %d %s\n", result.Dataset, b.ID, b.Status)
		case b != nil:
			what = fmt.Sprintf("batch %d %s", b.ID, b.Status)
		}
	}
	fmt.Fprintf(r.errs, "%s: %s: %s\n", status.Unit, what, indented(status.Error))
}
