package follow

import (
	"context"
	"slices"

	"github.com/rowmill/rowmill/refresh/convert"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/spec"
)

// canCopy reports whether all of a table's changes are new rows, none of which has to be left out or kept track of.
func (u *update) canCopy() bool {
	c := u.fromWindow
	if c == nil || !c.hasOnlyInserts || c.first <= u.standing.Snapshot.End {
		return false
	}
	tracksRejects := u.OnBadValue == spec.BadValueReject || u.rejects.earlier.Count > 0
	return u.log.AddsInserts() && !u.isCareful && !tracksRejects
}

// copyInserts writes such changes with one COPY, as a load does. Slices would leave the warehouse idle while each is prepared.
func (w writer) copyInserts(ctx context.Context, u *update) error {
	if err := w.joinBatch(ctx, u); err != nil {
		return err
	}
	// Each row ends with its note, which the layout does not keep.
	l := *u.log.Layout
	l.Fetched.From = append(slices.Clip(l.Fetched.From), convert.Carried)
	converter := convert.Converter{Conn: w.conn, Scratch: w.scratch, Screen: w.screen(u)}
	pipeline := convert.Pipeline{Converter: converter, Dataset: u.Dataset, Layout: &l, Table: u.resumed.Table}
	prepared, err := pipeline.Prepare(ctx, feed.Part{Rows: u.fromWindow.rows.Stream})
	if err != nil {
		return err
	}
	u.read += u.fromWindow.rows.Len()
	return u.log.Add(ctx, prepared.Result)
}
