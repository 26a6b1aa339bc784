package table

import (
	"context"
	"fmt"
	"slices"

	"github.com/rowmill/rowmill/drivers"
)

// Cascade is a foreign key that passes a row's delete or update on to the rows which refer to it.
type Cascade struct {
	// Child is the table that has the foreign key, as SQL. Readable says that rowmill may select from it.
	Child    string
	Readable bool
	// Columns are the child's, and Referenced the columns that they refer to.
	Columns, Referenced []string
	// OnDelete and OnUpdate say what it passes on.
	OnDelete, OnUpdate bool
}

// DatasetsReachedSQL selects the datasets whose tables a cascade may have changed. $1 has the SQL names of the tables
// that the cascade is known to have reached. The query follows their foreign keys further.
const DatasetsReachedSQL = `with recursive reached (relation) as (
		select oid from pg_class where relhastriggers and oid::regclass::text = any ($1)
		union select conrelid from reached join pg_constraint on confrelid = relation and (confdeltype in ('c', 'n', 'd') or confupdtype in ('c', 'n', 'd'))
	)
	select s.dataset from rowmill.dataset_state s join rowmill.managed_table m on m.id = s.table_id where m.relation::oid in (table reached)`

// CascadeError means that a delete was refused because a foreign key would have passed it on to Child. See
// Writer.SparesChildren.
type CascadeError struct {
	Table Name
	Child string
}

func (e *CascadeError) Error() string {
	return fmt.Sprintf("deleting rows of %s would delete or change any rows of %s that refer to them", e.Table, e.Child)
}

// noteCascade must be called before a delete. from is the FROM and WHERE that select the rows to delete, under the
// alias t. If a foreign key would pass the delete on to other rows, it records that in CascadedTo, or fails if
// SparesChildren is set.
func (w *Writer) noteCascade(ctx context.Context, s *statement, from string) error {
	for _, cascade := range w.Table.Cascades {
		if !cascade.OnDelete || slices.Contains(w.CascadedTo, cascade.Child) && !w.SparesChildren {
			continue
		}
		if err := lockParents(ctx, s, "select"+from); err != nil {
			return err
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

// noteUpdateCascade must be called before an update. from joins the table's rows t to the staged rows s, and ends in a
// WHERE condition. assigned are the columns that will be set. If a foreign key would pass the update on to other rows,
// it records that in UpdateCascadedTo.
func (w *Writer) noteUpdateCascade(ctx context.Context, s *statement, from string, stage *Stage, assigned []string) error {
	for _, cascade := range w.Table.Cascades {
		referenced := slices.DeleteFunc(slices.Clone(stage.Columns), func(c drivers.Column) bool {
			return !slices.Contains(assigned, c.Name) || !slices.Contains(cascade.Referenced, c.Name)
		})
		if !cascade.OnUpdate || len(referenced) == 0 || slices.Contains(w.UpdateCascadedTo, cascade.Child) {
			continue
		}
		query := "select" + from + " and " + differIn(referenced)
		if err := lockParents(ctx, s, query); err != nil {
			return err
		}
		if cascade.Readable {
			query += " and exists (select from " + cascade.Child + " c where " + cascade.refers() + ")"
		}
		found, err := s.exec(ctx, query+" limit 1")
		if err != nil {
			return err
		}
		if found > 0 {
			w.UpdateCascadedTo = append(w.UpdateCascadedTo, cascade.Child)
		}
	}
	return nil
}

// lockParents locks the rows t of a query. Otherwise another transaction could add a row that refers to one of them,
// which the check would not see but the cascade would reach.
func lockParents(ctx context.Context, s *statement, query string) error {
	_, err := s.count(ctx, " from ("+query+" for update of t) locked")
	return err
}

// refers is the condition under which the child's row c refers to the row t.
func (c Cascade) refers() string {
	return "(" + list("c.", c.Columns) + ") = (" + list("t.", c.Referenced) + ")"
}

// reaches reports whether other rows may refer to those that a from clause gives as t.
func (c Cascade) reaches(ctx context.Context, s *statement, from string) (bool, error) {
	query := "select" + from
	if c.Readable {
		query = "with gone as (select t.tableoid as _rowmill_table, t.ctid as _rowmill_place, " + list("t.", c.Referenced) + from + ") " +
			"select from gone t join " + c.Child + " c on " + c.refers() + " " +
			"where not exists (select from gone g where g._rowmill_table = c.tableoid and g._rowmill_place = c.ctid)"
	}
	found, err := s.exec(ctx, query+" limit 1")
	return found > 0, err
}
