package table

import (
	"context"
	"slices"
)

// Removals are the deletes that wait for other tables of the same commit. A parent row can go only after its
// children have, but a child row can come only after its parent has. So tables are written parents first,
// and a table's deletes run once its children have been written and have run theirs.
type Removals struct {
	// unfinished are the writers that have yet to write, or to run their deletes.
	unfinished []*Writer
	written    map[*Writer]bool
	waiting    map[*Writer][]func() error
	// rehearses has the deletes only mark their rows.
	rehearses bool
}

// Coordinate readies the writers of one commit, which are to write parents first. The caller
// must tell the Removals of each that has written. It runs in the commit's transaction.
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
	// No order satisfies foreign keys that form a cycle, or a new parent that takes the unique
	// value of one that is yet to go. But constraints that are deferrable can wait for the commit.
	return removals, script(ctx, writers[0].Table.conn, "set constraints all deferred")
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

// InSafeOrder runs the two halves of a change. Rows are removed first, which
// frees their unique values, unless other rows may still refer to them.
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

// Nothing is the half of InSafeOrder that a change lacks.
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
