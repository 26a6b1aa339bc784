package sqlsource

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rowmill/rowmill/drivers"
)

func (t poolTest) connectEarly() { t.source.(drivers.EarlyConnector).ConnectEarly(t.Context()) }

func TestASessionUsesTheEarlyConnection(t *testing.T) {
	testPool(t, drivers.Settings{MaxIdleConnections: 2}, func(t poolTest) {
		t.connectEarly()
		t.connectEarly()
		t.begin().Close()
		t.connectEarly()
		t.has(1, 1)
	})
}

func TestAnEarlyConnectionKeepsThePoolsLimits(t *testing.T) {
	testPool(t, drivers.Settings{MaxIdleConnections: 0}, func(t poolTest) {
		t.connectEarly()
		t.has(0, 0)
	})
	testPool(t, drivers.Settings{MaxIdleConnections: 1}, func(t poolTest) {
		t.connectEarly()
		t.source.Close()
		t.has(1, 0)
	})
}

func TestAnEarlyConnectionThatFailsCostsOneSession(t *testing.T) {
	for name, c := range map[string]struct {
		fail func(context.Context) error
		want error
	}{
		"refused": {func(context.Context) error { return errCut }, errCut},
		"silent":  {func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, tries := new(countedServer), 0
				connect := func(ctx context.Context) (Conn, error) {
					tries++
					if tries == 1 {
						return nil, c.fail(ctx)
					}
					return server.connect(ctx)
				}
				test := poolTest{t, server, New(drivers.Settings{MaxConnections: 1, MaxIdleConnections: 1}, Engine{Connect: connect})}
				defer test.source.Close()
				test.connectEarly()
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				if _, err := test.source.Begin(ctx); !errors.Is(err, c.want) {
					t.Fatalf("got %v, want %v", err, c.want)
				}
				test.begin().Close()
				test.has(1, 1)
			})
		})
	}
}
