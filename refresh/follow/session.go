package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgstream"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
)

const (
	// quietCommitEvery is how often the checkpoint is stored while no table changes, so that the source can discard its
	// old log.
	quietCommitEvery = 10 * time.Second
	// batchLength is how long a batch stays open. All of a dataset's commits in that time are recorded as one batch.
	batchLength = time.Minute
)

// session reads a source's log while its connection holds the lock on it.
type session struct {
	*Follower
	conn         *pgx.Conn
	stages       *table.Stages
	isContinuous bool

	log       drivers.Log
	inspector *inspector
	intake    *intake
	roster    *roster
	// stored is the checkpoint in the warehouse, and storedAt is when it was last written. read is the checkpoint of
	// the last window that was taken from the intake.
	stored, read drivers.Checkpoint
	storedAt     time.Time
	// pending are the oldest and the newest of the inspections whose position the log has not yet reached.
	pending []inspection
	// asked is the latest time that a CatchUp is waiting for. answered is the latest time up to which rowmill.log says
	// that the log has been read.
	asked, answered time.Time
	// retryAt has, for a dataset whose rows were locked, when its backlog is tried again.
	retryAt map[string]time.Time
}

func newSession(f *Follower, conn *pgx.Conn, isContinuous bool) *session {
	return &session{Follower: f, conn: conn, stages: table.NewStages(conn), isContinuous: isContinuous, retryAt: map[string]time.Time{}}
}

func (s *session) run(ctx context.Context) error {
	if err := s.open(ctx); err != nil {
		return err
	}
	defer s.log.Close()
	ctx, cancel := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		defer cancel()
		defer drivers.Recover(&err)
		return s.follow(ctx)
	})
	if s.isContinuous {
		group.Go(func() error { return s.inspector.run(ctx, cmp.Or(s.Pace.Inspect, 5*time.Second)) })
	}
	return group.Wait()
}

// open opens the log, and settles which tables are read from it.
func (s *session) open(ctx context.Context) error {
	name, err := NameOf(ctx, s.conn, s.Source)
	if err != nil {
		return err
	}
	if err := refuseCopy(ctx, s.conn, s.ChangeLog, s.Source, name); err != nil {
		return err
	}
	from, isCopy, serverStartedAt, err := s.claimLog(ctx, name)
	if err != nil {
		return err
	}
	enrolled, err := s.enrol(ctx)
	if err != nil {
		return err
	}
	log, start, err := s.ChangeLog.Open(ctx, readerName(s.ChangeLog, name, serverStartedAt), from)
	if errors.Is(err, drivers.ErrLogOff) {
		statements := &pgx.Batch{}
		s.queueGaps(statements, "the source ran for a while without its log")
		if err := s.conn.SendBatch(ctx, statements).Close(); err != nil {
			return err
		}
	}
	if err != nil {
		return atSource(err)
	}
	if isCopy {
		start.Lost = "the warehouse was restored into another cluster or database"
	}
	s.log = log
	if err := s.begin(ctx, start, start.Checkpoint != from, enrolled); err != nil {
		_ = log.Close()
		return err
	}
	return nil
}

// begin stores the position from which the log is read, and makes the first inspection. isAnew says that this is not
// the stored checkpoint, so every table may have missed changes and falls out of step.
func (s *session) begin(ctx context.Context, start drivers.LogStart, isAnew bool, enrolled *roster) error {
	s.stored, s.read = start.Checkpoint, start.Checkpoint
	statements := &pgx.Batch{}
	if start.Lost != "" {
		s.Log.Warn("the source's log was lost, so its tables must be compared with it", "source", s.Source, "reason", start.Lost)
	}
	if isAnew {
		s.queueGaps(statements, cmp.Or(start.Lost, "the source's log is read from a new place"))
	}
	statements.Queue(`update rowmill.log set checkpoint = $2, server_started_at = pg_postmaster_start_time() where source = $1 returning clock_timestamp()`, s.Source, s.stored).
		QueryRow(func(row pgx.Row) error { return row.Scan(&s.asked) })
	if err := s.conn.SendBatch(ctx, statements).Close(); err != nil {
		return err
	}

	s.inspector = newInspector(s.log, enrolled, s.asked)
	first, err := s.inspector.inspect(ctx)
	if err != nil {
		return err
	}
	statements = &pgx.Batch{}
	if s.roster, err = s.firstRoster(ctx, enrolled, first.Inspection, statements); err != nil {
		return err
	}
	s.inspector.roster.Store(s.roster)
	first.of, s.storedAt = s.roster, time.Now()
	s.pending = []inspection{first}
	return s.conn.SendBatch(ctx, statements).Close()
}

// queueGaps has every table of the log compared with its source.
func (s *session) queueGaps(statements *pgx.Batch, reason string) {
	for _, name := range s.names() {
		QueueGap(statements, name, reason)
	}
}

