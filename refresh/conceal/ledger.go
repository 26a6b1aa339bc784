package conceal

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/privacy"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

const withdrawn = "(removed, since it may have quoted a value that is now masked or skipped)"

// unreadable replaces a reject's value that was stored as hexadecimal bytes, and whose hash therefore cannot be
// computed. It looks hexadecimal itself, so an erasure still warns that it could not search this reject.
const unreadable = `\x`

// QueueErrorRemoval removes a dataset's recorded errors, any of which may quote a column that is now hidden.
func QueueErrorRemoval(statements *pgx.Batch, dataset string) {
	ledger.QueueErrorRemoval(statements, dataset, ledger.EveryError, withdrawn)
}

// inLedger hides the columns in the dataset's rejects, and removes the reasons and errors that may quote them.
func (w Work) inLedger(ctx context.Context, conn *pgx.Conn) error {
	var done []string
	for _, column := range w.loaded() {
		// A reject uses the source names or the warehouse names, depending on the step that rejected it.
		for _, name := range []string{column.Name, cmp.Or(column.Source, column.Name)} {
			if slices.Contains(done, name) {
				continue
			}
			done = append(done, name)
			if err := w.inRejects(ctx, conn, name, column); err != nil {
				return err
			}
		}
	}
	statements := &pgx.Batch{}
	QueueErrorRemoval(statements, w.Dataset.Name)
	return conn.SendBatch(ctx, statements).Close()
}

// inRejects hides a column in the rejects that have it under a name.
func (w Work) inRejects(ctx context.Context, conn *pgx.Conn, name string, column privacy.Column) error {
	hashes := map[string]string{}
	if column.Mask == spec.MaskHash {
		found, _ := conn.Query(ctx, `select distinct record ->> $2::text from rowmill.rejects where dataset = $1 and record ->> $2::text is not null`, w.Dataset.Name, name)
		texts, err := pgx.CollectRows(found, pgx.RowTo[string])
		if err != nil {
			return err
		}
		clearType, hasher := pgcopy.Text, privacy.NewHasher(w.Dataset.MaskKey)
		if at, err := drivers.Find(w.Source, column.Source); err == nil {
			clearType = privacy.ClearType(w.Source[at])
		}
		for _, text := range texts {
			if pgcopy.IsHexadecimal(text) && clearType != pgcopy.Bytea {
				hashes[text] = unreadable
				continue
			}
			spelled, _, err := table.Respell(ctx, conn, text, clearType)
			if err != nil {
				return err
			}
			hashes[text] = string(hasher.Text([]byte(spelled)))
		}
	}
	// A value that is not in hashes becomes null. The statement sends clear values, but only those that were just read
	// from the warehouse.
	_, err := conn.Exec(ctx, `update rowmill.reject r
		set record = record || jsonb_build_object($2::text, $3::jsonb -> (record ->> $2::text)),
			reason = case when column_name in ($2::text, '') then $4 else r.reason end
		from rowmill.batch b where b.id = r.batch_id and b.dataset = $1 and record ? $2::text`, w.Dataset.Name, name, hashes, withdrawn)
	return err
}
