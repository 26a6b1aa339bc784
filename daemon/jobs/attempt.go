package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/refresh"
)

var (
	errLost      = errors.New("the job was cancelled, or taken over by another process")
	errNotLoaded = errors.New("this process no longer has the definition in force")
	errFatal     = errors.New("the process that worked the job died or lost its connection")
)

// mostTakeovers is how often a job may lose its process before it is given up. Otherwise a job that crashes its process
// would crash every daemon in turn, for ever.
const mostTakeovers = 10

// attempt is one try at a job.
type attempt struct {
	job      *river.Job[args]
	kind     Kind
	began    time.Time
	metadata metadata
	// conf is the config that the attempt began with. unit is the job's definition in it. It is nil if conf has none,
	// or not the one that the job was started with.
	conf *loaded
	unit *definition
	// progress has an element for each of the unit's members.
	progress []refresh.Progress
	cancel   context.CancelCauseFunc
}

// id is the one that users know the job by.
func (a *attempt) id() int64 { return cmp.Or(a.metadata.Job, a.job.ID) }

// perform does what the job asks for. If it returns no error, the job has been completed.
func (p *Process) perform(ctx context.Context, conn *pgx.Conn, a *attempt) ([]refresh.Outcome, error) {
	asked := a.job.Args
	switch {
	case a.metadata.Takeovers >= mostTakeovers:
		return nil, errFatal
	case a.kind == Revert:
		options := refresh.RevertOptions{Rewind: asked.Rewind, Force: asked.Force, BeforeCommit: a.complete}
		if asked.Since.IsZero() {
			return p.Engine.Revert(ctx, conn, asked.Batch, options)
		}
		return p.Engine.RevertSince(ctx, conn, asked.Reverted, asked.Since, options)
	case a.unit == nil:
		return nil, errNotLoaded
	case a.kind == Deliver:
		// A delivery has no transaction in which to complete the job. That is safe, since a repeated delivery finds
		// nothing left to send.
		if err := p.Engine.Deliver(ctx, a.unit.recipient); err != nil {
			return nil, err
		}
		return nil, pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error { return a.complete(ctx, tx, nil) })
	case !a.unit.Enabled:
		return nil, errNotLoaded
	}

	unit := refresh.Unit{Group: a.unit.group}
	for i, dataset := range a.unit.members {
		source, done, err := p.Sources.Use(a.conf.Sources[dataset.Source])
		if err != nil {
			return nil, err
		}
		defer done()
		member := refresh.Member{Dataset: &dataset.Dataset, Source: source, Progress: &a.progress[i]}
		if dataset.Follow {
			member.Follower = p.Followers().Of(a.conf.Config, dataset.Source, source, a.conf.members[dataset.Source])
		}
		unit.Members = append(unit.Members, member)
	}
	request := refresh.Request{
		Forced: a.membersAmong(asked.Forced), From: asked.From, To: asked.To, Trigger: asked.Trigger, JobID: a.id(),
		AskedAt: asked.AskedAt, Continues: asked.Continues, Redact: a.conf.Redact, BeforeCommit: a.complete,
		Defined: Defined(p.Engine.Pool, a.conf.Config, p.Conf, a.conf.at),
	}
	if a.kind.isForNamed() {
		request.Named = a.membersAmong(asked.Datasets)
		if request.Named == nil {
			return nil, fmt.Errorf("%q is no longer an enabled member of %q", asked.Datasets, asked.Unit)
		}
	}
	switch a.kind {
	case Replay:
		return p.Engine.Replay(ctx, conn, unit, request, asked.Batch)
	case SetCursor:
		return nil, p.Engine.SetCursor(ctx, conn, unit.Members[slices.IndexFunc(a.unit.members, a.wasAskedFor)], request, asked.Value)
	default:
		request.Kind = refresh.Kind(a.kind)
		return p.Engine.Run(ctx, conn, unit, request)
	}
}

func (a *attempt) wasAskedFor(dataset *config.Dataset) bool {
	return isAmong(dataset, a.job.Args.Datasets)
}

// membersAmong lists the members that have or had one of the given names, under their present names.
func (a *attempt) membersAmong(given []string) (names []string) {
	for _, dataset := range a.unit.members {
		if isAmong(dataset, given) {
			names = append(names, dataset.Name)
		}
	}
	return names
}

func isAmong(dataset *config.Dataset, names []string) bool {
	return slices.Contains(names, dataset.Name) || slices.Contains(names, dataset.RenamedFrom)
}

// hasFetched reports whether the attempt has asked a source for rows.
func (a *attempt) hasFetched() bool {
	for i := range a.progress {
		if a.progress[i].Fetched.Load() {
			return true
		}
	}
	return false
}

// attempts are those under way in a process. Its zero value is ready to use.
type attempts struct {
	mu  sync.Mutex
	set map[*attempt]bool
}

func (s *attempts) track(a *attempt) (untrack func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.set == nil {
		s.set = map[*attempt]bool{}
	}
	s.set[a] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.set, a)
	}
}

func (s *attempts) list() []*attempt {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.set))
}

// useQueue reports whether any attempt's job came from the queue.
func (s *attempts) useQueue(queue string) bool {
	return slices.ContainsFunc(s.list(), func(a *attempt) bool { return a.job.Queue == queue })
}
