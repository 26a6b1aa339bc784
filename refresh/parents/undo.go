package parents

import (
	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// QueueRevert makes the parents due again that a child's batch asked for. The revert may also have put back the
// children of parents that have left. So it stores an id that no parent has, which makes the next refresh look for those.
func QueueRevert(statements *pgx.Batch, dataset string, strategy spec.Strategy, batch int64) {
	statements.Queue(`update rowmill.parent set reverted = true where dataset = $1 and batch_id = $2`, dataset, batch)
	if strategy != spec.AddAll {
		// A later batch may have found the rows as this one had left them, and written nothing.
		statements.Queue(`update rowmill.parent set version = null where dataset = $1 and batch_id > $2`, dataset, batch)
	}
	statements.Queue(`insert into rowmill.parent (dataset, id, batch_id)
		select $1, '', $2 where exists (select from rowmill.parent where dataset = $1) on conflict do nothing`, dataset, batch)
}

// QueueReplay settles the parents again whose children a replay has put back.
func QueueReplay(statements *pgx.Batch, dataset string, batch int64) {
	statements.Queue(`update rowmill.parent set reverted = false where dataset = $1 and batch_id = $2 and reverted`, dataset, batch)
}

// QueueCascade makes every parent due of the datasets whose tables a delete reached through some tables, named as SQL. It is for
// a revert, which can bring a parent back just as it was, but not the children that went with it.
func QueueCascade(statements *pgx.Batch, tables []string) {
	if tables != nil {
		statements.Queue(`update rowmill.parent set version = null where dataset in (`+table.DatasetsReachedSQL+`)`, tables)
	}
}
