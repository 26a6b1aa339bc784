package follow

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/drivers"
)

// Remove stops following a source for good. It drops what was created at the source, such as the replication slot, and
// then the warehouse's record of the log. log is nil if the config no longer has the source.
//
// If the slot cannot be dropped, the log is marked as left over, which shows in the health until it has been. Remove
// returns ErrFollowed if a session is still reading the log.
func Remove(ctx context.Context, warehouse *pgxpool.Pool, source string, log drivers.ChangeLog, redact func(string) string) error {
	conn, err := lockLog(ctx, warehouse, source)
	if err != nil {
		return err
	}
	defer release(ctx, conn)
	name, err := NameOf(ctx, conn, source)
	if err != nil {
		return err
	}
	// If the log is stored under another name, its slot belongs to the warehouse from which this one was copied, and
	// must not be dropped.
	var hasTraces bool
	statements := &pgx.Batch{}
	statements.Queue(`select from rowmill.complete_follow_batches(array(select dataset from rowmill.followed where source = $1), '0')`, source)
	statements.Queue(`delete from rowmill.followed where source = $1`, source)
	statements.Queue(`select exists (select from rowmill.log where source = $1 and name = $2 and removal <> '')`, source, name).
		QueryRow(func(row pgx.Row) error { return row.Scan(&hasTraces) })
	if err := conn.SendBatch(ctx, statements).Close(); err != nil {
		return err
	}

	var failure error
	switch {
	case !hasTraces:
	case log == nil:
		failure = errors.New("the config no longer has the source")
	default:
		if failure = refuseCopy(ctx, conn, log, source, name); failure == nil {
			failure = log.Remove(ctx, name)
		}
	}
	if failure == nil {
		_, err := conn.Exec(ctx, `delete from rowmill.log where source = $1`, source)
		return err
	}
	_, err = conn.Exec(ctx, `update rowmill.log set is_left_over = true, error = $2, failed_at = now() where source = $1`, source, redact(failure.Error()))
	return errors.Join(failure, err)
}
