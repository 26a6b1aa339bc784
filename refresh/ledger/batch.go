package ledger

import (
	"context"
	"encoding/json"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/spec"
)

// Status is where a batch stands.
type Status string

// The statuses of a batch.
const (
	Running   Status = "running"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
	Reverted  Status = "reverted"
	// Held means that the batch's transform failed. Its rows are kept and its cursor is committed, but its table is untouched.
	Held Status = "held"
)

// Counts are the numbers of rows that one batch read and wrote.
type Counts struct {
	Read, Inserted, Updated, Deleted, Rejected, Mended int64
	// Rechecked are the rows that the source sent again, and that had been read before.
	Rechecked int64
	// Filled are the rows of earlier batches that were given their value in a new column.
	Filled int64
	// NotFound are the parents that the source did not find, and whose children therefore stay as they were.
	NotFound int64
}

// Changed is the number of rows of the table that were written or removed.
func (c Counts) Changed() int64 { return c.Inserted + c.Updated + c.Deleted }

// Start is what is known of a batch before it reads.
type Start struct {
	Dataset *spec.Dataset
	Kind    spec.Kind
	Trigger string
	JobID   int64
	// ReadsAll says that every batch of this kind reads the dataset's whole source.
	ReadsAll bool
	// Withholds says that the batch leaves out the rows that were reverted or skipped.
	Withholds bool
	// Reason, if set, is why a table that follows a log is compared with its source.
	Reason string
}

// Attempt is a batch that has been recorded as running.
type Attempt struct {
	ID        int64
	StartedAt time.Time
	// Held are the dataset's earlier batches that are held, oldest first.
	Held []int64
}

// Record inserts the batches with the status "running", and commits that before any rows are read. Losing this commit
// in a crash would do no harm, so it does not wait for the disk.
func Record(ctx context.Context, conn *pgx.Conn, starts []Start) ([]Attempt, error) {
	attempts := make([]Attempt, len(starts))
	statements := &pgx.Batch{}
	for i, s := range starts {
		// The caller holds the dataset's lock, so any other batch that is still marked as running was abandoned.
		statements.Queue(`with abandoned as (
				update rowmill.batch set status = 'failed', finished_at = now(), error = 'the process that ran it was lost'
				where dataset = $1 and status = 'running' and kind <> 'follow'
			)
			insert into rowmill.batch (dataset, kind, trigger, strategy, target, job_id, reads_all, withholds, reason, cursor_from)
			values ($1, $2, $3, $4, $5, nullif($6::bigint, 0), $7, $8, nullif($9, ''), (select cursor from rowmill.dataset_state where dataset = $1))
			returning id, started_at, `+heldSQL+`, set_config('synchronous_commit', 'off', true)`,
			s.Dataset.Name, s.Kind, s.Trigger, s.Dataset.Strategy, s.Dataset.Into.String(), s.JobID, s.ReadsAll, s.Withholds, s.Reason).
			QueryRow(func(row pgx.Row) error {
				return row.Scan(&attempts[i].ID, &attempts[i].StartedAt, &attempts[i].Held, nil)
			})
	}
	return attempts, conn.SendBatch(ctx, statements).Close()
}

const heldSQL = `array(select id from rowmill.batch where dataset = $1 and status = 'held' order by id)`

// HeldBatches lists a dataset's held batches, oldest first.
func HeldBatches(ctx context.Context, conn *pgx.Conn, dataset string) (ids []int64, err error) {
	err = conn.QueryRow(ctx, `select `+heldSQL, dataset).Scan(&ids)
	return ids, err
}

// Ending is the outcome of a batch that is about to commit.
type Ending struct {
	ID     int64
	Status Status
	// Error is why a held batch is held.
	Error string
	Counts
	Cursor    *string
	Continues bool
	// Together is the lowest id among the batches of a group's commit, or 0.
	Together int64
	// Undo is nil unless the batch can be reverted. What is kept for that expires after UndoMaxAge.
	Undo       json.RawMessage
	UndoMaxAge time.Duration
	// Overwrote are the earlier batches whose rows this one updated or deleted, or nil if they are not known.
	Overwrote []int64
}

// keptSoFarSQL is the total size in bytes of the rows that the dataset has kept for undo, over all the batches before
// b.
const keptSoFarSQL = `coalesce((select kept_before + rowmill.undo_bytes(id) from rowmill.batch
	where dataset = b.dataset and undo_until is not null and status = 'succeeded' order by kept_before desc, applied desc limit 1), 0)`

