package sqlsource

import (
	"context"

	"github.com/rowmill/rowmill/drivers"
)

// earlyConnection is a connection that is being opened before anyone has asked for it.
type earlyConnection struct {
	done   chan error
	cancel context.CancelFunc
}

// connectEarly opens an idle connection in the background. It does nothing if the pool has a connection or is getting
// one, or may not keep one idle.
func (p *pool) connectEarly(ctx context.Context) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.maxIdle == 0 || p.slots.Stat().TotalResources() > 0 || p.early.Load() != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	early := &earlyConnection{done: make(chan error, 1), cancel: cancel}
	p.early.Store(early)
	go func() { early.done <- p.addIdle(ctx) }()
}

func (p *pool) addIdle(ctx context.Context) (err error) {
	defer drivers.Recover(&err)
	resource, err := p.slots.Acquire(ctx)
	if err != nil {
		return err
	}
	lease, err := p.prepare(ctx, resource, func(Conn) error { return nil })
	if err == nil {
		lease.release()
	}
	return err
}

// awaitEarly has the first caller after connectEarly wait for that connection. The caller gets its error too, so that
// a wrong password is not tried twice.
func (p *pool) awaitEarly(ctx context.Context) error {
	early := p.early.Swap(nil)
	if early == nil {
		return nil
	}
	defer early.cancel()
	select {
	case err := <-early.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
