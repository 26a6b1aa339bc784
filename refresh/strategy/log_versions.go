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

// version is one of a row. Its times are as in a Step, and to is 0 while it is current.
type version struct {
	image
	from, to int64
	// isStored says that the table has it already, and isAmended that its untracked columns have changed since.
	isStored, isAmended bool
}

// timeline is a row's versions, from the one that the table has as current.
type timeline []version

func (t timeline) current() *version {
	if len(t) == 0 || t[len(t)-1].to != 0 {
		return nil
	}
	return &t[len(t)-1]
}

// end ends the current version. One that began in the same transaction was never visible, and goes.
func (t timeline) end(at int64) timeline {
	switch current := t.current(); {
	case current == nil:
	case current.from == at:
		return t[:len(t)-1]
	default:
		current.to = at
	}
	return t
}

// put makes an image the current version. A transaction that leaves the tracked columns as it found them makes no new one.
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
	last.image, last.to, last.isAmended = next, 0, last.isAmended || isAmended
	return t
}

var validTo = drivers.Column{Name: table.ValidToColumn, Type: pgcopy.Timestamptz}

// writeVersions gives a row one version for each transaction that changed it.
func (l Log) writeVersions(ctx context.Context, steps []Step) error {
	touched, err := l.touch(ctx, steps, true)
	if err != nil {
		return err
	}
	timelines, err := l.timelines(touched, steps)
	if err != nil {
		return err
	}
	// stored is the version that the table has, if that stays.
	stored := func(i int) version {
		if len(timelines[i]) > 0 && timelines[i][0].isStored {
			return timelines[i][0]
		}
		return version{}
	}
	isWithdrawn := func(i int) bool { return touched.rows[i].stored.row != nil && !stored(i).isStored }
	isAmended := func(i int) bool { return stored(i).isAmended }
	isEnded := func(i int) bool { return stored(i).to != 0 }

	if touched.hasAny(isWithdrawn) {
		keys, err := l.Stages.Load(ctx, touched.keys(nil, isWithdrawn, nil))
		if err != nil {
			return err
		}
		if _, err := l.live().Remove(ctx, keys); err != nil {
			return err
		}
	}
	if touched.hasAny(isAmended) {
		if err := l.assign(ctx, l.images(touched, isAmended, func(i int) image { return stored(i).image })); err != nil {
			return err
		}
	}
	if touched.hasAny(isEnded) {
		ends := touched.keys([]drivers.Column{validTo}, isEnded, func(out *pgcopy.Buffer, i int) { appendTime(out, stored(i).to) })
		if err := l.assign(ctx, ends); err != nil {
			return err
		}
	}
	return l.addVersions(ctx, timelines)
}

func (l Log) timelines(touched *touches, steps []Step) ([]timeline, error) {
	untracked := l.Layout.Untracked(l.Dataset)
	isTracked := make([]bool, len(l.Layout.Loaded.To))
	for i, column := range l.Layout.Loaded.To {
		isTracked[i] = !slices.Contains(untracked, column.Name)
	}
	timelines := make([]timeline, len(touched.rows))
	for i, row := range touched.rows {
		if row.storedFrom > steps[0].At {
			return nil, &MismatchError{"the table has a version that is dated after the source's next change"}
		}
		if row.stored.row != nil {
			timelines[i] = timeline{{image: row.stored, from: row.storedFrom, isStored: true}}
		}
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

func (l Log) assign(ctx context.Context, result rows.Result) error {
	stage, err := l.Stages.Load(ctx, result)
	if err != nil {
		return err
	}
	return l.live().Assign(ctx, stage)
}

// addVersions inserts the versions that are new, and counts the changes of the source's rows.
func (l Log) addVersions(ctx context.Context, timelines []timeline) error {
	columns := append(slices.Clone(l.Layout.Loaded.To), validFrom, validTo)
	err := l.Add(ctx, resultOf(columns, func(out *pgcopy.Buffer, flush func()) {
		for _, versions := range timelines {
			for _, v := range versions {
				if v.isStored {
					continue
				}
				out.StartRow(len(columns))
				v.appendFields(out)
				appendTime(out, v.from)
				appendTime(out, v.to)
				out.EndRow()
				flush()
			}
		}
	}))
	for _, versions := range timelines {
		for i, v := range versions {
			switch {
			case i+1 < len(versions) && versions[i+1].from == v.to:
				l.Inserted--
				l.Updated++
			case v.to != 0:
				l.Deleted++
			case v.isStored && v.isAmended:
				l.Updated++
			}
		}
	}
	return err
}

func appendTime(out *pgcopy.Buffer, at int64) {
	if at == 0 {
		out.Null()
	} else {
		out.Int8(at - epochMicros)
	}
}
