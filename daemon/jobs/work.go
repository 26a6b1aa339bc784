package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"

	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh"
	"github.com/rowmill/rowmill/refresh/ledger"
)

// work makes one attempt at a job that River has fetched. Its error tells River what is to become of the job.
func (p *Process) work(ctx context.Context, job *river.Job[args]) error {
	a := &attempt{job: job, kind: Kind(job.Kind), began: time.Now(), conf: p.loaded.Load()}
	if err := json.Unmarshal(job.Metadata, &a.metadata); err != nil {
		return p.fail(ctx, a, nil, err)
	}
	if unit := a.conf.definitions[job.Args.Unit]; unit != nil && unit.Hash == a.metadata.Hash {
		a.unit, a.progress = unit, make([]refresh.Progress, len(unit.members))
	}
	fromRiver := ctx
	ctx, a.cancel = context.WithCancelCause(context.WithoutCancel(fromRiver))
	defer a.cancel(nil)
	defer context.AfterFunc(fromRiver, func() { a.cancel(interruption(fromRiver)) })()
	if !a.metadata.CancelledAt.IsZero() {
		a.cancel(errLost)
	}
	defer p.attempts.track(a)()
	if p.Observer != nil {
		p.Observer.Started(job.AttemptedAt.Sub(job.ScheduledAt).Seconds())
	}

	conn, err := p.Engine.Pool.Acquire(ctx)
	if err != nil {
		return p.fail(ctx, a, nil, drivers.Retryable(fmt.Errorf("warehouse: %w", err)))
	}
	defer unlock(ctx, conn)
	if _, err := conn.Exec(ctx, `select pg_advisory_lock(rowmill.job_lock_key($1))`, job.ID); err != nil {
		return p.fail(ctx, a, nil, drivers.Retryable(fmt.Errorf("warehouse: %w", err)))
	}

	var outcomes []refresh.Outcome
	// The previous job releases its datasets' locks a moment after it commits, so wait a little for them.
	err = WhenFree(ctx, time.Second/2, func() (err error) {
		outcomes, err = p.perform(ctx, conn.Conn(), a)
		return err
	})
	for _, outcome := range outcomes {
		if p.Observer != nil && outcome.Batch != 0 && outcome.Status != "" {
			p.Observer.Ended(outcome)
		}
	}
	if err != nil {
		return p.fail(ctx, a, outcomes, err)
	}
	p.logSuccess(ctx, a, outcomes)
	return nil
}

var errStopping = errors.New("the process was told to stop")

// interruption is why River has ended a job's context. River's own causes are not worded for users.
func interruption(fromRiver context.Context) error {
	if errors.Is(context.Cause(fromRiver), river.ErrJobCancelledRemotely) {
		return context.Canceled
	}
	return errStopping
}

// fail handles an attempt that did not succeed. It puts the job back in its unit's queue, and returns the error that
// makes River retry, snooze or cancel it. If the warehouse cannot be reached, the sweep puts the job back later.
func (p *Process) fail(ctx context.Context, a *attempt, outcomes []refresh.Outcome, cause error) error {
	// An endpoint's reply may hold bytes that Postgres does not take as text.
	storable := func(text string) string {
		return strings.ToValidUTF8(strings.ReplaceAll(a.conf.Redact(text), "\x00", `\0`), "\uFFFD")
	}
	text := storable(drivers.Describe(cause))
	v := judge(a, outcomes, cause, ctx.Err() != nil)
	v.blocker = storable(v.blocker)
	v.holder = storable(ledger.Holder(ctx, p.Control, cause))

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statementTimeout)
	defer cancel()
	var cancelled *bool
	err := p.Control.QueryRow(ctx, `select rowmill.put_back($1, $2, case when $3 then $4 end)`, a.job.ID, a.job.AttemptedAt, v.isFailure(), text).Scan(&cancelled)
	// cancelled is nil if the job is no longer this attempt's, for example because a commit whose answer was lost went
	// through. River would still add to that job's metadata, so nothing is recorded then.
	if cancelled != nil {
		warehouse.Warn(ctx, p.Log, "could not record the attempt's batches", river.RecordOutput(ctx, output{Batches: batchesOf(outcomes)}))
	}
	if cancelled != nil || err != nil {
		warehouse.Warn(ctx, p.Log, "could not record the attempt's error", a.note(ctx, v, text))
	}

	log := p.logFor(a, outcomes...)
	switch {
	case err != nil:
		log.Warn("attempt failed, and the warehouse could not be told", "error", text, "warehouse_error", err)
	case cancelled == nil:
		log.Warn("attempt ended after its job was settled or taken over", "error", text)
	case *cancelled:
		log.Info("job cancelled")
		v.fate = giveUp
	case v.blocker != "":
		log.Warn("job waits for a locked table", "blocked_by", v.blocker, "retry_in", v.wait.Round(time.Millisecond), "error", text)
	case v.holder != "":
		log.Info("job waits for its dataset's lock", "held_by", v.holder)
	case v.fate == snooze:
		log.Info("job put back", "reason", text)
	case v.fate == retry && a.job.Attempt < a.job.MaxAttempts:
		log.Warn("attempt failed", "attempt", a.job.Attempt, "retry_in", v.wait.Round(time.Millisecond), "error", text)
	default:
		log.Error("job failed", "attempt", a.job.Attempt, "error", text)
	}

	switch v.fate {
	case snooze:
		return river.JobSnooze(v.wait)
	case retry:
		a.job.Args.retryIn = v.wait
		return errors.New(text)
	default:
		return river.JobCancel(errors.New(text))
	}
}

