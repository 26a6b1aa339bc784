package follow

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgstream"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
)

// sessionSettings turn synchronous_commit on if it is off, so that a commit is durable before the source is told of it.
const sessionSettings = `set lock_timeout = '` + txn.LockTimeout + `'; set client_min_messages = warning;
	select set_config('synchronous_commit', 'local', false) where current_setting('synchronous_commit') = 'off'`

// lockLog returns a connection of its own that holds the lock on a source's log, or else ErrFollowed.
func lockLog(ctx context.Context, pool *pgxpool.Pool, source string) (*pgx.Conn, error) {
	pooled, err := pool.Acquire(ctx)
	if err != nil {
		return nil, atWarehouse(err)
	}
	var isLocked bool
	err = pooled.QueryRow(ctx, `select pg_try_advisory_lock(rowmill.log_lock_key($1))`, source).Scan(&isLocked)
	if err == nil && !isLocked {
		pooled.Release()
		return nil, ErrFollowed
	}
	conn := pooled.Hijack()
	if err == nil {
		_, err = conn.Exec(ctx, sessionSettings)
	}
	if err != nil {
		release(ctx, conn)
		return nil, atWarehouse(err)
	}
	return conn, nil
}

func release(ctx context.Context, conn *pgx.Conn) {
	// Unlock explicitly, because the server frees a closed connection's locks only a moment later.
	txn.Unlock(ctx, conn, `select pg_advisory_unlock_all()`)
	ctx, cancel := txn.Afterwards(ctx)
	defer cancel()
	_ = conn.Close(ctx)
}

// Querier is a connection to the warehouse, or a pool of them.
type Querier interface {
	QueryRow(context.Context, string, ...any) pgx.Row
}

var unfitForName = regexp.MustCompile(`[^a-z0-9]+`)

// NameOf returns the name under which a warehouse follows a source, which a Postgres source gives its slot and publication.
// It differs for a copy of the warehouse in another cluster or database.
func NameOf(ctx context.Context, warehouse Querier, source string) (string, error) {
	var system, database string
	err := warehouse.QueryRow(ctx, `select system_identifier::text, current_database() from pg_control_system()`).Scan(&system, &database)
	readable := unfitForName.ReplaceAllString(strings.ToLower(source), "_")
	return fmt.Sprintf("rowmill_%.32s_%.8x", readable, sha256.Sum256(fmt.Appendf(nil, "%s %q %q", system, database, source))), err
}

// claimLog records the log in the warehouse before anything is created at the source, and returns its checkpoint. If
// the log was stored under another name, this warehouse is a copy, and the checkpoint is discarded.
//
// It clears server_started_at until the next checkpoint is stored. A slot that is created anew meanwhile is ahead of
// the old checkpoint, and refuseCopy would take that for a sign of another reader.
func (s *session) claimLog(ctx context.Context, name string) (from drivers.Checkpoint, isCopy bool, serverStartedAt time.Time, err error) {
	err = s.conn.QueryRow(ctx, `with was as (select name from rowmill.log where source = $1)
		insert into rowmill.log as l (source, name, removal, is_continuous) values ($1, $2, $3, $4)
		on conflict (source) do update set name = $2, removal = $3, is_continuous = l.is_continuous or $4, is_left_over = false, server_started_at = null,
			checkpoint = case when l.name = $2 then l.checkpoint else '{}' end
		returning checkpoint, coalesce((select name <> $2 from was), false), pg_postmaster_start_time()`,
		s.Source, name, s.ChangeLog.Removal(name), s.isContinuous).Scan(&from, &isCopy, &serverStartedAt)
	return from, isCopy, serverStartedAt, err
}

// progress is the state of a CatchUp.
type progress struct {
	// to is the time that is asked for. isAsked says that the log's row has the request.
	to                  time.Time
	isAsked, isComplete bool
	// hasSameMembers says that the log was read for the datasets as this process defines them.
	hasSameMembers bool
	// failure is the error of a session that has failed since the time that is asked for.
	failure string
}

func (f *Follower) progress(ctx context.Context, to time.Time, ask bool) (p progress, err error) {
	var wanted *time.Time
	if !to.IsZero() {
		wanted = &to
	}
	err = f.Warehouse.QueryRow(ctx, `with wanted (at) as (select coalesce($2, clock_timestamp())), asked as (
			update rowmill.log set asked_at = greatest(asked_at, at) from wanted where source = $1 and $4 and (complete_to >= at) is not true
		)
		select at, l.source is not null, (complete_to >= at) is true, (members = $3) is true, coalesce(case when failed_at > at then error end, '')
		from wanted left join rowmill.log l on source = $1`, f.Source, wanted, f.membersDigest, ask).
		Scan(&p.to, &p.isAsked, &p.isComplete, &p.hasSameMembers, &p.failure)
	return p, atWarehouse(err)
}

// atWarehouse wraps the error of a pooled connection, and marks it as retryable if the connection failed. The caller
// has no connection from which to tell that.
func atWarehouse(err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("warehouse: %w", err)
	if _, isRefusal := errors.AsType[*pgconn.PgError](err); isRefusal {
		return pgstream.Classify(err)
	}
	return drivers.Retryable(err)
}

