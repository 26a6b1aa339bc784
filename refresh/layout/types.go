package layout

import (
	"context"
	"fmt"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// typeChoice is the type in which a column is loaded, with the change that the table's column needs for that, if any.
type typeChoice struct {
	to pgcopy.Type
	// now are the changes to make before the load. onceEmpty are those to make after the load has deleted the old rows.
	now, onceEmpty []table.Change
}

// chooseType decides the type in which a column is loaded, given its type in the table and the type in which it now
// arrives. For example, an integer column is widened if a bigint arrives, but a bigint column stays as it is if an
// integer arrives.
func chooseType(ctx context.Context, in Input, shape Shape, have table.Column, incoming drivers.Column) (typeChoice, error) {
	t, to, schemaless := in.Table, incoming.Type, in.Traits.Schemaless
	unchanged := typeChoice{to: have.Type}
	chosen := slices.Contains(shape.overridden, incoming.Name) && (in.ChangesTypes || to == pgcopy.Text)
	wider, widens := table.Widen(have.Type, to, schemaless)
	someoneElses := t.ID == 0 || t.Adopted
	switch {
	case have.Type == to || !chosen && widens && wider == have.Type:
		return unchanged, nil
	case !chosen && someoneElses && table.Akin(have.Type, to) && (!widens || !changedAtSource(in, shape, incoming.Name)):
		return unchanged, nil // The type is its owner's choice. Each value is checked as it is cast.
	case !chosen && widens:
		return typeChoice{to: wider, now: []table.Change{t.Retype(have, wider, schemaless)}}, nil
	case chosen || in.ChangesTypes:
		exact, err := t.Converts(ctx, have, to)
		if exact || err != nil {
			return typeChoice{to: to, now: []table.Change{t.Retype(have, to, false)}}, err
		}
		if in.ChangesTypes && !t.Watched && !in.KeepsVersions {
			return typeChoice{to: to, onceEmpty: []table.Change{t.RetypeEmpty(have, to)}}, nil
		}
	}
	remedy := "with ALTER TABLE"
	if !in.ChangesTypes {
		remedy += " or with: rowmill refresh --full " + spec.ShellWord(in.Dataset.Name)
	}
	return unchanged, fmt.Errorf("column %q is %s in the table, but now comes as %s; set columns.%[1]q.type = %[2]q to cast it, "+
		"or change the column's type, %[4]s", have.Name, have.Type, to, remedy)
}

// changedAtSource reports whether the source has changed the type of a column since the last refresh.
func changedAtSource(in Input, shape Shape, name string) bool {
	if in.Named || in.KeysOnly {
		return false
	}
	typeIn := func(columns []drivers.Column) pgcopy.Type {
		position := slices.IndexFunc(columns, func(c drivers.Column) bool { return shape.names.Warehouse(c.Name) == name })
		if position < 0 {
			return ""
		}
		return columns[position].Type
	}
	was := typeIn(in.Previous)
	return was != "" && was != typeIn(in.Columns)
}
