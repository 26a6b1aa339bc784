package cursor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/match"
)

// fingerprintKind says what a fingerprint is made of. The values are stored, in Position.Identity.
type fingerprintKind string

const (
	// byIdentity fingerprints have only a group, made of the key and the primary key.
	byIdentity fingerprintKind = "identity"
	// byCount is for rows with no primary key. The group is the key alone, so the rows of each key are counted. If
	// there are more than before, the exact hash tells which are the new ones.
	byCount fingerprintKind = "counted"
	// byContent is for upserts. The group is the primary key, and the exact hash tells whether the row has changed.
	byContent fingerprintKind = "whole"
)

// scheme is how fingerprints are made from rows that have certain columns.
type scheme struct {
	kind fingerprintKind
	// keyAt is the position of the key, and identity are those of the columns that identify a row.
	keyAt    int
	identity []int
	// fingerprint makes the fingerprints that this refresh stores. hashed are the columns that they hash, which become
	// Position.Hashed.
	fingerprint match.Fingerprint
	hashed      []drivers.Column
	// former is set when an upsert's columns have just changed. It hashes a row as if it still had the old columns, so
	// that it can be compared with the stored fingerprints. This refresh then replaces all of those.
	former match.Fingerprint
}

func newScheme(options *Options, columns []drivers.Column) (scheme, error) {
	primaryKey, err := options.PrimaryKey(columns)
	if err != nil {
		return scheme{}, err
	}
	keyAt, err := drivers.Find(columns, options.Key.Name)
	if err != nil {
		return scheme{}, fmt.Errorf("key: %w", err)
	}
	s := scheme{keyAt: keyAt, identity: primaryKey, hashed: columns}
	if !options.Updates || len(primaryKey) == 0 {
		others := slices.DeleteFunc(slices.Clone(primaryKey), func(at int) bool { return at == keyAt })
		s.identity = append([]int{keyAt}, others...)
	}
	identity := match.NewIdentity(columns, s.identity)
	switch {
	case options.Updates:
		s.kind, s.fingerprint = byContent, identity.Whole
	case len(primaryKey) > 0:
		s.kind, s.fingerprint = byIdentity, identity.Alone
		s.hashed = nil
	default:
		s.kind, s.fingerprint = byCount, identity.Counted(len(columns))
	}
	return s, nil
}

// name is the scheme's Position.Identity, such as `identity "id" bigint`.
func (s scheme) name(columns []drivers.Column) string {
	name := string(s.kind)
	for _, at := range s.identity {
		name += fmt.Sprintf(" %q %s", strings.ToLower(columns[at].Name), match.Family(columns[at].Type))
	}
	return name
}

// comparableWith adapts the scheme to fingerprints that were stored when the rows had other
// columns. It hashes each row as it would have been then, so that it is not taken for a new one.
func (s scheme) comparableWith(options *Options, formerColumns []drivers.Column) scheme {
	columns := s.hashed
	reshape := reshaper(columns, formerColumns)
	if reshape == nil {
		return s
	}
	former, err := newScheme(options, formerColumns)
	if err != nil {
		return s // The former columns lack the present key or primary key, so nothing compares.
	}
	var added []int
	for at, column := range columns {
		if _, err := drivers.Find(formerColumns, column.Name); err != nil {
			added = append(added, at)
		}
	}
	present, updates := s.fingerprint, options.Updates
	asBefore := func(row pgcopy.Row) (group, exact uint64) {
		group, exact = present(row)
		// To an upsert, a value in a new column is a change.
		if updates && slices.ContainsFunc(added, func(at int) bool { return row.Field(at) != nil }) {
			return group, exact
		}
		_, exact = former.fingerprint(reshape(row))
		return group, exact
	}
	if updates {
		s.former = asBefore
		return s
	}
	// The strategies that only add rows use the exact hash just to tell rows apart, so they go on hashing the former
	// columns.
	s.fingerprint = asBefore
	s.hashed = formerColumns
	return s
}

// reshaper turns rows of the present columns into rows of the former ones. It is nil
// if the columns are the same, or if a former column is gone.
func reshaper(present, former []drivers.Column) func(pgcopy.Row) pgcopy.Row {
	positions := make([]int, len(former))
	changed := len(present) != len(former)
	for i, column := range former {
		at, err := drivers.Find(present, column.Name)
		if err != nil {
			return nil
		}
		positions[i] = at
		changed = changed || at != i || present[at].Type != column.Type
	}
	if !changed || len(former) == 0 {
		return nil
	}
	var buf pgcopy.Buffer
	return func(row pgcopy.Row) pgcopy.Row {
		buf.Reset()
		buf.StartRow(len(former))
		for i, at := range positions {
			value := row.Field(at)
			switch {
			case value == nil:
				buf.Null()
			case !former[i].Type.IsInteger() || !present[at].Type.IsInteger():
				buf.Raw(value)
			case former[i].Type == pgcopy.Int2:
				buf.Int2(int16(pgcopy.Integer(value)))
			case former[i].Type == pgcopy.Int4:
				buf.Int4(int32(pgcopy.Integer(value)))
			default:
				buf.Int8(pgcopy.Integer(value))
			}
		}
		return buf.Data
	}
}
