package cursor

import (
	"errors"
	"fmt"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/spill"
)

// ErrIdentityLost means that the primary key changed, and the table cannot tell which rows were read.
var ErrIdentityLost = errors.New("its primary key changed, and its table does not show which rows were read")

// prepare sets the filter up for rows with these columns. It rebuilds the fingerprints if they
// identify rows by other columns, or a user has set the cursor. It is called with the described
// columns, if there are any, and again with those of the result.
func (r *reader) prepare(columns []drivers.Column) error {
	s, err := newScheme(r.options, columns)
	if err != nil {
		return err
	}
	key, found := r.options.Key, columns[s.keyAt].Type
	if match.Family(found) != match.Family(key.Type) {
		return drivers.Retryable(fmt.Errorf("the key %q was described as %s, but came as %s", key.Name, key.Type, found))
	}

	p, name := &r.position, s.name(columns)
	if p.Moved || p.Identity != "" && p.Identity != name {
		if err := r.rebuild(s, columns); err != nil {
			return err
		}
		r.formerColumns = columns
	}
	s = s.comparableWith(r.options, r.formerColumns)
	p.Identity = name
	p.Hashed = s.hashed
	p.Moved = false

	r.filter.scheme = s
	r.filter.mayRepeat = r.options.Traits.Unfiltered && s.kind == byIdentity
	r.highest.frozen = p.Overlap || r.repairing
	return nil
}

// rebuild replaces the stored fingerprints with those of the warehouse table's rows.
func (r *reader) rebuild(s scheme, columns []drivers.Column) error {
	stored := r.ledger.startOver()
	defer stored.Close()
	if r.options.Updates {
		return nil // An upsert can load a row again without harm.
	}
	p := &r.position
	if tableRows := r.options.Recall(columns, p.Floor); tableRows != nil {
		p.Overlap = p.Overlap || p.Moved && !r.options.Key.IsOwnRank()
		return tableRows.Each(func(row pgcopy.Row) error {
			group, exact := s.fingerprint(row)
			r.ledger.loaded.Append(spill.Record{Group: group, Exact: exact, Ref: r.highest.rankOf(row.Field(s.keyAt))})
			return nil
		})
	}
	if !p.Moved {
		return ErrIdentityLost
	}

	// Nothing shows which rows were read. The user asked only for the rows after the new cursor, so those with a NULL
	// key must not be loaded again. Keep their fingerprints if those still compare, and otherwise skip them all.
	if p.Identity != s.name(columns) {
		r.filter.skipNulls = true
		return nil
	}
	return stored.Each(func(fingerprint spill.Record) error {
		if fingerprint.Ref == nullRank {
			r.ledger.loaded.Append(fingerprint)
		}
		return nil
	})
}
