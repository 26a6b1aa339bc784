package undo

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/refresh/table"
)

// mostRewindable is how many of the batches that are kept beyond undo can also be rewound. What a rewind needs can be much larger than a small batch.
const mostRewindable = 20

// QueueExpiry lets go of what is kept for a dataset's older batches, once a batch with this record has been applied to a table.
func QueueExpiry(statements *pgx.Batch, dataset string, record *Record, t *table.Table) {
	const standing = `from rowmill.batch where dataset = $1 and status = 'succeeded' and undo_until is not null`
	if !record.WhileSmall {
		statements.Queue(expireSQL(`id in (select id `+standing+` order by applied desc offset $2)`), dataset, record.Count)
	} else {
		// The datasets that share a table share its room too.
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

// queueReplayExpiry lets go of what is kept for all but a dataset's latest reverted batches, unless they are to stay for undo_max_age.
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

// QueueFingerprintRemoval deletes all of a dataset's fingerprints. No batch can be rewound without them.
func QueueFingerprintRemoval(statements *pgx.Batch, dataset string) {
	statements.Queue(`delete from rowmill.seen where dataset = $1`, dataset)
	statements.Queue(`update rowmill.batch set undo = undo #- '{recent,before}' where dataset = $1 and status <> 'held' and `+rewindableSQL, dataset)
}

// Expire lets go of what has been kept for longer than its undo_max_age. Held batches do not expire.
func Expire(ctx context.Context, pool *pgxpool.Pool) error {
	statements := &pgx.Batch{}
	statements.Queue(expireSQL(`id in (select id from rowmill.batch where undo_until < now() and status <> 'held' for no key update skip locked)`))
	queueSeenExpiry(statements, `true`)
	return pool.SendBatch(ctx, statements).Close()
}

// expireSQL lets go of what is kept for the batches that meet a condition. Rows that wait for delivery, or are withheld, stay.
func expireSQL(condition string) string {
	return `with expired as (update rowmill.batch set undo_until = null, undo = undo - 'recent' where ` + condition + ` returning id)
		delete from rowmill.kept where batch_id in (select id from expired) and purpose not in ('delivery', 'withheld')`
}

const rewindableSQL = `undo #> '{recent,before}' is not null`
