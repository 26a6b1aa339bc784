package refresh

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/delivery"
	"github.com/rowmill/rowmill/refresh/follow"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/txn"
	"github.com/rowmill/rowmill/refresh/undo"
)

// RevertOptions change what Revert does.
type RevertOptions struct {
	// Rewind also puts the cursor back, so that the next refresh reads the rows again.
	Rewind bool
	// Force reverts a batch even if it was delivered or marked as used, or if a foreign key's cascade is involved.
	Force bool
	// BeforeCommit is as in Request.
	BeforeCommit BeforeCommit
}

// Revert removes the rows that a batch wrote, and puts back those that it overwrote or deleted. It does the same for
// the batches that committed with it, all in one transaction. It works without the datasets' config.
//
// In each Outcome, Deleted counts the rows that were removed, and Inserted those that came back.
func (e *Engine) Revert(ctx context.Context, conn *pgx.Conn, batch int64, options RevertOptions) ([]Outcome, error) {
	return e.revert(ctx, conn, nil, options, func() ([]int64, error) { return []int64{batch}, nil })
}

// RevertSince is Revert for all the batches of some datasets that committed after a time, in one transaction.
func (e *Engine) RevertSince(ctx context.Context, conn *pgx.Conn, datasets []string, since time.Time, options RevertOptions) ([]Outcome, error) {
	return e.revert(ctx, conn, datasets, options, func() ([]int64, error) {
		batches, err := undo.Since(ctx, conn, datasets, since)
		if err == nil && len(batches) == 0 {
			err = fmt.Errorf("no batch has changed rows since %s, so there is nothing to revert", since.Format(time.RFC3339))
		}
		return batches, err
	})
}

// revert takes back the batches that list returns, in that order. It locks their datasets, and those in named.
func (e *Engine) revert(ctx context.Context, conn *pgx.Conn, named []string, options RevertOptions, list func() ([]int64, error)) (outcomes []Outcome, err error) {
	batches, err := list()
	if err != nil {
		return nil, err
	}
	datasets, err := undo.DatasetsOf(ctx, conn, batches)
	if err != nil {
		return nil, err
	}
	var unit Unit
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(datasets, named...)))) {
		unit.Members = append(unit.Members, Member{Dataset: &spec.Dataset{Name: name}})
	}
	err = e.locked(ctx, conn, unit, Request{}, func(ctx context.Context, c *call) error {
		return txn.Commit(ctx, conn, func(tx pgx.Tx) error {
			// Another batch may have committed before the locks were taken.
			if batches, err = list(); err != nil {
				return err
			}
			reverter := undo.Reverter{Conn: conn, Options: undo.Options{Rewind: options.Rewind, Force: options.Force}}
			var reverted []undo.Reverted
			for _, batch := range batches {
				more, err := reverter.Revert(ctx, batch)
				if err != nil {
					return err
				}
				reverted = append(reverted, more...)
			}
			statements := newBookkeeping()
			for _, b := range reverted {
				follow.QueueCascade(statements, b.CascadedTo)
				follow.QueueUpdateCascade(statements, b.UpdateCascadedTo)
			}
			if outcomes, err = announceRevert(ctx, c, statements, reverted); err != nil {
				return err
			}
			if err := conn.SendBatch(ctx, statements).Close(); err != nil || options.BeforeCommit == nil {
				return err
			}
			return options.BeforeCommit(ctx, tx, outcomes)
		})
	})
	if err != nil {
		return nil, err
	}
	return outcomes, nil
}

// announceRevert queues a notification for each dataset or group that had notify when its batch was made. It returns
// the batches' outcomes.
func announceRevert(ctx context.Context, c *call, statements *pgx.Batch, reverted []undo.Reverted) ([]Outcome, error) {
	var all []int64
	for _, b := range reverted {
		all = append(all, b.ID)
	}
	outcomes := make([]Outcome, len(reverted))
	groupAnnounced := false
	for i, b := range reverted {
		outcomes[i] = Outcome{Dataset: b.Dataset, Batch: b.ID, Status: Reverted, Counts: b.Counts, Duration: c.elapsed()}
		if b.Changed() == 0 {
			continue
		}
		if b.Record.Notifies {
			delivery.QueueNotification(statements, b.Dataset, []int64{b.ID})
			outcomes[i].Unsent = append(outcomes[i].Unsent, b.Dataset)
		}
		if b.Record.NotifyingGroup == "" || groupAnnounced {
			continue
		}
		group, err := delivery.GroupNow(ctx, c.conn, b.Dataset, b.Record.NotifyingGroup)
		if err != nil {
			return nil, err
		}
		groupAnnounced = true
		delivery.QueueNotification(statements, group, all)
		outcomes[i].Unsent = append(outcomes[i].Unsent, group)
	}
	return outcomes, nil
}
