package refresh

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/kept"
	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
	"github.com/rowmill/rowmill/refresh/usersql"
)

// hold stores the rows on which a transform failed, and commits them with the new cursor. Once the transform is
// corrected they can be loaded, even if the source no longer has them. hold returns an error that tells the user so.
func hold(ctx context.Context, c *call, r round, f fetched, broken *usersql.TransformError, scratch *rows.Scratch) ([]Outcome, error) {
	input := broken.Fetched
	if input == nil {
		var err error
		if input, err = fetchUntransformed(ctx, c, f, scratch); err != nil {
			return nil, err
		}
	}
	if input.Rows.Len() == 0 {
		return nil, broken
	}
	cause := c.explain(ctx, fmt.Errorf("%w\nThe %d rows fetched are held as batch %d; mend the transform, then refresh or replay it", broken, input.Rows.Len(), f.batch.ID))

	var outcome Outcome
	err := txn.Commit(ctx, c.conn, func(pgx.Tx) (err error) {
		if err := discardSuperseded(ctx, c.conn, f.task); err != nil {
			return err
		}
		if err := input.Save(ctx, c.conn, f.batch.ID); err != nil {
			return err
		}
		statements, nothing := newBookkeeping(), written{opened: opened{fitted: fitted{fetched: f}}}
		ending := ledger.Ending{Status: Held, Error: cause.Error(), Counts: f.counts()}
		if outcome, err = recordBatch(ctx, c, r, statements, nothing, ending, undoRecord(r, nothing)); err != nil {
			return err
		}
		return c.conn.SendBatch(ctx, statements).Close()
	})
	// A catch-up stops here, since no later batch may be loaded before the held one.
	outcome.More, outcome.Behind = false, false
	return []Outcome{outcome}, cmp.Or(err, cause)
}

// fetchUntransformed reads the rows to hold, if the transform was found to be broken before any were read.
func fetchUntransformed(ctx context.Context, c *call, f fetched, scratch *rows.Scratch) (*kept.Input, error) {
	in, _ := f.toLoad(c)
	in.Transformed = true
	shape, err := layout.NewShape(ctx, in)
	if err != nil {
		return nil, err
	}
	input := kept.NewInput(scratch, shape.Fetched.To)
	return input, txn.Discard(ctx, c.conn, func() error {
		converted, err := f.converter.Convert(ctx, f.Parts[0].Rows, shape.Fetched, nil, table.Casting{})
		if err != nil {
			return err
		}
		if err := converted.Rows(input.Rows.Add); err != nil {
			return err
		}
		return converted.Rejected.Stream(input.Rejected.Add)
	})
}

// stillHeldError says that a round could not begin, because the replay of a held batch failed.
type stillHeldError struct {
	batch int64
	cause error
}

func (e *stillHeldError) Error() string {
	return fmt.Sprintf("batch %d is held and must be processed first; mend its transform, or revert it to discard its rows: %v", e.batch, e.cause)
}

func (e *stillHeldError) Unwrap() error { return e.cause }

// releaseHeld replays the held batches of a round's datasets, each in a transaction of its own, so that they are loaded
// before the round's own rows. It returns the round to go on with.
func releaseHeld(ctx context.Context, c *call, r round) (round, error) {
	r.tasks = slices.Clone(r.tasks)
	for i, t := range r.tasks {
		if t.plan.Supersedes {
			continue
		}
		for _, id := range t.batch.Held {
			if _, err := replay(ctx, c, round{}, id); err != nil {
				return r, r.blame(t, &stillHeldError{batch: id, cause: err})
			}
			// Under newest-only, this refresh would otherwise delete the rows that were just replayed, before anyone
			// could read them.
			r.tasks[i].continues = true
		}
	}
	return r, nil
}
