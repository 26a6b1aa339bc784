package sqlsource

import (
	"cmp"
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/puddle/v2"

	"github.com/rowmill/rowmill/drivers"
)

// endTimeout bounds the ending of a session on a connection that has gone quiet.
const endTimeout = 5 * time.Second

// pool lends out a source's connections.
type pool struct {
	slots              *puddle.Pool[*slot]
	connect            func(context.Context) (Conn, error)
	lifetime, idleTime time.Duration
	sharedIdle         *drivers.IdleLimit
	// early is set from connectEarly until the next acquire.
	early atomic.Pointer[earlyConnection]

	// mutex guards maxIdle, and keeps the count of idle slots still while it is acted on.
	mutex   sync.Mutex
	maxIdle int
}

// slot is the right to one connection. It starts empty, and whoever acquires it connects:
// puddle would do so on a goroutine of its own, and go on after the caller had given up.
type slot struct {
	conn      Conn
	idleSince time.Time
	// evicted says that the idle connection must make room for another source's.
	evicted atomic.Bool
	// endIdling stops all that would close the idle connection.
	endIdling func()
}

func newPool(settings drivers.Settings, connect func(context.Context) (Conn, error)) *pool {
	size := int32(math.MaxInt32)
	if settings.MaxConnections > 0 {
		size = int32(min(settings.MaxConnections, math.MaxInt32))
	}
	// The only error is for a size below one.
	slots, _ := puddle.NewPool(&puddle.Config[*slot]{
		MaxSize:     size,
		Constructor: func(context.Context) (*slot, error) { return &slot{endIdling: func() {}}, nil },
		Destructor:  func(*slot) {},
	})
	return &pool{
		slots: slots, connect: connect, maxIdle: settings.MaxIdleConnections,
		lifetime: cmp.Or(settings.ConnectionLifetime, math.MaxInt64), idleTime: cmp.Or(settings.ConnectionIdleTime, math.MaxInt64),
		sharedIdle: cmp.Or(settings.SharedIdle, &drivers.IdleLimit{Most: math.MaxInt}),
	}
}

// lease is a connection that has been taken from the pool.
type lease struct {
	conn     Conn
	pool     *pool
	resource *puddle.Resource[*slot]
}

// begin lends a connection on which a session has begun.
func (p *pool) begin(ctx context.Context) (lease, error) {
	return p.acquire(ctx, func(conn Conn) error { return conn.Begin(ctx) })
}

// beginAnew is begin on a new connection, which takes the place of an idle one.
func (p *pool) beginAnew(ctx context.Context) (lease, error) {
	resource, err := p.slots.Acquire(ctx)
	if err != nil {
		return lease{}, err
	}
	if s := resource.Value(); s.conn != nil {
		_ = s.conn.Close()
		s.conn = nil
	}
	return p.prepare(ctx, resource, func(conn Conn) error { return conn.Begin(ctx) })
}

// acquire lends a connection on which first has succeeded. That is the health check too:
// if it fails on a connection that has been idle, another is tried.
func (p *pool) acquire(ctx context.Context, first func(Conn) error) (lease, error) {
	if err := p.awaitEarly(ctx); err != nil {
		return lease{}, err
	}
	for {
		resource, err := p.slots.Acquire(ctx)
		if err != nil {
			return lease{}, err
		}
		reused := resource.Value().conn != nil
		l, err := p.prepare(ctx, resource, first)
		if err == nil || !reused {
			return l, err
		}
	}
}

// prepare connects if the slot is empty, and calls first. The slot is discarded unless both succeed, even after a panic.
func (p *pool) prepare(ctx context.Context, resource *puddle.Resource[*slot], first func(Conn) error) (lease, error) {
	s, ready := resource.Value(), false
	defer func() {
		if !ready {
			discard(resource)
		}
	}()
	s.endIdling()
	if s.conn == nil {
		conn, err := p.connect(ctx)
		if err != nil {
			return lease{}, err
		}
		s.conn = conn
	}
	if err := first(s.conn); err != nil {
		return lease{}, err
	}
	ready = true
	return lease{s.conn, p, resource}, nil
}

// end ends the session that begin started, and gives the connection back.
func (l lease) end() {
	ctx, cancel := context.WithTimeout(context.Background(), endTimeout)
	defer cancel()
	if l.conn.End(ctx) != nil {
		discard(l.resource)
		return
	}
	l.release()
}

// release keeps the connection for the next caller, if there is room and it is not too old.
func (l lease) release() {
	p := l.pool
	remaining := min(p.idleTime, p.lifetime-time.Since(l.resource.CreationTime()))
	p.mutex.Lock()
	keep := remaining > 0 && int(p.slots.Stat().IdleResources()) < p.maxIdle
	if keep {
		p.beginIdling(l.resource.Value(), remaining)
		l.resource.Release()
	}
	p.mutex.Unlock()
	if !keep {
		discard(l.resource)
	}
}

// beginIdling has a slot's connection closed after a time, or sooner if other sources need its place.
func (p *pool) beginIdling(s *slot, remaining time.Duration) {
	s.idleSince = time.Now()
	s.evicted.Store(false)
	expiry := time.AfterFunc(remaining, p.closeExpired)
	uncount := p.sharedIdle.Add(func() {
		s.evicted.Store(true)
		go p.closeExpired()
	})
	s.endIdling = func() {
		expiry.Stop()
		uncount()
	}
}

// drain closes the idle connections, and each other one when its session ends.
// The pool stays usable, since a refresh may still begin on a source that a reload has closed.
func (p *pool) drain() {
	p.mutex.Lock()
	p.maxIdle = 0
	p.mutex.Unlock()
	p.closeExpired()
}

// closeExpired closes the idle connections that may no longer be kept.
func (p *pool) closeExpired() {
	var expired []*puddle.Resource[*slot]
	p.mutex.Lock()
	for _, resource := range p.slots.AcquireAllIdle() {
		s := resource.Value()
		if p.maxIdle == 0 || s.evicted.Load() || time.Since(s.idleSince) >= p.idleTime || time.Since(resource.CreationTime()) >= p.lifetime {
			expired = append(expired, resource)
		} else {
			resource.ReleaseUnused()
		}
	}
	p.mutex.Unlock()
	for _, resource := range expired {
		discard(resource)
	}
}

// discard closes the connection before it returns, which puddle's destructor would not, and then frees its slot.
func discard(resource *puddle.Resource[*slot]) {
	defer resource.Destroy()
	s := resource.Value()
	s.endIdling()
	if s.conn != nil {
		_ = s.conn.Close()
	}
}
