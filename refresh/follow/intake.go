package follow

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// intake reads the log into the next window while the last one is being written.
type intake struct {
	reader drivers.LogReader
	// windows offers the current window whenever it ends with a whole transaction. The receiver must close the window.
	windows chan *window
	// failed is closed once reading has ended, and stop then returns why.
	failed <-chan struct{}
	cancel func()
	group  *errgroup.Group
}

func startIntake(ctx context.Context, log drivers.Log, from drivers.Checkpoint, members []*member) (*intake, error) {
	tables := make([]drivers.LogTable, len(members))
	for i, m := range members {
		tables[i] = m.table
	}
	ctx, cancel := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	reader, err := log.Read(ctx, from, tables)
	if err != nil {
		cancel()
		return nil, atSource(err)
	}
	in := &intake{reader: reader, windows: make(chan *window), failed: ctx.Done(), cancel: cancel, group: group}
	const chunks = 2
	empty, filled := make(chan *drivers.LogChunk, chunks), make(chan *drivers.LogChunk, chunks)
	for range chunks {
		empty <- &drivers.LogChunk{Rows: make([]pgcopy.Buffer, len(members))}
	}
	group.Go(func() error { return in.read(ctx, empty, filled) })
	group.Go(func() error { return in.gather(ctx, members, filled, empty) })
	return in, nil
}

func (in *intake) read(ctx context.Context, empty <-chan *drivers.LogChunk, filled chan<- *drivers.LogChunk) (err error) {
	defer drivers.Recover(&err)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case chunk := <-empty:
			chunk.Reset()
			if err := in.reader.Next(chunk); err != nil {
				return atSource(err)
			}
			filled <- chunk
		}
	}
}

func (in *intake) gather(ctx context.Context, members []*member, filled <-chan *drivers.LogChunk, empty chan<- *drivers.LogChunk) (err error) {
	defer drivers.Recover(&err)
	w := newWindow(members)
	defer func() { w.close() }()
	// filling is set while the source is sending at full speed. The window is then held back for more, since a large
	// window costs less for each change.
	var filling <-chan time.Time
	for {
		var offer chan<- *window
		more, isFull := filled, w.size >= fullWindow
		if w.isWhole() && (isFull || filling == nil) {
			offer = in.windows
		}
		if w.isWhole() && isFull {
			more = nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-filling:
			filling = nil
		case offer <- w:
			w = newWindow(members)
		case chunk := <-more:
			if err := w.add(chunk); err != nil {
				return err
			}
			filling = nil
			if chunk.Full() {
				filling = time.After(fillingPatience)
			}
			empty <- chunk
		}
	}
}

const fillingPatience = 50 * time.Millisecond

// stop ends the reading, and returns the error that had ended it or else that of its context.
func (in *intake) stop() error {
	in.cancel()
	err := in.group.Wait()
	_ = in.reader.Close() // An acknowledgement that is lost is made again by the next reader.
	return err
}
