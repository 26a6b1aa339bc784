package table

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/drivers/pgstream"
	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/rows"
)

// exchange replaces changed rows while a comparison is still reading the table. When many rows have changed, that saves
// storing the new versions on disk until the end, and reading the old ones again to keep them for a revert.
type exchange struct {
	*Writer
	columns []drivers.Column
	// stored says where each of the table's Stored columns is in an old row.
	stored []int
	// ctids, olds and news are the rows that have yet to be exchanged.
	ctids      ctidList
	olds, news rows.Spool
}

// CompareAndExchange is like Table.Compare, but also replaces many of the changed rows as it goes, by deleting and
// inserting them. It pauses to write whenever it has found atLeast such rows. The Diff counts them as Same.
//
// The table must not be Watched, and the columns of the fingerprint's group must be its only unique key.
func (w *Writer) CompareAndExchange(ctx context.Context, scope Scope, result rows.Result, fingerprint match.Fingerprint, atLeast int64) (diff *match.Diff, err error) {
	t, e := w.Table, &exchange{Writer: w, columns: result.Columns}
	defer e.discard()
	read := e.columnsToRead()
	s := t.statement()
	query, tail := t.selectWithCTID(s, scope, read)
	// The table is read a page of rows at a time. Each page costs a round trip, so pages grow while there is little to
	// write.
	shortest := uint32(4 * atLeast)
	page := shortest
	betweenPages := func() (uint32, error) {
		if e.ctids.Len() < atLeast {
			page = min(2*page, 16*shortest)
			return page, nil
		}
		page = shortest
		return page, e.write(ctx)
	}
	err = t.searching(ctx, scope, func() error {
		portal, err := pgstream.OpenPortal(ctx, t.conn.PgConn(), query, s.params, page, betweenPages)
		if err != nil {
			return err
		}
		defer portal.Close()
		split := func(row pgcopy.Row) (pgcopy.Row, match.CTID) {
			own, ctid := splitCTID(row, len(e.columns), tail)
			return own[:own.Offset(len(e.columns))], ctid
		}
		diff, err = match.Compare(ctx, result.Rows, match.TableRows{Next: portal.Next, Split: split, Exchange: e.add}, fingerprint)
		if err != nil {
			return err
		}
		return e.write(ctx)
	})
	if err != nil && diff != nil {
		diff.Close()
		return nil, err
	}
	return diff, err
}

// columnsToRead returns the compared columns, and after them any others that undo needs.
func (e *exchange) columnsToRead() []drivers.Column {
	read := slices.Clone(e.columns)
	if e.Displaced == nil {
		return read
	}
	for _, stored := range e.Table.Stored() {
		position := slices.IndexFunc(read, func(c drivers.Column) bool { return c.Name == stored.Name && c.Type == stored.Type })
		if position < 0 {
			position, read = len(read), append(read, stored)
		}
		e.stored = append(e.stored, position)
	}
	return read
}

func (e *exchange) add(old pgcopy.Row, ctid match.CTID, changed pgcopy.Row) error {
	e.ctids.add(ctid)
	if e.Displaced != nil {
		if err := e.olds.AddEncoded(old); err != nil {
			return err
		}
	}
	return e.news.AddEncoded(changed)
}

// write exchanges the rows that were added. The old ones are compressed for undo while Postgres works.
func (e *exchange) write(ctx context.Context) error {
	if e.ctids.Len() == 0 {
		return nil
	}
	defer e.discard()
	var keeping errgroup.Group
	if e.Displaced != nil {
		keeping.Go(func() (err error) {
			defer drivers.Recover(&err)
			_, err = e.keep(rows.Stream(e.olds.Stream).Reorder(e.stored))
			return err
		})
	}
	defer keeping.Wait() //nolint:errcheck // Its error matters only if there is no other.
	deleted, err := e.Table.changeAt(ctx, e.ctids.each, func(s *statement, condition string) (int64, error) {
		return s.exec(ctx, "delete from "+e.Table.Name.SQL()+" t where "+condition)
	})
	if err != nil {
		return err
	}
	if err := e.Add(ctx, rows.Result{Columns: e.columns, Rows: e.news.Stream}); err != nil {
		return err
	}
	e.Inserted -= deleted
	e.Updated += deleted
	return keeping.Wait()
}

func (e *exchange) discard() {
	e.ctids.Close()
	e.olds.Close()
	e.news.Close()
	e.olds, e.news = rows.Spool{}, rows.Spool{}
}
