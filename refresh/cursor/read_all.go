package cursor

import (
	"context"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
)

// readAll returns the unseen rows, and all the rows from initial on. If one query serves for both, its rows are kept in
// spool for the second result.
func (r *reader) readAll(
	ctx context.Context, query drivers.Query, described []drivers.Column, initial *Point, spool *rows.Spool,
) (unseen, all rows.Result, err error) {
	key := r.options.Key
	whole := query
	whole.KeyColumn = key.Column
	whole.Vars.FirstRun = true
	whole.Ordered = !key.IsOwnRank()

	if !r.order.comparedLocally() {
		unseen, err = r.read(ctx, query, described)
		allRows := r.openLater(r.order.queryFrom(whole, initial, true), unseen.Columns)
		return unseen, rows.Result{Columns: unseen.Columns, Rows: allRows}, err
	}

	if !r.options.Traits.Schemaless {
		if err := r.prepare(described); err != nil {
			return unseen, all, err
		}
	}
	// Start at the lower of initial_cursor and the floor. The floor is lower if a user has set the cursor back, or has
	// raised initial_cursor.
	result, err := r.options.Open(r.order.queryFrom(whole, key.lowerOf(initial, r.from), true))
	if err != nil || result.Empty {
		return result, rows.Result{Columns: result.Columns, Rows: rows.Empty, Empty: true}, err
	}
	result.Rows = result.Rows.Tee(spool.Add)
	unseen, err = r.keepUnseen(ctx, result, r.from)
	if err != nil {
		return unseen, all, err
	}

	all = rows.Result{Columns: result.Columns, Rows: spool.Stream}
	if initial != nil {
		all.Rows = all.Rows.Filter(func(buf *pgcopy.Buffer, i int) (bool, error) {
			encoded := buf.Row(i).Field(r.filter.scheme.keyAt)
			return encoded == nil || key.inRange(encoded, initial), nil
		})
	}
	if r.filter.mayRepeat {
		all.Rows = r.withoutRepeats(ctx, all.Rows)
	}
	return unseen, all, nil
}

// readRange reads the rows of a range into spool, and notes the fingerprints of the unseen ones among them.
func (r *reader) readRange(ctx context.Context, query drivers.Query, from, to *Point, spool *rows.Spool) (rows.Result, error) {
	result, err := Between(r.options.Key, query, from, to, r.options.Open)
	if err != nil || result.Empty {
		return rows.Result{Columns: result.Columns, Rows: rows.Empty, Empty: true}, err
	}
	unseen, err := r.keepUnseen(ctx, result.With(result.Rows.Tee(spool.Add)), r.from)
	if err != nil {
		return rows.Result{}, err
	}
	all := result.With(spool.Stream)
	if r.filter.mayRepeat {
		all.Rows = r.withoutRepeats(ctx, all.Rows)
	}
	return all, unseen.Rows.Drain()
}

// withoutRepeats drops the extra copies of rows that the source has sent more than once. It uses a filter with no
// stored fingerprints for that.
func (r *reader) withoutRepeats(ctx context.Context, stream rows.Stream) rows.Stream {
	return func(yield func(*pgcopy.Buffer) error) error {
		f := filter{ledger: &ledger{}, highest: r.highest, scheme: r.filter.scheme, mayRepeat: true}
		defer f.ledger.close()
		defer f.close()
		return concat(f.passNew(stream, classifyAsMaybeSeen), f.passCandidates(ctx))(yield)
	}
}
