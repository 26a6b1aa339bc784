package manifest

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// QueueRevert marks the entries that a batch loaded as reverted.
func QueueRevert(statements *pgx.Batch, dataset string, batch int64) {
	statements.Queue(`update rowmill.file set reverted = true where dataset = $1 and loaded_by = $2`, dataset, batch)
}

// QueueReplay removes the marks that QueueRevert made.
func QueueReplay(statements *pgx.Batch, dataset string, batch int64) {
	statements.Queue(`update rowmill.file set reverted = false where dataset = $1 and loaded_by = $2`, dataset, batch)
}

// MayReplay returns an error if the batch replaced the rows of a file, and an earlier batch that loaded a file of the
// same name was reverted after it. That revert may have put back the rows of yet another file, which this replay would
// remove. A replay of the earlier batch could then duplicate rows.
func MayReplay(ctx context.Context, conn *pgx.Conn, batch int64) error {
	var earlier int64
	err := conn.QueryRow(ctx, `select earlier.id from rowmill.committed_with($1) b join rowmill.batch earlier using (dataset)
		where b.undo ? 'among' and earlier.id < b.id and earlier.status = 'reverted' and earlier.applied > b.applied
			and exists (select name from rowmill.file where dataset = b.dataset and b.id in (loaded_by, added_by)
				intersect select name from rowmill.file where dataset = b.dataset and loaded_by = earlier.id)
		order by earlier.id limit 1`, batch).Scan(&earlier)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	return fmt.Errorf("batch %d cannot be replayed: it stands on batch %d, which is reverted; first replay that one", batch, earlier)
}
