package following

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/follow"
)

const (
	// lookEvery is how soon a change of the config is noticed, and how often the lock of a log that another session reads is tried.
	lookEvery = 500 * time.Millisecond
	// After a failure, the pause doubles from lookEvery up to longestPause.
	longestPause = 15 * time.Second
	tidyEvery    = 30 * time.Second
	// outOfForcePatience is how long the daemons may disagree on a source's definitions, as during a rolling reload,
	// before its datasets show as failing.
	outOfForcePatience = 30 * time.Second
)

// InForce returns a daemon's config, the time at which it was read, and the sources whose logs may be followed with
// that config.
type InForce func(context.Context) (conf *config.Config, readAt time.Time, sources []string, err error)

// running is a log that this daemon follows, or waits to.
type running struct {
	fingerprint string
	stop        func()
}

// supervisor is the state of one call of Run.
type supervisor struct {
	Followers
	conf     *config.Config
	followed map[string][]*config.Dataset
	members  map[string]follow.Members
	running  map[string]running
	// former has each source as it was last followed, so that its slot can be dropped after the config has lost it.
	former map[string]*config.Source
	// outOfForce has, for each source that is not in force, the time since when that has been so.
	outOfForce map[string]time.Time
	tidiedAt   time.Time
	tidying    sync.Mutex
	background sync.WaitGroup
}

// Run follows the logs that are in force, until the context ends.
func (all Followers) Run(ctx context.Context, inForce InForce) {
	s := &supervisor{Followers: all, running: map[string]running{}, former: map[string]*config.Source{}, outOfForce: map[string]time.Time{}}
	defer s.background.Wait()
	for again := true; again; again = drivers.Sleep(ctx, lookEvery) {
		conf, readAt, sources, err := inForce(ctx)
		if err != nil {
			warehouse.Warn(ctx, s.Log, "could not find out which logs to follow", err)
			continue
		}
		if conf != s.conf {
			s.conf, s.followed, s.members, s.tidiedAt = conf, conf.Followed(), Members(conf), time.Time{}
		}
		s.follow(ctx, sources)
		if time.Since(s.tidiedAt) > tidyEvery && s.tidying.TryLock() {
			s.tidiedAt = time.Now()
			former := maps.Clone(s.former)
			s.background.Go(func() {
				defer s.tidying.Unlock()
				warehouse.Warn(ctx, s.Log, "could not remove a replication slot that is no longer used", s.Tidy(ctx, conf, readAt, former))
			})
		}
	}
}

// follow starts and stops followers, so that exactly these sources are followed, with the present config.
func (s *supervisor) follow(ctx context.Context, sources []string) {
	for name, r := range s.running {
		if !slices.Contains(sources, name) || r.fingerprint != s.fingerprint(name) {
			r.stop()
			delete(s.running, name)
		}
	}
	for _, name := range sources {
		delete(s.outOfForce, name)
		if _, isRunning := s.running[name]; !isRunning {
			s.start(ctx, name)
		}
	}
	for name := range s.followed {
		since, isKnown := s.outOfForce[name]
		switch {
		case slices.Contains(sources, name):
		case !isKnown:
			s.outOfForce[name] = time.Now()
		case time.Since(since) > outOfForcePatience:
			s.outOfForce[name] = time.Now()
			s.reportOutOfForce(ctx, name)
		}
	}
}

// reportOutOfForce makes a source's datasets fail, unless another daemon is following its log.
func (s *supervisor) reportOutOfForce(ctx context.Context, source string) {
	const problem = "the running daemons follow different datasets or definitions on the source; they must all be in one config"
	s.Log.Warn("not following a source's log", "source", source, "reason", problem)
	_, err := s.Warehouse.Exec(ctx, `update rowmill.log set error = $2, failed_at = now() where source = $1 and pg_try_advisory_xact_lock(rowmill.log_lock_key($1))`, source, problem)
	warehouse.Warn(ctx, s.Log, "could not record why a log is not followed", err)
}

// fingerprint changes when a source, or any of its followed datasets, does.
func (s *supervisor) fingerprint(name string) string {
	var parts strings.Builder
	parts.WriteString(s.conf.Sources[name].Hash)
	for _, d := range s.followed[name] {
		if d.Fault == nil {
			parts.WriteString(d.Fingerprint)
		}
	}
	return parts.String()
}

func (s *supervisor) start(ctx context.Context, name string) {
	conf, members, definition := s.conf, s.members[name], s.conf.Sources[name]
	if was := s.former[name]; was != nil && was.Location != definition.Location {
		s.Log.Warn("a followed source has moved; if it is another server now, drop the replication slot on the former one (see rowmill.logs)", "source", name)
	}
	s.former[name] = definition
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	s.running[name] = running{s.fingerprint(name), func() { cancel(); <-stopped }}
	s.background.Go(func() {
		defer close(stopped)
		source, done, err := s.Sources.Use(definition)
		for err != nil {
			warehouse.Warn(ctx, s.Log, "could not open a source", err)
			if !drivers.Sleep(ctx, longestPause) {
				return
			}
			source, done, err = s.Sources.Use(definition)
		}
		defer done()
		s.keepFollowing(ctx, s.Of(conf, name, source, members))
	})
}

// keepFollowing follows a log whenever no other session does, and again after each failure.
func (all Followers) keepFollowing(ctx context.Context, f *follow.Follower) {
	for pause, last := lookEvery, ""; ; {
		began := time.Now()
		err := f.Follow(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, follow.ErrFollowed), time.Since(began) > longestPause:
			pause, last = lookEvery, ""
		default:
			pause = min(2*pause, longestPause)
		}
		if !errors.Is(err, follow.ErrFollowed) && err.Error() != last {
			last = err.Error()
			all.Log.Error("could not follow a source's log", "source", f.Source, "retry_in", pause, "error", f.Redact(drivers.Describe(err)))
		}
		if !drivers.Sleep(ctx, pause) {
			return
		}
	}
}
