package feed

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/manifest"
	"github.com/rowmill/rowmill/refresh/parents"
	"github.com/rowmill/rowmill/refresh/spec"
)

// Some feeds remember more than a Position: the files that they have read, or the parents that they have asked for. This file keeps that
// in step with reverts and replays. A revert has no definition, and so no Feed. Each step therefore does nothing for a dataset that stores no such thing.

// QueueRevert notes that a batch is reverted. cascadedTo names, as SQL, the tables that its deletes, or those of the revert, may have reached.
func QueueRevert(statements *pgx.Batch, dataset string, strategy spec.Strategy, batch int64, cascadedTo []string) {
	manifest.QueueRevert(statements, dataset, batch)
	parents.QueueRevert(statements, dataset, strategy, batch)
	parents.QueueCascade(statements, cascadedTo)
}

// MayReplay returns why the feeds of a batch, and of those that committed with it, do not let it be replayed, or nil.
func MayReplay(ctx context.Context, conn *pgx.Conn, batch int64) error {
	return manifest.MayReplay(ctx, conn, batch)
}

// QueueReplay notes that a batch is replayed.
func QueueReplay(statements *pgx.Batch, dataset string, batch int64) {
	manifest.QueueReplay(statements, dataset, batch)
	parents.QueueReplay(statements, dataset, batch)
}
