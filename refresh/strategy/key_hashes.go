package strategy

import (
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/rows"
)

// mostKeyHashes keeps a keyHashes within a megabyte.
const mostKeyHashes = 100_000

// keyHashes can usually show that no two rows share a primary key, which spares the warehouse a search for them.
type keyHashes struct {
	// identity is nil if the hashes can show nothing.
	identity match.Identity
	hashes   []uint64
}

func newKeyHashes(columns []drivers.Column, primaryKey []string) *keyHashes {
	var positions []int
	for _, name := range primaryKey {
		at := slices.Index(rows.Names(columns), name)
		// In other types, equal values may have different bytes, as 'a' and 'A' have in citext.
		if at < 0 || !columns[at].Type.IsInteger() && columns[at].Type != pgcopy.UUID && columns[at].Type != pgcopy.Text {
			return &keyHashes{}
		}
		positions = append(positions, at)
	}
	return &keyHashes{identity: match.NewIdentity(columns, positions)}
}

func (k *keyHashes) add(buf *pgcopy.Buffer) error {
	if k.identity == nil || len(k.hashes)+buf.Len() > mostKeyHashes {
		*k = keyHashes{}
		return nil
	}
	for i := range buf.Len() {
		k.hashes = append(k.hashes, k.identity.Hash(buf.Row(i)))
	}
	return nil
}

// allDiffer reports whether it is certain that every row has a primary key of its own.
func (k *keyHashes) allDiffer() bool {
	sorted := slices.Sorted(slices.Values(k.hashes))
	return k.identity != nil && len(slices.Compact(sorted)) == len(k.hashes)
}
