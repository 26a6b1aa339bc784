package strategy

import (
	"bytes"
	"context"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
)

// version is one version of a row in a history table. from and to are times as in Step.At, and to is 0 while the
// version is current.
type version struct {
	image
	from, to int64
	// isStored says that the table has it already.
	isStored bool
	// A version is amended when only its untracked columns change, which makes no new version. amendedAt is when that
	// last happened, and unamended is the version's values before that transaction.
	amendedAt int64
	unamended image
}

// timeline is the last few versions of one row, oldest first.
type timeline []version

func (t timeline) current() *version {
	if len(t) == 0 || t[len(t)-1].to != 0 {
		return nil
	}
	return &t[len(t)-1]
}

// end ends the current version at the time of a transaction. No one ever saw what that same transaction did to the row
// earlier, so a version that it began is dropped, and an amendment that it made is undone.
func (t timeline) end(at int64) timeline {
	current := t.current()
	switch {
	case current == nil:
		return t
	case current.from == at:
		return t[:len(t)-1]
	case current.amendedAt == at:
		current.image = current.unamended
	}
	current.to = at
	return t
}

// put makes next the current version, as of the time at. If a transaction leaves the tracked columns as it found them,
// the earlier version stays current, and only its untracked columns change.
func (t timeline) put(next image, at int64, isTracked []bool) timeline {
	t = t.end(at)
	if len(t) == 0 || t[len(t)-1].to != at {
		return append(t, version{image: next, from: at})
	}
	last, isAmended := &t[len(t)-1], false
	was, now := last.values(), next.values()
	for i := range was {
		if bytes.Equal(was[i], now[i]) && (was[i] == nil) == (now[i] == nil) {
			continue
		}
		if isTracked[i] {
			return append(t, version{image: next, from: at})
		}
		isAmended = true
	}
	last.to = 0
	if isAmended {
		last.image, last.unamended, last.amendedAt = next, last.image, at
	}
	return t
}

var (
	validFrom = drivers.Column{Name: table.ValidFromColumn, Type: pgcopy.Timestamptz}
	validTo   = drivers.Column{Name: table.ValidToColumn, Type: pgcopy.Timestamptz}
)

// rowVersion is a version with the primary key of its row, encoded.
type rowVersion struct {
	key string
	*version
}

// writeVersions gives a row one version for each transaction that changed it.
func (l *Log) writeVersions(ctx context.Context, live table.LiveRows, steps []Step) error {
	touched, err := l.touch(ctx, live, steps, true)
	if err != nil {
		return err
	}
	timelines, err := l.timelines(touched, steps)
	if err != nil {
		return err
	}
	var withdrawn, amended, redated, added []rowVersion
	for i, row := range touched.rows {
		now := timelines[i]
		for n := range row.stored {
			if n >= len(now) || !now[n].isStored {
				withdrawn = append(withdrawn, rowVersion{row.key, &row.stored[n]})
			}
		}
		for n, v := range now {
			one := rowVersion{row.key, &now[n]}
			switch {
			case !v.isStored:
				added = append(added, one)
			case v.amendedAt != 0:
				amended = append(amended, one)
			case v.to != row.stored[n].to:
				redated = append(redated, one)
			}
		}
		l.count(row.stored, -1)
		l.count(now, 1)
	}

	live.PrimaryKey = append(slices.Clone(live.PrimaryKey), validFrom.Name)
	appendKey := func(out *pgcopy.Buffer, v rowVersion) { out.Data = append(out.Data, v.key...) }
	// In this order, no row ever has two current versions, which the unique index would refuse.
	for _, change := range []struct {
		rows.Result
		by func(context.Context, *table.Stage) (int64, error)
	}{
		{dated(touched.keyColumns, withdrawn, appendKey), live.Remove},
		{dated(touched.keyColumns, redated, appendKey), live.Assign},
		{dated(l.Layout.Loaded.To, amended, appendValues), live.Assign},
	} {
		if change.Empty {
			continue
		}
		stage, err := l.Stages.Load(ctx, change.Result)
		if err != nil {
			return err
		}
		if _, err := change.by(ctx, stage); err != nil {
			return err
		}
	}
	counted := l.Inserted
	err = l.Add(ctx, dated(l.Layout.Loaded.To, added, appendValues))
	l.Inserted = counted
	if err != nil || l.IsLastWrite {
		return err
	}
	return l.keepUnamended(ctx, timelines, steps[len(steps)-1].At)
}

