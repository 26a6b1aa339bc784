package warehouse

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Dataset is a row of rowmill.datasets. A NULL becomes a nil pointer.
type Dataset struct {
	Name          string     `json:"name"`
	Source        string     `json:"source"`
	Strategy      string     `json:"strategy"`
	Target        string     `json:"target"`
	Schedule      *string    `json:"schedule"`
	Enabled       bool       `json:"enabled"`
	Paused        bool       `json:"paused"`
	Removed       bool       `json:"removed"`
	Cursor        *string    `json:"cursor"`
	LastStatus    *string    `json:"last_status"`
	LastBatch     *int64     `json:"last_batch"`
	LastSuccessAt *time.Time `json:"last_success_at"`
	LastError     *string    `json:"last_error"`
	NextRunAt     *time.Time `json:"next_run_at"`
	DueSince      *time.Time `json:"due_since"`
	KeptBytes     int64      `json:"kept_bytes"`
	Description   *string    `json:"description"`
	Tags          []string   `json:"tags"`
	Group         *string    `json:"group"`
	BlockedBy     *string    `json:"blocked_by"`

	Health          Health     `json:"health"`
	HealthDetail    *string    `json:"health_detail"`
	LastComparedAt  *time.Time `json:"last_compared_at"`
	StaleAfter      *string    `json:"stale_after"`
	Reconcile       *string    `json:"reconcile"`
	NextReconcileAt *time.Time `json:"next_reconcile_at"`
	RejectedRows    int64      `json:"rejected_rows"`
	// Lag is in seconds.
	Lag *float64 `json:"lag"`

	UndeliveredBatches int64 `json:"undelivered_batches"`
}

// Health sums up a dataset in one word. The view rowmill.datasets defines it.
type Health string

// The values of Health.
const (
	Removed    Health = "removed"
	Disabled   Health = "disabled"
	Paused     Health = "paused"
	Failing    Health = "failing"
	Late       Health = "late"
	Incomplete Health = "incomplete"
	Rejects    Health = "rejects"
	New        Health = "new"
	OK         Health = "ok"
)

// NeedsAttention reports whether something is wrong with a dataset that is meant to be kept fresh.
func (h Health) NeedsAttention() bool {
	return h == Failing || h == Late || h == Incomplete || h == Rejects
}

// Unit is the name of the dataset's group, or its own if it is in none.
func (d Dataset) Unit() string {
	if d.Group != nil {
		return *d.Group
	}
	return d.Name
}

// Active reports whether the dataset is meant to be kept fresh.
func (d Dataset) Active() bool { return d.Enabled && !d.Paused && !d.Removed }

// Activity says what the dataset is doing. It is "blocked" while its job waits for another session's lock, "following"
// while changes from its log are being applied, "running" during any other batch, and otherwise empty.
func (d Dataset) Activity() string {
	switch {
	case d.BlockedBy != nil:
		return "blocked"
	case d.LastStatus != nil && *d.LastStatus == "running" && d.Lag != nil && d.Health == OK:
		return "following"
	case d.LastStatus != nil && *d.LastStatus == "running":
		return "running"
	default:
		return ""
	}
}

// Datasets lists every dataset, by name.
func Datasets(ctx context.Context, pool *pgxpool.Pool) ([]Dataset, error) {
	rows, _ := pool.Query(ctx, `select name, source, strategy, target, schedule, enabled, paused, removed, cursor, last_status,
		last_batch, last_success_at, last_error, next_run_at, due_since, kept_bytes, description, tags, "group", blocked_by,
		health, health_detail, last_compared_at, stale_after::text, reconcile, next_reconcile_at, rejected_rows, extract(epoch from lag)::float8 as lag,
		undelivered_batches from rowmill.datasets order by name`)
	return pgx.CollectRows(rows, pgx.RowToStructByName[Dataset])
}

// HasDaemon reports whether any daemon is alive.
func HasDaemon(ctx context.Context, pool *pgxpool.Pool) (alive bool, err error) {
	err = pool.QueryRow(ctx, `select exists (select from rowmill.daemons where alive)`).Scan(&alive)
	return alive, err
}

