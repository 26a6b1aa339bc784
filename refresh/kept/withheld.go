package kept

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/rows"
)

const withheldSQL = `select k.batch_id from rowmill.kept k join rowmill.batch b on b.id = k.batch_id where k.purpose = 'withheld' and b.dataset = $1`

// Withholds gives access to the rows that reverts have taken out of a dataset's table. They are not loaded again unless
// a user asks for that.
type Withholds struct {
	Conn    *pgx.Conn
	Dataset string
	// Scratch owns the sets that the methods load.
	Scratch *rows.Scratch
}

// each calls visit with the rows of each reverted batch.
func (w Withholds) each(ctx context.Context, visit func(batch int64, set *Set) error) error {
	found, _ := w.Conn.Query(ctx, withheldSQL, w.Dataset)
	batches, err := pgx.CollectRows(found, pgx.RowTo[int64])
	if err != nil {
		return err
	}
	for _, batch := range batches {
		set, err := Load(ctx, w.Conn, batch, Withheld)
		if err != nil {
			return err
		}
		if set == nil {
			continue
		}
		w.Scratch.OnClose(set.Close)
		if err := visit(batch, set); err != nil {
			return err
		}
	}
	return nil
}

// Load returns the rows, with a result for each reverted batch.
func (w Withholds) Load(ctx context.Context) (results []rows.Result, err error) {
	err = w.each(ctx, func(_ int64, set *Set) error {
		results = append(results, set.Result())
		return nil
	})
	return results, err
}

// Narrow replaces the withheld rows of each reverted batch with those that keep returns. keep must read the rows
// exactly once.
func (w Withholds) Narrow(ctx context.Context, keep func(batch int64, withheld rows.Result) (rows.Stream, error)) error {
	return w.each(ctx, func(batch int64, set *Set) error {
		var before int64
		remaining, err := keep(batch, set.Result().With(set.Result().Rows.Count(&before)))
		if err != nil {
			return err
		}
		narrowed := NewIn(w.Scratch, set.Columns)
		if err := remaining(narrowed.Add); err != nil {
			return err
		}
		switch narrowed.Len() {
		case before:
			return nil
		case 0:
			return Discard(ctx, w.Conn, batch, Withheld)
		default:
			return narrowed.Save(ctx, w.Conn, batch, Withheld)
		}
	})
}

// QueueReadmission stops withholding the rows of a dataset's reverted batches whose id is from or higher.
func QueueReadmission(statements *pgx.Batch, dataset string, from int64) {
	statements.Queue(`delete from rowmill.kept where purpose = 'withheld' and batch_id >= $2 and batch_id in (`+withheldSQL+`)`, dataset, from)
}
