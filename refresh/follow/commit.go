package follow

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/txn"
)

const (
	// lockPatience is how long a commit waits for the lock of a dataset that is in step. After that, its changes go to
	// its backlog.
	lockPatience = 100 * time.Millisecond
	// blockedPause is how long to wait before writing again to a table that another session had locked.
	blockedPause = 10 * time.Second
)

// commit is one of a session's transactions in the warehouse.
type commit struct {
	*session
	window *window
	// inspection is set if the window reaches the position of one. roster is the session's roster, revised by that
	// inspection if there is one.
	inspection *inspection
	roster     *roster
	// troubles has, by dataset, what kept a table from taking its changes in an earlier attempt at this transaction.
	troubles map[string]trouble
	// leavesBacklog says that a table has taken only a part of its backlog, and hasGap that one has met a gap in the log.
	leavesBacklog, hasGap bool
}

// make commits the window's changes together with its checkpoint. If a table fails, the transaction is rolled back, and
// tried again with that table handled as its trouble says.
func (c *commit) make(ctx context.Context, hasBacklog bool) (err error) {
	revisions := &pgx.Batch{}
	isAnswer := c.inspection != nil && c.answered.Before(c.asked)
	if c.inspection != nil {
		if c.roster, err = c.nextRoster(ctx, c.inspection.Inspection, revisions); err != nil {
			return err
		}
	}
	isDue := time.Since(c.storedAt) >= quietCommitEvery
	if !c.window.hasChanges() && !isAnswer && !isDue && revisions.Len() == 0 {
		if c.inspection != nil && c.isContinuous {
			_, err = c.conn.Exec(ctx, queueComparisonsSQL, c.Source)
		}
		if err != nil || !hasBacklog {
			return err
		}
	}

	c.troubles = map[string]trouble{}
	var completed []Batch
	for {
		err := txn.Commit(ctx, c.conn, func(pgx.Tx) error {
			if err := c.writeTables(ctx, hasBacklog); err != nil {
				return err
			}
			completed, err = c.record(ctx, revisions, isAnswer)
			return err
		})
		if err == nil {
			break
		}
		if ctx.Err() != nil || c.conn.IsClosed() || !c.noteTrouble(err) {
			return err
		}
	}
	c.stored, c.storedAt = c.read, time.Now()
	if c.inspection != nil {
		c.answered = c.inspection.answers
	}
	c.intake.reader.Acknowledge(c.stored.Position)
	c.report(completed)
	return nil
}

// noteTrouble records how to handle the tables that an error blames, and reports whether to try again. It reports false
// if the error blames no table, or if nothing is left to try.
func (c *commit) noteTrouble(err error) bool {
	failure, ok := errors.AsType[tableError](err)
	if !ok {
		return false
	}
	for _, name := range failure.datasets {
		was := c.troubles[name]
		if was.gap != nil || was.isBlocked {
			return false
		}
		c.troubles[name] = was.after(failure.error)
		if c.troubles[name].isBlocked {
			c.retryAt[name] = time.Now().Add(blockedPause)
		}
	}
	return true
}

// writeTables writes each table's changes to the table, or adds them to its backlog. It drops them if the table is out
// of step.
func (c *commit) writeTables(ctx context.Context, hasBacklog bool) error {
	involved, err := c.lockDatasets(ctx, hasBacklog)
	if err != nil {
		return err
	}
	if err := c.holdBackTied(ctx, involved); err != nil {
		return err
	}
	scratch := &rows.Scratch{}
	defer scratch.Close()
	statements := &pgx.Batch{}
	var updates []*update
	c.leavesBacklog = false
	for _, t := range involved {
		trouble := c.troubles[t.Name]
		switch {
		case trouble.gap != nil:
			c.queueGap(statements, t.Name, *trouble.gap)
		case t.isLocked && !t.IsInStep:
			statements.Queue(`delete from rowmill.backlog where dataset = $1`, t.Name)
		case t.isLocked && t.IsPaused:
			QueueGap(statements, t.Name, "it was paused")
		case !t.isLocked:
			err = saveBacklog(ctx, c.conn, t.Name, t.pieces())
		case time.Now().Before(c.retryAt[t.Name]):
			err = c.keepBlocked(ctx, t, statements)
		default:
			// Do not wait for this table's lock if it already has a backlog, or if another table has already kept the
			// commit waiting.
			u := &update{member: t.member, standing: t.standing, isCareful: trouble.needsCare, isImpatient: t.HasBacklog || c.isAnyBlocked()}
			u.pieces = t.pieces()
			if t.HasBacklog {
				err = saveBacklog(ctx, c.conn, t.Name, u.pieces)
				u.pieces = u.shareOfBacklog(ctx, c.conn, &c.leavesBacklog)
			} else {
				u.fromWindow = t.changes
			}
			updates = append(updates, u)
		}
		if err != nil {
			return err
		}
	}
	w := writer{Follower: c.Follower, conn: c.conn, stages: c.stages, scratch: scratch, from: c.stored.Text, to: c.read.Text}
	if err := w.write(ctx, updates, statements); err != nil {
		return err
	}
	c.hasGap = slices.ContainsFunc(updates, func(u *update) bool { return u.gap != nil })
	return c.conn.SendBatch(ctx, statements).Close()
}

// holdBackTied treats a dataset as not locked if the lock of a dataset that is tied to it could not be taken. That can
// happen because a job takes and frees its locks one at a time.
func (c *commit) holdBackTied(ctx context.Context, involved []involvement) error {
	var missed []string
	for _, t := range involved {
		if !t.isLocked {
			missed = append(missed, t.Name)
		}
	}
	tied, err := c.TiedTo(ctx, c.conn, missed...)
	for i := range involved {
		if slices.Contains(tied, involved[i].Name) {
			involved[i].isLocked = false
		}
	}
	return err
}

