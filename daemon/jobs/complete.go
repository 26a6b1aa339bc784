package jobs

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/rowmill/rowmill/refresh"
)

// River's statement for completing a job takes longer to plan than to run, and Postgres would plan it anew each time.
// keepPlans makes Postgres reuse a generic plan. It also turns off sequential scans, since a plan that was made while
// the table was small must stay fast when it is large.
const (
	keepPlans   = `set_config('plan_cache_mode', 'force_generic_plan', true) plans, set_config('enable_seqscan', 'off', true) scans`
	planAsUsual = `set local plan_cache_mode to default; set local enable_seqscan to default`
)

// complete completes the job in its batches' transaction, or refuses the commit if the job is no longer this attempt's.
func (a *attempt) complete(ctx context.Context, tx pgx.Tx, outcomes []refresh.Outcome) error {
	worked, compared := a.achievements(outcomes)
	// River gives no error for completing a job that is no longer running, so first lock the job's row and check it.
	var ours bool
	err := tx.QueryRow(ctx, `select rowmill.record_success($1, $2, $3, $4, $5) from `+keepPlans,
		a.job.ID, a.job.AttemptedAt, worked, compared, batchesOf(outcomes)).Scan(&ours)
	if err != nil {
		return err
	}
	if !ours {
		a.cancel(errLost)
		return errLost
	}
	result, err := a.queueWhatFollows(ctx, tx, outcomes)
	if err != nil {
		return err
	}
	if err := river.RecordOutput(ctx, result); err != nil {
		return err
	}
	if _, err := river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, a.job); err != nil {
		return err
	}
	// Restore the settings, because a user's deferred triggers will still run in this transaction.
	_, err = tx.Exec(ctx, planAsUsual)
	return err
}

// achievements returns the unit and the datasets for which the job counts as a success, and the datasets whose whole
// table it has compared with the source.
func (a *attempt) achievements(outcomes []refresh.Outcome) (worked, compared []string) {
	worked = []string{a.job.Args.Unit}
	for _, outcome := range outcomes {
		if a.kind != Reconcile || a.wasAskedFor(a.conf.Datasets[outcome.Dataset]) {
			worked = append(worked, outcome.Dataset)
		}
		if outcome.ComparedAll {
			compared = append(compared, outcome.Dataset)
		}
	}
	slices.Sort(worked)
	return slices.Compact(worked), compared
}

// queueWhatFollows queues a catch-up's next batch, and a delivery for each dataset or group that has something to send.
func (a *attempt) queueWhatFollows(ctx context.Context, tx pgx.Tx, outcomes []refresh.Outcome) (result output, err error) {
	result.Batches = batchesOf(outcomes)
	var (
		unsent []string
		goesOn bool
	)
	for _, outcome := range outcomes {
		unsent = append(unsent, outcome.Unsent...)
		goesOn = goesOn || outcome.More || outcome.Behind && a.unit.schedules[Refresh] != nil
	}
	if goesOn {
		err = tx.QueryRow(ctx, `select rowmill.enqueue($1, 'refresh', $2, jsonb_strip_nulls(jsonb_build_object('continues', true, 'askers', $3::text[])))`,
			a.job.Args.Unit, a.job.Args.Trigger, a.job.Args.Askers).Scan(&result.Next)
	}
	if err == nil && len(unsent) > 0 {
		err = tx.QueryRow(ctx, `select array_agg(rowmill.enqueue(name, 'deliver', $2)) from rowmill.definition where name = any ($1) and sends and not removed`,
			unsent, a.job.Args.Trigger).Scan(&result.Deliveries)
	}
	return result, err
}

// batchesOf lists the batches that were recorded.
func batchesOf(outcomes []refresh.Outcome) (batches []int64) {
	for _, outcome := range outcomes {
		if outcome.Batch != 0 {
			batches = append(batches, outcome.Batch)
		}
	}
	return batches
}
