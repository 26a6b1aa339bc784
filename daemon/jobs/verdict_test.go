package jobs

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/riverqueue/river"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh"
)

type lockedTable struct{ error }

func (lockedTable) Blocker() string { return "session 7" }

type refusedDelivery struct {
	error
	after    time.Duration
	progress bool
}

func (r refusedDelivery) RetryAfter() time.Duration { return r.after }
func (r refusedDelivery) MadeProgress() bool        { return r.progress }

func TestWhatFollowsAFailedAttempt(t *testing.T) {
	plain := errors.New("refused")
	// Two attempts have failed before this one. Each wait is the longest that may come out.
	for name, c := range map[string]struct {
		kind  Kind
		cause error
		want  verdict
	}{
		"a lasting error":     {Refresh, plain, verdict{fate: giveUp}},
		"a retryable one":     {Refresh, drivers.Retryable(plain), verdict{fate: retry, wait: 9 * time.Second, shortestWait: time.Second, failures: 3}},
		"a busy dataset":      {Refresh, refresh.ErrBusy, verdict{fate: snooze, wait: time.Second, failures: 2}},
		"a locked table":      {Refresh, drivers.Retryable(lockedTable{plain}), verdict{snooze, 4500 * time.Millisecond, 3 * time.Second, 2, "session 7", "", 0}},
		"any delivery":        {Deliver, plain, verdict{fate: retry, wait: 9 * time.Second, failures: 3}},
		"one that got on":     {Deliver, refusedDelivery{plain, 0, true}, verdict{fate: retry, wait: time.Second, failures: 1}},
		"one that is to wait": {Deliver, refusedDelivery{plain, time.Hour, false}, verdict{fate: retry, wait: time.Hour, shortestWait: time.Hour, failures: 3}},
	} {
		a := &attempt{job: &river.Job[args]{Args: args{Trigger: bySchedule}}, kind: c.kind, metadata: metadata{Failures: 2}}
		got := judge(a, nil, fmt.Errorf("orders: %w", c.cause), false)
		if got.wait <= c.want.wait && got.wait >= max(c.want.wait*2/3, got.shortestWait) {
			got.wait = c.want.wait
		}
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestALockMetAfterReadingIsTriedLessAndLessOften(t *testing.T) {
	for wasted, least := range map[int]time.Duration{0: 3 * time.Second, 1: 6 * time.Second, 4: 48 * time.Second, 1000: 200 * time.Second} {
		a := &attempt{job: &river.Job[args]{}, kind: Refresh, metadata: metadata{WastedReads: wasted}, progress: make([]refresh.Progress, 2)}
		locked := lockedTable{errors.New("locked")}
		if got := judge(a, nil, locked, false); got.wait > 2*blockedWait || got.wastedReads != wasted {
			t.Errorf("before reading, after %d: got %+v", wasted, got)
		}
		a.progress[1].Fetched.Store(true)
		if got := judge(a, nil, locked, false); got.fate != snooze || got.wait < least || got.wait > least*3/2 || got.wastedReads != wasted+1 {
			t.Errorf("after reading, after %d: got %+v", wasted, got)
		}
	}
}

func TestForceDoesNotPassToANewMember(t *testing.T) {
	orders, lines, renamed := &config.Dataset{}, &config.Dataset{}, &config.Dataset{}
	orders.Name, lines.Name, renamed.Name, renamed.RenamedFrom = "orders", "lines", "new", "old"
	job := &river.Job[args]{Args: args{Options: Options{Force: true}, Forced: []string{"old", "orders"}}}
	a := attempt{job: job, unit: &definition{members: []*config.Dataset{lines, renamed, orders}}}
	if got := fmt.Sprint(a.membersAmong(job.Args.Forced)); got != "[new orders]" {
		t.Errorf("forced %s", got)
	}
}
