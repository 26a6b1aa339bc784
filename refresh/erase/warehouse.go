package erase

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/kept"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
)

const withdrawn = "(removed, since it may have quoted a row that was erased)"

// Counts are the rows that were erased from each place.
type Counts struct {
	Table int64 `json:"table_rows"`
	// Kept are the rows that were kept for a revert, a replay or a delivery.
	Kept    int64 `json:"kept_rows"`
	Rejects int64 `json:"reject_rows"`
}

// SearchWarehouse notes the primary keys of the rows that match in the table, the kept rows and the rejects.
func (s *Search) SearchWarehouse(ctx context.Context) (err error) {
	if err := s.searchTable(ctx); err != nil {
		return err
	}
	s.keysInTable = maps.Clone(s.keys)
	if s.sets, err = kept.List(ctx, s.conn, s.Dataset.Name); err != nil {
		return err
	}
	for _, set := range s.sets {
		if err := s.searchSet(ctx, set); err != nil {
			return err
		}
	}
	return s.searchRejects(ctx)
}

func phaseOf(set kept.Stored) phase {
	if set.IsInput() {
		return inInput
	}
	return inTable
}

func (s *Search) searchSet(ctx context.Context, set kept.Stored) error {
	f, err := s.finderFor(ctx, set.Columns, phaseOf(set))
	if err != nil || f.matches == nil {
		return err
	}
	return set.Read(ctx, s.conn, func(result rows.Result) error {
		return f.over(result.Rows).Each(func(row pgcopy.Row) error {
			if !f.matches(row) {
				return nil
			}
			s.inputMatched = s.inputMatched || set.IsInput()
			if f.keyOf == nil {
				return nil
			}
			return s.note(f.keyOf(row))
		})
	})
}

func (s *Search) searchTable(ctx context.Context) error {
	columns := s.tableKey()
	if columns == nil {
		return nil
	}
	conditions, err := s.tableConditions(ctx)
	if err != nil {
		return err
	}
	f, err := s.keyFinder(ctx, columns, inTable)
	if err != nil {
		return err
	}
	return s.Table.ReadMatching(ctx, s.Scope, conditions, columns).Each(func(row pgcopy.Row) error { return s.note(f.keyOf(row)) })
}

// tableKey returns the table's columns that hold the primary key, or nil if it lacks one.
func (s *Search) tableKey() (key []drivers.Column) {
	for _, c := range s.primaryKey {
		columns := s.tableColumns(c)
		if len(columns) == 0 {
			return nil
		}
		key = append(key, s.preferKey(columns))
	}
	return key
}

// preferKey chooses one of the table's columns that hold the same source column: the one that is in the table's primary
// key, or else the first.
func (s *Search) preferKey(columns []drivers.Column) drivers.Column {
	at := slices.IndexFunc(columns, func(c drivers.Column) bool { return slices.Contains(s.Table.PrimaryKey().Columns, c.Name) })
	return columns[max(at, 0)]
}

// tableConditions returns the search's conditions in terms of the table's columns.
func (s *Search) tableConditions(ctx context.Context) (conditions []table.AnyOf, err error) {
	conditions = make([]table.AnyOf, len(s.wanted))
	for i, w := range s.wanted {
		if conditions[i], err = s.anyOf(ctx, w); err != nil {
			return nil, err
		}
	}
	return conditions, nil
}

// anyOf returns the condition that a row of the table has the wanted value, in any spelling and under any of the
// column's names.
func (s *Search) anyOf(ctx context.Context, w wanted) (condition table.AnyOf, err error) {
	for _, column := range s.tableColumns(w.column) {
		texts, _, err := s.validTexts(ctx, w.texts, column.Type)
		if err != nil {
			return nil, err
		}
		for _, text := range texts {
			condition = append(condition, table.Constant{Name: column.Name, Value: drivers.TextValue(text)})
		}
	}
	return condition, nil
}

