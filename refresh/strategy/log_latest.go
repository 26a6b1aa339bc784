package strategy

import (
	"context"

	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// latest is the state of a row after some steps.
type latest struct {
	// image is the row's last values, even if it was deleted afterwards. isWritten says that a step inserted or updated
	// it, and isGone that a step then deleted it or changed its primary key.
	image
	isWritten, isGone bool
}

// writeLatest writes steps into a table that has one row for each primary key. It writes the last version of each row,
// and removes or marks those that are gone.
func (l *Log) writeLatest(ctx context.Context, steps []Step) error {
	touched, err := l.touch(ctx, l.live(), steps, false)
	if err != nil {
		return err
	}
	final, err := l.collapse(touched, steps)
	if err != nil {
		return err
	}
	removes := l.FollowsDeletes && l.Dataset.Deletes != spec.DeleteMark
	isKept := func(i int) bool { return final[i].isWritten && (!final[i].isGone || !removes) }
	// A row that cannot be in the table yet is inserted with COPY, which is fastest. That is not done in a Watched
	// table, whose rows may refer to each other.
	isFresh := func(i int) bool { return touched.rows[i].startsAbsent && l.removesDeleted() && !l.Table.Watched }
	imageOf := func(i int) image { return final[i].image }

	write := func() error {
		if isChanged := func(i int) bool { return isKept(i) && !isFresh(i) }; touched.hasAny(isChanged) {
			if err := l.gather(ctx, l.images(touched, isChanged, imageOf), len(steps)); err != nil {
				return err
			}
		}
		return l.Add(ctx, l.images(touched, func(i int) bool { return isKept(i) && isFresh(i) }, imageOf))
	}
	end := func(by func(context.Context, *table.Stage) (int64, error)) error {
		isGone := func(i int) bool { return final[i].isGone }
		if !touched.hasAny(isGone) {
			return nil
		}
		if err := l.writeGathered(ctx); err != nil {
			return err
		}
		keys, err := l.Stages.Load(ctx, touched.keys(nil, isGone, nil))
		if err != nil {
			return err
		}
		count, err := by(ctx, keys)
		l.Deleted += count
		return err
	}
	if removes {
		return l.InSafeOrder(func() error { return end(l.live().Remove) }, write)
	}
	if err := write(); err != nil || !l.FollowsDeletes {
		return err
	}
	return end(l.live().Mark)
}

func (l *Log) collapse(touched *touches, steps []Step) ([]latest, error) {
	final := make([]latest, len(touched.rows))
	for i, row := range touched.rows {
		if stored := row.stored.current(); stored != nil {
			final[i].image = stored.image
		}
	}
	for i, step := range steps {
		m := touched.moves[i]
		if m.from >= 0 {
			final[m.from].isGone = true
		}
		if m.to < 0 {
			continue
		}
		// A step must not bring in a primary key that another row has. If the table keeps deleted rows without marking
		// them, a stored row proves nothing, since the source may have deleted it.
		row := &final[m.to]
		if isThere := row.row != nil && !row.isGone && (row.isWritten || l.FollowsDeletes); isThere && step.brings() {
			return nil, errSharedKey
		}
		next, err := final[m.source()].after(step)
		if err != nil {
			return nil, err
		}
		*row = latest{image: next, isWritten: true}
	}
	return final, nil
}

func (l *Log) overwrite(ctx context.Context, stage *table.Stage) error {
	part := Part{}
	part.Columns = stage.Columns
	if stage.Rows >= l.manyRows() && !updatesInPlace(l.Target, part) {
		return l.Swap(ctx, stage, l.Layout.Versions)
	}
	return l.Merge(ctx, stage, l.Layout.Versions, false)
}
