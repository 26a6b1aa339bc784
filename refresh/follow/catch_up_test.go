package follow_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/rowmill/rowmill/drivers"
)

// watchedChangeLog is a real log that reports each inspection, if anyone waits for one.
type watchedChangeLog struct {
	drivers.ChangeLog
	inspected chan struct{}
}

func (w watchedChangeLog) Open(ctx context.Context, name string, from drivers.Checkpoint) (drivers.Log, drivers.LogStart, error) {
	log, start, err := w.ChangeLog.Open(ctx, name, from)
	return watchedLog{log, w.inspected}, start, err
}

type watchedLog struct {
	drivers.Log
	inspected chan struct{}
}

func (w watchedLog) Inspect(ctx context.Context, tables []drivers.FollowedTable) (drivers.Inspection, error) {
	select {
	case w.inspected <- struct{}{}:
	default:
	}
	return w.Log.Inspect(ctx, tables)
}

// A job asks for the time at which it was queued, and an idle log may have been read past that time without a commit.
func TestAnIdleLogAnswersARequestForATimeThatItHasPassed(t *testing.T) {
	t.Parallel()
	m, inspected := newMill(t, 0), make(chan struct{})
	m.source.Exec(`create table items (id int primary key, name int, body text, note int); create table tallies (n int primary key)`)
	m.follower.ChangeLog = watchedChangeLog{m.follower.ChangeLog, inspected}
	ctx, cancel := context.WithCancel(t.Context())
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	background.Go(func() {
		defer cancel()
		if err := m.follower.Follow(ctx); ctx.Err() == nil {
			t.Error(err)
		}
	})
	awaitInspections := func(count int) {
		for range count {
			select {
			case <-inspected:
			case <-ctx.Done():
			}
		}
	}

	awaitInspections(3)
	var queued time.Time
	m.must(m.follower.Warehouse.QueryRow(ctx, `select clock_timestamp()`).Scan(&queued))
	awaitInspections(3)
	background.Go(func() {
		defer cancel()
		awaitInspections(30)
	})
	if _, err := m.follower.CatchUp(ctx, queued); err != nil {
		t.Errorf("30 more inspections brought no answer: %v", err)
	}
}
