package feed

import (
	"context"

	"github.com/rowmill/rowmill/refresh/table"
)

// FromLowest makes a feed that starts at initial_cursor start lower, if the table has rows below that, as after a backfill or an adoption.
type FromLowest struct{ Feed }

// Read implements Feed.
func (f FromLowest) Read(ctx context.Context, in Input) (Reading, error) {
	initial, err := belowTable(ctx, in)
	if err != nil {
		return Reading{}, err
	}
	lowered := *in.Dataset
	lowered.InitialCursor, in.Dataset = initial, &lowered
	return f.Feed.Read(ctx, in)
}

// belowTable returns an initial_cursor that is below all the keys in the table. It returns the dataset's own if that is
// low enough, or if the table cannot be searched by the key.
func belowTable(ctx context.Context, in Input) (string, error) {
	d := in.Dataset
	key, keyErr := findKey(in, in.Columns)
	if d.InitialCursor == "" || keyErr != nil {
		return d.InitialCursor, nil //nolint:nilerr // Windows need no key.
	}
	column, columnErr := rangedColumn(in, key, in.Columns)
	initial, initialErr := key.Parse(d.InitialCursor)
	if columnErr != nil || initialErr != nil {
		return d.InitialCursor, nil //nolint:nilerr // Go on as if there were no key.
	}
	text, err := in.Table.Lowest(ctx, table.Scope{Constants: d.Constants}, column)
	if err != nil || text == "" {
		return d.InitialCursor, err
	}
	lowest, err := key.Parse(text)
	if err != nil || lowest.Rank > initial.Rank {
		return d.InitialCursor, err
	}
	return key.AtRank(lowest.Rank - 1).Value.Text, nil
}
