package feed

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/table"
)

// MirroredFiles makes a table hold exactly the rows of the files that match now. It reads only the files that are new
// or have changed, and its part replaces the rows of those files and of the files that are gone. It reads every file if
// that could give another result, as after a change of the config.
type MirroredFiles struct{}

// Read implements Feed.
func (MirroredFiles) Read(ctx context.Context, in Input) (Reading, error) {
	d, position := in.Dataset, in.Position.Files
	found, err := lister{Input: in, hasManifest: position != nil, loadsAll: true}.list(ctx)
	if err != nil {
		return Reading{}, err
	}
	if len(found.unchanged)+len(found.changed)+len(found.unsettled) == 0 {
		return Reading{}, errNoFile(in)
	}
	// An export that fails, or an upload that has only begun, leaves a file with no bytes.
	hasBytes := func(file drivers.File) bool { return file.Size > 0 }
	if in.Filled && len(found.unsettled) == 0 && !slices.ContainsFunc(found.settled(), hasBytes) {
		return Reading{}, &SourceError{d.Source, fmt.Errorf("every file that matches %q has 0 bytes, so nothing was changed; to empty the table, use refresh --full", d.Files)}
	}
	gone := found.gone()
	isRedefined := position == nil || position.Definition != hashDefinition(d)
	isRewritten := len(gone) > 0 || slices.ContainsFunc(found.changed, func(file drivers.File) bool { return found.entries[file.Name].Digest != "" })
	// A transform may aggregate the rows of several files. Stored rejects do not say which file they came from, so they
	// can only be counted anew. Both need every file.
	needsAll := isRedefined || in.Session.Samples || d.Transform != "" && len(found.changed)+len(gone) > 0 || in.HasRejects && isRewritten
	// Reading everything leaves out the unsettled files. If the table has rows of one, wait, or those rows would be
	// deleted.
	isRewriting := found.rewriting() != "" || position == nil && in.Filled && len(found.unsettled) > 0
	switch {
	case len(found.settled()) == 0, needsAll && isRewriting:
		return readNoFiles(in, found)
	case needsAll:
		return AllFiles{}.read(ctx, in, found)
	case len(found.changed)+len(gone) == 0:
		return readNoFiles(in, found)
	}

	result, files, err := in.readFiles(found.changed)
	if err != nil {
		return Reading{}, err
	}
	if err := in.checkLastValues(files, result.Columns, nil); err != nil {
		return Reading{}, err
	}
	if respells(in.Columns, result.Columns) && len(found.unchanged) > 0 {
		if isRewriting {
			return readNoFiles(in, found)
		}
		return AllFiles{}.read(ctx, in, found)
	}
	among := amongFiles(append(namesOf(files), gone...), nil)
	among.Disjoint = true
	checkpoint := newFilesRead(in, found, files, succession{}, FilesPosition{Definition: position.Definition})
	checkpoint.ownsAll, checkpoint.change.Gone = true, gone
	return onePart(result, Part{Meaning: AllRows, Range: Range{Among: among}, Complete: true}, d.PrimaryKey, checkpoint), nil
}

// Move implements Mover. It always fails, with the reason.
func (MirroredFiles) Move(_ context.Context, in Input, _ string) (Position, error) {
	return Position{}, fmt.Errorf("dataset %q has no cursor to move: its table has the rows of the files that match now", in.Dataset.Name)
}

// readNoFiles is the Reading of a refresh that has nothing to do.
func readNoFiles(in Input, found listing) (Reading, error) {
	result, _, err := in.readFiles(nil)
	var checkpoint Checkpoint = Advance{Position: in.Position, Unsettled: namesOf(found.unsettled)}
	if position := in.Position.Files; position != nil {
		checkpoint = newFilesRead(in, found, nil, succession{}, *position)
	}
	return onePart(result, Part{Meaning: Changes, Void: true}, in.Dataset.PrimaryKey, checkpoint), err
}

// gone names the entries whose files are no longer listed.
func (l listing) gone() []string {
	gone := maps.Clone(l.entries)
	for _, files := range [][]drivers.File{l.unchanged, l.changed, l.unsettled} {
		for _, file := range files {
			delete(gone, file.Name)
		}
	}
	return slices.Sorted(maps.Keys(gone))
}

// respells reports whether a column has changed to a type that does not hold its earlier values as they are, such as
// from date to text. Postgres would convert those values in its own spelling, which may not be that of their files.
func respells(before, after []drivers.Column) bool {
	return slices.ContainsFunc(before, func(was drivers.Column) bool {
		return slices.ContainsFunc(after, func(is drivers.Column) bool { return is.Name == was.Name && !table.Holds(is.Type, was.Type) })
	})
}
