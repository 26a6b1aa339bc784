package table

import (
	"context"
	"slices"
)

// Removals holds back deletes that must wait for other tables of the same transaction.
//
// Say that items has a foreign key to orders. A new order must be inserted before its items, but an old order can be
// deleted only after its items have been. So tables are written parents first, and a table's deletes run once its
// children have been written and have run their own.
type Removals struct {
	// unfinished are the writers that have yet to write, or to run their deletes.
	unfinished []*Writer
	written    map[*Writer]bool
	waiting    map[*Writer][]func() error
	// rehearses makes the deletes only mark their rows. See CoordinateRehearsal.
	rehearses bool
}

// Coordinate prepares the writers of one transaction, in which it must be called. It sets Postponed in each writer
// whose table another's refers to. The caller must write parents first, and call Removals.Written after each writer.
func Coordinate(ctx context.Context, writers []*Writer) (*Removals, error) {
	removals := &Removals{unfinished: slices.Clone(writers), written: map[*Writer]bool{}, waiting: map[*Writer][]func() error{}}
	related := false
	for _, parent := range writers {
		for _, child := range writers {
			if child.isChildOf(parent) {
				parent.Postponed, related = removals, true
			}
		}
	}
	if !related {
		return removals, nil
	}
	// No order of writing satisfies foreign keys that form a cycle, or lets a new parent take the unique value of one
	// whose delete is postponed. Deferring the constraints helps with both, if they are deferrable.
	return removals, writers[0].Table.DeferConstraints(ctx)
}

func (w *Writer) isChildOf(parent *Writer) bool {
	return w.Table.OID != parent.Table.OID && w.Table.RefersTo(parent.Table)
}

// Written notes that a writer has written its rows, and runs the deletes that need wait no longer.
func (r *Removals) Written(w *Writer) error {
	r.written[w] = true
	for len(r.unfinished) > 0 {
		next := slices.IndexFunc(r.unfinished, r.mayRemove)
		if next < 0 && slices.ContainsFunc(r.unfinished, func(w *Writer) bool { return !r.written[w] }) {
			return nil
		}
		if next < 0 {
			next = len(r.unfinished) - 1 // The foreign keys form a cycle.
		}
		r.unfinished[next].onlyMarks = r.rehearses
		for _, remove := range slices.Backward(r.waiting[r.unfinished[next]]) {
			if err := remove(); err != nil {
				return err
			}
		}
		r.unfinished = slices.Delete(r.unfinished, next, next+1)
	}
	return nil
}

func (r *Removals) mayRemove(parent *Writer) bool {
	return r.written[parent] && !slices.ContainsFunc(r.unfinished, func(w *Writer) bool { return w.isChildOf(parent) })
}

// InSafeOrder runs the deletes and the writes of one change in an order that constraints allow. Normally remove runs
// first, which frees the old rows' unique values. It runs after write if the table refers to itself, and later still if
// the Writer has Postponed.
func (w *Writer) InSafeOrder(remove, write func() error) error {
	if w.Postponed != nil {
		w.Postponed.waiting[w] = append(w.Postponed.waiting[w], remove)
		return write()
	}
	first, second := remove, write
	if w.Table.RefersTo(w.Table) {
		first, second = write, remove
	}
	if err := first(); err != nil {
		return err
	}
	return second()
}

// Nothing does nothing. It is the argument of InSafeOrder for a change that has no deletes, or no writes.
func Nothing() error { return nil }

// RefersTo reports whether the table has a foreign key to another.
func (t *Table) RefersTo(parent *Table) bool { return slices.Contains(t.Parents, parent.OID) }

// ParentsFirst orders items so that each one's table comes after the tables that it refers to.
func ParentsFirst[T any](items []T, tableOf func(T) *Table) []T {
	return NeededFirst(items, func(child, parent T) bool { return tableOf(child).RefersTo(tableOf(parent)) })
}

// NeededFirst orders items so that each comes after those that it needs. Items keep their order where no need decides.
func NeededFirst[T any](items []T, needs func(item, other T) bool) []T {
	ordered := make([]T, 0, len(items))
	visited := make([]bool, len(items))
	var visit func(int)
	visit = func(i int) {
		if visited[i] {
			return
		}
		visited[i] = true
		for other := range items {
			if needs(items[i], items[other]) {
				visit(other)
			}
		}
		ordered = append(ordered, items[i])
	}
	for i := range items {
		visit(i)
	}
	return ordered
}