// keepUnamended stages the original values of the current versions that the transaction at this time has amended. If a
// later Write of the same transaction ends one of them, Finish puts those values back, as timeline.end does within one
// Write.
func (l *Log) keepUnamended(ctx context.Context, timelines []timeline, at int64) (err error) {
	var originals []rowVersion
	for _, t := range timelines {
		if v := t.current(); v != nil && v.amendedAt == at {
			originals = append(originals, rowVersion{version: &version{image: v.unamended, from: v.from, to: at}})
		}
	}
	switch result := dated(l.Layout.Loaded.To, originals, appendValues); {
	case result.Empty:
		return nil
	case l.unamended != nil:
		return l.unamended.Append(ctx, result.Rows)
	default:
		l.unamended, err = l.Stages.LoadInOrder(ctx, result)
		return err
	}
}

func appendValues(out *pgcopy.Buffer, v rowVersion) { v.appendFields(out) }

// dated returns a row for each version: the columns that appendFields writes, and then the version's start and end.
func dated(columns []drivers.Column, versions []rowVersion, appendFields func(*pgcopy.Buffer, rowVersion)) rows.Result {
	columns = append(slices.Clone(columns), validFrom, validTo)
	result := resultOf(columns, func(out *pgcopy.Buffer, flush func()) {
		for _, v := range versions {
			out.StartRow(len(columns))
			appendFields(out, v)
			appendTime(out, v.from)
			appendTime(out, v.to)
			out.EndRow()
			flush()
		}
	})
	result.Empty = len(versions) == 0
	return result
}

// count adds to the Writer's counts the inserts, updates and deletes that led to a row's versions. If sign is -1, it
// subtracts them.
func (l *Log) count(versions timeline, sign int64) {
	for i, v := range versions {
		if i > 0 && versions[i-1].to == v.from {
			l.Updated += sign
		} else {
			l.Inserted += sign
		}
		if v.to != 0 && (i+1 == len(versions) || versions[i+1].from != v.to) {
			l.Deleted += sign
		}
		if v.isStored && v.amendedAt != 0 {
			l.Updated += sign
		}
	}
}

func (l *Log) timelines(touched *touches, steps []Step) ([]timeline, error) {
	untracked := l.Layout.Untracked(l.Dataset)
	isTracked := make([]bool, len(l.Layout.Loaded.To))
	for i, column := range l.Layout.Loaded.To {
		isTracked[i] = !slices.Contains(untracked, column.Name)
	}
	timelines := make([]timeline, len(touched.rows))
	for i, row := range touched.rows {
		if stored := row.stored.current(); stored != nil && stored.from > steps[0].At {
			return nil, &MismatchError{"the table has a version that is dated after the source's next change"}
		}
		timelines[i] = slices.Clone(row.stored)
	}
	for i, step := range steps {
		m := touched.moves[i]
		var before image
		if source := m.source(); source >= 0 && timelines[source].current() != nil {
			before = timelines[source].current().image
		}
		if m.from >= 0 {
			timelines[m.from] = timelines[m.from].end(step.At)
		}
		if m.to < 0 {
			continue
		}
		if step.brings() && timelines[m.to].current() != nil {
			return nil, errSharedKey
		}
		next, err := before.after(step)
		if err != nil {
			return nil, err
		}
		timelines[m.to] = timelines[m.to].put(next, step.At, isTracked)
	}
	return timelines, nil
}

// timeOf decodes a timestamp as the time of a Step. NULL is 0.
func timeOf(value []byte) int64 {
	if value == nil {
		return 0
	}
	return pgcopy.Integer(value) + pgcopy.EpochMicros
}

func appendTime(out *pgcopy.Buffer, at int64) {
	if at == 0 {
		out.Null()
	} else {
		out.Int8(at - pgcopy.EpochMicros)
	}
}
