package faults

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/rowmill/rowmill/internal/testserver"
)

// repeat calls step on another goroutine, again and again, until stop is called or the test ends.
func repeat(t *testing.T, pause time.Duration, step func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(pause) {
			step(context.WithoutCancel(ctx))
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// watch keeps reading the warehouse with a query whose rows must each be "ok". It passes over the reads that fail
// or return no row, since the warehouse may be down or lack a table. stop reads once more, and returns how many were judged.
func watch(t *testing.T, warehouse *testserver.Database, pause time.Duration, query string) (stop func() (reads int)) {
	var reads int
	var lastErr error
	var isWrong bool
	read := func(ctx context.Context) {
		var rows []string
		if rows, lastErr = warehouse.Query(ctx, query); lastErr != nil || len(rows) == 0 {
			return
		}
		reads++
		for _, row := range rows {
			if row != "ok" && !isWrong {
				isWrong = true
				t.Errorf("at %s a reader saw %s in: %s", time.Now().Format(time.RFC3339Nano), row, query)
			}
		}
	}
	stopReading := repeat(t, pause, read)
	return func() int {
		t.Helper()
		stopReading()
		read(t.Context())
		if reads == 0 {
			t.Errorf("no read (last error: %v) returned a row from: %s", lastErr, query)
		}
		return reads
	}
}
