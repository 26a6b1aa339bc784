// Package follow keeps tables in step with their source's change log: the write-ahead log of Postgres, or the binlog of
// MySQL. Start with [Follower.Follow], session.follow and commit.make.
//
// One session at a time reads a source's log, in whichever process holds the log's advisory lock. It gathers whole
// transactions into a window, and commits the window's changes to all the tables together with a checkpoint, which is
// the position that it has reached in the log. Only then does it acknowledge that position to the source.
//
// A table that cannot take its changes does not hold up the others, unless a foreign key ties it to them (see
// [Follower.TiedTo]):
//
//   - While another session holds its dataset's lock, as a load does, its changes wait in its backlog in the warehouse.
//   - If the log cannot describe a change, its changes are dropped until a job has compared it with the source.
//
// That comparison is an ordinary refresh, which reads the source through a [Joining]. The Joining records which
// transactions the refresh's snapshot saw, and the session later skips those. For example, transaction 7 commits before
// a first load takes its snapshot, and transaction 8 during the load. If both reach the backlog, only 8 is applied from
// it.
//
// The code also uses these words:
//
//   - A table is in step while the log's changes are applied to it, and out of step from a gap until its next
//     comparison.
//   - A gap is anything that makes the log insufficient for a table, such as a change of its columns.
//   - An inspection is a query of the source's catalog, for changes that the log does not show.
//   - The roster lists a session's datasets as the last inspection found them. A member is one whose table can be
//     followed.
//   - A piece is one buffer of a table's changes, in a window or in the backlog.
//   - A slice is as many of a table's changes as are held in memory and written at once. Each insert, update or delete
//     in it is a step.
package follow

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/ledger"
)

// Follower follows one source's log for all the datasets that share it.
type Follower struct {
	// Source is the source's name.
	Source    string
	ChangeLog drivers.ChangeLog
	Members

	Warehouse *pgxpool.Pool
	Log       *slog.Logger
	// Redact removes secrets from an error's text before it is stored or logged.
	Redact func(string) string
	// Ended, if set, is told of each batch once it is complete.
	Ended func(Batch)
	// Pace may be left zero.
	Pace Pace
}

// Batch is a completed batch of the log's changes to one dataset.
type Batch struct {
	ID      int64
	Dataset string
	ledger.Counts
	Duration time.Duration
}

// Pace says how often a Follower does things, and in what sizes. Tests lower the values.
type Pace struct {
	// Commit is the least time between two commits. It is also how long a call of CatchUp may go unnoticed. The default
	// is 200 ms.
	Commit time.Duration
	// Inspect is the time between two looks at the source's catalog. The default is 5 s.
	Inspect time.Duration
	// SliceBytes is how much of a table's changes is collapsed and written at once. The default is 4 MB.
	SliceBytes int
	// ManyRows is passed on as strategy.Target.ManyRows.
	ManyRows int64
}

// ErrFollowed means that another session is reading the source's log.
var ErrFollowed = errors.New("another session follows the source's log")

// Follow reads the log until the context ends or something fails. It queues the jobs that load the tables, and that
// compare those which are out of step.
func (f *Follower) Follow(ctx context.Context) error { return f.hold(ctx, true) }

// otherConfigPatience is how long CatchUp waits for the session that reads the log to have the same definitions as this
// process.
const otherConfigPatience = 10 * time.Second

var errOtherConfig = drivers.Retryable(errors.New("a process with another config is following the source's log; " +
	"all the followed datasets of a source must be in one config, so reload the daemons or use theirs"))

// CatchUp returns once every transaction that had committed by the time "to" is in the tables or in their backlogs.
// That time is by the warehouse's clock. If it is zero, CatchUp uses the present time, and returns it.
//
// If another session is reading the log, CatchUp waits for that session. Otherwise it reads the log itself.
func (f *Follower) CatchUp(ctx context.Context, to time.Time) (time.Time, error) {
	var p progress
	sameUntil := time.Now()
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		var err error
		p, err = f.progress(ctx, to, !p.isAsked)
		if to = p.to; err != nil || p.isComplete && p.hasSameMembers {
			return to, err
		}
		if err := f.hold(ctx, false); !errors.Is(err, ErrFollowed) {
			return to, err
		}
		switch {
		case p.failure != "":
			return to, drivers.Retryable(errors.New(p.failure))
		case !p.isComplete:
			sameUntil = time.Now()
		case time.Since(sameUntil) > otherConfigPatience:
			return to, errOtherConfig
		}
		if !drivers.Sleep(ctx, pause) {
			return to, ctx.Err()
		}
	}
}

// hold runs a session, or returns ErrFollowed if another has the log's lock. A session that is not continuous ends once
// it has caught up.
func (f *Follower) hold(ctx context.Context, isContinuous bool) (err error) {
	conn, err := lockLog(ctx, f.Warehouse, f.Source)
	if err != nil {
		return err
	}
	defer release(ctx, conn)
	s := newSession(f, conn, isContinuous)
	defer func() { err = s.end(ctx, err) }()
	defer drivers.Recover(&err)
	return s.run(ctx)
}
