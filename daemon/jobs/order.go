package jobs

import "cmp"

// ahead is a row of rowmill.jobs_ahead, which holds the rule for the order of the jobs on a dataset.
type ahead struct {
	// ID is the River row of the job that must wait. Job and Unit are those of the oldest job that goes before it.
	ID, Job int64
	Unit    string
}

// line identifies a unit's jobs of one kind. They start oldest first, so that no new refresh runs in the middle of a
// catch-up.
type line struct {
	unit string
	kind Kind
}

// order says which waiting job has to start before another can.
type order struct {
	waiting map[int64]*queued
	started map[int64]bool
	heads   map[line]*queued
}

func orderOf(s situation) order {
	o := order{waiting: map[int64]*queued{}, started: map[int64]bool{}, heads: map[line]*queued{}}
	for _, j := range s.started {
		o.started[j.Job] = true
	}
	for _, j := range s.waiting {
		if !j.isLive() {
			continue
		}
		o.waiting[j.Job] = j
		key := line{j.Args.Unit, j.Kind}
		if head := o.heads[key]; head == nil || cmp.Or(cmp.Compare(j.Place, head.Place), cmp.Compare(j.Job, head.Job)) < 0 {
			o.heads[key] = j
		}
	}
	return o
}

// first follows the chain of jobs that j waits for, and returns the one that waits for no other, which may be j itself.
// It returns nil if that job is already running, or is not on the waitlist.
func (o order) first(j *queued) *queued {
	for j != nil && !j.Running && !o.started[j.Job] {
		head := o.heads[line{j.Args.Unit, j.Kind}]
		switch {
		case j.ahead.Job != 0:
			j = o.waiting[j.ahead.Job]
		case j != head:
			j = head
		default:
			return j
		}
	}
	return nil
}

// outdated lists the units to read again, because a job waits for one that has ended or is in a unit that has not been read.
func (o order) outdated() (units []string) {
	for _, j := range o.waiting {
		if j.ahead.Job != 0 && o.waiting[j.ahead.Job] == nil && !o.started[j.ahead.Job] {
			units = append(units, j.Args.Unit, j.ahead.Unit)
		}
	}
	return units
}
