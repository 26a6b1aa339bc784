// Package parents lists the parents for which a dataset with for_each sends its request, and remembers which it has
// already requested.
//
// For example, a dataset "comments" requests /issues/ID/comments for each row of the dataset "issues". "comments" is
// the child dataset, and each issue's id is a parent. In general, a parent is one distinct combination of the values
// that the request uses.
//
// A parent is due if the next refresh must send its request, and settled otherwise. Normally all are due. With changed
// = true, rowmill.parent stores an id and a version for each parent. The id is a hash of its values. The version is a
// hash of the rows that have those values, and of the child's definition. A parent is then due only if its version has
// changed, whichever batch or user changed its rows.
package parents

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// Rows are the rows of a parent dataset. They are either the Scope of its Table, or a Sample. If both are nil, it has
// no rows.
type Rows struct {
	Table *table.Table
	Scope table.Scope
	// Vanished are the table's columns that the parent no longer loads.
	Vanished []string
	// Sample, if set, is a few rows from the parent's source, for a preview.
	Sample *rows.Result
}

// List is a dataset's parents at one moment. It lasts as long as its scratch space.
type List struct {
	// Columns are those that each child gets from its parent.
	Columns []drivers.Column
	// Settled has the values of the parents that are not due.
	Settled *rows.Spool

	child *spec.Dataset
	// remembers says that the stored versions are used. Otherwise every parent is due.
	remembers bool
	// due has the values of each parent that is due, followed by its id and version if the child has changed = true.
	// gone has the ids of the stored parents that no longer exist.
	due, gone *rows.Spool
	// asked has the id of each parent that was requested, with its version, or with NULL if it was not answered.
	asked *rows.Spool
}

// NewList returns an empty list for a child dataset. If remembers is false, every parent is due.
func NewList(child *spec.Dataset, remembers bool, scratch *rows.Scratch) *List {
	l := &List{Settled: scratch.Spool(), child: child, remembers: remembers, due: scratch.Spool(), gone: scratch.Spool(), asked: scratch.Spool()}
	for _, name := range child.ForEach.ChildColumns() {
		l.Columns = append(l.Columns, drivers.Column{Name: name, Type: pgcopy.Text})
	}
	return l
}

// Fill lists the parents among some rows. It runs in a transaction, unless they are a sample.
func (l *List) Fill(ctx context.Context, from Rows) error {
	switch {
	case from.Sample != nil:
		return l.fillFromSample(*from.Sample)
	case from.Table == nil:
		return nil
	}
	distinct := table.Distinct{Scope: from.Scope.Live(), Digests: l.child.ForEach.Changed}
	stored := from.Table.Stored()
	positions, err := l.findColumns(stored)
	if err != nil {
		return err
	}
	var values []string
	for i, position := range positions {
		if name := stored[position].Name; slices.Contains(from.Vanished, name) {
			return fmt.Errorf("{{parent %q}}: dataset %q no longer loads this column, so its newer rows have no value in it; name the column's successor", name, l.child.ForEach.Dataset)
		}
		distinct.Columns = append(distinct.Columns, drivers.Column{Name: stored[position].Name, Type: l.Columns[i].Type})
		values = append(values, "v"+strconv.Itoa(i+1))
	}
	list := strings.Join(values, ", ")
	if err := l.checkSpellings(ctx, from.Table, distinct, list); err != nil {
		return err
	}
	if distinct.Digests {
		return l.fillByVersion(ctx, from.Table, distinct, list)
	}
	return from.Table.ReadDistinct(ctx, distinct, func(sql string, _ func(string) string) string { return sql + " order by " + list })(l.due.Add)
}

// CheckValues fails if the parent dataset has rows, but the list is empty because each of them has a NULL in a column
// that the request uses. An API may have renamed the field, and going on would delete every child.
func (l *List) CheckValues(ctx context.Context, from Rows) error {
	if from.Table == nil || l.due.Len()+l.Settled.Len() > 0 {
		return nil
	}
	hasRows, err := from.Table.HasRows(ctx, from.Scope.Live())
	if err != nil || !hasRows {
		return err
	}
	forEach := l.child.ForEach
	return fmt.Errorf("no row of dataset %q has a value in %s any more, so every child would lose its parent; if that is right, run: rowmill refresh --full %s",
		forEach.Dataset, strings.Join(forEach.Columns, " and "), spec.ShellWord(l.child.Name))
}

// findColumns returns the positions of the columns that the request uses, and gives the child's columns their types.
func (l *List) findColumns(columns []drivers.Column) (positions []int, err error) {
	forEach := l.child.ForEach
	for i, name := range forEach.Columns {
		position, err := drivers.Find(columns, name)
		if err != nil {
			return nil, fmt.Errorf("{{parent %q}}: the table of dataset %q has no such column; its columns are %s", name, forEach.Dataset, strings.Join(rows.Names(columns), ", "))
		}
		positions = append(positions, position)
		if t := columns[position].Type; keepsType(t) {
			l.Columns[i].Type = t
		}
	}
	return positions, nil
}

// keepsType reports whether children get their parent's value in this type. They get any other as text.
func keepsType(t pgcopy.Type) bool {
	return t.IsInteger() || t.IsTime() || t.Base() == pgcopy.Numeric || t == pgcopy.Bool || t == pgcopy.UUID
}

// fillFromSample does in memory what a query does for a table.
func (l *List) fillFromSample(sample rows.Result) error {
	positions, err := l.findColumns(sample.Columns)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	return sample.Rows.Each(func(row pgcopy.Row) error {
		var parent pgcopy.Buffer
		parent.StartRow(len(positions))
		for i, position := range positions {
			switch value := row.Field(position); {
			case value == nil:
				return nil
			case l.Columns[i].Type == pgcopy.Text:
				parent.Raw(pgcopy.AppendText([]byte{}, sample.Columns[position].Type, value))
			default:
				parent.Raw(value)
			}
		}
		if seen[string(parent.Data)] {
			return nil
		}
		seen[string(parent.Data)] = true
		return l.due.AddEncoded(parent.Data)
	})
}

// Due yields the parents that are to be asked for.
func (l *List) Due() iter.Seq2[drivers.Parent, error] {
	return func(yield func(drivers.Parent, error) bool) {
		err := l.due.Stream(func(buf *pgcopy.Buffer) error {
			for i := range buf.Len() {
				if !yield(l.parent(buf.Row(i)), nil) {
					return errStopped
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(drivers.Parent{}, err)
		}
	}
}

var errStopped = errors.New("no more parents are wanted")

func (l *List) parent(row pgcopy.Row) drivers.Parent {
	parent := drivers.Parent{Values: map[string]drivers.Value{}, Row: slices.Clone(row)}
	for i, column := range l.Columns {
		text := pgcopy.AppendText(nil, column.Type, row.Field(i))
		parent.Values[l.child.ForEach.Columns[i]] = drivers.Value{Type: column.Type, Text: string(text)}
	}
	return parent
}

// Values returns a parent's values, as a row of the Columns.
func (l *List) Values(parent drivers.Parent) pgcopy.Row {
	return rows.Pick(parent.Row, rows.AllPositions(l.Columns))
}

// MayHaveOrphans reports whether the child's table may have rows whose parent is not on the list.
func (l *List) MayHaveOrphans() bool { return l.gone.Len() > 0 || l.Settled.Len() == 0 }
