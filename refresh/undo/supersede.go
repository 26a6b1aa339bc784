package undo

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// RewindPastHeld is for a batch that supersedes a held one. It makes a rewind of the batch go back to before the held
// batch. The held rows are discarded and never reach the table, so a cursor that stayed past them would lose them.
func (r *Record) RewindPastHeld(ctx context.Context, conn *pgx.Conn, batch, held int64) error {
	batches, err := CommittedWith(ctx, conn, held)
	if err != nil {
		return err
	}
	// A held batch commits alone, and its record does not expire.
	earlier := batches[0]
	before := *r.Recent.Before
	before.Position = earlier.Record.Recent.Before.Position
	r.Recent.Before = &before
	return reassignSeen(ctx, conn, earlier.Dataset, held, batch)
}
