package feed

import (
	"context"
	"errors"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
)

// rowChanges are what has happened to a source's table since a VersionsPosition.
type rowChanges struct {
	// rows are those that were inserted or updated. keys are their primary keys, and those of the rows that were
	// deleted.
	rows, keys rows.Result
	// total is how many rows the source has.
	total int64
}

// errReadAll ends a search for changes if its result could be wrong, or if reading everything would be faster.
var errReadAll = errors.New("every row must be read")

// findChanges returns what has changed at the source since last. It returns nil if every row must be read.
func findChanges(ctx context.Context, in Input, query drivers.Query, key sharedKey, last VersionsPosition) (changes *rowChanges, err error) {
	search := changeSearch{in: in, query: query, key: key, last: last}
	err = txn.Discard(ctx, in.Conn, func() error {
		// The counts of the table's rows must all be of one moment.
		if _, err := in.Conn.Exec(ctx, "set transaction isolation level repeatable read"); err != nil {
			return err
		}
		changes, err = search.run(ctx)
		return err
	})
	if errors.Is(err, errReadAll) {
		return nil, nil
	}
	return changes, err
}

type changeSearch struct {
	in    Input
	query drivers.Query
	key   sharedKey
	last  VersionsPosition
}

func (s changeSearch) run(ctx context.Context) (*rowChanges, error) {
	total, written, err := s.count(ctx)
	if err != nil {
		return nil, err
	}
	// If the source has shrunk by n rows, at least n were deleted, and more if some of the written rows are new.
	if s.areMany(written + max(s.last.Rows-total, 0)) {
		return nil, errReadAll
	}
	changed, keys := rows.Result{Columns: s.in.Columns, Rows: rows.Empty, Empty: true}, s.in.Scratch.Spool()
	if written > 0 {
		if changed, err = s.readWritten(); err != nil {
			return nil, err
		}
	}
	if err := changed.Only(rows.Names(s.key.read)).Rows(keys.Add); err != nil {
		return nil, err
	}
	rewritten := liveRows(s.in)
	if rewritten.Among, err = s.in.Table.Among(ctx, rows.Result{Columns: s.key.stored, Rows: keys.Stream}, false); err != nil {
		return nil, err
	}
	known, err := s.in.Table.Count(ctx, rewritten)
	if err != nil {
		return nil, err
	}

	// The table has last.Rows-known rows that were not written since, and the source has total-written. The difference
	// was deleted. Say that the table has 100 rows, and the source has 99, of which 2 were updated and 1 is new. Then
	// (100-2) - (99-3) = 2 are gone.
	gone := (s.last.Rows - known) - (total - written)
	if gone < 0 || s.areMany(written+gone) {
		return nil, errReadAll
	}
	if gone > 0 {
		others := liveRows(s.in)
		others.Among = rewritten.Among.Others()
		if err := s.addGone(ctx, others, gone, keys); err != nil {
			return nil, err
		}
	}
	return &rowChanges{rows: changed, keys: rows.Result{Columns: s.key.read, Rows: keys.Stream}, total: total}, nil
}

// areMany reports whether so many changed rows take longer to look up one by one than the whole table takes to compare.
func (s changeSearch) areMany(changed int64) bool { return changed > max(s.last.Rows/20, 1000) }

// count counts the source's rows, and those of them that were written since the last position. At the same time it
// checks that no one else has changed the dataset's table, and returns errReadAll if someone has.
func (s changeSearch) count(ctx context.Context) (total, written int64, err error) {
	query := s.query
	query.Subset.WrittenSince = s.last.Source.Horizon
	var stored, edited int64
	err = sideBySide(s.in, func(ctx context.Context, session drivers.VersionedSession) (err error) {
		total, written, err = session.CountRows(ctx, query)
		return err
	}, func() (err error) {
		stored, edited, err = s.in.Table.CountEdited(ctx, liveRows(s.in), s.last.Table.Horizon, s.last.Own)
		return err
	})
	if err == nil && (edited > 0 || stored != s.last.Rows) {
		err = errReadAll
	}
	return total, written, err
}

// readWritten returns the rows that were written since the last position, on disk.
func (s changeSearch) readWritten() (rows.Result, error) {
	query := s.query
	query.Subset.WrittenSince = s.last.Source.Horizon
	result, err := s.in.read(query)
	if err != nil {
		return result, err
	}
	isSound := slices.Equal(result.Columns, s.in.Columns)
	spool, err := s.in.Scratch.Buffered(result.Rows.Tee(func(buf *pgcopy.Buffer) error {
		isSound = isSound && len(buf.BadValues) == 0
		return nil
	}))
	if err != nil {
		return result, err
	}
	if !isSound {
		return result, errReadAll
	}
	return result.With(spool.Stream), nil
}

// addGone adds to keys the primary keys of the rows in a scope that the source no longer has. It returns errReadAll
// unless it finds exactly the expected number.
func (s changeSearch) addGone(ctx context.Context, scope table.Scope, expected int64, keys *rows.Spool) error {
	in, query := s.in, s.query
	query.Subset.WrittenBefore, query.Only = s.last.Source.Horizon, rows.Names(s.key.read)
	// With more gone rows than buckets, most buckets differ, and it is faster to compare all the keys.
	count := bucketCount(s.last.Rows, expected)
	areFew := expected <= int64(max(count, 100))
	if areFew && !s.key.isMasked() {
		buckets, err := differingBuckets(ctx, in, query, scope, s.key, count)
		if err != nil {
			return err
		}
		query.Subset.Buckets, scope.Buckets = &buckets, buckets.By(s.key.stored)
	}
	// Packing takes a kind of scan that fills the source's cache, so it is only for a tenth of the keys or more.
	query.Packed = scope.Buckets == nil || expected >= int64(count/10)
	remaining, err := in.read(query)
	if err != nil {
		return err
	}
	remaining.Columns = s.key.stored
	diff, err := in.Table.Compare(ctx, scope, remaining, match.NewIdentity(s.key.stored, rows.AllPositions(s.key.stored)).Alone)
	if err != nil {
		return err
	}
	defer diff.Close()
	if diff.Removed.Len() != expected || diff.Added.Len() > 0 {
		return errReadAll
	}
	gone := func(visit func(match.CTID) error) error { return diff.CTIDs(visit, &diff.Removed) }
	return in.Table.ReadAt(ctx, gone, s.key.stored)(keys.Add)
}
