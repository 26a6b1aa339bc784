package jobs

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/drivers"
)

// longestSweepPause can be long, since a sweep only finds what notifications and the takeover of processes have missed.
const longestSweepPause = time.Minute

// sweeper takes over the jobs of processes that have stopped, and finds the waiting jobs whose notifications were
// missed.
type sweeper struct {
	*Process
	pace scan
	// elsewhere are the datasets that another daemon reads from a different host or database, as they were last logged.
	elsewhere []string
}

func (s *sweeper) run(ctx context.Context) {
	// A daemon must find the jobs that already wait. A command knows its own, and most end within the second.
	for again := s.isDaemon() || drivers.Sleep(ctx, beatEvery); again; again = drivers.Sleep(ctx, beatEvery) {
		warehouse.Warn(ctx, s.Log, "could not register the config", s.Offer(ctx))
		warehouse.Warn(ctx, s.Log, "could not look for dead processes", s.forgetDeadProcesses(ctx))
		if s.pace.wait() <= 0 {
			warehouse.Warn(ctx, s.Log, "could not look for abandoned jobs", s.sweep(ctx))
		}
	}
}

func (s *sweeper) forgetDeadProcesses(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	var forgotten []string
	err := s.Control.QueryRow(ctx, `select rowmill.forget_dead_processes($1, $2)`, s.ID, frozenAfter).Scan(&forgotten)
	for _, process := range forgotten {
		s.Log.Warn("took over from a process that died or froze, and queued its jobs again", "process", process)
		// It may have queued jobs that it never told of.
		s.pace = scan{}
	}
	return err
}

func (s *sweeper) sweep(ctx context.Context) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	var (
		taken     int
		waiting   []string
		elsewhere []string
	)
	err := s.Control.QueryRow(ctx, `select taken, waiting, (select source_elsewhere from rowmill.daemons where id = $1) from rowmill.sweep()`, s.ID).
		Scan(&taken, &waiting, &elsewhere)
	if err == nil || ctx.Err() != nil {
		s.pace.done(began, longestSweepPause)
	}
	if err != nil {
		return err
	}
	if taken > 0 {
		s.Log.Warn("queued jobs again whose process lost its connection", "jobs", taken)
	}
	if s.isDaemon() {
		s.waitlist.discover(waiting)
	}
	// The list is nil while the warehouse does not know this daemon.
	if elsewhere != nil && !slices.Equal(elsewhere, s.elsewhere) {
		s.elsewhere = elsewhere
		s.logElsewhere()
	}
	return nil
}

func (s *sweeper) logElsewhere() {
	if len(s.elsewhere) == 0 {
		s.Log.Info("no other daemon reads this daemon's datasets from another host or database any more")
		return
	}
	s.Log.Warn("not working datasets that a running daemon reads from another host or database; compare the sources' urls and variables",
		"count", len(s.elsewhere), "datasets", strings.Join(s.elsewhere[:min(len(s.elsewhere), mostNames)], ", "))
}
