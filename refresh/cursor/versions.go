package cursor

import (
	"context"
	"errors"
	"slices"

	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/spill"
)

// versions decides which rows of an upsert have changed. The fingerprints of one
// group have the same primary key, so each stands for a version of one row.
//
// A row can return to an earlier version. It may go from (key 5, "a") to (key 90, "b") and back,
// and the fingerprint of the first version must not hide the third. Two rules see to that.
//
//   - When a row is passed on, the fingerprints of its versions that the source no longer has are dropped.
//   - After a large load, the fingerprints below the top are not loaded, so that of (5, "a") may stay. It
//     then has a lower rank than the later version's. So a row is also passed on if the version
//     with the highest rank is gone, even though what remains of the row has a fingerprint.
type versions struct {
	ledger *ledger
	// chosen are the numbers of the candidates to pass on, and unseen those of them that have no fingerprint.
	chosen, unseen match.Set
	// missing are the numbers of the loaded fingerprints that no candidate matched, of rows that are not passed on.
	// outdateMissing decides whether they stay.
	missing match.Set
	// highestRanked has, for each row, the number of its loaded fingerprint with the highest rank. It is nil until it
	// is needed.
	highestRanked *match.Set
	// err is the error from computing highestRanked, if there was one.
	err error
}

// judge decides whether one row is passed on, given how its candidates differ from its loaded fingerprints.
func (v *versions) judge(ctx context.Context, g *match.Group) {
	changed := len(g.Added)+len(g.Became) > 0
	if !changed && len(g.Same) > 0 {
		changed = v.anyHighestRanked(ctx, g.Removed)
	}
	if !changed {
		v.missing.Add(g.Removed...)
		return
	}
	v.unseen.Add(g.Added...)
	v.unseen.Add(g.Became...)
	v.chosen.Add(g.Added...)
	v.chosen.Add(g.Became...)
	// A result can have several versions of a row. Pass on all of them, so that a late version cannot overwrite one
	// with a higher key.
	v.chosen.Add(g.Same...)
	v.ledger.outdated.Add(g.Removed...)
	v.ledger.outdated.Add(g.Was...)
}

// anyHighestRanked reports whether one of these loaded fingerprints has the highest rank among those of its row.
func (v *versions) anyHighestRanked(ctx context.Context, numbers []int64) bool {
	if v.highestRanked == nil {
		v.highestRanked, v.err = findHighestRanked(ctx, v.ledger)
	}
	return slices.ContainsFunc(numbers, v.highestRanked.Has)
}

func findHighestRanked(ctx context.Context, l *ledger) (*match.Set, error) {
	// With nothing on its new side, a Matcher lists each group in the order of Exact.
	// Flipping the sign bit gives ranks the same order as unsigned numbers.
	var matcher match.Matcher
	defer matcher.Close()
	found := &match.Set{}
	err := l.eachRechecked(func(number int64, fingerprint spill.Record) {
		matcher.Old(spill.Record{Group: fingerprint.Group, Exact: uint64(fingerprint.Ref) ^ 1<<63, Ref: number})
	})
	if err != nil {
		return found, err
	}
	return found, matcher.Match(ctx, false, func(g *match.Group) { found.Add(g.Removed[len(g.Removed)-1]) })
}

// outdateAll drops every fingerprint that was compared.
func (v *versions) outdateAll() error {
	v.missing = match.Set{}
	v.ledger.outdated = match.Set{}
	return v.ledger.eachRechecked(func(number int64, _ spill.Record) { v.ledger.outdated.Add(number) })
}

// outdateMissing drops fingerprints that no row matched. It is called once all rows have been passed on.
//
// If the read was complete, it drops them all. Otherwise the fingerprint of a row's last version may be the only
// evidence that an earlier one is stale, so it stays unless this refresh added a newer one.
func (v *versions) outdateMissing(ctx context.Context, complete bool) error {
	l := v.ledger
	switch {
	case v.missing.Len() == 0:
		return nil
	case complete:
		return l.eachRechecked(func(number int64, _ spill.Record) {
			if v.missing.Has(number) {
				l.outdated.Add(number)
			}
		})
	case l.added.Len() == 0:
		return nil
	}
	var matcher match.Matcher
	defer matcher.Close()
	missingErr := l.eachRechecked(func(number int64, fingerprint spill.Record) {
		if v.missing.Has(number) {
			matcher.Old(spill.Record{Group: fingerprint.Group, Ref: number})
		}
	})
	// Exact differs between the sides, so that a missing and an added fingerprint of one row pair up and do not cancel.
	addedErr := eachNumbered(&l.added, func(_ int64, fingerprint spill.Record) {
		matcher.New(spill.Record{Group: fingerprint.Group, Exact: 1})
	})
	if err := errors.Join(missingErr, addedErr); err != nil {
		return err
	}
	return matcher.Match(ctx, false, func(g *match.Group) {
		if len(g.Was) > 0 {
			l.outdated.Add(g.Was...)
			l.outdated.Add(g.Removed...)
		}
	})
}
