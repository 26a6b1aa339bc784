package refresh

import (
	"context"
	"errors"
	"slices"

	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/convert"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
)

// fetched is a task whose feed has begun to read.
type fetched struct {
	resumed
	feed.Reading
	// converter converts the rows to the table's columns, and counts those with bad values.
	converter convert.Converter
	// streams is true if the rows are written as they come from the source, and false if they wait on disk.
	streams bool
}

// fetchAll starts each task's feed.
//
// A session runs one query at a time, and every table must be fitted before any is written. So the rows of all the
// tasks but the first are read into temporary files. The first task is started last, and its rows are written as they
// come.
func fetchAll(ctx context.Context, c *call, r round, tasks []resumed, scratch *rows.Scratch, triesRows bool) ([]fetched, error) {
	if err := describeAll(c, r, tasks, scratch); err != nil {
		return nil, err
	}
	all := make([]fetched, len(tasks))
	for i, t := range slices.Backward(tasks) {
		one, err := fetchTask(ctx, c, t, scratch, triesRows)
		one.streams = i == 0
		if err == nil && !one.streams {
			one.Parts, err = buffered(one.Parts, scratch)
			c.sources.Leave(t.Dataset)
		}
		if err != nil {
			return nil, r.blame(t.task, err)
		}
		all[i] = one
		if err := scratch.Trim(); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// describeAll asks the sources to describe the query of every task, before any rows are read. At that point a driver
// can still take a new snapshot, if one of the tables needs it.
func describeAll(c *call, r round, tasks []resumed, scratch *rows.Scratch) error {
	for _, t := range tasks {
		traits := t.session.Traits()
		if len(tasks) == 1 || t.replayed != nil || t.plan.Follows || traits.Schemaless || traits.Billed {
			continue
		}
		if _, err := feed.Describe(t.feedInput(c, scratch)); err != nil {
			return r.blame(t.task, err)
		}
	}
	return nil
}

func fetchTask(ctx context.Context, c *call, t resumed, scratch *rows.Scratch, triesRows bool) (fetched, error) {
	reading, err := t.plan.Feed.Read(ctx, t.feedInput(c, scratch))
	if doubt, ok := errors.AsType[*feed.DoubtError](err); ok {
		return fetched{}, t.Advise(ctx, doubt)
	}
	if err != nil {
		return fetched{}, err
	}
	t.Progress.Rows.Store(0)
	t.Progress.Fetched.Store(true)
	tally := &convert.Tally{}
	scratch.OnClose(tally.Close)
	screen := convert.Screen{Policy: t.Dataset.OnBadValue, KeepsNearest: t.plan.KeepsNearest, PrimaryKey: reading.PrimaryKey, Key: t.Dataset.Key, Tally: tally}
	for i, part := range reading.Parts {
		if !part.Repeated {
			reading.Parts[i].Rows = screen.Watch(rows.Result{Columns: reading.Columns, Rows: part.Rows}, t.State.Rejects).Tee(t.Progress.count)
		}
	}
	converter := convert.Converter{Conn: c.conn, Scratch: scratch, Screen: screen, TriesRows: triesRows || t.State.TriesRows}
	return fetched{resumed: t, Reading: reading, converter: converter}, nil
}

func (p *Progress) count(buf *pgcopy.Buffer) error {
	p.Rows.Add(int64(buf.Len()))
	return nil
}

// buffered reads parts to their end, and returns them with their rows on disk.
func buffered(parts []feed.Part, scratch *rows.Scratch) ([]feed.Part, error) {
	parts = slices.Clone(parts)
	for i, part := range parts {
		spool, err := scratch.Buffered(part.Rows)
		if err != nil {
			return nil, err
		}
		parts[i].Rows = spool.Stream
	}
	return parts, nil
}

// shapeless reports whether nothing is known of the columns: a schemaless source has sent no rows, and no earlier batch
// has stored its columns.
func (f fetched) shapeless() bool {
	return f.Empty && f.session.Traits().Schemaless && len(f.Stored.Columns) == 0
}

// toLoad returns the input from which package layout fits the table. It reports false if there is nothing to load or to
// compare.
func (f fetched) toLoad(c *call) (layout.Input, bool) {
	in := f.layoutInput(c, f.Reading)
	if !f.shapeless() {
		return in, f.Table.Exists() || !in.KeysOnly
	}
	// With no columns from the source, use the table's own. That does not work with a transform, since the table then
	// has the columns of its output and not of its input.
	in.Columns = f.Table.Stored(table.ConstantNames(f.Dataset.Constants)...)
	return in, f.Table.Exists() && f.Dataset.Transform == ""
}

// counts are those that are known without writing: the rows read so far, and the bad ones among them.
func (f fetched) counts() Counts {
	tally := f.converter.Screen.Tally
	counts := Counts{Read: f.Progress.Rows.Load(), Rejected: tally.Rejected, Mended: tally.Mended}
	if earlier := f.replayed; earlier != nil {
		counts.Read = earlier.Read
		counts.Rejected += earlier.Rejected
		counts.Mended += earlier.Mended
	}
	return counts
}
