// Package erase removes every trace of some rows from a dataset's table, kept rows, rejects and recorded errors. It is
// meant for a request to delete a person's data.
//
// A [Search] works in two passes. SearchWarehouse and SearchSource collect the primary keys of the rows that match.
// Erase then removes each row that matches or has one of those keys. For example, a search for email = a@example.com
// finds customer 7, and so also removes a kept version of customer 7 that had another address. [Search.Gap] then says
// whether any rows could have been missed.
//
// Values are compared by their canonical text, in which equal values are spelled alike: 1.50 becomes 1.5. A type is
// plain if it has such a text. Values of other types, such as citext, are compared by the warehouse.
package erase

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/kept"
	"github.com/rowmill/rowmill/refresh/privacy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// mostKeys is the most primary keys that a Search collects. It bounds the memory that is used.
const mostKeys = 1_000_000

// Condition is a column, under its name at the source or in the warehouse, and the value that it must have.
type Condition struct{ Column, Value string }

// Target is what the warehouse has of a dataset.
type Target struct {
	Dataset *spec.Dataset
	Table   *table.Table
	// Scope is the dataset's rows in the table.
	Scope table.Scope
	// Source is the source's shape as it was last read, with the primary key that the dataset went by.
	Source drivers.Shape
	Record privacy.Record
}

// Search finds the rows of one dataset that meet all of some conditions.
type Search struct {
	Target
	conn   *pgx.Conn
	wanted []wanted
	// primaryKey may have no columns.
	primaryKey []column
	// opaqueKey is set instead of primaryKey if a column of the key has a type that is not plain. A row's other
	// versions cannot then be found by their key.
	opaqueKey []column
	// relatesInput says that a row from before the transform shows the primary key that it gets in the table. It is
	// false if the transform computes the primary key.
	relatesInput bool

	// keys has the values, as text, of each primary key that has been found. keysInTable are those that were found in
	// the table itself.
	keys, keysInTable map[string][]string
	sets              []kept.Stored
	rejects           []reject
	// inputMatched says that a reject matched, or a row that was fed to a transform.
	inputMatched bool
	// foundInTable says that a row of the table matched, or that a primary key was found.
	foundInTable bool
}

// NoColumnError means that a dataset has no column of the name in a Condition.
type NoColumnError struct{ Column string }

func (e *NoColumnError) Error() string { return fmt.Sprintf("it has no column %q", e.Column) }

// NewSearch prepares a search. Its methods run in a transaction.
func NewSearch(ctx context.Context, conn *pgx.Conn, target Target, conditions []Condition) (*Search, error) {
	s := &Search{Target: target, conn: conn, keys: map[string][]string{}, relatesInput: true}
	isTransformed := s.Dataset.Transform != "" && s.Table.Exists()
	for _, name := range s.Source.PrimaryKey {
		if slices.Contains(table.ConstantNames(s.Dataset.Constants), name) {
			continue
		}
		c, _ := s.findColumn(name)
		s.primaryKey = append(s.primaryKey, c)
		if c.source == "" || isTransformed && len(s.Record.Copies(c.source)) == 0 {
			s.relatesInput = false
		}
	}
	if err := s.setAsideOpaqueKey(ctx); err != nil {
		return nil, err
	}
	for _, condition := range conditions {
		w, err := s.want(ctx, condition)
		if err != nil {
			return nil, err
		}
		s.wanted = append(s.wanted, w)
	}
	return s, nil
}

func (s *Search) setAsideOpaqueKey(ctx context.Context) error {
	for _, c := range s.tableKey() {
		plain, err := s.isPlain(ctx, c.Type)
		if err != nil {
			return err
		}
		if !plain {
			s.opaqueKey, s.primaryKey = s.primaryKey, nil
			break
		}
	}
	return nil
}

func joined(key []string) string { return strings.Join(key, "\x00") }

// note remembers a primary key, if there is one.
func (s *Search) note(key []string) error {
	if key == nil {
		return nil
	}
	s.keys[joined(key)] = key
	if len(s.keys) > mostKeys {
		return fmt.Errorf("more than %d rows match, which is the limit; narrow the search with another --where", mostKeys)
	}
	return nil
}

// isToGo reports whether a row matches, or is a version of one that does.
func (s *Search) isToGo(f finder, row pgcopy.Row) bool {
	return f.matches != nil && f.matches(row) || f.keyOf != nil && len(s.keys) > 0 && s.keys[joined(f.keyOf(row))] != nil
}

// SearchSource collects the primary keys of the source's rows that match, and returns how many rows do. If those rows
// lack a column of the conditions, it counts the rows whose primary keys were found elsewhere. told is false if it can
// do neither.
func (s *Search) SearchSource(ctx context.Context, source rows.Result) (count int64, told bool, err error) {
	f, err := s.finderFor(ctx, source.Columns, atSource)
	if err != nil || f.matches == nil && f.keyOf == nil {
		return 0, source.Empty, err
	}
	err = f.over(source.Rows).Each(func(row pgcopy.Row) error {
		// A row that no longer has the value was anonymized at the source, so there is no harm in loading it again.
		if f.matches != nil && !f.matches(row) || !s.isToGo(f, row) {
			return nil
		}
		count++
		if f.keyOf == nil {
			return nil
		}
		return s.note(f.keyOf(row))
	})
	return count, true, err
}
