package follow

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/convert"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/resume"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/strategy"
	"github.com/rowmill/rowmill/refresh/table"
)

// writer writes changes into tables, in a transaction that has their datasets' locks.
type writer struct {
	*Follower
	conn    *pgx.Conn
	stages  *table.Stages
	scratch *rows.Scratch
	// from and to are the log's positions, as the batches show them.
	from, to string
	// unread are the datasets that are out of step, and whose comparison has begun but has yet to read their tables.
	// It will find what a foreign key does to them now, so they need no further one.
	unread []string
}

// update is one table's part in that transaction.
type update struct {
	*member
	standing standing
	pieces   pieces
	// fromWindow is set if the pieces are just these changes of a window, with no backlog.
	fromWindow *changes
	// within, if set, limits the changes to the transactions that this snapshot sees.
	within *drivers.LogSnapshot
	// isCareful is the needsCare of a trouble. isImpatient says not to wait for a lock on the table.
	isCareful, isImpatient bool

	// The rest are set once the table is opened.
	resumed resume.Standing
	log     strategy.Log
	tally   convert.Tally
	rejects rejects
	read    int64
	// versionTime is the strategy.Step.At of the last transaction.
	versionTime int64
	// gap is set if the changes were written only up to a gap.
	gap *gap
}

// write applies the updates, parent tables first, and queues their bookkeeping. If a table is to blame for a failure,
// the error is a tableError.
func (w writer) write(ctx context.Context, updates []*update, statements *pgx.Batch) error {
	for _, u := range updates {
		w.scratch.OnClose(u.tally.Close)
		if err := w.open(ctx, u); err != nil {
			return blame(u.Name, err)
		}
	}
	updates = table.ParentsFirst(updates, func(u *update) *table.Table { return u.resumed.Table })
	var writers []*table.Writer
	var watched []string
	for _, u := range updates {
		writers = append(writers, u.log.Writer)
		if u.resumed.Table.Watched {
			watched = append(watched, u.Name)
		}
	}
	removals, err := table.Coordinate(ctx, writers)
	if err != nil {
		return err
	}
	for _, u := range updates {
		if err := w.scratch.Trim(); err != nil {
			return err
		}
		if err := w.apply(ctx, u); err != nil {
			return blame(u.Name, err)
		}
		// This runs the postponed deletes, which may be those of any table that has foreign keys. So a failure blames
		// them all.
		if err := removals.Written(u.log.Writer); err != nil {
			return tableError{err, watched}
		}
	}
	if watched != nil {
		if _, err := w.conn.Exec(ctx, `set constraints all immediate`); err != nil {
			return tableError{err, watched}
		}
	}
	for _, u := range updates {
		if err := w.record(ctx, u, statements); err != nil {
			return blame(u.Name, err)
		}
	}
	return nil
}

func (w writer) open(ctx context.Context, u *update) (err error) {
	lock := "lock table " + u.Into.SQL() + " in row exclusive mode"
	if u.isImpatient {
		lock += " nowait"
	}
	if _, err := w.conn.Exec(ctx, lock); isRetryable(ctx, w.conn, err) {
		return err
	} else if err != nil {
		return gap{"its table in the warehouse was dropped or cannot be written", err}
	}
	var l *layout.Layout
	if u.resumed, l, err = fit(ctx, w.conn, u.member); err != nil {
		return err
	}
	if u.standing.VersionTime != nil {
		u.versionTime = u.standing.VersionTime.UnixMicro()
	}
	u.rejects.earlier = u.resumed.State.Rejects
	u.log = strategy.Log{
		Strategy: u.plan.Strategy, Stages: w.stages, IsKeyed: len(u.key) > 0, TrustsKey: u.trustsKey,
		Target: strategy.Target{
			Writer:  &table.Writer{Table: u.resumed.Table, Constants: u.Constants, Vanished: u.resumed.State.Lineage.Vanished},
			Dataset: u.Dataset, Layout: l, Scope: u.resumed.Scope, Scratch: w.scratch, FollowsDeletes: u.plan.FollowsDeletes,
		},
	}
	return nil
}

