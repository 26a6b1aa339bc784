package table

import (
	"context"
	"slices"
)

// removedInRehearsal is the value of BatchColumn that marks a row which a rehearsal could not delete.
const removedInRehearsal = -1

// CoordinateRehearsal is Coordinate for a rehearsal: a transaction that writes only some of a round's tables, and is
// then rolled back. The unwritten tables may still refer to rows that are to be deleted, so such rows are only marked.
// Scope.Rehearsed leaves them out.
func CoordinateRehearsal(ctx context.Context, writers []*Writer, unwritten []*Table) (*Removals, error) {
	var idle []*Writer
	for _, t := range unwritten {
		idle = append(idle, &Writer{Table: t})
	}
	removals, err := Coordinate(ctx, slices.Concat(writers, idle))
	removals.rehearses = true
	for _, w := range idle {
		removals.written[w] = true
	}
	return removals, err
}

// Rehearsed returns the scope without the rows that a rehearsal has marked in place of deleting them.
func (s Scope) Rehearsed() Scope {
	s.ExceptBatch = removedInRehearsal
	return s
}

// markRemoved marks the rows that a from clause gives as t.
func (w *Writer) markRemoved(ctx context.Context, s *statement, from string) (int64, error) {
	return s.exec(ctx, "update "+w.Table.Name.SQL()+" set "+BatchColumn+" = "+s.bindInt(removedInRehearsal)+
		" where ctid = any(array(select t.ctid"+from+")) and (tableoid, ctid) in (select t.tableoid, t.ctid"+from+")")
}
