package follow

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
)

// Drain writes the backlog into the table. In the same transaction it writes the backlogs of the tables that foreign
// keys tie to this one. If a change cannot be written, its table falls out of step, and Drain returns no error.
func (j *Joining) Drain(ctx context.Context) error {
	tied, err := j.follower.TiedTo(ctx, j.conn, j.dataset.Name)
	if err != nil {
		return err
	}
	d := drain{Joining: j, own: []string{j.dataset.Name}, others: tied}
	return d.run(ctx)
}

// drain writes the backlogs of some datasets, outside the log's session.
type drain struct {
	*Joining
	// own are the datasets that the caller works on, and others are those that are tied to them.
	own, others []string
	// within, if set, limits the drain to the transactions that a snapshot sees. The backlogs then stay, for the later ones.
	within *drivers.LogSnapshot
	// unread is the writer's field of that name.
	unread []string
}

func (d drain) datasets() []string { return slices.Concat(d.own, d.others) }

func (d drain) run(ctx context.Context) error {
	stages, troubles := table.NewStages(d.conn), map[string]trouble{}
	for {
		err := txn.Commit(ctx, d.conn, func(pgx.Tx) error { return d.write(ctx, stages, troubles) })
		failure, isAboutTable := errors.AsType[tableError](err)
		if !isAboutTable || ctx.Err() != nil || d.conn.IsClosed() {
			return errors.Join(err, d.completeBatches(ctx, d.datasets()...))
		}
		for _, name := range failure.datasets {
			found := troubles[name].after(failure.error)
			troubles[name] = found
			if found.isBlocked {
				return failure.error
			}
			if found.gap == nil {
				continue
			}
			if err := d.fallOutOfStep(ctx, name, *found.gap); err != nil {
				return err
			}
		}
	}
}

func (d drain) write(ctx context.Context, stages *table.Stages, troubles map[string]trouble) error {
	updates, err := d.updates(ctx, troubles)
	if err != nil {
		return err
	}
	scratch := &rows.Scratch{}
	defer scratch.Close()
	statements := &pgx.Batch{}
	w := writer{Follower: d.follower, conn: d.conn, stages: stages, scratch: scratch, unread: d.unread}
	if err := w.write(ctx, updates, statements); err != nil {
		return err
	}
	for _, u := range updates {
		if d.within != nil {
			statements.Queue(`update rowmill.followed set snapshot = $2 where dataset = $1`, u.Name, d.within)
		}
	}
	if err := d.conn.SendBatch(ctx, statements).Close(); err != nil {
		return err
	}
	return stages.Drop(ctx)
}

// updates has one for each table that is to take its backlog.
func (d drain) updates(ctx context.Context, troubles map[string]trouble) (updates []*update, err error) {
	names := d.datasets()
	present, err := presentBacklog(ctx, d.conn, names)
	if err != nil {
		return nil, err
	}
	for _, dataset := range d.follower.Datasets {
		if !slices.Contains(names, dataset.Name) {
			continue
		}
		u, err := d.updateOf(ctx, dataset, present)
		if err != nil {
			return nil, err
		}
		if u != nil {
			u.isCareful = troubles[dataset.Name].needsCare
			updates = append(updates, u)
		}
	}
	return updates, nil
}

// updateOf returns nil if a table is to be left alone.
func (d drain) updateOf(ctx context.Context, dataset *spec.Dataset, present portion) (*update, error) {
	name := dataset.Name
	// The connection has the lock already, unless the foreign key was added after it took its locks.
	var isLocked bool
	if err := d.conn.QueryRow(ctx, `select pg_try_advisory_xact_lock(rowmill.lock_key($1))`, name).Scan(&isLocked); err != nil || !isLocked {
		return nil, err
	}
	s, err := standingOf(ctx, d.conn, name)
	isWanted := slices.Contains(d.own, name) || s.HasBacklog && !s.IsPaused
	if err != nil || !s.IsInStep || !isWanted {
		return nil, err
	}
	m, err := d.member(ctx, dataset)
	if err != nil {
		return nil, err
	}
	u := &update{member: m, standing: s, within: d.within, pieces: takeBacklog(ctx, d.conn, name, present, new(bool))}
	if d.within != nil {
		u.pieces = func(yield func(*piece) error) error {
			_, _, err := readBacklog(ctx, d.conn, name, present, yield)
			return err
		}
	}
	return u, nil
}
