package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/rowmill/rowmill/internal/testserver"
)

// kind is one way of doing harm.
type kind struct {
	name string
	// weight is how often it is drawn, against the others.
	weight int
	// atSource aims it at a refresh that reads the blow's shop, and inCommit at one that is held within its COMMIT.
	atSource, inCommit bool
	// stopsWarehouse means that it may end every session there, which would cut a long silence short.
	stopsWarehouse bool
	strike         func(*cluster, blow)
}

// blow is one fault: what the seed chose, and the refresh at which it is aimed.
type blow struct {
	*kind
	shop   *shop
	random *rand.Rand
	// atLog aims it at the session that follows the shop's log, in place of a refresh.
	atLog bool
	victim
}

func (b blow) upTo(longest time.Duration) time.Duration {
	return time.Duration(b.random.Int64N(int64(longest)))
}

var fullDisk = &kind{name: "warehouse: disk full", weight: 4, stopsWarehouse: true, strike: fillDisk}

var kinds = []*kind{
	{name: "daemon: `kill -9`", weight: 9, strike: kill},
	{name: "daemon: `kill -9` during `COMMIT`", weight: 4, inCommit: true, strike: kill},
	{name: "daemon: SIGSTOP for up to 4 s", weight: 8, strike: func(c *cluster, b blow) { c.interrupt(b, freeze) }},
	{name: "daemon: network silent for up to 4 s", weight: 4, strike: func(c *cluster, b blow) { c.interrupt(b, cutOff) }},
	{name: "all daemons: 50 SIGHUPs each", weight: 8, strike: storm},
	{name: "warehouse: connections cut", weight: 10, strike: func(_ *cluster, b blow) { b.member.proxy.Cut() }},
	{name: "warehouse: connections cut during `COMMIT`", weight: 10, inCommit: true, strike: func(_ *cluster, b blow) { b.member.proxy.Cut() }},
	{name: "warehouse: session ended by the server", weight: 8, strike: endSession},
	{name: "warehouse: session ended during `COMMIT`", weight: 4, inCommit: true, strike: endSession},
	{name: "warehouse: restart", weight: 2, stopsWarehouse: true, strike: func(c *cluster, _ blow) { must(c.t, c.server.Restart(c.t.Context())) }},
	{name: "warehouse: crash", weight: 2, stopsWarehouse: true, strike: func(c *cluster, _ blow) { must(c.t, crash(c.t.Context(), c.server)) }},
	fullDisk,
	{name: "source: connections cut", weight: 8, atSource: true, strike: func(_ *cluster, b blow) { b.shop.proxy.Cut() }},
	{name: "source: a reply cut short", weight: 8, atSource: true, strike: func(_ *cluster, b blow) {
		b.shop.proxy.CutAfter(testserver.ToClient, b.random.Int64N(4096))
	}},
	{name: "source: sessions ended by the server", weight: 7, atSource: true, strike: func(_ *cluster, b blow) { b.shop.Exec(b.shop.endReads) }},
	{name: "source: restart", weight: 2, atSource: true, strike: func(c *cluster, b blow) {
		c.mend(&b.shop.target, func() error { return b.shop.server.Restart(c.t.Context()) })
	}},
	{name: "source: crash", weight: 2, atSource: true, strike: func(c *cluster, b blow) {
		c.mend(&b.shop.target, func() error { return crash(c.t.Context(), b.shop.server) })
	}},
}

// silences last until the other daemons have taken over, which takes a minute. They are not drawn, but come at fixed places.
var silences = []*kind{
	{name: "daemon: SIGSTOP until taken over", strike: func(c *cluster, b blow) { c.outlast(b, freeze) }},
	{name: "daemon: network silent until taken over", strike: func(c *cluster, b blow) { c.outlast(b, cutOff) }},
}

func kill(c *cluster, b blow) {
	b.member.kill()
	c.launch(b.member)
}

// silence stops a daemon from being heard, until the function that it returns is called.
type silence func(*member) (end func() error)

func freeze(m *member) func() error {
	must(m.t, m.Process.Signal(syscall.SIGSTOP))
	return func() error { return m.Process.Signal(syscall.SIGCONT) }
}

func cutOff(m *member) func() error {
	m.proxy.Stall()
	return func() error { m.proxy.Resume(); return nil }
}

func (c *cluster) interrupt(b blow, begin silence) {
	end, length := begin(b.member), b.upTo(4*time.Second)
	c.mend(&b.member.target, func() error {
		time.Sleep(length)
		return end()
	})
}

func (c *cluster) outlast(b blow, begin silence) {
	end, began := begin(b.member), time.Now()
	c.mend(&b.member.target, func() error {
		err := poll(func() error {
			left, err := c.warehouse.Query(c.t.Context(), fmt.Sprintf(`select id from rowmill.daemons where id = '%s'
				union all select id::text from rowmill.jobs where state = 'running' and process = '%[1]s'
				union all select g.source from %s where a.application_name = '%[1]s'`, b.process, logSessions))
			if err != nil || len(left) > 0 {
				return fmt.Errorf("%s: no takeover of %q (error: %w)", b.name, left, err)
			}
			return nil
		})
		c.t.Logf("%s: %s", b.name, time.Since(began).Round(time.Second))
		if ended := end(); err == nil {
			err = ended
		}
		return err
	})
}

func storm(c *cluster, b blow) {
	for range 50 {
		for _, m := range c.members {
			m.reload()
		}
		time.Sleep(b.upTo(4 * time.Millisecond))
	}
}

func endSession(c *cluster, b blow) {
	c.warehouse.Exec(fmt.Sprintf(`select pg_terminate_backend(%d)`, b.backend))
}

func crash(ctx context.Context, server *testserver.Server) error {
	if err := server.Crash(); err != nil {
		return err
	}
	return server.Restart(ctx)
}

func fillDisk(c *cluster, b blow) {
	must(c.t, poll(c.disk.fill))
	time.Sleep(time.Second/4 + b.upTo(time.Second))
	must(c.t, c.disk.free())
	// Postgres stops if it cannot write its log, and an orderly shutdown can hang while it tries to recover.
	if _, err := c.warehouse.Query(c.t.Context(), "select"); err != nil {
		must(c.t, crash(c.t.Context(), c.server))
	}
}