// note has River add to the job's metadata what users and the next attempt need to know of this one.
func (a *attempt) note(ctx context.Context, v verdict, failure string) error {
	notes := map[string]any{
		"failures": v.failures, "given_up": v.fate == giveUp, "took": time.Since(a.began), "not_before": time.Now().Add(v.shortestWait),
		"wasted_reads": v.wastedReads,
	}
	if v.isFailure() {
		notes["last_error"] = failure
	}
	if v.blocker != "" {
		notes["blocker"] = v.blocker
	} else if a.metadata.Blocker != "" {
		notes["blocker"] = nil
	}
	if v.holder != "" {
		notes["holder"] = v.holder
	} else if a.metadata.Holder != "" {
		notes["holder"] = nil
	}
	for key, value := range notes {
		if err := river.MetadataSet(ctx, key, value); err != nil {
			return err
		}
	}
	return nil
}

// logSuccess writes a line for each batch, or one for a job that has none.
func (p *Process) logSuccess(ctx context.Context, a *attempt, outcomes []refresh.Outcome) {
	if len(outcomes) == 0 {
		p.logFor(a).Info("job succeeded")
	}
	for _, outcome := range outcomes {
		level := slog.LevelInfo
		if a.kind == Refresh && outcome.Counts == (refresh.Counts{Read: outcome.Read, Rechecked: outcome.Rechecked}) {
			level = slog.LevelDebug
		}
		if !p.Log.Enabled(ctx, level) {
			continue
		}
		counts := []any{"read", outcome.Read, "inserted", outcome.Inserted, "updated", outcome.Updated, "deleted", outcome.Deleted, "rejected", outcome.Rejected}
		if outcome.Rechecked != 0 {
			counts = append(counts, "rechecked", outcome.Rechecked)
		}
		if outcome.Filled != 0 {
			counts = append(counts, "filled", outcome.Filled)
		}
		if outcome.NotFound != 0 {
			counts = append(counts, "parents_not_found", outcome.NotFound)
		}
		p.logFor(a, outcome).Log(ctx, level, "job succeeded", append(counts, "duration", outcome.Duration.Round(time.Millisecond))...)
	}
}

// logFor names the job. It also names the dataset and batch, if the line is about just one.
func (p *Process) logFor(a *attempt, outcomes ...refresh.Outcome) *slog.Logger {
	log, dataset := p.Log, a.job.Args.Unit
	if a.unit != nil && a.unit.IsGroup {
		log, dataset = log.With("group", a.unit.Name), ""
	}
	if len(outcomes) == 1 && outcomes[0].Dataset != "" {
		dataset = outcomes[0].Dataset
	}
	if dataset != "" {
		log = log.With("dataset", dataset)
	}
	log = log.With("kind", a.kind, "job", a.id())
	if batches := batchesOf(outcomes); len(batches) == 1 {
		log = log.With("batch", batches[0])
	}
	return log
}

// unlock returns a connection to its pool with no lock held, or else closes it.
func unlock(ctx context.Context, conn *pgxpool.Conn) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statementTimeout)
	defer cancel()
	if _, err := conn.Exec(ctx, `select pg_advisory_unlock_all()`); err != nil {
		conn.Conn().Close(ctx)
	}
	conn.Release()
}

// WhenFree calls try until it returns something other than refresh.ErrBusy, for at most patience.
func WhenFree(ctx context.Context, patience time.Duration, try func() error) error {
	began := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second/4) {
		err := try()
		if !errors.Is(err, refresh.ErrBusy) || time.Since(began) > patience || !drivers.Sleep(ctx, pause) {
			return err
		}
	}
}
