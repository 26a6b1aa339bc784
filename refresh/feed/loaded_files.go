package feed

import (
	"context"
	"slices"

	"github.com/rowmill/rowmill/drivers"
)

// LoadedFiles reads again the files that NewFiles has read, as far as they are still there and unchanged. It leaves the manifest alone.
type LoadedFiles NewFiles

// Read implements Feed.
func (f LoadedFiles) Read(ctx context.Context, in Input) (Reading, error) {
	found, err := lister{Input: in, hasManifest: in.Position.Files != nil}.list(ctx)
	if err != nil {
		return Reading{}, err
	}
	files := slices.DeleteFunc(found.unchanged, func(file drivers.File) bool {
		return f.Transient && found.entries[file.Name].LoadedBy != in.Position.Files.Latest
	})
	result, _, err := in.readFiles(files)
	if err != nil {
		return Reading{}, err
	}
	part := Part{Meaning: Expected, Extent: "the rows of the files that were loaded and have not changed or gone since"}
	if f.Updates {
		// A row that an overwritten file had as well keeps the batch that first wrote it.
		part.Range.Among = amongFiles(namesOf(files), nil)
		part.Ranks, err = rankFiles(ctx, in, files)
	} else {
		part.Range.Among = amongFiles(namesOf(files), func(name string) int64 { return in.firstBatchOf(found.entries[name]) })
	}
	advance := Advance{Position: in.Position, Unsettled: namesOf(found.unsettled), Files: map[string]bool{}}
	for _, file := range files {
		advance.Files[file.Name] = true
	}
	if in.Position.Files != nil {
		position := *in.Position.Files
		position.Respelled = nil
		advance.Position.Files = &position
	}
	return onePart(result, part, in.Dataset.PrimaryKey, advance), err
}
