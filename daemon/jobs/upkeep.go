package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh"
)

const pruneEvery = time.Minute

// How long jobs stay after they end. The history that matters is in rowmill.batch.
const (
	keepCompletedJobs = 15 * time.Minute
	keepOtherJobs     = 24 * time.Hour
)

// Prune expires kept rows and old history, now and then, until the context ends.
func (p *Process) Prune(ctx context.Context, keepHistory time.Duration) {
	for again := true; again; again = drivers.Sleep(ctx, pruneEvery) {
		err := p.exec(ctx, `update rowmill.pruning set pruned_at = now(), keep_history = $1`, keepHistory)
		if err == nil {
			err = prune(ctx, p.Engine, keepHistory)
		}
		warehouse.Warn(ctx, p.Log, "could not prune the history", err)
	}
}

// PruneIfDue does for a command what Prune and River's own cleaner do in a daemon. It does nothing if a daemon is
// running or any process has recently pruned. If keepHistory is nil it uses the last value that was given, so that it
// deletes nothing that a daemon would keep.
func PruneIfDue(ctx context.Context, engine *refresh.Engine, keepHistory *time.Duration) error {
	var keep time.Duration
	err := engine.Pool.QueryRow(ctx, `update rowmill.pruning set pruned_at = now(), keep_history = coalesce($1, keep_history)
		where (pruned_at < now() - $2::interval or keep_history <> $1) and not exists (
			select from rowmill.process where daemon and seen_at > now() - $3::interval)
		returning keep_history`, keepHistory, pruneEvery, frozenAfter).Scan(&keep)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = engine.Pool.Exec(ctx, `
		with queues as (delete from rowmill.river_queue where updated_at < now() - $2::interval)
		delete from rowmill.river_job
		where finalized_at < now() - case state when 'completed' then $1::interval else $2::interval end`, keepCompletedJobs, keepOtherJobs)
	return errors.Join(err, prune(ctx, engine, keep))
}

func prune(ctx context.Context, engine *refresh.Engine, keepHistory time.Duration) error {
	conn, err := engine.Pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer unlock(ctx, conn)
	var alone bool
	if err := conn.QueryRow(ctx, `select pg_try_advisory_lock(hashtextextended('rowmill prune', 0))`).Scan(&alone); err != nil || !alone {
		return err
	}
	// Rows that wait to be sent can be left without a job, if "deliver" is removed from the config and put back, or
	// River's table is emptied. Queue a job for them.
	_, err = conn.Exec(ctx, `
		select rowmill.enqueue(dataset, 'deliver', 'schedule') from (
			select b.dataset from rowmill.kept k join rowmill.batch b on b.id = k.batch_id where k.purpose = 'delivery'
			union select name from rowmill.notification
			except select unit from rowmill.unfinished_job where kind = 'deliver'
		) stranded join rowmill.definition d on d.name = stranded.dataset where d.sends and not d.removed and not d.renamed`)
	err = errors.Join(err, engine.Prune(ctx, keepHistory))
	_, mergeErr := conn.Exec(ctx, `select rowmill.merge_kept_sizes()`)
	return errors.Join(err, mergeErr)
}

// ErrNoDataset means that the warehouse knows nothing of a dataset.
var ErrNoDataset = errors.New("there is no dataset")

// Forget deletes all that the warehouse knows of a dataset, and drops its table if asked. It fails if a running process
// still offers the dataset.
func Forget(ctx context.Context, engine *refresh.Engine, conn *pgxpool.Conn, name string, dropTable bool) error {
	var (
		known  bool
		holder *string
	)
	if _, err := conn.Exec(ctx, `select rowmill.forget_dead_processes('')`); err != nil {
		return err
	}
	err := conn.QueryRow(ctx, `select exists (select from rowmill.definition where name = $1) or exists (select from rowmill.dataset_state where dataset = $1),
		(select min(process) from rowmill.offer where name = $1)`, name).Scan(&known, &holder)
	switch {
	case err != nil:
		return err
	case !known:
		return fmt.Errorf("%w %q", ErrNoDataset, name)
	case holder != nil:
		return fmt.Errorf("dataset %q is still in the config of %q; remove it there and send SIGHUP", name, *holder)
	}
	if err := engine.Forget(ctx, conn.Conn(), name, dropTable); err != nil {
		return err
	}
	_, err = conn.Exec(ctx, `
		with success as (delete from rowmill.last_success where name = $1),
		     jobs as (delete from rowmill.river_job where args ->> 'unit' = $1 and state <> 'running')
		delete from rowmill.definition where name = $1`, name)
	return err
}
