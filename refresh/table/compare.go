package table

import (
	"context"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/drivers/pgstream"
	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/rows"
)

// These are the sizes in bytes of the ctid and the tableoid that Compare reads after a row's own columns. Each includes
// the four bytes of the field's length.
const (
	tupleField     = 4 + 6
	partitionField = 4 + 4
)

// Compare finds how the rows in a scope differ from a result, in the result's columns. It reads both at the same time,
// so the result must not use the connection.
func (t *Table) Compare(ctx context.Context, scope Scope, result rows.Result, fingerprint match.Fingerprint) (diff *match.Diff, err error) {
	err = t.searching(ctx, scope, func() error {
		diff, err = t.compare(ctx, scope, result, fingerprint)
		return err
	})
	if err != nil && diff != nil {
		diff.Close()
		return nil, err
	}
	return diff, err
}

func (t *Table) compare(ctx context.Context, scope Scope, result rows.Result, fingerprint match.Fingerprint) (*match.Diff, error) {
	table := match.TableRows{Next: rows.None}
	if t.Exists() {
		s := t.statement()
		query, tail := t.selectWithCTID(s, scope, result.Columns)
		stream, err := pgstream.Query(ctx, t.conn.PgConn(), query, s.params, nil)
		if err != nil {
			return nil, err
		}
		defer stream.Close()
		table = match.TableRows{Next: stream.Next, Split: func(row pgcopy.Row) (pgcopy.Row, match.CTID) {
			return splitCTID(row, len(result.Columns), tail)
		}}
	}
	return match.Compare(ctx, result.Rows, table, fingerprint)
}

// selectWithCTID returns a query for the rows in a scope, which has the columns of ctidColumns last. size is how many
// bytes those add to each row.
func (t *Table) selectWithCTID(s *statement, scope Scope, columns []drivers.Column) (query string, size int) {
	ctid, size := t.ctidColumns()
	return "select " + t.selection(columns) + ", " + ctid + t.from(s, scope), size
}

// Matching returns the rows in the scope that have the same values as a staged row, in all of the stage's columns.
func (t *Table) Matching(ctx context.Context, scope Scope, stage *Stage) CTIDs {
	return func(visit func(match.CTID) error) error {
		if stage.Rows == 0 || !t.Has(stage.Columns) {
			return nil
		}
		s := t.statement()
		ctid, tail := t.ctidColumns()
		query := "select " + ctid + " from " + t.Name.SQL() + " t where exists (select from " + stage.SQL + " s where " + t.joinWithin(s, scope, rows.Names(stage.Columns)) + ")"
		return t.joiningAnyColumns(ctx, scope.Constants, stage, func() error { return decodeCTIDs(s.stream(ctx, query), tail)(visit) })
	}
}

// Lacking yields the staged rows for which the scope has no row with the same values in these columns.
func (t *Table) Lacking(ctx context.Context, scope Scope, stage *Stage, columns []string) rows.Stream {
	if stage.Rows == 0 {
		return rows.Empty
	}
	s := t.statement()
	query := "select * from " + stage.SQL + " s where not exists (select from " + t.Name.SQL() + " t where " + t.joinWithin(s, scope, columns) + ")"
	return func(yield func(*pgcopy.Buffer) error) error {
		return t.joiningAnyColumns(ctx, scope.Constants, stage, func() error { return s.stream(ctx, query)(yield) })
	}
}

// decodeCTIDs decodes rows that have just the columns of ctidColumns. size is as that returned it.
func decodeCTIDs(stream rows.Stream, size int) CTIDs {
	return func(visit func(match.CTID) error) error {
		return stream.Each(func(row pgcopy.Row) error {
			_, ctid := splitCTID(row, 0, size)
			return visit(ctid)
		})
	}
}

// ctidColumns returns the select list that locates a row of t: its ctid and, if the table has partitions or children,
// its tableoid. size is how many bytes those add to the row.
func (t *Table) ctidColumns() (list string, size int) {
	if t.Inherited {
		return "t.tableoid, t.ctid", partitionField + tupleField
	}
	return "t.ctid", tupleField
}

func splitCTID(row pgcopy.Row, columns, tail int) (pgcopy.Row, match.CTID) {
	own := len(row) - tail
	ctid := match.CTID{Tuple: uint64(pgcopy.Integer(row[len(row)-8:])) & (1<<48 - 1)}
	if tail > tupleField {
		ctid.Partition = uint32(pgcopy.Integer(row[own+4 : own+partitionField]))
	}
	row[0], row[1] = byte(columns>>8), byte(columns)
	return row[:own], ctid
}
