// Package jobs queues River jobs and has River work them, in a daemon or in a single command.
//
// A job belongs to a unit, which is a group or a dataset that is in none. For example, a scheduled refresh of "orders"
// takes these steps:
//
//   - A daemon's [Process.Schedule] inserts the job into the River queue of the unit "orders". No process works that
//     queue.
//   - Each daemon's [Runner] asks choose which waiting jobs it may start, and moves those to a queue of its own.
//   - River fetches the job from there and calls Process.work, which calls the engine.
//   - The job is completed in the transaction that commits its rows. If the attempt fails instead, judge decides
//     whether to retry it, and it returns to its unit's queue.
//
// The code uses these words:
//
//   - A process offers its definitions by recording them in the warehouse. Of all the offers for a name, one is in
//     force, and only a process that has that definition works the unit's jobs.
//   - An edit is a revert, a replay or a move of the cursor.
//   - A background job is a reconcile that runs only by default. It gives way to other jobs.
//   - A probe is an attempt at a job whose table was recently locked. It may only wait for the lock and fail.
//
// Each of rowmill's own steps is a single statement, so a process that dies or freezes between two steps holds no one
// else up.
package jobs

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/sources"
	"github.com/rowmill/rowmill/refresh"
)

// statementTimeout bounds each bookkeeping statement, so that a stalled connection is given up.
const statementTimeout = 10 * time.Second

// Observer is told of the work that a process does.
type Observer interface {
	// Started is called when an attempt starts, with the seconds that its job waited after it was due.
	Started(delay float64)
	Ended(batch refresh.Outcome)
}

// Process is one process's part in the work. Set its fields and call Load. A command
// then calls Do. A daemon calls Offer, starts a Runner, and runs KeepAlive, Schedule and Prune.
type Process struct {
	ID string
	// Conf is the absolute path of the config folder.
	Conf    string
	Workers int
	// Control is for bookkeeping. The engine's pool is for batches, and may be the same one.
	Control *pgxpool.Pool
	Engine  *refresh.Engine
	Sources *sources.Set
	Log     *slog.Logger
	// Observer may be nil.
	Observer Observer

	loaded  atomic.Pointer[loaded]
	refusal atomic.Pointer[refusal]
	// only are the sorted names of the units that a command was asked to work. It is nil in a daemon, which works all
	// units.
	only []string

	// offering is held while the offer is sent, and guards offered, sentRefusal and withdrawn.
	offering    sync.Mutex
	offered     *loaded
	sentRefusal *refusal
	withdrawn   bool

	waitlist   waitlist
	headStarts headStarts
	attempts   attempts
	// unreachable is set while heartbeats fail.
	unreachable atomic.Bool
}

// Load makes a config the one that jobs start on. Offer tells the warehouse. Calls must not overlap.
func (p *Process) Load(conf *config.Config) {
	p.loaded.Store(load(conf, p.loaded.Load()))
	p.Sources.Keep(conf.Sources)
}

// Config is the one that jobs start on.
func (p *Process) Config() *config.Config { return p.loaded.Load().Config }

// Offer registers the process and its definitions, and any refusal of a newer config, unless the warehouse already has them.
func (p *Process) Offer(ctx context.Context) error {
	p.offering.Lock()
	defer p.offering.Unlock()
	if p.withdrawn {
		return nil
	}
	if err := p.register(ctx); err != nil {
		return err
	}
	return p.sendRefusal(ctx)
}

func (p *Process) register(ctx context.Context) error {
	current := p.loaded.Load()
	if p.offered == current {
		return nil
	}
	err := p.exec(ctx, `select rowmill.register($1, $2, $3, $4, $5)`, p.ID, p.isDaemon(), p.Conf, time.Since(current.at), current.offers(p.only))
	if err != nil {
		return err
	}
	if p.isDaemon() {
		p.warnOfDropped(ctx, p.offered, current)
	}
	p.offered = current
	return nil
}

func (p *Process) isDaemon() bool { return p.only == nil }

// Withdraw takes back the process's offer, so that it gets no more jobs. The jobs under way go on.
func (p *Process) Withdraw(ctx context.Context) error { return p.withdraw(ctx, false) }

// Leave withdraws the offer, and removes the process's record from the warehouse.
func (p *Process) Leave(ctx context.Context) error { return p.withdraw(ctx, true) }

func (p *Process) withdraw(ctx context.Context, gone bool) error {
	p.offering.Lock()
	defer p.offering.Unlock()
	p.withdrawn = true
	return p.exec(ctx, `select rowmill.withdraw($1, $2)`, p.ID, gone)
}

func (p *Process) exec(ctx context.Context, statement string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	_, err := p.Control.Exec(ctx, statement, args...)
	return err
}

// Defined returns a function for refresh.Request.Defined, which reports whether a dataset is still configured. conf was
// read from folder at the time readAt. A dataset is configured if conf has it, or if another folder or a later reading
// of this one has defined it in the warehouse.
func Defined(pool *pgxpool.Pool, conf *config.Config, folder string, readAt time.Time) func(context.Context, string) (bool, error) {
	return func(ctx context.Context, dataset string) (defined bool, err error) {
		if conf.Datasets[dataset] != nil {
			return true, nil
		}
		err = pool.QueryRow(ctx, `select exists (select from rowmill.definition
			where name = $1 and not is_group and not removed and not renamed and (conf <> $2 or loaded_at > now() - $3::interval))`,
			dataset, folder, time.Since(readAt)).Scan(&defined)
		return defined, err
	}
}
