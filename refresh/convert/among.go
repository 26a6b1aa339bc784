package convert

import (
	"context"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// among casts the values that a part's range lists in the same way as the part's rows. A value that cannot be cast
// cannot be in the table, so it is left out.
func (p Pipeline) among(ctx context.Context, among *feed.Among) (rows.Result, error) {
	converter := Converter{Conn: p.Conn, Scratch: p.Scratch, Screen: Screen{Policy: spec.BadValueReject}}
	first, second := layout.Conversion{From: among.Values.Columns}, layout.Conversion{}
	for position, column := range among.Values.Columns {
		loaded := p.Layout.Among[position]
		fetched := drivers.Column{Name: loaded.Name, Type: column.Type}
		if at := slices.Index(rows.Names(p.Layout.Fetched.To), loaded.Name); at >= 0 {
			fetched = p.Layout.Fetched.To[at]
		}
		first.Add(position, fetched)
		second.Add(position, loaded)
	}
	second.From = first.To
	fetched, err := converter.Convert(ctx, among.Values.Rows, first, nil, table.Casting{})
	if err != nil {
		return rows.Result{}, err
	}
	loaded, err := converter.Convert(ctx, fetched.Rows, second, nil, table.Casting{Schemaless: p.Schemaless})
	return loaded.Result, err
}
