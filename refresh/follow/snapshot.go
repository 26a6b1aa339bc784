package follow

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/feed"
)

// Tie has tables that are compared in one transaction read one snapshot, if their source can take one for several.
// A foreign key need not hold between two moments of a busy source.
func Tie(all []*Joining) {
	for _, j := range all {
		if _, isJoint := j.follower.ChangeLog.(drivers.JointLog); isJoint && len(all) > 1 {
			j.tied = all
		}
	}
}

// SharesSession reports whether the Joining is tied to others. It implements feed.LogSource.
func (j *Joining) SharesSession() bool { return j.tied != nil }

// sharers returns the Joinings that use this one's sessions, including itself.
func (j *Joining) sharers() []*Joining {
	if j.tied == nil {
		return []*Joining{j}
	}
	return j.tied
}

// Begin starts a session at the source. If the table is in step, it first applies the logged transactions that the
// session's snapshot sees. A history table then loses no version to the comparison, and a correct table shows no
// difference however busy its source is.
func (j *Joining) Begin(ctx context.Context) (drivers.Session, error) {
	for {
		tables, err := j.readStandings(ctx)
		if errors.Is(err, errNotRegistered) && j.tied == nil {
			// The table has never followed the log, and is only being looked at.
			return j.Source.Begin(ctx)
		}
		if err != nil {
			return nil, &feed.LogError{Err: err}
		}
		session, snapshot, err := j.beginAtSource(ctx, tables)
		if err != nil {
			return nil, err
		}
		isAligned, err := j.align(ctx, snapshot)
		if isAligned {
			return session, nil
		}
		_ = session.Close()
		if err != nil {
			return nil, &feed.LogError{Err: err}
		}
	}
}

// readStandings reads each sharer's row of rowmill.followed before a snapshot is taken, and returns the queries of
// their tables.
func (j *Joining) readStandings(ctx context.Context) (tables []drivers.Query, err error) {
	for _, one := range j.sharers() {
		if one.standing, err = standingOf(ctx, one.conn, one.dataset.Name); err != nil {
			return nil, err
		}
		tables = append(tables, QueryOf(one.dataset))
	}
	return tables, nil
}

func (j *Joining) beginAtSource(ctx context.Context, tables []drivers.Query) (drivers.Session, drivers.LogSnapshot, error) {
	if joint, isJoint := j.follower.ChangeLog.(drivers.JointLog); isJoint {
		return joint.BeginAll(ctx, tables)
	}
	return j.follower.ChangeLog.Begin(ctx, tables[0])
}

// align applies the transactions that a snapshot sees to the sharers' tables, and to the tables that are tied to them.
// It skips those that are out of step. It reports false if a sharer has fallen out of step meanwhile.
func (j *Joining) align(ctx context.Context, snapshot drivers.LogSnapshot) (isAligned bool, err error) {
	d := drain{Joining: j, within: &snapshot}
	var inStep []*Joining
	for _, one := range j.sharers() {
		one.snapshot = snapshot
		d.own = append(d.own, one.dataset.Name)
		if one.standing.IsInStep {
			inStep = append(inStep, one)
		} else {
			d.unread = append(d.unread, one.dataset.Name)
		}
	}
	if d.others, err = j.follower.TiedTo(ctx, j.conn, d.own...); err != nil {
		return false, err
	}
	if len(inStep) == 0 && len(d.others) == 0 {
		return true, nil
	}
	defer holdOffIdleTimeout(ctx)()
	if _, err := j.follower.CatchUp(ctx, time.Time{}); err != nil {
		return false, err
	}
	if err := d.run(ctx); err != nil {
		return false, err
	}
	for _, one := range inStep {
		now, err := standingOf(ctx, j.conn, one.dataset.Name)
		if err != nil || !now.IsInStep {
			return false, err
		}
		// Only VersionTime is taken. The epoch must stay the one from before the snapshot.
		one.standing.VersionTime = now.VersionTime
	}
	return true, nil
}

// holdOffIdleTimeout keeps idle_timeout from expiring until stop is called, since the source is not to blame for this
// wait.
func holdOffIdleTimeout(ctx context.Context) (stop func()) {
	const pulseEvery = 100 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	var pulsing sync.WaitGroup
	pulsing.Go(func() {
		for drivers.Sleep(ctx, pulseEvery) {
			drivers.Pulse(ctx)
		}
	})
	return func() {
		cancel()
		pulsing.Wait()
	}
}