// recordFailure shows a session's error in the health of the log's datasets.
func (f *Follower) recordFailure(ctx context.Context, text string) error {
	ctx, cancel := txn.Afterwards(ctx)
	defer cancel()
	_, err := f.Warehouse.Exec(ctx, `update rowmill.log set error = $2, failed_at = clock_timestamp() where source = $1`, f.Source, text)
	return err
}

// completeBatches completes the datasets' open batches that are at least "age" old.
func completeBatches(ctx context.Context, conn *pgx.Conn, datasets []string, age time.Duration) ([]Batch, error) {
	found, _ := conn.Query(ctx, `select id, dataset, rows_read, rows_inserted, rows_updated, rows_deleted, rows_rejected, rows_mended, finished_at - started_at
		from rowmill.complete_follow_batches($1, $2)`, datasets, age)
	return pgx.CollectRows(found, func(row pgx.CollectableRow) (b Batch, err error) {
		err = row.Scan(&b.ID, &b.Dataset, &b.Read, &b.Inserted, &b.Updated, &b.Deleted, &b.Rejected, &b.Mended, &b.Duration)
		return b, err
	})
}

func (f *Follower) report(batches []Batch) {
	for _, b := range batches {
		f.Log.Info("followed", "dataset", b.Dataset, "batch", b.ID, "read", b.Read, "inserted", b.Inserted, "updated", b.Updated, "deleted", b.Deleted, "rejected", b.Rejected)
		if f.Ended != nil {
			f.Ended(b)
		}
	}
}

// standing is a dataset's row of rowmill.followed.
type standing struct {
	Dataset string
	// IsInStep says that the table takes the log's changes. Reason, if set, is why it is to be compared with its source.
	IsInStep      bool
	Reason, Fault string
	// IsFaultRetryable says that the next inspection may not meet the fault.
	IsFaultRetryable bool
	// Epoch changes whenever the table gets a new reason to be compared. A comparison that began in an earlier epoch
	// cannot put it back in step.
	Epoch int64
	// Snapshot has the transactions that the table's last comparison saw.
	Snapshot drivers.LogSnapshot
	// VersionTime is the latest time by which a version was dated, or nil.
	VersionTime          *time.Time
	IsPaused, HasBacklog bool
}

const standingSQL = `select f.dataset, f.is_in_step, coalesce(f.reason, ''), coalesce(f.fault, ''), f.is_fault_retryable, f.epoch, f.snapshot, f.version_time,
	coalesce((select paused from rowmill.definition where name = f.dataset), false), exists (select from rowmill.backlog b where b.dataset = f.dataset)
	from rowmill.followed f `

var errNotRegistered = drivers.Retryable(errors.New("the source's log is being read for another config, which lacks the dataset"))

func standingOf(ctx context.Context, conn *pgx.Conn, dataset string) (standing, error) {
	found, _ := conn.Query(ctx, standingSQL+`where f.dataset = $1`, dataset)
	s, err := pgx.CollectOneRow(found, pgx.RowToStructByPos[standing])
	if errors.Is(err, pgx.ErrNoRows) {
		return s, errNotRegistered
	}
	return s, err
}

// QueueGap takes a dataset's table out of step, if it follows a log. The first reason stands until the table is compared.
func QueueGap(statements *pgx.Batch, dataset, reason string) {
	statements.Queue(`delete from rowmill.backlog where dataset = $1`, dataset)
	statements.Queue(`update rowmill.followed set is_in_step = false, epoch = nextval('rowmill.follow_epoch'),
		reason = case when is_in_step then $2 else reason end, aside_since = coalesce(aside_since, now()) where dataset = $1`, dataset, reason)
}

// queueCheck asks for a dataset's table to be compared with its source. The table stays in step meanwhile, so a history
// table loses no version. A comparison that has already begun does not count.
func queueCheck(statements *pgx.Batch, dataset, reason string) {
	statements.Queue(`update rowmill.followed set epoch = default, reason = coalesce(reason, $2) where dataset = $1`, dataset, reason)
}

const (
	cascadeReason       = "a foreign key in the warehouse passed a delete on to it"
	updateCascadeReason = "a foreign key in the warehouse passed an update on to it"
)

// QueueCascade asks for a comparison of the followed tables that may have lost rows to a cascading delete. tables
// names, in quoted SQL, those that the delete reached. The log would not bring back a row that the source still has.
func QueueCascade(statements *pgx.Batch, tables []string) {
	queueReached(statements, tables, cascadeReason)
}

// QueueUpdateCascade is like QueueCascade, for a cascading update. A child table that is ahead of its parent may
// already have had, correctly, the value that the update replaced.
func QueueUpdateCascade(statements *pgx.Batch, tables []string) {
	queueReached(statements, tables, updateCascadeReason)
}

func queueReached(statements *pgx.Batch, tables []string, reason string, except ...string) {
	if tables == nil {
		return
	}
	statements.Queue(`update rowmill.followed set epoch = default, reason = coalesce(reason, $2)
		where exists (table rowmill.followed) and dataset <> all (coalesce($3::text[], '{}')) and dataset in (`+table.DatasetsReachedSQL+`)`, tables, reason, except)
}
