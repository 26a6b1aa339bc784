package convert

import (
	"context"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/usersql"
)

// rejectedKeys returns the primary keys of the rejected rows, in the table's types. Those rows still exist at the
// source, so the table's rows with the same keys must not be deleted.
func (p Pipeline) rejectedKeys(ctx context.Context, fetched, loaded Converted) ([]rows.Result, error) {
	candidates := []rows.Result{}
	if loaded.Rejected.Len() > 0 {
		candidates = append(candidates, loaded.With(loaded.Rejected.Stream))
	}
	if fetched.Rejected.Len() > 0 {
		// The rejected rows are used both as they are and after the transform. The transform may compute the primary
		// key, but it may also filter a row out now that its bad value is NULL.
		rejected := fetched.With(fetched.Rejected.Stream)
		candidates = append(candidates, rejected)
		if p.Layout.Transform != "" {
			transformed, err := p.transformRejected(ctx, rejected)
			if err != nil {
				return nil, &usersql.Error{What: "transform, run on the rejected rows to find their primary keys", Err: err}
			}
			candidates = append(candidates, transformed)
		}
	}

	var keys []rows.Result
	for _, candidate := range candidates {
		conversion := p.primaryKeyOf(candidate.Columns, loaded.Columns)
		if len(conversion.To) < len(p.Layout.PrimaryKey) {
			continue
		}
		converted, err := p.quiet().Convert(ctx, candidate.Rows, conversion, nil, table.Casting{Schemaless: p.Schemaless})
		if err != nil {
			return nil, err
		}
		keys = append(keys, converted.Result)
	}
	return keys, nil
}

// quiet returns a Converter for rows that were already screened. It neither counts nor rejects them again.
func (p Pipeline) quiet() Converter {
	return Converter{Conn: p.Conn, Scratch: p.Scratch, Screen: Screen{KeepsNearest: true}}
}

func (p Pipeline) transformRejected(ctx context.Context, rejected rows.Result) (rows.Result, error) {
	stage, err := table.FilledStage(ctx, p.Conn, rejected)
	if err != nil {
		return rows.Result{}, err
	}
	result, err := p.Scratch.Buffered(p.transform(ctx, stage))
	return rows.Result{Columns: p.Layout.Result, Rows: result.Stream}, err
}

// primaryKeyOf returns a conversion that keeps those of the columns which are in the loaded primary key.
func (p Pipeline) primaryKeyOf(columns, loaded []drivers.Column) layout.Conversion {
	conversion := layout.Conversion{From: columns}
	for position, column := range columns {
		found, err := drivers.Find(loaded, column.Name)
		isKey := err == nil && slices.Contains(p.Layout.PrimaryKey, loaded[found].Name)
		if isKey && table.Akin(column.Type, loaded[found].Type) && !slices.Contains(conversion.To, loaded[found]) {
			conversion.Add(position, loaded[found])
		}
	}
	return conversion
}
