package follow

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/plan"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
)

// Joining is the source of a followed dataset, as seen by a refresh that holds the dataset's lock and compares its
// table with the source. Each of its sessions has a snapshot at a known position in the log. Before the comparison, a
// table that is in step is brought to exactly that position.
type Joining struct {
	drivers.Source
	follower *Follower
	conn     *pgx.Conn
	dataset  *spec.Dataset
	// occasion is why the comparison was asked for. It is recorded as the reason if the table has no need of one.
	occasion string
	// hasFollowed says that the table has taken the log's changes before, perhaps under another name.
	hasFollowed bool
	// tied are the Joinings that share one session at the source, including this one. It is nil if this one has its
	// own.
	tied []*Joining
	// standing and snapshot are those of the last session.
	standing standing
	snapshot drivers.LogSnapshot
}

// Join returns the Joining of a dataset whose lock is held on conn.
func (f *Follower) Join(conn *pgx.Conn, d *spec.Dataset, source drivers.Source) *Joining {
	return &Joining{Source: source, follower: f, conn: conn, dataset: d}
}

// Need is what must still be done for a followed table to have all the changes that have been read from its log.
type Need struct {
	// Fault, if set, is why it cannot be followed. Otherwise Reason, if set, is why it must be compared with its source.
	Fault  error
	Reason string
	// HasBacklog says that Drain has work to do.
	HasBacklog bool
	// IsWatched is the table's Watched. A foreign key may then refuse its backlog, unless another table's backlog is
	// written in the same transaction.
	IsWatched bool
}

// Need finds out what the table needs. The dataset's lock is not required.
func (j *Joining) Need(ctx context.Context) (Need, error) {
	s, err := standingOf(ctx, j.conn, j.dataset.Name)
	switch {
	case err != nil:
		return Need{}, err
	case s.Fault != "" && s.IsFaultRetryable:
		return Need{Fault: drivers.Retryable(errors.New(s.Fault))}, nil
	case s.Fault != "":
		return Need{Fault: errors.New(s.Fault)}, nil
	case s.Reason != "":
		return Need{Reason: s.Reason}, nil
	}
	var isWatched bool
	m, err := j.member(ctx, j.dataset)
	if err == nil {
		// The state and the table must be seen as of one moment, since the log's session goes on writing both.
		err = pgx.BeginTxFunc(ctx, j.conn, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(pgx.Tx) error {
			if _, err := j.conn.Exec(ctx, `set local lock_timeout = '`+txn.LockTimeout+`'`); err != nil {
				return err
			}
			resumed, _, err := fit(ctx, j.conn, m)
			isWatched = err == nil && resumed.Table.Watched
			return err
		})
	}
	if found, isGap := asGap(err); isGap {
		return Need{Reason: found.reason}, j.fallOutOfStep(ctx, j.dataset.Name, found)
	}
	// If the table is locked, Drain finds out by whom.
	if table.IsLockTimeout(err) {
		return Need{HasBacklog: true}, nil
	}
	return Need{HasBacklog: s.HasBacklog, IsWatched: isWatched}, err
}

func (j *Joining) member(ctx context.Context, d *spec.Dataset) (*member, error) {
	var logged *drivers.LogTable
	if err := j.conn.QueryRow(ctx, `select table_in_log from rowmill.followed where dataset = $1`, d.Name).Scan(&logged); err != nil {
		return nil, err
	}
	if logged == nil {
		return nil, errNotRegistered
	}
	state, err := ledger.LoadState(ctx, j.conn, d.Name)
	if err != nil {
		return nil, err
	}
	return newMember(d, *logged, state)
}

func (j *Joining) fallOutOfStep(ctx context.Context, dataset string, g gap) error {
	statements := &pgx.Batch{}
	j.follower.queueGap(statements, dataset, g)
	return j.conn.SendBatch(ctx, statements).Close()
}

