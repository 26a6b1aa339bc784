// Package conceal hashes or clears the values that a dataset loaded before their column was masked or skipped. For
// example, when columns.email.mask = "hash" is added to the config, the next refresh hashes the addresses in the table,
// in the kept rows and in the rejects. It also removes the recorded errors, which may quote them.
//
// To clear a column is to set it to NULL. Package privacy decides which columns need either, and masks the new rows.
package conceal

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/kept"
	"github.com/rowmill/rowmill/refresh/privacy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// Work is what has to be concealed for one dataset.
type Work struct {
	Dataset *spec.Dataset
	Table   *table.Table
	// Scope is the dataset's rows in the table.
	Scope table.Scope
	// Columns are the columns to conceal, each with the mask that it needs.
	Columns []privacy.Column
	// Source are the source's columns, and Record is what the warehouse has of them.
	Source []drivers.Column
	Record privacy.Record
}

// loaded returns Columns, along with the table's columns into which a transform has copied one of them.
func (w Work) loaded() []privacy.Column {
	columns := slices.Clone(w.Columns)
	for _, column := range w.Columns {
		for _, name := range w.Record.Copies(column.Source) {
			if !slices.ContainsFunc(columns, func(c privacy.Column) bool { return c.Name == name }) {
				columns = append(columns, privacy.Column{Name: name, Source: column.Source, Mask: column.Mask})
			}
		}
	}
	return columns
}

// Unreached names the table's columns that Do leaves alone, but that may hold the concealed values. They are those that
// a transform computes, unmasked ones that have left the source, and those that used to hold a column that is now
// hidden.
func (w Work) Unreached() (names []string) {
	names = w.Record.Past.FormerHolders("")
	for _, column := range w.Columns {
		names = append(names, w.Record.Past.FormerHolders(column.Source)...)
	}
	for name, origin := range w.Record.Origins {
		if origin == "" {
			names = append(names, name)
		}
	}
	for _, column := range w.Record.Columns {
		isHidden := slices.ContainsFunc(w.Columns, func(c privacy.Column) bool { return c.Source == column.Source })
		if column.Mask == "" && (isHidden || !slices.Contains(rows.Names(w.Source), column.Source)) {
			names = append(names, column.Name)
		}
	}
	slices.Sort(names)
	reached := w.needing(spec.MaskHash, spec.MaskNull)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		have, inTable := w.Table.ColumnInAnyCase(name)
		return !inTable || hasNamed(reached, have.Name)
	})
}

// hashLength is the length of a hash as text.
const hashLength = 64

// needing returns the table's columns that need one of these masks. Each comes once, though the Record may have it in two letter cases.
func (w Work) needing(masks ...spec.Mask) (columns []table.Column) {
	for _, column := range w.loaded() {
		have, ok := w.Table.ColumnInAnyCase(column.Name)
		if ok && slices.Contains(masks, column.Mask) && !hasNamed(columns, have.Name) {
			columns = append(columns, have)
		}
	}
	return columns
}

func hasNamed(columns []table.Column, name string) bool {
	return slices.ContainsFunc(columns, func(c table.Column) bool { return c.Name == name })
}

// hashed returns the table's columns that are to be hashed.
func (w Work) hashed() (columns []drivers.Column) {
	for _, column := range w.needing(spec.MaskHash) {
		columns = append(columns, column.Column)
	}
	return columns
}

// cleared names the table's columns that are to be set to NULL.
func (w Work) cleared() (names []string) {
	for _, column := range w.needing(spec.MaskNull) {
		if !column.Generated {
			names = append(names, column.Name)
		}
	}
	return names
}

func holdsHashes(t pgcopy.Type) bool {
	return table.Holds(t, pgcopy.Type(fmt.Sprintf("%s(%d)", pgcopy.Varchar, hashLength)))
}

// Outcome returns the table as it will be described once the work is done.
func (w Work) Outcome() *table.Table {
	t, hashed := w.Table.Clone(), rows.Names(w.hashed())
	t.Columns = slices.Clone(t.Columns)
	for i, column := range t.Columns {
		if slices.Contains(hashed, column.Name) && !holdsHashes(column.Type) {
			t.Columns[i].Type = pgcopy.Text
		}
	}
	return t
}

// Do conceals the columns. It runs in a transaction, and the caller holds the locks of the dataset and of its
// deliveries.
func (w Work) Do(ctx context.Context, conn *pgx.Conn) error {
	if w.Table.Exists() {
		if err := w.inTable(ctx); err != nil {
			return err
		}
	}
	sets, err := kept.List(ctx, conn, w.Dataset.Name)
	if err != nil {
		return err
	}
	for _, set := range sets {
		hidden := w.loaded()
		if set.IsInput() {
			hidden = w.Columns
		}
		if !w.masksOf(hidden, set.Columns).Any() {
			continue
		}
		if err := set.Rewrite(ctx, conn, w.masking(hidden)); err != nil {
			return err
		}
	}
	return w.inLedger(ctx, conn)
}

func (w Work) inTable(ctx context.Context) error {
	t, hashed, cleared := w.Table.Clone(), w.hashed(), w.cleared()
	var changes []table.Change
	if t.OwnsPrimaryKey && slices.ContainsFunc(t.PrimaryKey().Columns, func(name string) bool { return slices.Contains(cleared, name) }) {
		changes = append(changes, t.DropPrimaryKey())
	}
	for _, column := range hashed {
		if !holdsHashes(column.Type) {
			changes = append(changes, t.Retype(table.Column{Column: column}, pgcopy.Text, false))
		}
	}
	if err := t.Apply(ctx, changes...); err != nil {
		return err
	}
	if err := t.Reload(ctx); err != nil {
		return err
	}
	if len(cleared) > 0 {
		if err := t.Clear(ctx, w.Scope, cleared); err != nil {
			return err
		}
	}
	if len(hashed) == 0 {
		return nil
	}
	// The values are hashed in this process, so that the mask_key never reaches the warehouse. They are read in their
	// old types, so that each gets the hash that it would get in a new row.
	scratch := &rows.Scratch{}
	defer scratch.Close()
	return t.Overwrite(ctx, scratch, w.Scope, hashed, w.masking(w.loaded()))
}

func (w Work) masksOf(hidden []privacy.Column, columns []drivers.Column) privacy.Masks {
	masks := make(privacy.Masks, len(columns))
	for _, column := range hidden {
		name := column.Name
		if have, ok := w.Table.ColumnInAnyCase(name); ok && !slices.Contains(rows.Names(columns), name) {
			name = have.Name
		}
		if at := slices.Index(rows.Names(columns), name); at >= 0 {
			masks[at] = column.Mask
		}
	}
	return masks
}

// masking returns the edit that hides some columns in stored rows.
func (w Work) masking(hidden []privacy.Column) func(rows.Result) (rows.Result, error) {
	return func(result rows.Result) (rows.Result, error) {
		masked, err := w.masksOf(hidden, result.Columns).Apply(result, w.Dataset.MaskKey)
		for i := range masked.Columns {
			// Unmasked is only meant for the columns of a source.
			masked.Columns[i].Unmasked = ""
		}
		return masked, err
	}
}
