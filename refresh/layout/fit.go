package layout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// Fit matches a shape's result with the table's columns. It returns the layout and the changes that the table needs
// before the load, or an error that lists every mismatch. It changes nothing.
func Fit(ctx context.Context, in Input, shape Shape) (*Layout, []table.Change, error) {
	t := in.Table
	l := &Layout{Rules: in.Rules, Shape: shape, Own: ownColumns(in)}
	changes, faults := l.fitColumns(ctx, in)
	faults = append(faults, l.findKeys(in)...)
	if !t.Exists() {
		return l, nil, errors.Join(faults...)
	}
	for _, column := range l.Own {
		switch _, exists := t.Column(column.Name); {
		case exists:
		case column.Name == table.ValidFromColumn:
			changes = append(changes, t.AddValidFrom(cmp.Or(in.Started, time.Now()).Add(-time.Second)))
		default:
			changes = append(changes, t.AddColumn(column))
		}
	}
	faults = append(faults, versioningFault(in))
	keyChanges, keyFaults := l.fitKeys(ctx, in)
	changes = append(changes, keyChanges...)
	faults = append(faults, keyFaults...)
	if t.ID == 0 {
		if err := errors.Join(append(faults, l.adoptionFaults(t)...)...); err != nil {
			return nil, nil, fmt.Errorf("cannot adopt the table %s:\n%w", t.Name, err)
		}
	}
	if err := errors.Join(faults...); err != nil {
		return nil, nil, fmt.Errorf("the result does not fit the table %s:\n%w", t.Name, err)
	}
	return l, changes, nil
}

// versioningFault returns an error if the dataset would mistake old rows of the table for current ones. Those are past
// versions in a history table, or rows marked as deleted in a table that is to become one.
func versioningFault(in Input) error {
	_, marks := in.Table.Column(table.DeletedColumn)
	switch {
	case in.Table.Versioned && !in.KeepsVersions:
		return fmt.Errorf("it holds the past versions of its rows, which %s would lose; name another table with into", in.Dataset.Strategy)
	case in.KeepsVersions && marks:
		return fmt.Errorf("it may have rows that are marked deleted; delete those and drop the column %s, or name another table with into", table.DeletedColumn)
	default:
		return nil
	}
}

func ownColumns(in Input) (columns []drivers.Column) {
	d := in.Dataset
	for _, constant := range d.Constants {
		columns = append(columns, drivers.Column{Name: constant.Name, Type: constant.Value.Type})
	}
	if in.KeepsVersions {
		columns = append(columns, drivers.Column{Name: table.ValidFromColumn, Type: pgcopy.Timestamptz}, drivers.Column{Name: table.ValidToColumn, Type: pgcopy.Timestamptz})
	} else if d.Deletes == spec.DeleteMark {
		columns = append(columns, drivers.Column{Name: table.DeletedColumn, Type: pgcopy.Timestamptz})
	}
	return append(columns, drivers.Column{Name: table.BatchColumn, Type: pgcopy.Int8})
}

// fitColumns fills in Loaded and Retypes.
func (l *Layout) fitColumns(ctx context.Context, in Input) (changes []table.Change, faults []error) {
	d, t := in.Dataset, in.Table
	l.Loaded = Conversion{From: l.Result}
	for position, column := range l.Result {
		have, exists := l.tableColumn(t, column.Name)
		switch {
		case table.IsOwnColumn(column.Name) || column.Name == l.skippedKey:
		case slices.Contains(table.ConstantNames(d.Constants), column.Name):
			faults = append(faults, fmt.Errorf("constants: the result has a column %q too; rename or skip one of them", column.Name))
		case slices.Contains(rows.Names(l.Own), column.Name):
			faults = append(faults, fmt.Errorf("the result has a column %q, which %s fills itself; rename or skip it", column.Name, d.Strategy))
		case have.Generated:
			faults = append(faults, fmt.Errorf("column %q is generated in the table; set columns.%[1]q.skip", column.Name))
		case exists:
			choice, err := chooseType(ctx, in, l.Shape, have, column)
			if err != nil {
				faults = append(faults, err)
			}
			changes = append(changes, choice.now...)
			l.Retypes = append(l.Retypes, choice.onceEmpty...)
			l.Loaded.Add(position, drivers.Column{Name: have.Name, Type: choice.to})
		case !t.Exists() || d.OnNewColumn == spec.NewColumnAdd || d.OnNewColumn == "" || column.Name == in.Origin:
			changes = append(changes, t.AddColumn(column))
			l.Loaded.Add(position, column)
		case d.OnNewColumn == spec.NewColumnFail:
			faults = append(faults, fmt.Errorf("the result has a new column %q (%s), and on_new_column is \"fail\"; add it to the table, or skip it", column.Name, column.Type))
		}
	}
	if len(l.Loaded.To) == 0 && len(faults) == 0 {
		faults = append(faults, errors.New("the result has no column to load"))
	}
	return changes, faults
}

// tableColumn finds the table's column for a column of the result, whose name may have changed its letter case.
func (l *Layout) tableColumn(t *table.Table, name string) (table.Column, bool) {
	column, ok := l.names.InTable(t, name)
	if ok && column.Name != name && slices.Contains(rows.Names(l.Result), column.Name) {
		return table.Column{}, false
	}
	return column, ok
}

// adoptionFaults lists what prevents rowmill from writing a table that someone else created.
func (l *Layout) adoptionFaults(t *table.Table) (faults []error) {
	if !t.Alterable {
		faults = append(faults, errors.New("rowmill's role does not own it; change its owner, or grant rowmill the owning role"))
	}
	filled := rows.Names(slices.Concat(l.Loaded.To, l.Own))
	for _, column := range t.Columns {
		if column.Fixed && l.Constraint != nil && slices.Contains(filled, column.Name) && !slices.Contains(l.Constraint, column.Name) {
			faults = append(faults, fmt.Errorf("column %q is an identity that cannot be updated; alter it with SET GENERATED BY DEFAULT", column.Name))
		}
		if column.Required && !slices.Contains(filled, column.Name) {
			faults = append(faults, fmt.Errorf("column %q is NOT NULL and has no default, but the result lacks it; give it a default, or drop NOT NULL", column.Name))
		}
	}
	return faults
}