// Prepare completes the open batch of the log's changes, so that a comparison's batch can begin. It returns why the
// table is compared: its own reason if it needs a comparison, and otherwise occasion.
func (j *Joining) Prepare(ctx context.Context, occasion string) (reason string, err error) {
	state, err := ledger.LoadState(ctx, j.conn, j.dataset.Name)
	if err != nil {
		return "", err
	}
	j.occasion, j.hasFollowed = occasion, state.Follows
	if j.standing, err = standingOf(ctx, j.conn, j.dataset.Name); err != nil {
		return "", err
	}
	return j.reason(), j.completeBatches(ctx, j.dataset.Name)
}

func (j *Joining) reason() string {
	s := j.standing
	if !s.IsInStep && j.hasFollowed && plan.TraitsOf(j.dataset.Strategy).KeepsVersions {
		return s.Reason + "; the versions that came and went in the gap are not known"
	}
	return cmp.Or(s.Reason, j.occasion)
}

func (j *Joining) completeBatches(ctx context.Context, datasets ...string) error {
	completed, err := completeBatches(ctx, j.conn, datasets, 0)
	j.follower.report(completed)
	return err
}

// BatchesSince lists the batches of the log that were completed after a time, and reports whether notifications wait to be sent.
func (j *Joining) BatchesSince(ctx context.Context, since time.Time) (ids []int64, hasNotifications bool, err error) {
	err = j.conn.QueryRow(ctx, `select array(select id from (
			select * from rowmill.batch where dataset >= $1 and dataset <= $1 order by dataset desc, id desc limit 100) latest
			where kind = $2 and finished_at > $3 order by id),
		exists (select from rowmill.notification where name = $1)`, j.dataset.Name, spec.KindFollow, since).Scan(&ids, &hasNotifications)
	return ids, hasNotifications, err
}

// Settle makes sure that no change which had committed by the time "to" is applied later, as an erasure requires. If
// the log cannot be read that far, the table falls out of step.
func (j *Joining) Settle(ctx context.Context, to time.Time) error {
	_, err := j.follower.CatchUp(ctx, to)
	if err == nil {
		err = j.Drain(ctx)
	}
	if err != nil {
		return j.fallOutOfStep(ctx, j.dataset.Name, gap{"rows were erased while the log could not be read", err})
	}
	// A table that is out of step has no use for its backlog.
	_, err = j.conn.Exec(ctx, `delete from rowmill.backlog where dataset = $1 and not (select is_in_step from rowmill.followed where dataset = $1)`, j.dataset.Name)
	return err
}

// ValidFrom returns the time that a comparison of a history table gives to its versions. That is the time of its
// snapshot by the source's clock, which also dates the log's changes. It is never earlier than the last version's time,
// or, if the log has dated no version yet, than polled, the time that a dataset without a log would use.
func (j *Joining) ValidFrom(polled time.Time) time.Time {
	earliest := polled
	if last := j.standing.VersionTime; last != nil {
		earliest = last.Add(time.Microsecond)
	}
	if j.snapshot.Time.Before(earliest) {
		return earliest
	}
	return j.snapshot.Time.Truncate(time.Microsecond)
}

// QueueReturn completes a comparison's batch, and puts the table back in step from the session's snapshot on. The table
// stays out of step if it has met another gap since the comparison began, or if its definition has changed. validFrom
// is zero unless it is a history table.
func (j *Joining) QueueReturn(statements *pgx.Batch, batch int64, validFrom time.Time) {
	d := j.dataset
	if !validFrom.IsZero() {
		statements.Queue(`update rowmill.followed set version_time = greatest(version_time, $2) where dataset = $1`, d.Name, validFrom)
	}
	statements.Queue(`update rowmill.batch set is_followed = true, reason = nullif($2, ''),
		applied = case when rows_inserted + rows_updated + rows_deleted > 0 then nextval('rowmill.apply_order') end where id = $1`, batch, j.reason())
	statements.Queue(`with returned as (
			update rowmill.followed set is_in_step = true, aside_since = null, snapshot = $3, reason = case when upkeep <> $5 then reason end
			where dataset = $1 and epoch = $2 and shape = $4 returning dataset
		)
		update rowmill.followed set is_in_step = false, aside_since = coalesce(aside_since, now()), reason = coalesce(reason, 'its definition changed')
		where dataset = $1 and not exists (table returned)`,
		d.Name, j.standing.Epoch, j.snapshot, shapeDigest(d), upkeepDigest(d))
}
