package feed

import (
	"context"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/cursor"
	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
)

// recall reads the table's rows from a key on, in the source's columns. Package cursor rebuilds its fingerprints from
// them. recall returns nil if the table does not show what was read, as after a transform.
func recall(ctx context.Context, in Input, key cursor.Key, primaryKey []string, columns []drivers.Column, from *cursor.Point) rows.Stream {
	if !in.Filled {
		return rows.Empty
	}
	if in.Dataset.Transform != "" {
		return nil
	}
	stored := asStored(in, columns, append([]string{key.Name}, primaryKey...))
	if stored == nil || in.Session.Traits().Schemaless && cannotCast(in.Columns, columns, primaryKey) {
		return nil
	}
	keyAt, _ := drivers.Find(columns, key.Name)
	var keys Range
	// The warehouse may not order text as the source does.
	if low := key.Low(from); low != nil && !key.Type.IsText() {
		keys = Range{From: low.Value.Text, Nulls: true}
	}
	return readStored(ctx, in, stored, keyAt, keys)
}

// cannotCast reports whether one of the named columns has widened in a way that a cast of its stored values does not
// follow. A cast would parse text as JSON, and would decode bytes as UTF-8.
func cannotCast(before, after []drivers.Column, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		was, errBefore := drivers.Find(before, name)
		is, errAfter := drivers.Find(after, name)
		if errBefore != nil || errAfter != nil {
			return false
		}
		from, to := before[was].Type, after[is].Type
		return (from.IsText() || from == pgcopy.Bytea) && table.Respells(from, to)
	})
}

// asStored returns the source's columns under the names that they have in the table. It returns nil if the table lacks
// one of the required columns. Any other column gets an empty name if the table lacks it, or has it in a type from
// which a cast may fail.
func asStored(in Input, columns []drivers.Column, required []string) []drivers.Column {
	names := in.Dataset.Names(columns)
	positions, _ := rows.Positions(columns, required)
	stored := slices.Clone(columns)
	for i, column := range columns {
		found, ok := names.InTable(in.Table, names.Warehouse(column.Name))
		ok = ok && !names.Override(column.Name).Skip
		isRequired := slices.Contains(positions, i)
		if isRequired && !ok {
			return nil
		}
		stored[i].Name = found.Name
		if !isRequired && (!ok || !table.Holds(found.Type, column.Type)) {
			stored[i].Name = ""
		}
	}
	return stored
}

// readStored reads the dataset's rows from the table, in the columns that asStored returned. It reads only those from
// keys.From on, unless the table has the key as text.
func readStored(ctx context.Context, in Input, stored []drivers.Column, keyAt int, keys Range) rows.Stream {
	return func(yield func(*pgcopy.Buffer) error) error {
		scope, err := in.OwnRows(ctx)
		if err != nil {
			return err
		}
		if key, _ := in.Table.Column(stored[keyAt].Name); keys.IsPartial() && !key.Type.IsText() {
			scope.Key, scope.From, scope.Nulls = key.Name, keys.From, keys.Nulls
		}
		return txn.Discard(ctx, in.Conn, func() error { return in.Table.Read(ctx, scope, stored)(yield) })
	}
}

// maxForgotten is the most removed rows whose fingerprints are dropped one by one. With more, all the fingerprints are
// dropped, and the next refresh merges the unsettled rows again.
const maxForgotten = 500_000

// forgetRemoved drops the fingerprints of the rows that a batch removed, so that one which comes back unchanged is loaded again.
func forgetRemoved(ctx context.Context, seen cursor.Seen, written Written) error {
	removed := written.Removed
	if removed == nil || removed.Len() == 0 {
		return nil
	}
	if removed.Len() > maxForgotten {
		return seen.Clear(ctx, written.Batch)
	}
	identity := match.NewIdentity(removed.Columns, rows.AllPositions(removed.Columns))
	groups := map[uint64]bool{}
	err := removed.Result().Rows.Each(func(row pgcopy.Row) error {
		groups[identity.Hash(row)] = true
		return nil
	})
	if err != nil {
		return err
	}
	return seen.Forget(ctx, written.Batch, groups)
}
