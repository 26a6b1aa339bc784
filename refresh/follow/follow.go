// Package follow keeps tables in step with their source's log.
//
// One session at a time reads a source's log, whichever process it is in. It gathers whole transactions into a window, and
// commits the window's changes to all the tables along with the log's position. Only then does it acknowledge that position.
//
// A table that cannot take its changes steps aside, and holds up no other, unless a foreign key ties them (see TiedTo):
//
//   - While another session has its dataset's lock, as a load has, its changes wait in its backlog in the warehouse.
//   - If the log cannot describe a change, the table is out of step. Its changes are dropped until a job has compared it with the source.
//
// That job is an ordinary refresh, which reads through a Joining. The Joining notes which transactions the refresh saw, and the session passes over those.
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

// Batch is one that the log's changes went into.
type Batch struct {
	ID      int64
	Dataset string
	ledger.Counts
	Duration time.Duration
}

// Pace is how often things are done, and in what sizes. Tests lower them.
type Pace struct {
	// Commit is the least time between two commits, which is also how soon a request is noticed. The default is 200 ms.
	Commit time.Duration
	// Inspect is the time between two looks at the source's catalog. The default is 5 s.
	Inspect time.Duration
	// SliceBytes is how much of a table's changes is collapsed and written at once. The default is 4 MB.
	SliceBytes int
	// ManyRows is that of a strategy.Target.
	ManyRows int64
}

// ErrFollowed means that another session is reading the source's log.
var ErrFollowed = errors.New("another session follows the source's log")

// Follow reads the log until the context ends or something fails. It queues the jobs that load and mend the tables.
func (f *Follower) Follow(ctx context.Context) error { return f.hold(ctx, true) }

// otherConfigPatience is how long the session that reads the log is given to take on the datasets as they are defined here.
const otherConfigPatience = 10 * time.Second

var errOtherConfig = drivers.Retryable(errors.New("a process with another config is following the source's log; " +
	"all the followed datasets of a source must be in one config, so reload the daemons or use theirs"))

// CatchUp returns once every transaction that had committed at a time, by the warehouse's clock, is in the tables or in their backlogs.
// It asks the session that reads the log, or else reads it for as long as that takes. For the zero time it takes the present, and returns that.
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
		if !sleep(ctx, pause) {
			return to, ctx.Err()
		}
	}
}

// hold runs a session, unless another holds the log. One that is not continuous ends once it has caught up.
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
