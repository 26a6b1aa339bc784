package follow

import (
	"maps"
	"slices"

	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/convert"
	"github.com/rowmill/rowmill/refresh/ledger"
)

// rejects tracks which of the source's rows on_bad_value keeps out of the table, as changes are written.
type rejects struct {
	earlier ledger.StandingRejects
	// isRejected says, by the hash of its primary key, whether a row's latest version was rejected. It has the rows
	// that were rejected earlier or in this transaction.
	isRejected map[uint64]bool
	// unkeyed is the change in the number of rejected rows that have no primary key.
	unkeyed int64
}

// follow updates the rejects with the steps of a slice that has been written. It returns a gap if the log left out an
// unchanged large value of a row whose last version may have been rejected, since the table may not have that value.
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
