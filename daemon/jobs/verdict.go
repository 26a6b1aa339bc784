package jobs

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh"
)

// blockedWait is the least time between two attempts on a table that is locked.
const blockedWait = 3 * time.Second

// The engine's errors may implement these interfaces, to say more about themselves.
type (
	// blockedError names the session whose lock on a table made the attempt time out.
	blockedError interface {
		error
		Blocker() string
	}
	// throttledError gives the wait that an endpoint asked for in a Retry-After header.
	throttledError interface {
		error
		RetryAfter() time.Duration
	}
	// partialError says whether a delivery sent anything before it failed.
	partialError interface {
		error
		MadeProgress() bool
	}
)

// fate is what becomes of a job after an attempt that did not succeed.
type fate int

const (
	giveUp fate = iota
	// retry uses up one of the job's attempts. snooze does not.
	retry
	snooze
)

type verdict struct {
	fate fate
	// wait is the time until the next attempt. Another request may cut it down to shortestWait.
	wait, shortestWait time.Duration
	// failures is how many attempts in a row have failed.
	failures int
	// blocker is the session that has locked a table, and holder the one that has the dataset's lock.
	blocker, holder string
	// wastedReads is how many attempts in a row have read the source and then met a lock.
	wastedReads int
}

// isFailure is false for an attempt that was merely put off, as by a daemon that is stopping.
func (v verdict) isFailure() bool { return v.fate != snooze || v.blocker != "" }

// judge decides what follows an attempt that ended with cause. An interrupted one was cancelled, or its process is stopping.
func judge(a *attempt, outcomes []refresh.Outcome, cause error, interrupted bool) verdict {
	failures := a.metadata.Failures
	held := slices.ContainsFunc(outcomes, func(outcome refresh.Outcome) bool { return outcome.Status == refresh.Held })
	blocked, isBlocked := errors.AsType[blockedError](cause)
	switch {
	case interrupted:
		return verdict{fate: snooze, failures: failures}
	case errors.Is(cause, errFatal):
		return verdict{fate: giveUp}
	case errors.Is(cause, refresh.ErrBusy), errors.Is(cause, errNotLoaded):
		return verdict{fate: snooze, wait: time.Second, failures: failures}
	case a.kind == Deliver:
		return judgeDelivery(cause, failures+1)
	case held:
		return verdict{fate: giveUp}
	case isBlocked:
		return judgeBlocked(a, blocked.Blocker())
	case drivers.IsRetryable(cause):
		wait := backoff(failures+1, a.job.Args.Trigger)
		return verdict{fate: retry, wait: wait, shortestWait: min(wait, time.Second), failures: failures + 1}
	default:
		return verdict{fate: giveUp}
	}
}

// judgeBlocked decides when to retry a job whose table was locked. If the lock was met before the source was read, a
// retry is cheap and comes soon. Otherwise each retry reads the source again, so the wait doubles, up to five minutes.
func judgeBlocked(a *attempt, blocker string) verdict {
	const longest, mostDoublings = 200 * time.Second, 7
	v := verdict{fate: snooze, wait: blockedWait, shortestWait: blockedWait, failures: a.metadata.Failures, blocker: blocker, wastedReads: a.metadata.WastedReads}
	if a.hasFetched() {
		v.wait = min(blockedWait<<min(v.wastedReads, mostDoublings), longest)
		v.wastedReads++
	}
	v.wait += rand.N(v.wait / 2)
	return v
}

// judgeDelivery always retries, since the rows are loaded and the endpoint has yet to get them.
func judgeDelivery(cause error, failures int) verdict {
	v := verdict{fate: retry, failures: failures}
	if partial, ok := errors.AsType[partialError](cause); ok && partial.MadeProgress() {
		v.failures = 1
	}
	if throttled, ok := errors.AsType[throttledError](cause); ok {
		v.shortestWait = throttled.RetryAfter()
	}
	v.wait = max(backoff(v.failures, bySchedule), v.shortestWait)
	return v
}

// backoff returns the wait after this many failed attempts. It starts at a second and doubles, up to five minutes. For
// a scheduled job, which no one is waiting for, it triples, so that the attempts outlast a restart of the source.
func backoff(failures int, trigger string) time.Duration {
	const longest = 5 * time.Minute
	factor := 2
	if trigger == bySchedule {
		factor = 3
	}
	wait := time.Second
	for ; failures > 1 && wait < longest; failures-- {
		wait *= time.Duration(factor)
	}
	wait = min(wait, longest)
	return wait - rand.N(wait/5)
}
