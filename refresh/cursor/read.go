package cursor

import (
	"context"
	"errors"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spill"
)

// reader chooses the queries of one refresh, and sends their rows through the filter.
type reader struct {
	options *Options
	order   keyOrder
	// position is where the refresh starts. prepare updates what it says of the fingerprints.
	position Position
	// formerColumns are those that the loaded fingerprints were hashed from.
	formerColumns []drivers.Column
	// from is where the recheck starts: the position's floor, or its top.
	from *Point
	// repairing is set by ReadAll and ReadRange. The cursor will stay where it is, and max_rows does not apply.
	repairing bool

	ledger  *ledger
	highest *highWater
	filter  filter
	limit   rowLimit
}

// recheckFrom loads the fingerprints for a recheck that starts at a point.
func (r *reader) recheckFrom(ctx context.Context, from *Point) error {
	r.from = from
	return r.ledger.load(ctx, r.order.lowestRank(from))
}

// read returns the unseen rows.
func (r *reader) read(ctx context.Context, query drivers.Query, described []drivers.Column) (rows.Result, error) {
	query.KeyColumn = r.options.Key.Column
	query.Vars.FirstRun = r.position.Cursor == nil
	if !r.options.Traits.Schemaless {
		if err := r.prepare(described); err != nil {
			return rows.Result{}, err
		}
	}
	late, err := r.findLateRows(ctx, query, described)
	if err != nil {
		return rows.Result{}, err
	}
	if r.order.comparedLocally() {
		return r.readInOneQuery(ctx, query, late)
	}
	return r.readInTwoQueries(ctx, query, late)
}

// readInOneQuery reads from the lowest late row on, for keys that rowmill compares itself.
func (r *reader) readInOneQuery(ctx context.Context, query drivers.Query, late lateRows) (rows.Result, error) {
	from := late.from
	if !late.amongKeys {
		from = new(r.options.Key.AtRank(r.position.Cursor.Rank))
		from.Exclusive = true
	}
	if allowed := r.allowance(late); allowed > 0 {
		// The rows that were seen before come again, and must not use up the allowance.
		seen, err := r.countSeen(from, late.amongNulls)
		if err != nil {
			return rows.Result{}, err
		}
		r.limit.rows = allowed + seen
	}
	query = r.order.queryFrom(query, from, late.amongNulls)
	query.Limit = r.limit.rows
	query.Ordered = query.Limit > 0 || !r.options.Key.IsOwnRank()
	result, err := r.options.Open(query)
	if err != nil || result.Empty {
		return result, err
	}
	result.Rows = r.limit.count(result.Rows)
	return r.keepUnseen(ctx, result, from)
}

// countSeen counts the loaded fingerprints from a point on, with or without those of NULL keys.
func (r *reader) countSeen(from *Point, nulls bool) (count int64, err error) {
	first := r.order.lowestRank(from)
	if r.options.Key.IsOwnRank() {
		first = from.firstRank()
	}
	err = r.ledger.eachRechecked(func(_ int64, fingerprint spill.Record) {
		if fingerprint.Ref >= first && (nulls || fingerprint.Ref != nullRank) {
			count++
		}
	})
	return count, err
}

// keepUnseen filters a result, whose keys rowmill compares itself, down to the unseen rows from a point on.
func (r *reader) keepUnseen(ctx context.Context, result rows.Result, from *Point) (rows.Result, error) {
	if err := r.prepare(result.Columns); err != nil {
		return rows.Result{}, err
	}
	classify, err := r.localClassifier(from)
	if err != nil {
		return rows.Result{}, err
	}
	result.Rows = concat(r.filter.passNew(result.Rows, classify), r.filter.passCandidates(ctx))
	return result, nil
}

// readInTwoQueries is for keys that only the source can compare, such as text with a collation. One query reads up to
// the cursor, and is left out if there are no late rows. The other reads above the cursor. The rows are passed on in
// the source's order.
func (r *reader) readInTwoQueries(ctx context.Context, query drivers.Query, late lateRows) (rows.Result, error) {
	query.Ordered = true
	start := r.position.Floor
	if cursor := r.position.Cursor; cursor != nil {
		start = &Point{Value: cursor.Value, Exclusive: true}
	}
	r.limit.rows = r.allowance(late)
	above := r.order.queryFrom(query, start, false)
	above.Limit = r.limit.rows
	candidates := r.filter.passCandidates(ctx)

	if !late.amongKeys && !late.amongNulls {
		result, err := r.openPrepared(above)
		if err != nil {
			return rows.Result{}, err
		}
		result.Rows = concat(r.filter.passNew(r.limit.count(result.Rows), r.classifyAboveCursor), candidates)
		return result, nil
	}

	result, err := r.openPrepared(r.order.queryUpTo(query, r.from, r.position.Cursor))
	if err != nil {
		return rows.Result{}, err
	}
	lower := r.filter.passNew(result.Rows, classifyAsMaybeSeen)
	upper := r.filter.passNew(r.limit.count(r.openLater(above, result.Columns)), r.classifyAboveCursor)
	if r.position.Overlap {
		// The second query may have candidates too, so they are compared after both.
		return rows.Result{Columns: result.Columns, Rows: concat(lower, upper, candidates)}, nil
	}
	return rows.Result{Columns: result.Columns, Rows: concat(lower, candidates, upper)}, nil
}

// openPrepared makes a query, and prepares the filter for its columns.
func (r *reader) openPrepared(query drivers.Query) (rows.Result, error) {
	result, err := r.options.Open(query)
	if err != nil {
		return rows.Result{}, err
	}
	return result, r.prepare(result.Columns)
}

// openLater returns the rows of a query that is sent only when they are consumed. It fails unless the result has these
// columns.
func (r *reader) openLater(query drivers.Query, columns []drivers.Column) rows.Stream {
	return func(yield func(*pgcopy.Buffer) error) error {
		result, err := r.options.Open(query)
		if err != nil {
			return err
		}
		if !slices.Equal(result.Columns, columns) {
			return drivers.Retryable(errors.New("the source's columns changed during the refresh"))
		}
		return result.Rows(yield)
	}
}

// concat runs streams one after another.
func concat(streams ...rows.Stream) rows.Stream {
	return func(yield func(*pgcopy.Buffer) error) error {
		for _, stream := range streams {
			if err := stream(yield); err != nil {
				return err
			}
		}
		return nil
	}
}