// Batch is a row of rowmill.batches. A NULL becomes a nil pointer.
type Batch struct {
	ID           int64      `json:"id"`
	Dataset      string     `json:"dataset"`
	Status       string     `json:"status"`
	Kind         string     `json:"kind"`
	Trigger      string     `json:"trigger"`
	Strategy     string     `json:"strategy"`
	Target       string     `json:"target"`
	StartedAt    time.Time  `json:"started_at"`
	FinishedAt   *time.Time `json:"finished_at"`
	RowsRead     int64      `json:"rows_read"`
	RowsInserted int64      `json:"rows_inserted"`
	RowsUpdated  int64      `json:"rows_updated"`
	RowsDeleted  int64      `json:"rows_deleted"`
	RowsRejected int64      `json:"rows_rejected"`
	RowsMended   int64      `json:"rows_mended"`
	CursorFrom   *string    `json:"cursor_from"`
	CursorTo     *string    `json:"cursor_to"`
	Error        *string    `json:"error"`
	JobID        *int64     `json:"job_id"`
	UsedBy       *string    `json:"used_by"`
	UsedAt       *time.Time `json:"used_at"`
	UndoUntil    *time.Time `json:"undo_until"`

	RowsRechecked int64 `json:"rows_rechecked"`
	RowsFilled    int64 `json:"rows_filled"`

	ParentsNotFound int64   `json:"parents_not_found"`
	Reason          *string `json:"reason"`

	// RevertedBy and RevertedAt describe the last revert. A replay does not clear them.
	RevertedBy *string    `json:"reverted_by"`
	RevertedAt *time.Time `json:"reverted_at"`
}

// Duration is how long the batch took, or has taken so far.
func (b Batch) Duration() time.Duration {
	if b.FinishedAt == nil {
		return max(time.Since(b.StartedAt), 0)
	}
	return b.FinishedAt.Sub(b.StartedAt)
}

const selectBatches = `select id, dataset, status, kind, trigger, strategy, target, started_at, finished_at,
	rows_read, rows_inserted, rows_updated, rows_deleted, rows_rejected, rows_mended,
	cursor_from, cursor_to, error, job_id, used_by, used_at, undo_until, rows_rechecked, rows_filled, parents_not_found, reason,
	reverted_by, reverted_at from rowmill.batches `

// Batches lists a dataset's latest batches, newest first.
func Batches(ctx context.Context, pool *pgxpool.Pool, dataset string, limit int) ([]Batch, error) {
	// The two inequalities make the planner use the index on the dataset. With "=" it may scan all datasets' batches in
	// the order of their ids.
	rows, _ := pool.Query(ctx, selectBatches+`where dataset >= $1 and dataset <= $1 order by dataset desc, id desc limit $2`, dataset, limit)
	return pgx.CollectRows(rows, pgx.RowToStructByName[Batch])
}

// ErrNoBatch means that no batch has an id.
var ErrNoBatch = errors.New("there is no batch")

// FindBatch returns one batch.
func FindBatch(ctx context.Context, pool *pgxpool.Pool, id int64) (Batch, error) {
	batches, err := FindBatches(ctx, pool, id)
	if err != nil {
		return Batch{}, err
	}
	return batches[0], nil
}

// FindBatches returns the batches with these ids, in that order.
func FindBatches(ctx context.Context, pool *pgxpool.Pool, ids ...int64) ([]Batch, error) {
	rows, _ := pool.Query(ctx, selectBatches+`join unnest($1::bigint[]) with ordinality wanted (id, position) using (id) order by position`, ids)
	batches, err := pgx.CollectRows(rows, pgx.RowToStructByName[Batch])
	if err != nil {
		return nil, err
	}
	for i, id := range ids {
		if i >= len(batches) || batches[i].ID != id {
			return nil, fmt.Errorf("%w %d", ErrNoBatch, id)
		}
	}
	return batches, nil
}
