package feed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// NewFiles reads the files that are new or have changed. The rows of a new or overwritten file are changes. Those of a
// file that has only grown replace the rows that it had before.
//
// A file that disappears is remembered, and so is not loaded again if it comes back.
type NewFiles struct {
	// Updates says that the table has one row for each primary key, that of the last file. Transient says that it has only the last refresh's rows.
	Updates, Transient bool
}

// followsRenames reports whether a renamed file would otherwise have its rows in the table twice.
func (f NewFiles) followsRenames() bool { return !f.Updates && !f.Transient }

// Read implements Feed.
func (f NewFiles) Read(ctx context.Context, in Input) (Reading, error) {
	if in.Position.Files == nil && in.Filled {
		return Reading{}, &DoubtError{Reason: "it is not known which files its table has", StartOver: true}
	}
	found, err := lister{Input: in, hasManifest: in.Position.Files != nil}.list(ctx)
	if err != nil {
		return Reading{}, err
	}
	result, files, err := in.readFiles(found.changed)
	if err != nil {
		return Reading{}, err
	}
	// overwrittenBy is the primary key if a row overwrites another that has the same one, and otherwise nil.
	var overwrittenBy []string
	if f.Updates {
		overwrittenBy = in.Dataset.PrimaryKey
	}
	if err := cmp.Or(in.checkLastValues(files, result.Columns, overwrittenBy), in.checkKeySpelling(result.Columns, overwrittenBy)); err != nil {
		return Reading{}, err
	}
	s, err := in.findSuccession(ctx, found, files, f.followsRenames())
	if err != nil {
		return Reading{}, err
	}
	var position FilesPosition
	if in.Position.Files != nil {
		position.Respelled = in.Position.Files.Respelled
	}
	// A repair can restore the spelling only from files that are still there, so note the columns only if some are.
	if in.Filled && !f.Transient && len(found.unchanged) > 0 {
		position.Respelled = slices.Concat(position.Respelled, in.respelled(result.Columns))
	}
	if f.Transient && len(files) > 0 {
		position.Latest = in.Batch
	}
	checkpoint := newFilesRead(in, found, files, s, position)
	checkpoint.change.Lasting = !f.Transient
	if !f.Transient {
		checkpoint.advance.RevertedFiles, checkpoint.advance.Rereads = found.reverted(), len(s.since) > 0 || s.repeatsReverted
	}

	part := Part{Meaning: Changes}
	switch {
	case f.Transient:
		return onePart(result, part, in.Dataset.PrimaryKey, checkpoint), nil
	case f.Updates:
		part.Ranks, err = rankFiles(ctx, in, files)
	}
	if len(s.since) > 0 {
		part.Meaning, part.Range.Among = AllRows, s.among(in, files)
	}
	return onePart(result, part, in.Dataset.PrimaryKey, checkpoint), err
}

// respelled names the loaded columns that become text now, and whose earlier values Postgres may spell in another way than their files.
func (in Input) respelled(columns []drivers.Column) (respelled []string) {
	names := in.Dataset.Names(columns)
	for _, was := range in.Columns {
		if !was.HasOwnSpelling() || !respells([]drivers.Column{was}, columns) {
			continue
		}
		if override := names.Override(was.Name); !override.Skip && (override.Type == "" || strings.EqualFold(override.Type, "text")) {
			respelled = append(respelled, names.Warehouse(was.Name))
		}
	}
	return respelled
}

// checkKeySpelling fails if a column of the primary key has become text, and Postgres may spell its earlier values
// differently from their files. The table would have 2024-03-25 where the files have 25.03.2024, and so would get a
// second row for one key. This can happen if the config used to give the column a type, or had another primary key.
func (in Input) checkKeySpelling(columns []drivers.Column, primaryKey []string) error {
	// A key that only the transform makes is in no file.
	key, _ := rows.Positions(in.Columns, primaryKey)
	for _, at := range key {
		if was := in.Columns[at]; in.Filled && was.HasOwnSpelling() && respells([]drivers.Column{was}, columns) {
			return fmt.Errorf("with the new files, the primary key's column %q is not of type %s, and as text the earlier keys might not match; "+
				"correct the file, or load all files as they are with refresh --full", was.Name, was.Type)
		}
	}
	return nil
}

// Move implements Mover. The manifest decides which files are read, so the cursor cannot really move. Setting it to its
// present value is allowed, because that ends a doubt.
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
