package match

import (
	"context"

	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spill"
)

// Set is a set of row numbers, a bit each. The zero Set is empty.
type Set struct {
	words []uint64
	size  int64
}

// Add puts in numbers that are not yet in the set.
func (s *Set) Add(numbers ...int64) {
	for _, n := range numbers {
		for int(n/64) >= len(s.words) {
			s.words = append(s.words, 0)
		}
		s.words[n/64] |= 1 << (n % 64)
	}
	s.size += int64(len(numbers))
}

// Has reports whether n is in the set.
func (s *Set) Has(n int64) bool { return int(n/64) < len(s.words) && s.words[n/64]&(1<<(n%64)) != 0 }

// Len is the size of the set.
func (s *Set) Len() int64 { return s.size }

// Pick yields the rows of a spool whose numbers are in any of the sets, which share no number.
func Pick(spool *rows.Spool, sets ...*Set) rows.Stream {
	switch total(sets) {
	case 0:
		return rows.Empty
	case spool.Len():
		return spool.Stream
	}
	return func(yield func(*pgcopy.Buffer) error) error {
		n := int64(-1)
		return rows.Stream(spool.Stream).Filter(func(*pgcopy.Buffer, int) (bool, error) {
			n++
			return anyHas(sets, n), nil
		})(yield)
	}
}

// Except yields the rows of a spool whose hash is not among the hashes.
func Except(ctx context.Context, spool *rows.Spool, hash func(pgcopy.Row) uint64, hashes Hashes) (rows.Stream, error) {
	var matcher Matcher
	defer matcher.Close()
	// The rows have an Exact of 0, so none cancels a hash. A group with a hash then has a pair in Was, and all of its
	// rows are left out.
	if err := hashes(func(hash uint64) { matcher.Old(spill.Record{Group: hash, Exact: 1}) }); err != nil {
		return nil, err
	}
	number := int64(-1)
	err := rows.Stream(spool.Stream).Each(func(row pgcopy.Row) error {
		number++
		matcher.New(spill.Record{Group: hash(row), Ref: number})
		return nil
	})
	if err != nil {
		return nil, err
	}
	var others Set
	err = matcher.Match(ctx, false, func(g *Group) {
		if len(g.Was) == 0 {
			others.Add(g.Added...)
		}
	})
	return Pick(spool, &others), err
}

func total(sets []*Set) (n int64) {
	for _, set := range sets {
		n += set.Len()
	}
	return n
}

func anyHas(sets []*Set, n int64) bool {
	for _, set := range sets {
		if set.Has(n) {
			return true
		}
	}
	return false
}
