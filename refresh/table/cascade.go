package table

import (
	"context"
	"fmt"
	"slices"
)

// Cascade is a foreign key that passes a delete on to the rows which refer to the deleted one.
type Cascade struct {
	// Child is the table that has the foreign key, as SQL. Readable says that rowmill may select from it.
	Child    string
	Readable bool
	// Columns are the child's, and Referenced the columns that they refer to.
	Columns, Referenced []string
}

// DatasetsReachedSQL selects the datasets that may have lost rows to a delete which foreign keys passed on to some tables. $1 names those, as SQL.
const DatasetsReachedSQL = `with recursive reached (relation) as (
		select oid from pg_class where relhastriggers and oid::regclass::text = any ($1)
		union select conrelid from reached join pg_constraint on confrelid = relation and confdeltype in ('c', 'n', 'd')
	)
	select s.dataset from rowmill.dataset_state s join rowmill.managed_table m on m.id = s.table_id where m.relation::oid in (table reached)`

// CascadeError is the refusal of a delete that would have been passed on.
type CascadeError struct {
	Table Name
	Child string
}

func (e *CascadeError) Error() string {
	return fmt.Sprintf("deleting rows of %s would delete or change any rows of %s that refer to them", e.Table, e.Child)
}

// noteCascade comes before the rows that a from clause gives as t are deleted. If that reaches other rows, it refuses or records it.
func (w *Writer) noteCascade(ctx context.Context, s *statement, from string) error {
	for _, cascade := range w.Table.Cascades {
		if slices.Contains(w.CascadedTo, cascade.Child) && !w.SparesChildren {
			continue
		}
		reaches, err := cascade.reaches(ctx, s, from)
		switch {
		case err != nil:
			return err
		case reaches && w.SparesChildren:
			return &CascadeError{w.Table.Name, cascade.Child}
		case reaches:
			w.CascadedTo = append(w.CascadedTo, cascade.Child)
		}
	}
	return nil
}

// reaches reports whether other rows may refer to those that a from clause gives as t.
func (c Cascade) reaches(ctx context.Context, s *statement, from string) (bool, error) {
	query := "select" + from
	if c.Readable {
		query = "with gone as (select t.tableoid as _rowmill_table, t.ctid as _rowmill_place, " + list("t.", c.Referenced) + from + ") " +
			"select from gone t join " + c.Child + " c on (" + list("c.", c.Columns) + ") = (" + list("t.", c.Referenced) + ") " +
			"where not exists (select from gone g where g._rowmill_table = c.tableoid and g._rowmill_place = c.ctid)"
	}
	found, err := s.exec(ctx, query+" limit 1")
	return found > 0, err
}
