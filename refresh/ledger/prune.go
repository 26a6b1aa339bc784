package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/refresh/table"
)

// prunable is the SQL condition for a batch b that is older than $1, is not held, cannot be reverted and has no kept
// rows. A dataset's latest batch never meets it.
const prunable = `b.finished_at < now() - $1::interval and b.undo_until is null and b.status <> 'held'
	and not exists (select from rowmill.kept where batch_id = b.id)
	and exists (select from rowmill.batch later where later.dataset = b.dataset and later.id > b.id)`

// Prune deletes the records of the batches that are older than keepHistory, unless a row in a table still carries their
// number.
func Prune(ctx context.Context, pool *pgxpool.Pool, keepHistory time.Duration) error {
	_, err := pool.Exec(ctx, `delete from rowmill.batch b where (b.applied is null or b.status = 'reverted') and `+prunable, keepHistory)
	if err != nil {
		return err
	}
	// Finding which batch numbers are still in use takes a scan of the table. So it is done at most once a day, and
	// only for datasets that have updated or deleted rows.
	found, _ := pool.Query(ctx, `update rowmill.dataset_state s set pruned_at = now()
		where pruned_at < now() - least($1::interval, '1 day')
		  and exists (select from rowmill.batch b where b.dataset = s.dataset and `+prunable+`)
		returning dataset, table_id, exists (select from rowmill.batch where dataset = s.dataset and rows_updated + rows_deleted > 0)`, keepHistory)
	due, err := pgx.CollectRows(found, pgx.RowToStructByPos[struct {
		Dataset   string
		TableID   int64
		Displaces bool
	}])
	for _, d := range due {
		if !d.Displaces {
			continue
		}
		err = errors.Join(err, pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
			return pruneDisplaced(ctx, conn.Conn(), d.Dataset, d.TableID, keepHistory)
		}))
	}
	return err
}

// pruneDisplaced deletes a dataset's old batches that have no row left in the table, and no row that a revert could put
// back.
func pruneDisplaced(ctx context.Context, conn *pgx.Conn, dataset string, tableID int64, keepHistory time.Duration) error {
	t, err := table.ByID(ctx, conn, tableID)
	if err != nil {
		return err
	}
	if _, ok := t.Column(table.BatchColumn); !ok {
		return err
	}
	_, err = conn.Exec(ctx, `delete from rowmill.batch b where b.dataset = $2 and `+prunable+`
		and not exists (select from `+t.Name.SQL()+` t where t.`+table.BatchColumn+` = b.id)
		and not exists (select from rowmill.batch recent
			where recent.dataset = $2 and recent.undo_until is not null and b.id = any(recent.overwrote))`,
		pgx.QueryExecModeDescribeExec, keepHistory, dataset)
	return err
}
