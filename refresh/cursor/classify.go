package cursor

import (
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/spill"
)

// keyClass is what a row's key alone says about the row.
type keyClass int

const (
	// outOfRange rows lie below where the read starts. A source may send them all the same.
	outOfRange keyClass = iota
	// maybeSeen rows may have been read before, so their fingerprints must be compared.
	maybeSeen
	// neverSeen rows cannot have been read before.
	neverSeen
)

// classifier classifies an encoded key that is not NULL. offset is where the key's field starts in buf. A classifier
// also passes the key to the highWater, if it could become the cursor.
type classifier func(encoded []byte, buf *pgcopy.Buffer, offset int) keyClass

// localClassifier returns the classifier for a read that starts at from, if rowmill compares the keys itself.
func (r *reader) localClassifier(from *Point) (classifier, error) {
	if r.options.Key.IsOwnRank() {
		return r.rankClassifier(from)
	}
	return r.valueClassifier(from), nil
}

// rankClassifier is for integers and times.
func (r *reader) rankClassifier(from *Point) (classifier, error) {
	// No row with the rank firstNew or above has a fingerprint. That is usually just above the cursor, but is higher
	// after a repair or after a user has set the cursor back.
	first := from.firstRank()
	firstNew := first
	if cursor := r.position.Cursor; cursor != nil {
		firstNew = min(cursor.Rank, nullRank-1) + 1
	}
	err := r.ledger.eachRechecked(func(_ int64, fingerprint spill.Record) {
		if fingerprint.Ref != nullRank {
			firstNew = max(firstNew, fingerprint.Ref+1)
		}
	})
	return func(encoded []byte, buf *pgcopy.Buffer, offset int) keyClass {
		rank := pgcopy.Integer(encoded)
		if rank < first {
			return outOfRange
		}
		r.highest.noteRanked(encoded, rank, buf, offset)
		if rank < firstNew || rank == nullRank {
			return maybeSeen
		}
		return neverSeen
	}, err
}

// valueClassifier is for the other keys that rowmill compares itself.
func (r *reader) valueClassifier(from *Point) classifier {
	key, cursor, unordered := r.options.Key, r.position.Cursor, r.options.Traits.Unfiltered
	// If the key is text, an upsert keeps the version of a row that arrives last. Rows above the cursor must therefore
	// wait with the candidates, or they would arrive before older versions.
	keepsOrder := r.options.Updates && key.Type.IsText() && !unordered
	aboveCursor := neverSeen
	if r.position.Overlap || keepsOrder {
		aboveCursor = maybeSeen
	}
	return func(encoded []byte, _ *pgcopy.Buffer, _ int) keyClass {
		value := key.decode(encoded, 0)
		switch {
		case !key.valueInRange(value, from):
			return outOfRange
		case cursor != nil && key.compare(value, cursor.Value) <= 0:
			return maybeSeen
		case unordered:
			r.highest.noteUnordered(encoded, value)
		default:
			r.highest.noteNext(encoded)
		}
		return aboveCursor
	}
}

// classifyAsMaybeSeen is the classifier for rows that must all be compared, such as those that the source says lie up to the cursor.
func classifyAsMaybeSeen([]byte, *pgcopy.Buffer, int) keyClass { return maybeSeen }

// classifyAboveCursor is the classifier for a query that asks the source for just the keys above the cursor, in order.
func (r *reader) classifyAboveCursor(encoded []byte, _ *pgcopy.Buffer, _ int) keyClass {
	r.highest.noteNext(encoded)
	if r.position.Overlap {
		return maybeSeen
	}
	return neverSeen
}
