package kept

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Stored describes a set that is in the warehouse.
type Stored struct {
	Batch   int64
	Purpose Purpose
	Columns []drivers.Column
	Rows    int64
	// Sent is how many rows of a delivery the endpoint has accepted so far.
	Sent int64
	// Held says that the batch is held, so that these are the only copy of its rows.
	Held bool
}

// IsInput reports whether the rows have yet to go through a transform.
func (s Stored) IsInput() bool { return s.Purpose == Fetched || s.Purpose == Rejected }

// List returns all the sets of a dataset's batches, and keeps them from expiring until the transaction ends.
func List(ctx context.Context, conn *pgx.Conn, dataset string) ([]Stored, error) {
	found, _ := conn.Query(ctx, `select k.batch_id, k.purpose, k.columns, k.row_count, k.rows_sent, b.status = 'held'
		from rowmill.kept k join rowmill.batch b on b.id = k.batch_id where b.dataset = $1 order by 1, 2 for update of k`, dataset)
	return pgx.CollectRows(found, pgx.RowToStructByPos[Stored])
}

// Read calls visit with the set's rows. Reading them does not use the connection.
func (s Stored) Read(ctx context.Context, conn *pgx.Conn, visit func(rows.Result) error) error {
	set, err := Load(ctx, conn, s.Batch, s.Purpose)
	if err != nil || set == nil {
		return err
	}
	defer set.Close()
	return visit(set.Result())
}

// Rewrite replaces the set's rows with what edit makes of them. A delivery keeps its place in line, and goes on with the first row that it has yet to send.
func (s Stored) Rewrite(ctx context.Context, conn *pgx.Conn, edit func(rows.Result) (rows.Result, error)) error {
	return s.Read(ctx, conn, func(old rows.Result) error {
		edited, err := edit(old)
		if err != nil {
			return err
		}
		set := New(edited.Columns)
		defer set.Close()
		if err := edited.Rows(set.Add); err != nil {
			return err
		}
		var sent int64
		if s.Sent > 0 {
			first, err := edit(old.With(old.Rows.First(int(s.Sent))))
			if err != nil {
				return err
			}
			if err := first.Rows.Count(&sent).Drain(); err != nil {
				return err
			}
		}

		// The requests of a delivery now have other rows, and so need other idempotency keys.
		_, err = conn.Exec(ctx, `with old as (delete from rowmill.kept_chunk where batch_id = $1 and purpose = $2)
			update rowmill.kept set columns = $3, row_count = $4, bytes = $5, rows_sent = $6, token = default where batch_id = $1 and purpose = $2`,
			s.Batch, s.Purpose, set.Columns, set.Len(), set.Size(), sent)
		if err != nil {
			return err
		}
		// An empty delivery would say that the source has no rows.
		if s.Purpose == Delivery && set.Len() == sent && s.Rows > 0 {
			return Discard(ctx, conn, s.Batch, Delivery)
		}
		return set.saveChunks(ctx, conn, s.Batch, s.Purpose)
	})
}