// Erase removes the rows that have been found, and the errors that may quote them. It records that it ran.
func (s *Search) Erase(ctx context.Context) (counts Counts, err error) {
	if counts.Table, err = s.eraseFromTable(ctx); err != nil {
		return counts, err
	}
	s.foundInTable = counts.Table > 0 || len(s.keys) > 0
	foundAny := s.foundInTable || s.inputMatched
	// If the rows from before the transform do not show their primary keys, the person's rows among them cannot be
	// picked out. All of them are then discarded.
	dropsInput := foundAny && !s.relatesInput
	if counts.Kept, err = s.eraseKept(ctx, dropsInput); err != nil {
		return counts, err
	}
	if counts.Rejects, err = s.eraseRejects(ctx, dropsInput); err != nil {
		return counts, err
	}

	var columns, quoted []string
	for _, w := range s.wanted {
		columns, quoted = append(columns, w.name), append(quoted, w.respelled)
		quoted = append(quoted, w.texts...)
	}
	// An error may quote one of the person's rows without the value that was searched for.
	if foundAny || counts.Kept > 0 {
		quoted = ledger.EveryError
	}
	statements := &pgx.Batch{}
	ledger.QueueErrorRemoval(statements, s.Dataset.Name, quoted, withdrawn)
	statements.Queue(`insert into rowmill.erasure (dataset, columns, table_rows, kept_rows, reject_rows) values ($1, $2, $3, $4, $5)`,
		s.Dataset.Name, columns, counts.Table, counts.Kept, counts.Rejects)
	return counts, s.conn.SendBatch(ctx, statements).Close()
}

func (s *Search) eraseFromTable(ctx context.Context) (int64, error) {
	if !s.Table.Exists() {
		return 0, nil
	}
	conditions, err := s.tableConditions(ctx)
	if err != nil {
		return 0, err
	}
	matching, err := s.Table.EraseMatching(ctx, s.Scope, conditions)
	if err != nil || len(s.keys) == 0 || s.tableKey() == nil {
		return matching, err
	}
	keys, err := s.keysThatFit(ctx, s.tableKey())
	if err != nil || len(keys) == 0 {
		return matching, err
	}
	versions, err := s.Table.EraseKeys(ctx, s.Scope, s.tableKey(), keys)
	return matching + versions, err
}

// keysThatFit returns the primary keys that are valid values for the table's columns. A key from a reject or from the
// source may not be.
func (s *Search) keysThatFit(ctx context.Context, columns []drivers.Column) (keys [][]string, err error) {
	for id, key := range s.keys {
		fits := true
		for i := 0; fits && s.keysInTable[id] == nil && i < len(key); i++ {
			if _, fits, err = table.Respell(ctx, s.conn, key[i], columns[i].Type); err != nil {
				return nil, err
			}
		}
		if fits {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (s *Search) eraseKept(ctx context.Context, dropsInput bool) (erased int64, err error) {
	for _, set := range s.sets {
		f, err := s.finderFor(ctx, set.Columns, phaseOf(set))
		if err != nil {
			return 0, err
		}
		// These rows have not been through the transform, which could compute the value or the primary key from any of
		// their columns.
		if set.IsInput() && set.Rows > 0 && (dropsInput || s.isComputed()) {
			if set.Held {
				return 0, fmt.Errorf("batch %d is held, and only its transform could tell which of its rows match; replay or revert it first", set.Batch)
			}
			if err := kept.Discard(ctx, s.conn, set.Batch, set.Purpose); err != nil {
				return 0, err
			}
			continue
		}
		count, err := s.eraseFromSet(ctx, set, f)
		if err != nil {
			return 0, err
		}
		erased += count
	}
	return erased, nil
}

// isComputed reports whether a condition is on a column that the source lacks.
func (s *Search) isComputed() bool {
	return slices.ContainsFunc(s.wanted, func(w wanted) bool { return w.source == "" })
}

func (s *Search) eraseFromSet(ctx context.Context, set kept.Stored, f finder) (found int64, err error) {
	keeping := func(result rows.Result, toGo bool) rows.Stream {
		return f.over(result.Rows).Filter(func(buf *pgcopy.Buffer, i int) (bool, error) { return s.isToGo(f, buf.Row(i)) == toGo, nil })
	}
	err = set.Read(ctx, s.conn, func(result rows.Result) error { return keeping(result, true).Count(&found).Drain() })
	if err != nil || found == 0 {
		return 0, err
	}
	return found, set.Rewrite(ctx, s.conn, func(result rows.Result) (rows.Result, error) { return result.With(keeping(result, false)), nil })
}

// RemoveErrors is for a dataset that cannot be searched. It removes the errors that quote a value,
// or all of them if the dataset has never loaded, since nothing then tells which rows they show.
func RemoveErrors(ctx context.Context, conn *pgx.Conn, target Target, conditions []Condition) error {
	var quoted []string
	for _, condition := range conditions {
		quoted = append(quoted, condition.Value)
	}
	if target.Source.Columns == nil {
		quoted = ledger.EveryError
	}
	statements := &pgx.Batch{}
	ledger.QueueErrorRemoval(statements, target.Dataset.Name, quoted, withdrawn)
	return conn.SendBatch(ctx, statements).Close()
}