// fit returns how a member's rows go into its table, or a gap if the table is not as its last comparison left it.
func fit(ctx context.Context, conn *pgx.Conn, m *member) (resume.Standing, *layout.Layout, error) {
	s, err := resume.Continue(ctx, conn, m.plan, nil)
	if doubt, ok := errors.AsType[*feed.DoubtError](err); ok {
		return s, nil, gap{reason: doubt.Reason}
	}
	switch {
	case err != nil:
		return s, nil, err
	case !s.Stored.Follows:
		return s, nil, gap{reason: "it was loaded without the log"}
	case s.Stored.TableID != s.Table.ID || s.Stored.Filled && !s.State.Filled:
		return s, nil, gap{reason: "its table in the warehouse was dropped or emptied"}
	case !slices.Equal(s.Stored.Columns, m.columns):
		return s, nil, gap{reason: "its columns changed"}
	}
	in := layout.Input{Dataset: m.Dataset, Rules: m.plan.Layout, Conn: conn, Table: s.Table, Columns: m.columns, Previous: m.columns, PrimaryKey: s.Stored.PrimaryKey}
	shape, err := layout.NewShape(ctx, in)
	if err != nil {
		return s, nil, err
	}
	l, _, err := layout.Fit(ctx, in, shape)
	if isRetryable(ctx, conn, err) {
		return s, nil, err
	}
	if err != nil || !s.Table.Has(l.Loaded.To) || !s.Table.HasNamed(rows.Names(l.Own)) || len(m.key) > 0 && len(l.PrimaryKey) != len(m.key) {
		return s, nil, gap{"its table in the warehouse was altered", err}
	}
	return s, l, nil
}

// joinBatch sets the batch whose id the written rows carry. That is the dataset's open batch, which it begins if there
// is none.
func (w writer) joinBatch(ctx context.Context, u *update) error {
	if u.log.Batch != 0 {
		return nil
	}
	return w.conn.QueryRow(ctx, `with open as (
			select id from rowmill.batch where dataset = $1 and status = 'running' and kind = $2 for no key update
		), begun as (
			insert into rowmill.batch (dataset, kind, trigger, strategy, target, cursor_from, is_followed, applied)
			select $1, $2, 'log', $3, $4, nullif($5, ''), true, nextval('rowmill.apply_order') where not exists (table open) returning id
		) table open union all table begun`, u.Name, spec.KindFollow, u.Strategy, u.Into.String(), w.from).Scan(&u.log.Batch)
}

func (w writer) record(ctx context.Context, u *update, statements *pgx.Batch) (err error) {
	written, state := u.log.Writer, u.resumed.Stored
	if u.gap != nil {
		w.queueGap(statements, u.Name, *u.gap)
	}
	queueReached(statements, written.CascadedTo, cascadeReason, w.unread...)
	queueReached(statements, written.UpdateCascadedTo, updateCascadeReason, w.unread...)
	if written.Batch == 0 {
		return nil
	}
	if err := u.tally.Save(ctx, w.conn, u.Name, written.Batch); err != nil {
		return err
	}
	state.Rejects = u.rejects.standing()
	state.TriesRows = state.TriesRows || u.tally.Refused
	state.Filled = state.Filled || written.Inserted+written.Updated > 0
	if written.Deleted > 0 || len(written.Table.Parents) > 0 {
		isEmpty, err := written.Table.IsEmpty(ctx, u.resumed.Scope)
		if err != nil {
			return err
		}
		state.Filled = !isEmpty
	}
	statements.Queue(`update rowmill.batch set rows_read = rows_read + $2, rows_inserted = rows_inserted + $3, rows_updated = rows_updated + $4,
		rows_deleted = rows_deleted + $5, rows_rejected = rows_rejected + $6, rows_mended = rows_mended + $7, cursor_to = coalesce(nullif($8, ''), cursor_to) where id = $1`,
		written.Batch, u.read, written.Inserted, written.Updated, written.Deleted, u.tally.Rejected, u.tally.Mended, w.to)
	if u.plan.Traits.KeepsVersions {
		statements.Queue(`update rowmill.followed set version_time = $2 where dataset = $1`, u.Name, time.UnixMicro(u.versionTime))
	}
	return ledger.QueueState(statements, u.Name, u.resumed.Stored, state)
}
