package follow

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/strategy"
	"github.com/rowmill/rowmill/refresh/table"
)

// apply writes a table's changes, a slice at a time. It leaves out the transactions that the table's last comparison saw.
func (w writer) apply(ctx context.Context, u *update) error {
	if u.canCopy() {
		return w.copyInserts(ctx, u)
	}
	// Only the last slice may postpone its deletes until other tables are written. An earlier slice's postponed delete
	// could remove a row that a later slice has inserted.
	postponed := u.log.Postponed
	u.log.Postponed = nil
	u.log.ManyRows = w.Pace.ManyRows
	if !u.isCareful {
		u.log.GatheredBytes = 2 * w.sliceBytes()
	}
	s, columns := newSlice(u.member), columnsDigest(u.columns)
	var last drivers.LogPosition
	err := u.pieces(func(p *piece) error {
		row := 0
		for _, r := range p.Runs {
			first := row
			row += r.Rows
			if u.standing.Snapshot.Includes(r.Commit) || u.within != nil && !u.within.Includes(r.Commit) {
				continue
			}
			if r.Position != last {
				last, u.versionTime = r.Position, max(r.Time.UnixMicro(), u.versionTime+1)
				s.begin()
			}
			if p.Columns != columns {
				return u.stopAt(s, "its columns changed")
			}
			for i := first; i < row; i++ {
				if err := w.take(ctx, u, s, p, i); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil && !errors.Is(err, errStopped) {
		return err
	}
	if !u.isCareful {
		u.log.Postponed = postponed
	}
	u.log.IsLastWrite = true
	if err := w.flush(ctx, u, s); err != nil {
		return err
	}
	return u.log.Finish(ctx)
}

var errStopped = errors.New("the log has a gap")

// stopAt ends a table's changes at a gap. The transactions before the one with the gap are still written. But if part
// of that transaction has been written already, stopAt returns the gap, so that all the changes are rolled back.
func (u *update) stopAt(s *slice, reason string) error {
	if !s.hasWholeTransaction {
		return gap{reason: reason}
	}
	s.dropTransaction()
	u.gap = &gap{reason: reason}
	return errStopped
}

// take adds a piece's row to the slice, and writes the slice if it is full.
func (w writer) take(ctx context.Context, u *update, s *slice, p *piece, row int) error {
	n := note(p.Rows.Row(row).Field(len(u.columns)))
	switch n.kind() {
	case drivers.Gap:
		return u.stopAt(s, n.reason())
	case drivers.Truncate:
		if err := errors.Join(w.flush(ctx, u, s), w.joinBatch(ctx, u)); err != nil {
			return err
		}
		u.rejects, s.hasWholeTransaction = rejects{isRejected: map[uint64]bool{}}, false
		return u.log.Truncate(ctx, u.versionTime)
	}
	s.add(&p.Rows, row, n, u.versionTime)
	if n.kind() == drivers.Before || s.size() < w.sliceBytes() {
		return nil
	}
	return w.flush(ctx, u, s)
}

func (w writer) sliceBytes() int { return cmp.Or(w.Pace.SliceBytes, 4<<20) }

func (w writer) flush(ctx context.Context, u *update, s *slice) error {
	if len(s.steps) == 0 {
		return nil
	}
	if err := w.joinBatch(ctx, u); err != nil {
		return err
	}
	u.read += int64(len(s.steps))
	steps, origins, err := w.convert(ctx, u, s)
	if err != nil {
		return err
	}
	if err := w.writeSteps(ctx, u, s, steps, origins); err != nil {
		return err
	}
	if err := u.rejects.follow(s); err != nil {
		return err
	}
	s.reset()
	return nil
}

// writeSteps writes the steps together if it can. Otherwise it splits them in halves, down to single steps, since the
// source's constraints held after each step. origins has the index of each step in the slice.
func (w writer) writeSteps(ctx context.Context, u *update, s *slice, steps []strategy.Step, origins []int) error {
	if len(steps) == 0 {
		return nil
	}
	write := func() error { return u.log.Write(ctx, steps) }
	var err error
	if u.isCareful {
		err = table.LiveRows{Writer: u.log.Writer}.Attempt(ctx, write)
	} else {
		err = write()
	}
	switch half := len(steps) / 2; {
	case !errors.Is(err, strategy.ErrTooManySteps) && (!u.isCareful || !mayYieldToCare(err)):
		return err
	case half > 0:
		u.log.Postponed, u.log.IsLastWrite = nil, false
		if err := w.writeSteps(ctx, u, s, steps[:half], origins[:half]); err != nil {
			return err
		}
		return w.writeSteps(ctx, u, s, steps[half:], origins[half:])
	}
	refusal, _ := errors.AsType[*pgconn.PgError](err)
	step := steps[0]
	if !table.RefusesRow(err) || step.New == nil {
		return err
	}
	if err := w.screen(u).Refuse(u.log.Layout.Loaded.To, step.New, u.read, refusal); err != nil {
		return err
	}
	s.steps[origins[0]].isRejected = true
	if step.Old == nil {
		return nil
	}
	return w.writeSteps(ctx, u, s, []strategy.Step{{Old: step.Old, At: step.At}}, origins)
}
