package strategy

import (
	"context"

	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
)

// Comparison is how a table differs from a part, and which of those differences the strategy counts as faults. A row
// that the table lacks is always a fault.
type Comparison struct {
	*match.Diff
	// Updates says that a row which the table has in another version is a fault. Removes says the same of a row that
	// only the table has.
	Updates, Removes bool
	// Reason tells users why the other differences are allowed.
	Reason string
	// Doubled are the extra copies of rows that the table should have once. They are not in the Diff.
	Doubled      table.CTIDs
	DoubledCount int64
}

func (c Comparison) counts() ledger.Counts {
	if c.Diff == nil {
		return ledger.Counts{}
	}
	counts := ledger.Counts{Inserted: c.Added.Len()}
	if c.Updates {
		counts.Updated = c.Became.Len()
	}
	if c.Removes {
		counts.Deleted = c.Removed.Len()
	}
	return counts
}

// checkShrink enforces max_shrink on the removals that the comparison asks for.
func (c Comparison) checkShrink(t Target) error {
	if !c.Removes {
		return nil
	}
	staying := c.Same + c.Was.Len()
	return t.checkShrink(staying+c.Removed.Len(), staying+c.Added.Len())
}

// compareAll compares a part with the table's rows in its range, in all columns. If the table enforces a primary key,
// two rows with the same one are versions of one row. Otherwise a changed row shows as one removed and one added.
func compareAll(ctx context.Context, s Strategy, t Target, part Part) (Comparison, error) {
	var identity match.Identity
	if t.Layout.Constraint != nil {
		positions, _ := rows.Positions(part.Columns, t.Layout.PrimaryKey)
		identity = match.NewIdentity(part.Columns, positions)
	}
	comparer := compare
	if s.Traits().PicksLatest {
		comparer = latestOf(identity)
	}
	diff, err := comparer(ctx, t, t.ScopeOf(part.Range), part, identity.Whole)
	return Comparison{Diff: diff, Updates: true, Removes: true}, err
}

// latestOf returns a function like compare that uses only the latest version of each of the part's rows. Finding those
// is slow, and a part seldom has two versions of a row. So it first compares the part as it is, and starts again only
// if it meets a repeated primary key.
func latestOf(identity match.Identity) func(context.Context, Target, table.Scope, Part, match.Fingerprint) (*match.Diff, error) {
	return func(ctx context.Context, t Target, scope table.Scope, part Part, fingerprint match.Fingerprint) (*match.Diff, error) {
		all, repeats := t.Scratch.Spool(), &match.Repeats{Identity: identity}
		defer repeats.Close()
		part.Result = part.With(part.Rows.Tee(all.Add).Tee(repeats.Add))
		diff, err := compare(ctx, t, scope, part, fingerprint)
		if err != nil || diff.Added.Len() == 0 {
			return diff, err
		}
		if repeated, err := repeats.Any(ctx); err != nil || !repeated {
			return diff, err
		}

		stage, err := stageLatest(ctx, t, part.With(all.Stream))
		if err != nil {
			return nil, err
		}
		latest, err := t.Scratch.Buffered(stage.Read(ctx))
		if err != nil {
			return nil, err
		}
		part.Result = part.With(latest.Stream)
		return compare(ctx, t, scope, part, fingerprint)
	}
}

// compareColumns compares just some columns, or whole rows if none are named.
func compareColumns(ctx context.Context, t Target, scope table.Scope, part Part, names []string) (*match.Diff, error) {
	if len(names) == 0 {
		return compare(ctx, t, scope, part, match.Identity(nil).Whole)
	}
	part.Result = part.Only(names)
	return compare(ctx, t, scope, part, match.NewIdentity(part.Columns, rows.AllPositions(part.Columns)).Alone)
}

// compare compares a part with the live rows in a scope.
//
// A row whose new version was rejected by on_bad_value is missing from the part, but is still at the source. It counts
// as unchanged, and so keeps its last good version.
func compare(ctx context.Context, t Target, scope table.Scope, part Part, fingerprint match.Fingerprint) (*match.Diff, error) {
	var diff *match.Diff
	var err error
	if t.exchanges {
		diff, err = t.CompareAndExchange(ctx, scope.Live(), part.Result, fingerprint, t.manyRows())
	} else {
		diff, err = t.Table.Compare(ctx, scope.Live(), part.Result, fingerprint)
	}
	if err != nil {
		return nil, err
	}
	t.Scratch.OnClose(diff.Close)
	if diff.Removed.Len() == 0 || t.Layout.Constraint == nil {
		return diff, nil
	}
	rejected, err := part.RejectedKeys(ctx)
	if err != nil {
		return nil, err
	}
	for _, keys := range rejected {
		stage, err := t.Table.Stage(ctx, keys)
		if err != nil {
			return nil, err
		}
		if _, err := diff.Spare(ctx, t.Table.Matching(ctx, scope.Live(), stage)); err != nil {
			return nil, err
		}
	}
	return diff, nil
}

func ctids(diff *match.Diff, sets ...*match.Set) table.CTIDs {
	return func(visit func(match.CTID) error) error { return diff.CTIDs(visit, sets...) }
}
