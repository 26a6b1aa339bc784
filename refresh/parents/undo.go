package parents

import (
	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// QueueRevert makes the parents that a child's batch requested due again.
//
// The revert may also have put back the children of parents that no longer exist. So QueueRevert stores an id that no
// parent has. The next refresh finds that id gone, and therefore looks for orphans.
func QueueRevert(statements *pgx.Batch, dataset string, strategy spec.Strategy, batch int64) {
	statements.Queue(`update rowmill.parent set reverted = true where dataset = $1 and batch_id = $2`, dataset, batch)
	if strategy != spec.AddAll {
		// A later batch may have requested the same parents and written nothing, because it found their children as
		// this batch had left them. So its parents are due too.
		statements.Queue(`update rowmill.parent set version = null where dataset = $1 and batch_id > $2`, dataset, batch)
	}
	statements.Queue(`insert into rowmill.parent (dataset, id, batch_id)
		select $1, '', $2 where exists (select from rowmill.parent where dataset = $1) on conflict do nothing`, dataset, batch)
}

// QueueReplay settles the parents again whose children a replay has put back.
func QueueReplay(statements *pgx.Batch, dataset string, batch int64) {
	statements.Queue(`update rowmill.parent set reverted = false where dataset = $1 and batch_id = $2 and reverted`, dataset, batch)
}

// QueueCascade makes every parent due for each dataset whose table a cascading delete reached through these tables,
// which are named in quoted SQL. It is for a revert, which can restore a parent row exactly, but not the children that
// were deleted with it.
func QueueCascade(statements *pgx.Batch, tables []string) {
	if tables != nil {
		statements.Queue(`update rowmill.parent set version = null where dataset in (`+table.DatasetsReachedSQL+`)`, tables)
	}
}