// follow commits window after window.
func (s *session) follow(ctx context.Context) (err error) {
	defer func() { s.stopIntake() }()
	pace := cmp.Or(s.Pace.Commit, 200*time.Millisecond)
	for {
		if s.intake == nil {
			s.read = s.stored
			if s.intake, err = startIntake(ctx, s.log, s.stored, s.roster.members()); err != nil {
				return err
			}
		}
		// The wait for a window counts towards the pause. So an idle session does not pause, and takes a change at once.
		began := time.Now()
		w, err := s.await(ctx, pace)
		if err != nil {
			return err
		}
		isBusy, err := s.step(ctx, w)
		if err != nil || !s.isContinuous && len(s.pending) == 0 {
			return err
		}
		// Pause between commits. The next window grows meanwhile, and a large one costs less for each change.
		if !isBusy && s.isContinuous && !s.answered.Before(s.asked) && !drivers.Sleep(ctx, pace-time.Since(began)) {
			return ctx.Err()
		}
	}
}

// await returns the next window. It returns an empty one if an inspection arrives first, or if none is ready within
// patience.
func (s *session) await(ctx context.Context, patience time.Duration) (*window, error) {
	if s.passedInspection() != nil {
		patience = 0
	}
	// A window that is ready goes first.
	select {
	case w := <-s.intake.windows:
		return w, nil
	default:
	}
	select {
	case w := <-s.intake.windows:
		return w, nil
	case <-s.intake.failed:
		failure := s.intake.stop()
		s.intake = nil
		return nil, failure
	case found := <-s.inspector.found:
		s.expect(found)
	case <-time.After(patience):
	}
	return newWindow(s.roster.members()), ctx.Err()
}

func (s *session) expect(found inspection) {
	if found.of == s.roster {
		s.pending = append(s.pending[:min(len(s.pending), 1)], found)
	} else if s.answered.Before(s.asked) {
		s.inspector.ask()
	}
}

// passedInspection returns the latest pending inspection whose position the log has reached, or nil.
func (s *session) passedInspection() *inspection {
	for i, pending := range slices.Backward(s.pending) {
		if pending.End <= s.read.Position {
			return &s.pending[i]
		}
	}
	return nil
}

// step commits a window, if there is anything to commit. It reports whether more work is known to wait.
func (s *session) step(ctx context.Context, w *window) (isBusy bool, err error) {
	defer w.close()
	if w.isWhole() {
		s.read = w.checkpoint
	}
	select {
	case found := <-s.inspector.found:
		s.expect(found)
	default:
	}
	hasBacklog, err := s.poll(ctx)
	if err != nil {
		return false, err
	}
	c := &commit{session: s, window: w, roster: s.roster}
	if passed := s.passedInspection(); passed != nil {
		c.inspection = new(*passed)
		s.pending = slices.DeleteFunc(s.pending, func(other inspection) bool { return !other.began.After(c.inspection.began) })
	}
	if err := c.make(ctx, hasBacklog); err != nil {
		return false, err
	}
	if c.roster != s.roster {
		s.roster, s.pending = c.roster, nil
		s.inspector.roster.Store(s.roster)
		s.inspector.ask()
		s.stopIntake()
	}
	return w.size >= fullWindow || c.leavesBacklog, nil
}

// poll asks for an inspection if a CatchUp has begun to wait, and reports whether any table has a backlog.
func (s *session) poll(ctx context.Context) (hasBacklog bool, err error) {
	var now time.Time
	var asked *time.Time
	err = s.conn.QueryRow(ctx, `select clock_timestamp(), asked_at, exists (
			select from rowmill.followed f where f.source = $1 and exists (select from rowmill.backlog b where b.dataset = f.dataset))
		from rowmill.log where source = $1`, s.Source).Scan(&now, &asked, &hasBacklog)
	if err != nil {
		return false, err
	}
	s.inspector.asked.Store(&now)
	if asked != nil && asked.After(s.asked) && s.isContinuous {
		s.asked = *asked
		s.inspector.ask()
	}
	return hasBacklog, nil
}

func (s *session) stopIntake() {
	if s.intake != nil {
		_ = s.intake.stop() // Whatever it had read beyond the stored checkpoint is read again.
		s.intake = nil
	}
}

// end completes the session's batches, records its failure, and returns the error as it is to be shown.
func (s *session) end(ctx context.Context, cause error) error {
	after, cancel := txn.Afterwards(ctx)
	defer cancel()
	if completed, err := completeBatches(after, s.conn, s.names(), 0); err == nil {
		s.report(completed)
	}
	if cause == nil || ctx.Err() != nil {
		return cause
	}
	if panicked, ok := errors.AsType[*drivers.Panic](cause); ok {
		s.Log.Error("following a log panicked", "stack", s.Redact(panicked.Stack))
	}
	switch _, isAtSource := errors.AsType[sourceError](cause); {
	case isAtSource:
		cause = &feed.SourceError{Source: s.Source, Err: cause}
	case s.conn.IsClosed():
		cause = drivers.Retryable(fmt.Errorf("warehouse: %w", cause))
	default:
		cause = pgstream.Classify(cause)
	}
	// If the warehouse cannot be told, the lag shows that nothing is being read.
	_ = s.recordFailure(ctx, s.text(cause))
	return cause
}

// sourceError came from the source, and not from the warehouse.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

func atSource(err error) error {
	if err == nil {
		return nil
	}
	return sourceError{err}
}

// text returns an error's text, redacted and shortened so that it can be stored.
func (f *Follower) text(err error) string {
	const longest = 4000
	return rows.Shorten(f.Redact(drivers.Describe(err)), longest)
}
