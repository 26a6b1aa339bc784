package erase

import (
	"context"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// finder tests the rows of one set of columns against a Search. It compares values as they would compare in the table.
type finder struct {
	// matches is nil if the rows lack a column of the conditions, and keyOf if they lack one of the primary key.
	matches func(pgcopy.Row) bool
	keyOf   func(pgcopy.Row) []string
	// lookups run once for each buffer. They ask the warehouse for the comparisons and conversions that matches and
	// keyOf need.
	lookups []func(*pgcopy.Buffer) error
}

// over returns the stream with the finder's lookups run before each buffer. Those use the connection, so the stream
// must not.
func (f finder) over(stream rows.Stream) rows.Stream {
	return func(yield func(*pgcopy.Buffer) error) error {
		return stream(func(buf *pgcopy.Buffer) error {
			for _, lookup := range f.lookups {
				if err := lookup(buf); err != nil {
					return err
				}
			}
			return yield(buf)
		})
	}
}

// lookUp adds a lookup that calls ask with each buffer's values in the column at. It returns a map that always has the
// answers for the current buffer, by value.
func lookUp[Answer any](f *finder, at int, ask func(values [][]byte) ([]Answer, error)) map[string]Answer {
	byValue := map[string]Answer{}
	f.lookups = append(f.lookups, func(buf *pgcopy.Buffer) error {
		var values [][]byte
		for i := range buf.Len() {
			if value := buf.Row(i).Field(at); value != nil {
				values = append(values, value)
			}
		}
		answers, err := ask(values)
		clear(byValue)
		for i, answer := range answers {
			byValue[string(values[i])] = answer
		}
		return err
	})
	return byValue
}

// finderFor returns the finder for rows that have these columns and are in this phase.
func (s *Search) finderFor(ctx context.Context, columns []drivers.Column, p phase) (finder, error) {
	f, err := s.keyFinder(ctx, columns, p)
	if err != nil {
		return f, err
	}
	// A row must pass one of the tests of each condition.
	var conditions [][]func(pgcopy.Row) bool
	for _, w := range s.wanted {
		var tests []func(pgcopy.Row) bool
		for _, at := range positionsOf(columns, w.namesAt(p)) {
			test, err := s.valueTest(ctx, &f, w, at, columns[at].Type)
			if err != nil {
				return f, err
			}
			tests = append(tests, func(row pgcopy.Row) bool { return row.Field(at) != nil && test(row.Field(at)) })
		}
		if len(tests) == 0 {
			return f, nil
		}
		conditions = append(conditions, tests)
	}
	f.matches = func(row pgcopy.Row) bool {
		for _, tests := range conditions {
			if !slices.ContainsFunc(tests, func(test func(pgcopy.Row) bool) bool { return test(row) }) {
				return false
			}
		}
		return true
	}
	return f, nil
}

// valueTest returns the test of whether a value at a position is a wanted one, in its own type or in the table's.
func (s *Search) valueTest(ctx context.Context, f *finder, w wanted, at int, t pgcopy.Type) (func([]byte) bool, error) {
	spell, err := s.speller(ctx, t)
	if err != nil {
		return nil, err
	}
	_, spelled, err := s.validTexts(ctx, w.texts, t)
	if err != nil {
		return nil, err
	}
	conversion := s.conversionOf(w.column, t)
	plain, err := s.isPlain(ctx, conversion.To)
	if err != nil {
		return nil, err
	}
	var equal map[string]bool
	if !plain || !spellsAlike(t, conversion.To) {
		given, _, err := s.validTexts(ctx, w.texts, conversion.To)
		if err != nil {
			return nil, err
		}
		equal = lookUp(f, at, func(values [][]byte) ([]bool, error) { return conversion.Equal(ctx, values, given) })
	}
	return func(value []byte) bool { return equal[string(value)] || slices.Contains(spelled, spell(value)) }, nil
}

// keyFinder returns a finder that has only keyOf.
func (s *Search) keyFinder(ctx context.Context, columns []drivers.Column, p phase) (f finder, err error) {
	if len(s.primaryKey) == 0 || p != inTable && !s.relatesInput {
		return finder{}, nil
	}
	var candidates [][]int
	spellers := map[int]func([]byte) string{}
	for _, c := range s.primaryKey {
		positions := positionsOf(columns, c.namesAt(p))
		if len(positions) == 0 {
			return finder{}, nil
		}
		candidates = append(candidates, positions)
		for _, at := range positions {
			if spellers[at], err = s.keySpeller(ctx, &f, at, s.conversionOf(c, columns[at].Type)); err != nil {
				return finder{}, err
			}
		}
	}
	f.keyOf = func(row pgcopy.Row) (texts []string) {
		for _, positions := range candidates {
			i := slices.IndexFunc(positions, func(at int) bool { return row.Field(at) != nil })
			if i < 0 {
				return nil
			}
			texts = append(texts, spellers[positions[i]](row.Field(positions[i])))
		}
		return texts
	}
	return f, nil
}

// keySpeller returns a function that gives the canonical text of a value in the column at, after conversion to the
// table's type. A value that cannot be converted keeps its own text.
func (s *Search) keySpeller(ctx context.Context, f *finder, at int, conversion table.Conversion) (func([]byte) string, error) {
	spellOwn, err := s.speller(ctx, conversion.From)
	if err != nil || spellsAlike(conversion.From, conversion.To) {
		return spellOwn, err
	}
	spellConverted, err := s.speller(ctx, conversion.To)
	converted := lookUp(f, at, func(values [][]byte) ([][]byte, error) { return conversion.Values(ctx, values) })
	return func(value []byte) string {
		if inTable := converted[string(value)]; inTable != nil {
			return spellConverted(inTable)
		}
		return spellOwn(value)
	}, err
}

// conversionOf returns the conversion from a type to the column's type in the table. For a hashed column it converts
// nothing.
func (s *Search) conversionOf(c column, from pgcopy.Type) table.Conversion {
	conversion := table.Conversion{Conn: s.conn, From: from, To: from}
	if inTable := s.tableColumns(c); len(inTable) > 0 && c.mask != spec.MaskHash && !c.wasHashed() {
		conversion.To = s.preferKey(inTable).Type
	}
	return conversion
}

// positionsOf returns the positions of those names that are among some columns.
func positionsOf(columns []drivers.Column, names []string) (positions []int) {
	for _, name := range names {
		if at, err := drivers.Find(columns, name); err == nil && !slices.Contains(positions, at) {
			positions = append(positions, at)
		}
	}
	return positions
}
