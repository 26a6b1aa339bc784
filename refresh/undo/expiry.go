package undo

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/refresh/table"
)

// mostRewindable is how many of a dataset's latest batches can be rewound when UndoWhileSmall keeps more than undo asks
// for. A rewind needs a copy of the dataset's state, which can be much larger than a small batch's kept rows.
const mostRewindable = 20

// QueueExpiry discards the kept rows of a dataset's older batches, now that a batch with this record has been applied
// to the table t. The latest record.Count batches stay revertible. With WhileSmall, so do earlier ones, as long as all
// their kept rows take less space than the table.
func QueueExpiry(statements *pgx.Batch, dataset string, record *Record, t *table.Table) {
	const standing = `from rowmill.batch where dataset = $1 and status = 'succeeded' and undo_until is not null`
	if !record.WhileSmall {
		statements.Queue(expireSQL(`id in (select id `+standing+` order by applied desc offset $2)`), dataset, record.Count)
	} else {
		// If several datasets share the table, each may keep an equal share of its size.
		statements.Queue(expireSQL(`id in (select id `+standing+`
			and kept_before < (select kept_before + rowmill.undo_bytes(id) `+standing+` order by kept_before desc, applied desc limit 1)
				- (select sum(pg_table_size(relid))::bigint / greatest((select count(*) from rowmill.dataset_state where table_id = $4), 1)
				   from (select relid from pg_partition_tree($3::oid) union select $3::oid) storage)
			and applied <= (select applied `+standing+` and applied is not null order by applied desc offset $2 limit 1))`), dataset, record.Count, t.OID, t.ID)
		statements.Queue(`update rowmill.batch set undo = undo #- '{recent,before}' where id in (select id from rowmill.batch
			where dataset = $1 and status = 'succeeded' and `+rewindableSQL+` order by id desc offset $2)`, dataset, mostRewindable)
	}
	queueSeenExpiry(statements, `dataset = $1`, dataset)
}

// queueReplayExpiry discards the kept rows of all but a dataset's latest record.Count reverted batches. With
// WhileSmall, they stay until undo_max_age instead.
func queueReplayExpiry(statements *pgx.Batch, dataset string, record *Record) {
	if !record.WhileSmall {
		statements.Queue(expireSQL(`id in (select id from rowmill.batch
			where dataset = $1 and status = 'reverted' and undo_until is not null order by applied desc offset $2)`), dataset, max(record.Count, 1))
	}
}

// QueueRevertedExpiry discards the rows of a dataset's reverted batches, when a refresh may read them again and a replay would then double them.
func QueueRevertedExpiry(statements *pgx.Batch, dataset string) {
	statements.Queue(expireSQL(`dataset = $1 and status = 'reverted' and undo_until is not null`), dataset)
}

// QueueFingerprintRemoval deletes all of a dataset's fingerprints. A rewind needs them, so its batches can then no
// longer be rewound.
func QueueFingerprintRemoval(statements *pgx.Batch, dataset string) {
	statements.Queue(`delete from rowmill.seen where dataset = $1`, dataset)
	statements.Queue(`update rowmill.batch set undo = undo #- '{recent,before}' where dataset = $1 and status <> 'held' and `+rewindableSQL, dataset)
}

// Expire discards the kept rows that are older than their dataset's undo_max_age. Held batches do not expire.
func Expire(ctx context.Context, pool *pgxpool.Pool) error {
	statements := &pgx.Batch{}
	statements.Queue(expireSQL(`id in (select id from rowmill.batch where undo_until < now() and status <> 'held' for no key update skip locked)`))
	queueSeenExpiry(statements, `true`)
	return pool.SendBatch(ctx, statements).Close()
}

// expireSQL returns a statement that discards the kept rows of the batches that meet a condition. Rows that wait for
// delivery, and withheld rows, stay.
func expireSQL(condition string) string {
	return `with expired as (update rowmill.batch set undo_until = null, undo = undo - 'recent' where ` + condition + ` returning id)
		delete from rowmill.kept where batch_id in (select id from expired) and purpose not in ('delivery', 'withheld')`
}

const rewindableSQL = `undo #> '{recent,before}' is not null`
