package table

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// The methods in this file serve masking and erasure. They change or delete rows outside any batch, and keep no copy of
// them. They must be called in a transaction.

// Overwrite replaces the values of some columns in a scope with what edit makes of them. edit is given those columns,
// followed by two that locate the row, which it must pass on unchanged.
func (t *Table) Overwrite(ctx context.Context, scratch *rows.Scratch, scope Scope, columns []drivers.Column, edit func(rows.Result) (rows.Result, error)) error {
	s := t.statement()
	query := "select " + t.selection(columns) + ", t.tableoid, t.ctid" + t.from(s, scope) + " and num_nonnulls(" + list("t.", rows.Names(columns)) + ") > 0"
	place := []drivers.Column{{Name: "_rowmill_table", Type: "oid"}, {Name: "_rowmill_place", Type: "tid"}}
	edited, err := edit(rows.Result{Columns: slices.Concat(columns, place), Rows: s.stream(ctx, query)})
	if err != nil {
		return err
	}
	buffered, err := scratch.Buffered(edited.Rows)
	if err != nil {
		return err
	}
	stage, err := t.Stage(ctx, edited.With(buffered.Stream))
	if err != nil || stage.Rows == 0 {
		return err
	}
	values := strings.TrimPrefix(assignments(rows.Names(columns)), ", ")
	changed, err := t.statement().exec(ctx, "update "+t.Name.SQL()+" t set "+values+" from "+stage.SQL+" s where t.tableoid = s._rowmill_table and t.ctid = s._rowmill_place")
	if err == nil && changed != stage.Rows {
		return ErrChanged
	}
	return err
}

// Clear sets some columns to NULL in a scope.
func (t *Table) Clear(ctx context.Context, scope Scope, names []string) error {
	s := t.statement()
	_, err := s.exec(ctx, "update "+t.Name.SQL()+" t set "+each(names, ", ", func(name string) string { return quote(name) + " = null" })+
		" where "+t.where(s, scope)+" and num_nonnulls("+list("t.", names)+") > 0")
	return err
}

// AnyOf is a condition that a row meets if it has at least one of these values. No row meets an empty AnyOf.
type AnyOf []Constant

func (t *Table) fromMatching(s *statement, scope Scope, conditions []AnyOf) string {
	return t.from(s, scope) + each(conditions, "", func(values AnyOf) string {
		return " and (false" + each(values, "", func(c Constant) string {
			have, _ := t.Column(c.Name)
			return " or t." + quote(c.Name) + equals(have.Type) + s.bind(c.Value.Text)
		}) + ")"
	})
}

// ReadMatching is Read for the rows that meet all of some conditions.
func (t *Table) ReadMatching(ctx context.Context, scope Scope, conditions []AnyOf, columns []drivers.Column) rows.Stream {
	s := t.statement()
	return s.stream(ctx, "select "+t.selection(columns)+t.fromMatching(s, scope, conditions))
}

// EraseMatching deletes the rows in a scope that meet all of some conditions, and returns their number.
func (t *Table) EraseMatching(ctx context.Context, scope Scope, conditions []AnyOf) (int64, error) {
	s := t.statement()
	return s.exec(ctx, "delete"+t.fromMatching(s, scope, conditions))
}

// EraseKeys deletes the rows in a scope that have one of the keys, and returns their number. A key has a text for each of the columns.
// The keys go as parameters: a temporary table for each of many datasets would use up the locks of a transaction.
func (t *Table) EraseKeys(ctx context.Context, scope Scope, columns []drivers.Column, keys [][]string) (int64, error) {
	s := t.statement()
	var arrays []string
	for i := range columns {
		texts := make([]string, len(keys))
		for k, key := range keys {
			texts[k] = key[i]
		}
		array, err := t.conn.TypeMap().Encode(pgtype.TextArrayOID, pgtype.TextFormatCode, texts, nil)
		if err != nil {
			return 0, err
		}
		arrays = append(arrays, s.bind(string(array))+"::text[]")
	}
	given := "unnest(" + strings.Join(arrays, ", ") + ") s (" + list("", rows.Names(columns)) + ")"
	same := each(columns, " and ", func(c drivers.Column) string {
		have, _ := t.Column(c.Name)
		return "t." + quote(c.Name) + " = s." + quote(c.Name) + "::" + string(unbounded(have.Type))
	})
	return s.exec(ctx, "delete"+t.from(s, scope)+" and exists (select from "+given+" where "+same+")")
}
