package jobs

import (
	"context"
	"sync"

	"github.com/rowmill/rowmill/drivers"
)

// A command starts with no connections, and opening them one after another would be much of a small refresh's time.
// The functions in this file open them while the command does other things. They ignore errors, which the job that
// needs the connection meets and reports.

// warmUp readies a second connection to the warehouse while the first one registers the command and queues its jobs.
// River then takes one of the two to listen on.
func (p *Process) warmUp(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var warming sync.WaitGroup
	warming.Go(func() { _ = p.Engine.WarmUp(ctx) })
	return func() {
		cancel()
		warming.Wait()
	}
}

// connectEarly has the sources of some jobs connect while River starts. The jobs must have started, since only then do
// they count toward their sources' max_connections.
func (p *Process) connectEarly(ctx context.Context, started []*queued) {
	conf := p.loaded.Load()
	for _, j := range started {
		unit := conf.definitions[j.Args.Unit]
		// A followed dataset always opens a connection of its own.
		if !j.Kind.Fetches() || unit == nil || !unit.Enabled || unit.members[0].Follow {
			continue
		}
		source, done, err := p.Sources.Use(conf.Sources[unit.members[0].Source])
		if err != nil {
			continue
		}
		if connector, ok := source.(drivers.EarlyConnector); ok {
			connector.ConnectEarly(ctx)
		}
		done()
	}
}
