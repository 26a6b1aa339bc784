package match

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Identity hashes the columns that identify a row. The hash stays the same when
// a column is widened within its Family, so it can be stored.
type Identity []identityColumn

type identityColumn struct {
	position int
	family   pgcopy.Type
}

// Family returns the widest type whose values hash like those of t. For example, the family of smallint is bigint.
func Family(t pgcopy.Type) pgcopy.Type {
	switch {
	case t.IsInteger():
		return pgcopy.Int8
	case t.IsText():
		return pgcopy.Text
	default:
		return t.Base()
	}
}

// NewIdentity is the Identity made of the columns at these positions.
func NewIdentity(columns []drivers.Column, positions []int) Identity {
	var identity Identity
	for _, position := range positions {
		identity = append(identity, identityColumn{position, Family(columns[position].Type)})
	}
	return identity
}

const (
	nullHash = 0xb5ad4eceda1ce2a9
	// numericScale is the offset of the display scale in a binary numeric. Hash skips those two bytes, so that 1.5 and
	// 1.50 hash alike.
	numericScale = 6
)

// Hash is the identity of a row. That of a single integer is the integer itself.
func (id Identity) Hash(row pgcopy.Row) uint64 {
	var hash uint64
	for i, column := range id {
		part := uint64(nullHash)
		switch value := row.Field(column.position); {
		case value == nil:
		case column.family == pgcopy.Int8 || column.family.IsTime():
			part = uint64(pgcopy.Integer(value))
		case column.family == pgcopy.Numeric:
			part = combine(xxh3.Hash(value[:numericScale]), xxh3.Hash(value[numericScale+2:]))
		default:
			part = xxh3.Hash(value)
		}
		if i > 0 {
			part = combine(hash, part)
		}
		hash = part
	}
	return hash
}

func combine(a, b uint64) uint64 {
	var both [16]byte
	binary.LittleEndian.PutUint64(both[:], a)
	binary.LittleEndian.PutUint64(both[8:], b)
	return xxh3.Hash(both[:])
}

// Fingerprint returns the two hashes by which a row is compared. Rows with the same group are versions of one another.
// If exact is the same too, they are equal.
type Fingerprint func(pgcopy.Row) (group, exact uint64)

// Whole is a Fingerprint that compares whole rows, and takes rows with the same identity for versions of one another.
// If the identity has no columns, no row is a version of another.
func (id Identity) Whole(row pgcopy.Row) (group, exact uint64) {
	if len(id) == 0 {
		hash := xxh3.Hash128(row)
		return hash.Hi, hash.Lo
	}
	return id.Hash(row), xxh3.Hash(row)
}

// Alone is a Fingerprint that compares only the identity, and ignores the other columns.
func (id Identity) Alone(row pgcopy.Row) (group, exact uint64) { return id.Hash(row), 0 }

// Counted returns a Fingerprint for an identity of one column that many rows may share, such as a date. columns is how
// many columns the rows have. The upper 32 bits of exact are a hash of the first other column, which is often an id, so
// that a changed row is most likely paired with its own old version.
func (id Identity) Counted(columns int) Fingerprint {
	hint := 0
	if id[0].position == 0 && columns > 1 {
		hint = 1
	}
	return func(row pgcopy.Row) (group, exact uint64) {
		return id.Hash(row), xxh3.Hash(row.Field(hint))<<32 | xxh3.Hash(row)>>32
	}
}

// Scatter hashes a group, so that different sets of groups have different sums. Without it, the ids 1 and 4 would have
// the same sum as 2 and 3.
func Scatter(group uint64) uint64 { return combine(group, 0) }
