package table

import (
	"context"
	"slices"
)

// removedInRehearsal stands in BatchColumn of a row that a rehearsal could not delete.
const removedInRehearsal = -1

// CoordinateRehearsal is Coordinate for a transaction that is rolled back, and in which only some of a commit's tables are written.
// The others' rows may still refer to those that go, so a delete that would wait for them only marks its rows. Rehearsed leaves those out.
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
