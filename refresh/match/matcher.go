// Package match finds how two sets of rows differ, in bounded memory and whatever their order. It serves replace,
// verify, the delete check and the search for late rows.
//
// Rows are compared by a [Fingerprint] of two hashes. The first is the row's group, usually a hash of its primary key:
// rows of one group are versions of one another. The second, called exact, is usually a hash of the whole row.
//
// For example, a table has the rows (1, a), (2, b) and (3, c), and the source's result has (1, a), (2, x) and (4, d).
// [Compare] returns this [Diff]:
//
//	Same     1 row
//	Was      (2, b)
//	Became   (2, x)
//	Removed  (3, c)
//	Added    (4, d)
//
// Compare reads both sides at once, and drops the equal rows that arrive at about the same time. It gives the
// fingerprints of the rest to a [Matcher], which sorts them on disk.
package match

import (
	"context"
	"errors"
	"slices"

	"github.com/rowmill/rowmill/refresh/spill"
)

// Matcher pairs old records with new ones. The zero Matcher is ready.
type Matcher struct{ old, new sorter }

// Group is how the old and the new records of one group differ. Each record is given by its Ref.
type Group struct {
	// Same are the new records that equal an old one, if they were asked for.
	Same []int64
	// Was and Became are pairs: an old record, and the new one that took its place.
	Was, Became []int64
	// Removed are the other old records, and Added the other new ones.
	Removed, Added []int64
}

// spread is multiplied into each group, so that groups which are small integers are spread evenly for the sorter. It is
// odd, so distinct groups stay distinct.
const spread = 0x9e3779b97f4a7c15

// Old adds a record to the old side.
func (m *Matcher) Old(r spill.Record) {
	r.Group *= spread
	m.old.add(r)
}

// New adds a record to the new side.
func (m *Matcher) New(r spill.Record) {
	r.Group *= spread
	m.new.add(r)
}

// Close frees the space.
func (m *Matcher) Close() {
	m.old.runs.Close()
	m.new.runs.Close()
}

// Match calls visit with each group in which the sides differ. Each old record cancels at most one equal new record.
// The rest are paired as Was and Became: first those that agree in the upper 32 bits of Exact, which Identity.Counted
// uses as a hint, and then those with the lowest Ref.
func (m *Matcher) Match(ctx context.Context, withSame bool, visit func(*Group)) error {
	old, fresh := m.old.sorted(), m.new.sorted()
	var g Group
	for n := 0; old.Len()+fresh.Len() > 0; n++ {
		if n%runLength == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		group := lowest(old, fresh).Group
		g = Group{g.Same[:0], g.Was[:0], g.Became[:0], g.Removed[:0], g.Added[:0]}
		for old.in(group) || fresh.in(group) {
			g.takeAlike(old, fresh, withSame)
		}
		if g.pairFrom(0, 0); len(g.Was)+len(g.Removed)+len(g.Added) > 0 {
			visit(&g)
		}
	}
	return errors.Join(old.err, fresh.err)
}

func lowest(a, b *merger) spill.Record {
	if a.Len() == 0 || b.Len() > 0 && compare(b.head(), a.head()) < 0 {
		return b.head()
	}
	return a.head()
}

// takeAlike takes the lowest records that agree in their group and in the upper half of Exact.
func (g *Group) takeAlike(old, fresh *merger, withSame bool) {
	first, removed, added := lowest(old, fresh), len(g.Removed), len(g.Added)
	alike := func(m *merger) bool { return m.in(first.Group) && m.head().Exact>>32 == first.Exact>>32 }
	for {
		switch inOld, inNew := alike(old), alike(fresh); {
		case !inOld && !inNew:
			g.pairFrom(removed, added)
			return
		case !inNew || inOld && old.head().Exact < fresh.head().Exact:
			g.Removed = append(g.Removed, old.take().Ref)
		case !inOld || fresh.head().Exact < old.head().Exact:
			g.Added = append(g.Added, fresh.take().Ref)
		default:
			old.take()
			if same := fresh.take(); withSame {
				g.Same = append(g.Same, same.Ref)
			}
		}
	}
}

// pairFrom makes as many pairs as it can of the removed and the added records from these positions on.
func (g *Group) pairFrom(removed, added int) {
	n := min(len(g.Removed)-removed, len(g.Added)-added)
	if n == 0 {
		return
	}
	slices.Sort(g.Added[added:])
	g.Was, g.Removed = append(g.Was, g.Removed[removed:removed+n]...), slices.Delete(g.Removed, removed, removed+n)
	g.Became, g.Added = append(g.Became, g.Added[added:added+n]...), slices.Delete(g.Added, added, added+n)
}
