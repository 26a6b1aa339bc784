package feed

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/manifest"
	"github.com/rowmill/rowmill/refresh/parents"
	"github.com/rowmill/rowmill/refresh/spec"
)

// Some feeds remember more than a Position: the files that they have read, or the parents that they have asked for.
// This file keeps those records in step with reverts and replays.
//
// A revert works without the config, and so does not know the dataset's Feed. Each function therefore handles both
// kinds of record, and does nothing for a dataset that has neither.

// QueueRevert adds the statements that note a batch as reverted. cascadedTo has the SQL names of the tables that a
// foreign key's cascade may have reached, from the batch's deletes or from the revert's.
func QueueRevert(statements *pgx.Batch, dataset string, strategy spec.Strategy, batch int64, cascadedTo []string) {
	manifest.QueueRevert(statements, dataset, batch)
	parents.QueueRevert(statements, dataset, strategy, batch)
	parents.QueueCascade(statements, cascadedTo)
}

// MayReplay returns an error if a batch, or one that committed with it, cannot be replayed because of the files that it
// read.
func MayReplay(ctx context.Context, conn *pgx.Conn, batch int64) error {
	return manifest.MayReplay(ctx, conn, batch)
}

// QueueReplay notes that a batch is replayed.
func QueueReplay(statements *pgx.Batch, dataset string, batch int64) {
	manifest.QueueReplay(statements, dataset, batch)
	parents.QueueReplay(statements, dataset, batch)
}
