package jobs

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	// probeDelay is added to the due time of a job whose table was recently locked, so that other jobs go first.
	probeDelay = time.Minute
	// probeMargin is how much longer than the last blocked attempt a job may run and still count as a probe. After that
	// it must have got its lock.
	probeMargin = 3 * time.Second
)

// capacity is what a process has to start jobs with.
type capacity struct {
	// queues are the process's own River queues.
	queues  []string
	workers int
	// keepsReserve reserves the last quarter of the workers for first attempts on sources that have no running job in
	// this process. A source that hangs then cannot take all the workers.
	keepsReserve bool
}

// choice is a job to start.
type choice struct {
	job   *queued
	notes startNotes
}

// turn is a job that waits for no other. due is the earliest time at which it, or a job that waits for it, became due.
type turn struct {
	job *queued
	due time.Time
	// probes says that the job's table was recently found locked, so the job may occupy a worker for seconds and
	// achieve nothing.
	probes bool
}

// choose picks the jobs that a process should start now, the longest due first.
func choose(s situation, c capacity) (chosen []choice) {
	used := newUsage()
	for _, j := range s.started {
		used.add(j, j.Metadata.startNotes, slices.Contains(c.queues, j.Queue), s.now)
	}
	reserved := false
	for _, t := range turns(s) {
		notes := t.notes(s.now)
		switch {
		case !used.hasWorkerFor(t, notes, c):
		case used.hasConnectionsFor(notes):
			used.add(t.job, notes, true, s.now)
			chosen = append(chosen, choice{t.job, notes})
		case len(t.job.unit.Sources) > 1 && len(notes.Sources) > 0 && !reserved:
			// The first job that needs several sources reserves a connection at each. Otherwise they might never all be
			// free at once.
			reserved = true
			for source := range notes.Sources {
				used.connections[source]++
			}
		}
	}
	return chosen
}

// turns lists the jobs that are next, in the order in which they should start.
func turns(s situation) (next []turn) {
	order, locked := orderOf(s), map[string]bool{}
	dueSince := map[*queued]time.Time{}
	for _, j := range s.waiting {
		if !j.isLive() {
			continue
		}
		if j.Metadata.Blocker != "" {
			for _, table := range j.unit.Targets {
				locked[table] = true
			}
		}
		paused := j.unit.Paused && j.Kind != Deliver && j.Args.Trigger == bySchedule
		if !j.wanted || !j.workable || paused || j.ScheduledAt.After(s.now) {
			continue
		}
		first := order.first(j)
		if first == nil || !first.workable || first.ScheduledAt.After(s.now) && !endsBackoff(j, first, s.now) {
			continue
		}
		if since, found := dueSince[first]; !found || j.ScheduledAt.Before(since) {
			dueSince[first] = j.ScheduledAt
		}
	}
	for j, since := range dueSince {
		t := turn{job: j, due: since}
		if j.background && s.backgroundSeen.After(since) {
			// A background job counts as due only since the last one was seen running. However many are overdue, the
			// jobs that fell due during one then start before the next.
			t.due = s.backgroundSeen
		}
		t.probes = j.Kind != Deliver && slices.ContainsFunc(j.unit.Targets, func(table string) bool { return locked[table] })
		if t.probes {
			t.due = t.due.Add(probeDelay)
		}
		next = append(next, t)
	}
	slices.SortFunc(next, func(a, b turn) int { return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.job.Job, b.job.Job)) })
	return next
}

// endsBackoff reports whether j, which is due, lets the job "first" that it waits for start before its backoff has
// ended. That uses up one of first's attempts.
func endsBackoff(j, first *queued, now time.Time) bool {
	requested := j.Args.Trigger != bySchedule
	switch {
	case first.Metadata.NotBefore.After(now):
		return false
	case first.Kind == Deliver || first.Metadata.Blocker != "":
		// These are retried without end, so each request brings them forward only once.
		return requested && (first.AttemptedAt == nil || j.ScheduledAt.After(*first.AttemptedAt))
	case first.Kind.edits():
		// The jobs behind an edit rely on it. If it used up its attempts early, they would run without it.
		return false
	default:
		return requested || j.Kind == first.Kind
	}
}

func (t turn) notes(now time.Time) startNotes {
	notes := startNotes{Hash: t.job.unit.Hash, Sources: map[string]int{}, Background: t.job.background}
	if t.job.Kind.Fetches() || t.job.Kind == SetCursor {
		maps.Copy(notes.Sources, t.job.unit.Sources)
	}
	if notes.Background {
		for source := range t.job.unit.Sources {
			notes.Sources[backgroundSlot(source)] = 1
		}
	}
	if t.probes {
		notes.ProbesUntil = now.Add(max(t.job.Metadata.Took, blockedWait) + probeMargin)
	}
	return notes
}

// backgroundSlot names a made-up source that has one connection. Each background job takes it, so a source has only one
// background job at a time, across all processes.
func backgroundSlot(source string) string { return "background job at " + source }

// usage counts the workers, units and connections that the started jobs occupy.
type usage struct {
	// busy has the units that have a job, sending those that have a delivery, and connections the count at each source.
	busy, sending map[string]bool
	connections   map[string]int
	// The rest are about this process alone: its workers in use, and the sources of its jobs and of its probes.
	workers, deliveries, probes, background int
	reading, probing                        map[string]bool
}

func newUsage() *usage {
	return &usage{busy: map[string]bool{}, sending: map[string]bool{}, connections: map[string]int{}, reading: map[string]bool{}, probing: map[string]bool{}}
}

func (u *usage) add(j *queued, notes startNotes, own bool, now time.Time) {
	probes := own && notes.ProbesUntil.After(now)
	for source := range notes.Sources {
		u.connections[source]++
		u.reading[source] = u.reading[source] || own
		u.probing[source] = u.probing[source] || probes
	}
	if j.Kind == Deliver {
		u.sending[j.Args.Unit] = true
	} else {
		u.busy[j.Args.Unit] = true
	}
	switch {
	case own && j.Kind == Deliver:
		u.deliveries++
	case own:
		u.workers++
	}
	if probes {
		u.probes++
	}
	if own && notes.Background {
		u.background++
	}
}

// hasWorkerFor reports whether the job's unit is free, and the process has a worker that the job may take.
func (u *usage) hasWorkerFor(t turn, notes startNotes, c capacity) bool {
	j := t.job
	if j.Kind == Deliver {
		return u.deliveries < deliveryWorkers && !u.sending[j.Args.Unit]
	}
	free, quarter := c.workers-u.workers, (c.workers+3)/4
	switch {
	case free <= 0, u.busy[j.Args.Unit], u.busy[j.unit.RenamedFrom]:
		return false
	case t.probes && (u.probes >= quarter || readsAny(notes, u.probing)):
		return false
	case notes.Background && (u.background >= quarter || u.hasBackgroundAt(j.unit.Sources)):
		return false
	case c.keepsReserve && c.workers > 1 && free <= quarter:
		return j.Attempt == 0 && !readsAny(notes, u.reading)
	default:
		return true
	}
}

func (u *usage) hasBackgroundAt(sources map[string]int) bool {
	for source := range sources {
		if u.connections[backgroundSlot(source)] > 0 {
			return true
		}
	}
	return false
}

func (u *usage) hasConnectionsFor(notes startNotes) bool {
	for source, most := range notes.Sources {
		if u.connections[source] >= most {
			return false
		}
	}
	return true
}

func readsAny(notes startNotes, sources map[string]bool) bool {
	for source := range notes.Sources {
		if sources[source] {
			return true
		}
	}
	return false
}
