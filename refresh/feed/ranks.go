package feed

import (
	"context"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
)

// laterFiles returns the files in the manifest that sort after files[0].
func laterFiles(ctx context.Context, in Input, files []drivers.File) (later []drivers.File, err error) {
	if len(files) == 0 || in.Position.Files == nil {
		return nil, nil
	}
	entries, err := in.manifest().ModifiedSince(ctx, files[0].Modified)
	for _, entry := range entries {
		if drivers.CompareFiles(entry.File, files[0]) > 0 {
			later = append(later, entry.File)
		}
	}
	return later, err
}

// rankFiles returns the Part.Ranks by which the row of the later file wins. It returns nil if the order in which the
// rows arrive is enough for that: no file in the manifest sorts after one of these, and no transform can reorder the
// rows.
func rankFiles(ctx context.Context, in Input, files []drivers.File) (*rows.Result, error) {
	later, err := laterFiles(ctx, in, files)
	if err != nil || later == nil && (in.Dataset.Transform == "" || len(files) < 2) {
		return nil, err
	}
	order := slices.SortedFunc(slices.Values(slices.Concat(later, files)), drivers.CompareFiles)
	var ranks pgcopy.Buffer
	add := func(files []drivers.File, inTable bool) {
		for _, file := range files {
			rank, _ := slices.BinarySearchFunc(order, file, drivers.CompareFiles)
			ranks.StartRow(3)
			ranks.String(file.Name)
			ranks.Bool(inTable)
			ranks.Int8(int64(rank))
			ranks.EndRow()
		}
	}
	add(later, true)
	add(files, false)
	columns := []drivers.Column{fileColumn, {Name: "in_table", Type: pgcopy.Bool}, {Name: "rank", Type: pgcopy.Int8}}
	return &rows.Result{Columns: columns, Rows: rows.Of(&ranks)}, nil
}
