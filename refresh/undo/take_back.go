package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/convert"
	"github.com/rowmill/rowmill/refresh/kept"
	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// takeBack undoes the batch's changes to its table. Unless this is a rewind, it first keeps the rows that a replay
// would need, and records which rows later refreshes must leave out.
func (rv *Reverter) takeBack(ctx context.Context, r reverting, scratch *rows.Scratch) error {
	conn, w := rv.Conn, r.writer
	if !w.Table.Exists() {
		return fmt.Errorf("batch %d cannot be reverted: its table was dropped", r.ID)
	}
	if err := w.Table.Pin(ctx, nil); err != nil {
		return err
	}
	displaced, err := kept.Load(ctx, conn, r.ID, kept.Displaced)
	if err != nil {
		return err
	}
	stage := &table.Stage{}
	if displaced != nil {
		defer displaced.Close()
		if err := w.Lock(ctx); err != nil {
			return err
		}
		if stage, err = rv.stageDisplaced(ctx, r, convert.Converter{Conn: conn, Scratch: scratch}, displaced); err != nil {
			return err
		}
	}
	recent := cmp.Or(r.Record.Recent, &Recent{})
	if !rv.Rewind && r.Record.Replayable {
		if err := r.keepResult(ctx, convert.Converter{Conn: conn, Scratch: scratch}, recent.Columns); err != nil {
			return err
		}
	}
	if !rv.Rewind && r.Record.Version != nil {
		if err := r.keepWithheld(ctx, conn); err != nil {
			return err
		}
	}

	inTheWay, err := w.Restore(ctx, stage, slices.Concat(recent.Columns, recent.Cleared))
	switch {
	case err != nil || len(inTheWay) == 0:
		return err
	case slices.Contains(inTheWay, 0):
		return fmt.Errorf("batch %d cannot be reverted: rows that it displaced have been put back by hand", r.ID)
	default:
		return refusal(conn.QueryRow(ctx, `select format('batch %s cannot be reverted: rows that it displaced have been loaded again; first revert %s',
			$1::bigint, rowmill.name_batches($2))`, r.ID, inTheWay))
	}
}

// stageDisplaced stages kept rows in the columns that the table still has, and in their present types.
func (rv *Reverter) stageDisplaced(ctx context.Context, r reverting, converter convert.Converter, displaced *kept.Set) (*table.Stage, error) {
	t := r.writer.Table
	conversion := toPresent(t, displaced.Columns)
	for _, column := range t.Columns {
		if column.Required && !slices.Contains(rows.Names(conversion.To), column.Name) {
			return nil, fmt.Errorf("the rows that the batch displaced cannot be put back: they lack the column %q, which the table now requires", column.Name)
		}
	}
	converted, err := converter.Convert(ctx, displaced.Stream, conversion, nil, table.Casting{Schemaless: r.Record.Schemaless, Reversible: true})
	if err != nil {
		return nil, err
	}
	stage, err := table.Restage(ctx, rv.Conn, rv.stages[r.Dataset], converted.Result)
	rv.stages[r.Dataset] = stage
	if bad, ok := errors.AsType[*convert.BadValueError](err); ok {
		return nil, fmt.Errorf("a row that the batch displaced cannot be put back: %s; change the column's type back first", bad.Finding)
	}
	return stage, err
}

// toPresent returns the conversion from the columns of kept rows to those that the table still has, in their present
// types.
func toPresent(t *table.Table, columns []drivers.Column) layout.Conversion {
	conversion := layout.Conversion{From: columns}
	for position, column := range columns {
		if now, ok := t.Column(column.Name); ok && !now.Generated {
			conversion.Add(position, now.Column)
		}
	}
	return conversion
}

// keepWithheld records which rows the batch wrote, so that later refreshes leave them out.
func (r reverting) keepWithheld(ctx context.Context, conn *pgx.Conn) error {
	t, names := r.writer.Table, r.Record.Version
	columns := slices.DeleteFunc(t.Stored(), func(c drivers.Column) bool { return !slices.Contains(names, c.Name) })
	return r.keep(ctx, conn, kept.Withheld, r.ownRows(), columns)
}

// ownRows returns the rows that the batch wrote, except those that it marked as deleted.
func (r reverting) ownRows() table.Scope {
	return table.Scope{Constants: r.Record.Scope.Constants, Batch: r.ID}.Live()
}

// keepResult copies the batch's result out of the table, for a replay. That is not needed if the rows that it fetched
// are still kept.
func (r reverting) keepResult(ctx context.Context, converter convert.Converter, written []string) error {
	conn := converter.Conn
	found, err := conn.Exec(ctx, `select from rowmill.kept where batch_id = $1 and purpose = 'fetched'`, r.ID)
	if err != nil || found.RowsAffected() > 0 {
		return err
	}
	t, scope := r.writer.Table, r.Record.Scope.Live()
	if !r.Record.AllRows {
		scope = r.ownRows()
	}
	if r.Record.Among != nil {
		// The listed values say which rows were the batch's result. If they are gone, nothing can be kept.
		if scope.Among, err = r.listed(ctx, converter); err != nil || scope.Among == nil {
			return err
		}
	}
	columns := slices.DeleteFunc(t.Stored(table.ConstantNames(scope.Constants)...), func(c drivers.Column) bool {
		return t.Own(c.Name) || written != nil && !slices.Contains(written, c.Name)
	})
	return r.keep(ctx, conn, kept.Reverted, scope, columns)
}

// listed stages the values that defined which rows the batch replaced. It returns nil if they are no longer kept, or if
// the table has lost one of their columns.
func (r reverting) listed(ctx context.Context, converter convert.Converter) (*table.Among, error) {
	values, err := kept.Load(ctx, converter.Conn, r.ID, kept.Listed)
	if err != nil || values == nil {
		return nil, err
	}
	defer values.Close()
	t := r.writer.Table
	conversion := toPresent(t, values.Columns)
	if len(conversion.To) < len(values.Columns) {
		return nil, nil
	}
	converter.Screen.Policy = spec.BadValueReject
	converted, err := converter.Convert(ctx, values.Stream, conversion, nil, table.Casting{Schemaless: r.Record.Schemaless})
	if err != nil {
		return nil, err
	}
	return t.Among(ctx, converted.Result, r.Record.Among.Except)
}

// keep copies rows of the table into one of the batch's sets.
func (r reverting) keep(ctx context.Context, conn *pgx.Conn, purpose kept.Purpose, scope table.Scope, columns []drivers.Column) error {
	set := kept.New(columns)
	defer set.Close()
	if err := r.writer.Table.Read(ctx, scope, columns)(set.Add); err != nil {
		return err
	}
	if purpose == kept.Withheld && set.Len() == 0 {
		return nil
	}
	return set.Save(ctx, conn, r.ID, purpose)
}
