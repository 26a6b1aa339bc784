package undo

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// seenTables record what the feeds have read: the fingerprints of rows, and files. Each of their rows names the batch
// that added it and any batch that dropped it, so that a rewind can undo both.
var seenTables = []string{"rowmill.seen", "rowmill.file"}

// expirable has, for each of the seenTables, the condition for the rows that only a rewind could need.
var expirable = map[string]string{"rowmill.seen": "dropped_by is not null", "rowmill.file": "dropped_by is not null and not lasting"}

// rewindSeen puts what a dataset has seen back as it was before a batch.
func rewindSeen(ctx context.Context, conn *pgx.Conn, dataset string, batch int64) error {
	statements := &pgx.Batch{}
	for _, seen := range seenTables {
		statements.Queue(`with later as (delete from `+seen+` where dataset = $1 and added_by >= $2)
			update `+seen+` set dropped_by = null where dataset = $1 and added_by < $2 and dropped_by >= $2`, dataset, batch)
	}
	return conn.SendBatch(ctx, statements).Close()
}

// reassignSeen attributes the changes in the seenTables that batch "from" and later ones made to batch "to", so that a
// rewind of that batch undoes them too.
func reassignSeen(ctx context.Context, conn *pgx.Conn, dataset string, from, to int64) error {
	statements := &pgx.Batch{}
	for _, seen := range seenTables {
		statements.Queue(`update `+seen+`
			set added_by = case when added_by >= $2 then $3 else added_by end, dropped_by = case when dropped_by >= $2 then $3 else dropped_by end
			where dataset = $1 and (added_by >= $2 or dropped_by >= $2)`, dataset, from, to)
	}
	return conn.SendBatch(ctx, statements).Close()
}

// queueSeenExpiry deletes the dropped rows that meet a condition, and that no rewind can bring back.
func queueSeenExpiry(statements *pgx.Batch, condition string, args ...any) {
	for _, seen := range seenTables {
		statements.Queue(`delete from `+seen+` s where `+expirable[seen]+` and `+condition+` and not exists (select from rowmill.batch b
			where b.dataset = s.dataset and b.id <= s.dropped_by and `+rewindableSQL+` and b.status <> 'reverted')`, args...)
	}
}
