package follow

import (
	"maps"
	"slices"

	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/convert"
	"github.com/rowmill/rowmill/refresh/ledger"
)

// rejects follows which of the source's rows on_bad_value keeps out, as changes are written.
type rejects struct {
	earlier ledger.StandingRejects
	// isRejected has the last word on each primary key that was rejected before or has been since, by its hash.
	isRejected map[uint64]bool
	// unkeyed is how many more of the rows that have no primary key are rejected than before.
	unkeyed int64
}

// follow goes through the steps of a slice that has been written. It returns a gap if one has taken a value from a row whose last version was rejected.
func (r *rejects) follow(s *slice) error {
	if r.earlier.Count == 0 && r.isRejected == nil && !slices.ContainsFunc(s.steps, func(one step) bool { return one.isRejected }) {
		return nil
	}
	if r.isRejected == nil {
		r.isRejected = map[uint64]bool{}
		for _, hash := range r.earlier.Rows {
			r.isRejected[hash] = true
		}
	}
	hashOf := func(buf *pgcopy.Buffer, i int) uint64 {
		if i < 0 {
			return 0
		}
		return convert.HashPrimaryKey(s.columns, buf.Row(i), s.keyOrder)
	}
	areAllKnown := r.earlier.Count == int64(len(r.earlier.Rows))
	for _, one := range s.steps {
		before, after := hashOf(&s.olds, one.old), hashOf(&s.news, one.new)
		if one.unchanged != nil && (r.isRejected[before] || r.isRejected[after] || !areAllKnown) {
			return gap{reason: "the log lacks a large value of a row that may have been rejected"}
		}
		r.set(before, false)
		r.set(after, one.isRejected)
		if one.wasRejected && before == 0 {
			r.unkeyed--
		}
		if one.isRejected && after == 0 {
			r.unkeyed++
		}
	}
	return nil
}

func (r *rejects) set(hash uint64, isRejected bool) {
	if hash != 0 && (isRejected || r.isRejected[hash]) {
		r.isRejected[hash] = isRejected
	}
}

func (r *rejects) standing() ledger.StandingRejects {
	if r.isRejected == nil {
		return r.earlier
	}
	next := ledger.StandingRejects{Count: max(r.earlier.Count-int64(len(r.earlier.Rows))+r.unkeyed, 0)}
	for _, hash := range slices.Sorted(maps.Keys(r.isRejected)) {
		if r.isRejected[hash] {
			next.Add(hash)
		}
	}
	return next
}
