package patterns

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/warehouse"
)

const (
	// pollEvery is how often a daemon looks for tables that another process has found. A command that waits for the
	// daemons to agree must wait longer than this.
	pollEvery = 500 * time.Millisecond
	// A catalog that could not be read is tried again after a pause that doubles between these two.
	firstRetry, slowestRetry = time.Second, time.Minute
	// statementTimeout keeps a stalled warehouse from holding up a reload.
	statementTimeout = 10 * time.Second
)

// ErrNotRead is the Fault of a pattern that was failing before a start or a reload, until its catalog has been read
// again.
var ErrNotRead = errors.New("the source's tables have not been listed since the config was loaded")

// Watcher keeps a daemon's patterns matched with their sources' tables. Its methods must be called from one goroutine.
type Watcher struct {
	matcher *Matcher
	log     *slog.Logger
	changed chan struct{}

	conf *config.Config
	// known is what was last read from the warehouse. It is used while the warehouse is down.
	known      knowledge
	stop       context.CancelFunc
	background sync.WaitGroup

	// mutex guards read, which has how the last reading of each catalog went.
	mutex sync.Mutex
	read  map[*config.Pattern]config.Finding
}

// NewWatcher returns a Watcher that has no config yet. The matcher must have a warehouse.
func NewWatcher(matcher *Matcher, log *slog.Logger) *Watcher {
	return &Watcher{matcher: matcher, log: log, changed: make(chan struct{}, 1), stop: func() {}}
}

// Watch starts to read the catalogs of this config's patterns, at once and then on their schedules. It stops watching
// the previous config.
func (w *Watcher) Watch(ctx context.Context, conf *config.Config) {
	w.stop()
	ctx, w.stop = context.WithCancel(ctx)
	w.mutex.Lock()
	w.conf, w.read = conf, map[*config.Pattern]config.Finding{}
	w.mutex.Unlock()

	turns := semaphore.NewWeighted(mostReadings)
	for _, p := range conf.Patterns {
		if p.Enabled {
			w.background.Go(func() { w.follow(ctx, conf, p, turns) })
		}
	}
	if len(conf.Patterns) > 0 {
		w.background.Go(func() { w.poll(ctx, conf) })
	}
}

// Close stops watching, and waits for the readings under way to end.
func (w *Watcher) Close() {
	w.stop()
	w.background.Wait()
}

// Changed signals that Expand may now give another result.
func (w *Watcher) Changed() <-chan struct{} { return w.changed }

// Expand returns the config with the datasets of its patterns, and the patterns that are known not to be failing. It
// does not wait for any source. If the warehouse cannot be read, it returns the error along with a config that is made
// from the last known tables.
func (w *Watcher) Expand(ctx context.Context) (expanded *config.Config, sound []*config.Pattern, err error) {
	// Copy the outcomes before reading the warehouse. A reading is stored before its outcome is noted, so the tables
	// are then at least as new as the outcomes.
	w.mutex.Lock()
	read := maps.Clone(w.read)
	w.mutex.Unlock()

	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	known, err := recall(ctx, w.matcher.Warehouse, w.conf.Patterns)
	if err == nil {
		w.known = known
	} else {
		maps.DeleteFunc(read, func(_ *config.Pattern, finding config.Finding) bool { return finding.Current })
		time.AfterFunc(firstRetry, w.signal)
	}
	for _, p := range w.conf.Patterns {
		if _, isRead := read[p]; !isRead && w.known.standIns[p.Name] {
			read[p] = config.Finding{Fault: ErrNotRead}
		}
	}
	expanded = w.conf.WithMatches(w.known.findings(w.conf, read), w.known.isLoaded)
	for _, p := range w.conf.Patterns {
		if (read[p].Current || !p.Enabled) && expanded.Datasets[p.Name] == nil {
			sound = append(sound, p)
		}
	}
	return expanded, sound, err
}

func (w *Watcher) signal() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// follow reads a pattern's catalog at once, on its schedule and again after each failure.
func (w *Watcher) follow(ctx context.Context, conf *config.Config, p *config.Pattern, turns *semaphore.Weighted) {
	for retry := firstRetry; turns.Acquire(ctx, 1) == nil; {
		began := time.Now()
		finding, err := w.matcher.read(ctx, conf, p)
		turns.Release(1)
		if err == nil {
			w.note(conf, p, finding)
		} else if ctx.Err() == nil && !warehouse.IsDown(err) {
			w.log.Warn("could not store the tables that a pattern matches", "dataset", p.Name, "error", err)
		}

		var due, again <-chan time.Time
		if p.Schedule != nil {
			due = time.After(time.Until(p.Schedule.Next(began)))
		}
		if finding.Current {
			retry = firstRetry
		} else {
			again, retry = time.After(retry), min(2*retry, slowestRetry)
		}
		select {
		case <-ctx.Done():
		case <-due:
		case <-again:
		}
	}
}

// note records the outcome of a reading, and signals if that differs from the last. Changes of the tables themselves
// are found by poll.
func (w *Watcher) note(conf *config.Config, p *config.Pattern, finding config.Finding) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	last, isRead := w.read[p]
	if w.conf != conf || isRead && fmt.Sprint(last.Fault) == fmt.Sprint(finding.Fault) {
		return
	}
	w.read[p] = config.Finding{Current: finding.Current, Fault: finding.Fault}
	w.signal()
}

// poll signals when any process has changed the stored tables, or has left a stand-in behind.
func (w *Watcher) poll(ctx context.Context, conf *config.Config) {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for seen := int64(-1); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		revision, abandoned, err := w.look(ctx, conf)
		if err == nil && (revision != seen || abandoned) {
			seen = revision
			w.signal()
		}
	}
}

func (w *Watcher) look(ctx context.Context, conf *config.Config) (revision int64, abandoned bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	pool := w.matcher.Warehouse
	if err := pool.QueryRow(ctx, `select coalesce(sum(revision), 0)::bigint from rowmill.matched_tables`).Scan(&revision); err != nil {
		return 0, false, err
	}
	names, err := abandonedStandIns(ctx, pool, conf.Patterns)
	return revision, len(names) > 0, err
}
