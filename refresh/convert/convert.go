// Package convert turns the rows that a feed has read into rows that fit the table. It casts values, runs the
// transform, and applies on_bad_value to the rows that cannot be loaded as they are. It must run in a transaction.
//
// A [Pipeline] takes the rows through up to three steps, as package layout has planned them: from the source's columns
// to those of {{fetched}}, through the transform, and on to the table's columns.
//
// A bad value is one that its column cannot hold exactly, such as MySQL's date 0000-00-00. The driver puts the nearest
// value that the column can hold in its place, and notes the original. A [Screen] then fails the batch, rejects the
// row, or loads the nearest value, which on_bad_value calls "mend".
package convert

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
)

// Converter applies a layout.Conversion to rows.
type Converter struct {
	Conn    *pgx.Conn
	Scratch *rows.Scratch
	Screen  Screen
	// TriesRows tests each row in the warehouse before it is written, so that a row which the warehouse refuses can be
	// named and rejected. That is slow, so it is done only after a row has been refused.
	TriesRows bool
}

// Converted is the result of a conversion.
type Converted struct {
	rows.Result
	// Rejected has the rows that were rejected, in the same columns, with NULL for each value that could not be
	// converted. It is complete only after Rows has been run.
	Rejected *rows.Spool
}

// Convert applies a conversion and on_bad_value. The columns named in required must not be NULL.
//
// Reading the returned rows does not use the connection, so they can be fed to a COPY on it. If a cast is needed,
// Convert therefore runs the whole stream through the warehouse before it returns.
func (c Converter) Convert(ctx context.Context, stream rows.Stream, conversion layout.Conversion, required []string, how table.Casting) (Converted, error) {
	// uncast are the columns that go on, under their new names and in their old types.
	uncast := make([]drivers.Column, len(conversion.Keep))
	needsCast := false
	var requiredBefore, requiredAfter []int
	for i, position := range conversion.Keep {
		to := conversion.To[i]
		uncast[i] = drivers.Column{Name: to.Name, Type: conversion.From[position].Type}
		needsCast = needsCast || !table.SameBytes(uncast[i].Type, to.Type)
		if slices.Contains(required, to.Name) {
			requiredBefore = append(requiredBefore, position)
			requiredAfter = append(requiredAfter, i)
		}
	}

	rejected := c.Scratch.Spool()
	setAside := func(row pgcopy.Row) error { return rejected.AddEncoded(rows.Pick(row, conversion.Keep)) }
	stream = c.Screen.filter(stream, conversion.From, conversion.Keep, requiredBefore, setAside).Project(conversion.Keep, len(conversion.From))
	screened := Converted{rows.Result{Columns: uncast, Rows: stream}, rejected}
	if c.TriesRows {
		trial, err := table.NewTrial(ctx, c.Conn, uncast)
		if err != nil {
			return Converted{}, err
		}
		if screened, err = c.try(ctx, trial, screened); err != nil {
			return Converted{}, err
		}
	}
	if !needsCast {
		screened.Columns = conversion.To
		return screened, nil
	}

	cast, err := c.cast(ctx, screened.Result, conversion.To, how)
	if err != nil {
		return Converted{}, err
	}
	castRejected, err := c.cast(ctx, screened.With(rejected.Stream), conversion.To, how)
	if err != nil {
		return Converted{}, err
	}
	stream = c.Screen.filter(cast.Stream, conversion.To, nil, requiredAfter, castRejected.AddEncoded)
	return Converted{rows.Result{Columns: conversion.To, Rows: stream}, castRejected}, nil
}

func (c Converter) cast(ctx context.Context, result rows.Result, to []drivers.Column, how table.Casting) (*rows.Spool, error) {
	stage, err := table.NewStage(ctx, c.Conn, result)
	if err != nil {
		return nil, err
	}
	spool := c.Scratch.Spool()
	if err := stage.Cast(ctx, to, how, spool); err != nil {
		return nil, fmt.Errorf("casting columns: %w", err)
	}
	return spool, nil
}

// try reads all the rows at once, tests them in the trial, and applies on_bad_value to those that the warehouse
// refuses.
func (c Converter) try(ctx context.Context, trial *table.Trial, in Converted) (Converted, error) {
	var refusals []table.Refusal
	var number int64
	accepted, err := c.Scratch.Buffered(in.Rows.Filter(func(buf *pgcopy.Buffer, i int) (keep bool, err error) {
		number++
		if i == 0 {
			if refusals, err = trial.Try(ctx, buf); err != nil {
				return false, err
			}
		}
		if len(refusals) == 0 || refusals[0].Row != i {
			return true, nil
		}
		refusal := refusals[0].Err
		refusals = refusals[1:]
		if err := c.Screen.Refuse(in.Columns, buf.Row(i), number, refusal); err != nil {
			return false, err
		}
		return false, in.Rejected.AddEncoded(c.Screen.abridge(in.Columns, buf.Row(i)))
	}))
	return Converted{in.With(accepted.Stream), in.Rejected}, err
}