func (c *commit) isAnyBlocked() bool {
	for _, t := range c.troubles {
		if t.isBlocked {
			return true
		}
	}
	return false
}

// keepBlocked adds the changes of a table that someone has locked to its backlog, up to a limit. It also queues a
// refresh, whose job will report which session holds the lock.
func (c *commit) keepBlocked(ctx context.Context, t involvement, statements *pgx.Batch) error {
	if c.troubles[t.Name].isBlocked {
		size, err := backlogSize(ctx, c.conn, t.Name)
		if err != nil {
			return err
		}
		if size > mostBlockedBacklog {
			c.queueGap(statements, t.Name, gap{reason: "its table in the warehouse was locked for too long"})
			return nil
		}
		if c.isContinuous {
			statements.Queue(`select rowmill.enqueue($1, 'refresh', 'schedule')`, t.Name)
		}
	}
	return saveBacklog(ctx, c.conn, t.Name, t.pieces())
}

// involvement is a table that has changes in the window, or a backlog.
type involvement struct {
	*member
	standing
	// changes is nil if the window has none. isLocked says that the transaction has the dataset's lock.
	changes  *changes
	isLocked bool
}

func (t involvement) pieces() pieces {
	if t.changes == nil {
		return func(func(*piece) error) error { return nil }
	}
	return t.changes.pieces(columnsDigest(t.columns))
}

// lockDatasets finds the datasets that have changes or a backlog, takes those of their locks that it can get, and then
// reads their rows of rowmill.followed.
func (c *commit) lockDatasets(ctx context.Context, hasBacklog bool) ([]involvement, error) {
	byName := map[string]involvement{}
	changed := []string{}
	for i, m := range c.window.members {
		byName[m.Name] = involvement{member: m, changes: c.window.changes[i]}
		if c.window.changes[i] != nil {
			changed = append(changed, m.Name)
		}
	}
	if len(changed) == 0 && !hasBacklog {
		return nil, nil
	}
	const involvedSQL = `f.source = $1 and (f.dataset = any ($2) or exists (select from rowmill.backlog b where b.dataset = f.dataset))`
	for began := time.Now(); ; {
		var locked []string
		var standings []standing
		statements := &pgx.Batch{}
		statements.Queue(`select array(select dataset from (select dataset from rowmill.followed f where `+involvedSQL+` offset 0) involved
			where pg_try_advisory_xact_lock(rowmill.lock_key(dataset)))`, c.Source, changed).QueryRow(func(row pgx.Row) error { return row.Scan(&locked) })
		statements.Queue(standingSQL+`where `+involvedSQL+` order by f.dataset`, c.Source, changed).Query(func(found pgx.Rows) (err error) {
			standings, err = pgx.CollectRows(found, pgx.RowToStructByPos[standing])
			return err
		})
		if err := c.conn.SendBatch(ctx, statements).Close(); err != nil {
			return nil, err
		}
		var involved []involvement
		isWorthWaiting := false
		for _, s := range standings {
			t, isRead := byName[s.Dataset]
			t.standing, t.isLocked = s, slices.Contains(locked, s.Dataset)
			if isRead {
				involved = append(involved, t)
				isWorthWaiting = isWorthWaiting || !t.isLocked && s.IsInStep && !s.HasBacklog
			}
		}
		if !isWorthWaiting || time.Since(began) > lockPatience || !drivers.Sleep(ctx, lockPatience/10) {
			return involved, nil
		}
	}
}

// queueComparisonsSQL queues a job for each table that needs comparing and has none.
const queueComparisonsSQL = `select rowmill.queue_comparisons($1)`

// record stores the checkpoint, and returns the batches that it has completed.
func (c *commit) record(ctx context.Context, revisions *pgx.Batch, isAnswer bool) ([]Batch, error) {
	statements := &pgx.Batch{}
	statements.Queue(`set local lock_timeout = 0`)
	for _, revision := range revisions.QueuedQueries {
		statements.Queue(revision.SQL, revision.Arguments...)
	}
	var answers *time.Time
	var retained *int64
	if c.inspection != nil {
		answers, retained = &c.inspection.answers, &c.inspection.Retained
	}
	if len(c.pending) > 0 {
		retained = &c.pending[len(c.pending)-1].Retained
	}
	statements.Queue(`update rowmill.log set checkpoint = $2, lag = $3, seen_at = clock_timestamp(), error = null, failed_at = null,
		complete_to = coalesce($4, complete_to), members = case when $4::timestamptz is null then members else $5 end, retained_bytes = coalesce($6, retained_bytes)
		where source = $1`, c.Source, c.read, c.lag(), answers, c.membersDigest, retained)
	if c.isContinuous && (c.inspection != nil || len(c.troubles) > 0 || c.hasGap) {
		statements.Queue(queueComparisonsSQL, c.Source)
	}
	if err := c.conn.SendBatch(ctx, statements).Close(); err != nil {
		return nil, err
	}
	age := batchLength - quietCommitEvery
	if isAnswer {
		age = 0
	}
	return completeBatches(ctx, c.conn, c.names(), age)
}

// lag is how long ago the oldest change was made that the tables may lack.
func (c *commit) lag() (lag time.Duration) {
	if c.window.hasChanges() {
		lag = c.window.behind + time.Since(c.window.readAt)
	}
	// While the log has only other tables' changes, there is no commit time to go by. The age of the oldest inspection
	// that has not been reached is used instead.
	if len(c.pending) > 0 {
		lag = max(lag, time.Since(c.pending[0].began))
	}
	return lag
}
