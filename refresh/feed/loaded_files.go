package feed

import (
	"context"
	"slices"

	"github.com/rowmill/rowmill/drivers"
)

// LoadedFiles reads again the files that NewFiles has read and that are still there unchanged. A verify or a repair
// compares the table with them.
type LoadedFiles struct {
	NewFiles
	// Withholds leaves out those whose batch is reverted. Otherwise they are loaded as if for the first time.
	Withholds bool
}

// Read implements Feed.
func (f LoadedFiles) Read(ctx context.Context, in Input) (Reading, error) {
	found, err := lister{Input: in, hasManifest: in.Position.Files != nil}.list(ctx)
	if err != nil {
		return Reading{}, err
	}
	files := slices.DeleteFunc(slices.Clone(found.unchanged), func(file drivers.File) bool {
		return f.Transient && found.entries[file.Name].LoadedBy != in.Position.Files.Latest
	})
	isReverted := func(file drivers.File) bool { return found.entries[file.Name].Reverted }
	keptOut := len(files)
	if f.Withholds {
		files = slices.DeleteFunc(files, isReverted)
	}
	keptOut -= len(files)
	result, files, err := in.readFiles(files)
	if err != nil {
		return Reading{}, err
	}
	readmitted := slices.DeleteFunc(slices.Clone(files), func(file drivers.File) bool { return !isReverted(file) })
	s, err := in.findSuccession(ctx, found, readmitted, f.followsRenames())
	if err != nil {
		return Reading{}, err
	}
	for _, file := range files {
		if !isReverted(file) {
			s.since[file.Name] = found.entries[file.Name].Since
		}
	}

	part := Part{Meaning: Expected, Range: Range{Among: s.among(in, files)}, Extent: "the rows of the files that were loaded and have not changed or gone since"}
	if f.Updates {
		// An upsert does not rewrite a row that is the same in a new version of its file, so that row keeps an older
		// batch id. The range must therefore cover the rows of every batch.
		part.Range.Among = amongFiles(namesOf(files), nil)
		part.Ranks, err = rankFiles(ctx, in, files)
	}
	if in.Position.Files == nil {
		return onePart(result, part, in.Dataset.PrimaryKey, Advance{Position: in.Position, Unsettled: namesOf(found.unsettled)}), err
	}
	position := *in.Position.Files
	position.Respelled = nil
	if f.Transient && len(readmitted) > 0 {
		// Cover the whole table, since the rows that the revert put back are those of an earlier refresh and must go.
		position.Latest, part.Range = in.Batch, Range{}
	}
	found.touched = nil
	checkpoint := newFilesRead(in, found, readmitted, s, position)
	checkpoint.ownsAll, checkpoint.change.Lasting = f.Transient, !f.Transient
	checkpoint.advance.Position.Position, checkpoint.advance.RevertedFiles = in.Position.Position, keptOut
	for _, file := range files {
		checkpoint.advance.Files[file.Name] = true
	}
	return onePart(result, part, in.Dataset.PrimaryKey, checkpoint), err
}