// QueueEnding completes a batch's record. A batch that is replayed keeps its own times and cursor.
func QueueEnding(statements *pgx.Batch, e Ending) {
	statements.Queue(`update rowmill.batch b set status = $2, error = nullif($3, ''), finished_at = coalesce(finished_at, clock_timestamp()),
			replayed_at = case when status in ('held', 'reverted') then clock_timestamp() end,
			rows_read = $4, rows_inserted = $5, rows_updated = $6, rows_deleted = $7, rows_rejected = $8, rows_mended = $9, rows_rechecked = $16, rows_filled = $17,
			parents_not_found = $18,
			cursor_to = case when status in ('held', 'reverted') then cursor_to else $10 end,
			continues = $11, together = coalesce(together, nullif($12::bigint, 0)), undo = $13, overwrote = $14,
			undo_until = case when $13::jsonb is not null then clock_timestamp() + $15 end,
			applied = case when $13::jsonb is not null then nextval('rowmill.apply_order') end,
			kept_before = case when $13::jsonb is not null then `+keptSoFarSQL+` else 0 end
		where id = $1`,
		e.ID, e.Status, e.Error, e.Read, e.Inserted, e.Updated, e.Deleted, e.Rejected, e.Mended,
		e.Cursor, e.Continues, e.Together, e.Undo, e.Overwrote, e.UndoMaxAge, e.Rechecked, e.Filled, e.NotFound)
	QueueNotice(statements, e.ID)
}

// QueueStatus sets the status of a batch that changed no rows, so that it matches the other batches of its commit.
func QueueStatus(statements *pgx.Batch, id int64, status Status) {
	statements.Queue(`update rowmill.batch set status = $2 where id = $1`, id, status)
	QueueNotice(statements, id)
}

const noticeSQL = `pg_notify('rowmill_batch', json_build_object('id', id, 'dataset', dataset, 'status', status,
	'target', target, 'rows_inserted', rows_inserted, 'rows_updated', rows_updated, 'rows_deleted', rows_deleted)::text)`

// QueueNotice sends a batch's status and counts to the channel rowmill_batch, by NOTIFY, when the transaction commits.
func QueueNotice(statements *pgx.Batch, id int64) {
	statements.Queue(`select `+noticeSQL+` from rowmill.batch where id = $1`, id)
}

// Failure is the outcome of a batch that did not commit.
type Failure struct {
	Attempt
	Status Status
	Error  string
	Read   int64
	// StoppedBy is the held batch whose replay failed before this one could begin, or 0.
	StoppedBy int64
}

// Sender is a connection or a pool.
type Sender interface {
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

// Fail records the failures of batches that are still marked as running, and returns the status that the first one then
// has. That may be Succeeded: if the batches' connection broke during COMMIT, the update waits for the commit's row
// locks, and so learns whether it went through.
func Fail(ctx context.Context, db Sender, failures []Failure) (Status, error) {
	first := failures[0]
	status := first.Status
	statements := &pgx.Batch{}
	for _, f := range failures {
		statements.Queue(`update rowmill.batch set status = $3, error = $4, rows_read = $5, finished_at = clock_timestamp(), cursor_to = cursor_from,
				stopped_by = nullif($6::bigint, 0)
			where id = $1 and started_at = $2 and status = 'running' returning `+noticeSQL, f.ID, f.StartedAt, f.Status, f.Error, f.Read, f.StoppedBy)
	}
	statements.Queue(`select status from rowmill.batch where id = $1 and started_at = $2`, first.ID, first.StartedAt).
		QueryRow(func(row pgx.Row) error { return row.Scan(&status) })
	err := db.SendBatch(ctx, statements).Close()
	return status, err
}

// Supersede marks held batches as failed and deletes their kept rows, because a later batch has read those rows again.
func Supersede(ctx context.Context, conn *pgx.Conn, held []int64) error {
	if len(held) == 0 {
		return nil
	}
	_, err := conn.Exec(ctx, `with superseded as (
			update rowmill.batch set status = 'failed', applied = null, undo = null, undo_until = null where id = any($1)
		) delete from rowmill.kept where batch_id = any($1)`, held)
	return err
}

// LastEmptied returns the cursor at which a dataset's last refresh started. A batch that only continued a catch-up does
// not count. The cursor is empty if that refresh read from the beginning.
func LastEmptied(ctx context.Context, conn *pgx.Conn, dataset string) (from string, err error) {
	err = conn.QueryRow(ctx, `select coalesce((select case when kind = 'refresh' then cursor_from end from rowmill.batch
		where dataset = $1 and status = 'succeeded' and kind in ('refresh', 'full') and not continues
		order by id desc limit 1), '')`, dataset).Scan(&from)
	return from, err
}

// VersionTime returns the time that a batch of a history table gives to the versions that it writes. That is when the
// earliest of the batches in commit began. If the clock has been set back, it is instead a microsecond after the time
// of the last batch that was not reverted, so that versions stay in order.
func VersionTime(ctx context.Context, conn *pgx.Conn, dataset string, commit []int64) (at time.Time, err error) {
	err = conn.QueryRow(ctx, `select greatest((select min(started_at) from rowmill.batch where id = any($2)),
		(select (undo ->> 'valid_from')::timestamptz + interval '1 microsecond' from rowmill.batch
		 where dataset = $1 and applied is not null and status = 'succeeded' order by applied desc limit 1))`, dataset, commit).Scan(&at)
	return at, err
}

// EveryError makes QueueErrorRemoval replace all of a dataset's errors, since every error contains the empty string.
var EveryError = []string{""}

// QueueErrorRemoval replaces with note each recorded error of a dataset that contains one of the texts. An error may
// quote a value that has since been masked or erased.
func QueueErrorRemoval(statements *pgx.Batch, dataset string, texts []string, note string) {
	statements.Queue(`select rowmill.remove_errors($1, $2, $3)`, dataset, texts, note)
}
