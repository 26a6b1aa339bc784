package cursor

import (
	"context"
	"errors"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/spill"
)

// lateRows says where unseen rows may be, other than above the cursor.
type lateRows struct {
	// amongKeys says that some may have a key between from and the cursor.
	amongKeys bool
	from      *Point
	// amongNulls says that some may have a NULL key.
	amongNulls bool
	// probed is how many rows a probe read to find that out.
	probed int64
}

// findLateRows narrows down which of the unsettled rows must be read whole. Where it can, it
// makes a probe: a query for only the key and the primary key of those rows.
func (r *reader) findLateRows(ctx context.Context, query drivers.Query, described []drivers.Column) (lateRows, error) {
	if !r.options.canProbe() || r.position.Cursor == nil || r.filter.skipNulls {
		return lateRows{amongKeys: true, from: r.from, amongNulls: true}, nil
	}
	var found spill.List
	defer found.Close()
	foundSum, err := r.probe(query, described, &found)
	if err != nil {
		return lateRows{}, err
	}
	late := lateRows{from: r.from, probed: found.Len()}

	// Usually the probe finds exactly the rows that were seen before. Equal sums of their hashes show that without a
	// sort.
	var loadedSum uint64
	err = r.ledger.eachRechecked(func(_ int64, fingerprint spill.Record) { loadedSum += match.Scatter(fingerprint.Group) })
	if err != nil || foundSum == loadedSum {
		return late, err
	}

	lowest := int64(nullRank)
	err = eachUnseenRank(ctx, r.ledger, &found, func(rank int64) {
		late.amongNulls = late.amongNulls || rank == nullRank
		lowest = min(lowest, rank)
	})
	// The highest possible key shares its rank with NULL.
	late.amongKeys = lowest < nullRank || late.amongNulls && r.position.Cursor.Rank == nullRank
	if r.options.Key.IsOwnRank() && lowest > r.from.firstRank() {
		late.from = new(r.options.Key.AtRank(lowest))
	}
	return late, err
}

// probe appends the group and the rank of each unsettled row to found, and returns a sum over the groups.
func (r *reader) probe(query drivers.Query, described []drivers.Column, found *spill.List) (sum uint64, err error) {
	cursor := r.position.Cursor
	query = r.order.queryUpTo(query, r.from, cursor)
	var positions []int
	for i, at := range r.filter.scheme.identity {
		query.Only = append(query.Only, described[at].Name)
		positions = append(positions, i)
	}
	result, err := r.options.Open(query)
	if err != nil {
		return 0, err
	}
	identity := match.NewIdentity(result.Columns, positions)
	first, isOwnRank := r.from.firstRank(), r.options.Key.IsOwnRank()
	err = result.Rows.Each(func(row pgcopy.Row) error {
		key := row.Field(0)
		rank := r.highest.rankOf(key)
		if key != nil && isOwnRank {
			if rank < first || rank > cursor.Rank {
				return nil
			}
			r.highest.notePast(rank)
		}
		group := identity.Hash(row)
		found.Append(spill.Record{Group: group, Ref: rank})
		sum += match.Scatter(group)
		return nil
	})
	return sum, err
}

// eachUnseenRank calls visit with the rank of each probed row that the ledger has no fingerprint for.
func eachUnseenRank(ctx context.Context, l *ledger, probed *spill.List, visit func(rank int64)) error {
	var matcher match.Matcher
	defer matcher.Close()
	loadedErr := l.eachRechecked(func(_ int64, fingerprint spill.Record) {
		matcher.Old(spill.Record{Group: fingerprint.Group})
	})
	probedErr := eachNumbered(probed, func(_ int64, fingerprint spill.Record) { matcher.New(fingerprint) })
	if err := errors.Join(loadedErr, probedErr); err != nil {
		return err
	}
	return matcher.Match(ctx, false, func(g *match.Group) {
		for _, rank := range g.Added {
			visit(rank)
		}
	})
}
