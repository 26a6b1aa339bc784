package feed

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
)

// NewFiles reads the files that are new or were overwritten, whose rows are changes, and those that have only grown, whose rows take the place of their own.
// It remembers a file that is gone, which so is not new if it comes back.
type NewFiles struct {
	// Updates says that the table has one row for each primary key, that of the last file. Transient says that it has only the last refresh's rows.
	Updates, Transient bool
}

// Read implements Feed.
func (f NewFiles) Read(ctx context.Context, in Input) (Reading, error) {
	found, err := lister{Input: in, hasManifest: in.Position.Files != nil}.list(ctx)
	if err != nil {
		return Reading{}, err
	}
	result, files, err := in.readFiles(found.changed)
	if err != nil {
		return Reading{}, err
	}
	since := map[string]int64{}
	for _, file := range files {
		entry := found.entries[file.Name]
		grown, err := in.continues(file, entry)
		if err != nil {
			return Reading{}, err
		}
		if grown {
			since[file.Name] = entry.Since
		}
	}

	part := Part{Meaning: Changes}
	if len(since) > 0 && !f.Transient {
		part.Meaning, part.Range.Among = AllRows, amongFiles(namesOf(files), func(name string) int64 {
			if _, grown := since[name]; grown {
				return in.firstBatchOf(found.entries[name])
			}
			return in.thisBatch()
		})
	}
	if f.Updates {
		if part.Ranks, err = rankFiles(ctx, in, files); err != nil {
			return Reading{}, err
		}
	}
	var position FilesPosition
	if in.Position.Files != nil {
		position.Reloaded = in.Position.Files.Reloaded
	}
	if f.Transient && len(files) > 0 {
		position.Latest = in.Batch
	}
	checkpoint := newFilesRead(in, found, files, since, position)
	checkpoint.advance.Rereads = len(since) > 0
	return onePart(result, part, in.Dataset.PrimaryKey, checkpoint), nil
}

// Move implements Mover. No file is read again or skipped for it, so all that it can do is to settle a doubt.
func (NewFiles) Move(_ context.Context, in Input, value string) (Position, error) {
	last := in.Position.Text()
	switch {
	case in.Position.Files == nil || last == nil:
		return Position{}, fmt.Errorf("dataset %q has read no files yet, so it has no cursor to go on from", in.Dataset.Name)
	case *last != value:
		return Position{}, fmt.Errorf("dataset %q remembers each file that it has read, so its cursor can only be confirmed at the last of them, %q; "+
			"to read files again, use revert --rewind or refresh --full", in.Dataset.Name, *last)
	}
	return in.Position, nil
}

// rankFiles returns the Ranks of a part that has these files, or nil if none that was read before comes after one of them.
func rankFiles(ctx context.Context, in Input, files []drivers.File) (*rows.Result, error) {
	if len(files) == 0 || in.Position.Files == nil {
		return nil, nil
	}
	entries, err := in.manifest().ModifiedSince(ctx, files[0].Modified)
	if err != nil {
		return nil, err
	}
	var stored []drivers.File
	for entry := range maps.Values(entries) {
		if drivers.CompareFiles(entry.File, files[0]) > 0 {
			stored = append(stored, entry.File)
		}
	}
	if stored == nil {
		return nil, nil
	}

	order := slices.SortedFunc(slices.Values(slices.Concat(stored, files)), drivers.CompareFiles)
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
	add(stored, true)
	add(files, false)
	columns := []drivers.Column{fileColumn, {Name: "in_table", Type: pgcopy.Bool}, {Name: "rank", Type: pgcopy.Int8}}
	return &rows.Result{Columns: columns, Rows: rows.Of(&ranks)}, nil
}
