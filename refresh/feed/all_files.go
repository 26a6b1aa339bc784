package feed

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/spec"
)

// AllFiles reads every file that matches now, and starts the manifest anew.
type AllFiles struct {
	// Updates is as in NewFiles. Lasting keeps the manifest's entries for earlier versions of the files, as in
	// manifest.Change.
	Updates, Lasting bool
}

// Read implements Feed.
func (f AllFiles) Read(ctx context.Context, in Input) (Reading, error) {
	found, err := lister{Input: in, hasManifest: in.Position.Files != nil || in.Abandoned.Files != nil}.list(ctx)
	if err != nil {
		return Reading{}, err
	}
	// A new file that is still being written can wait for the next refresh. One that was read before cannot be left
	// out, since the table would lose its rows.
	if name := found.rewriting(); name != "" || len(found.settled()) == 0 && len(found.unsettled) > 0 {
		if name == "" {
			name = found.unsettled[0].Name
		}
		return Reading{}, drivers.Retryable(fmt.Errorf("the file %q has not yet been unchanged for %s, the dataset's settle_lag", name, in.Dataset.SettleLag))
	}
	reading, err := f.read(ctx, in, found)
	if err == nil && f.Updates {
		reading.Parts[0].Ranks, err = rankFiles(ctx, in, found.settled())
	}
	return reading, err
}

func (f AllFiles) read(ctx context.Context, in Input, found listing) (Reading, error) {
	files := found.settled()
	if len(files) == 0 {
		return Reading{}, errNoFile(in)
	}
	result, files, err := in.readFiles(files)
	if err != nil {
		return Reading{}, err
	}
	if err := in.checkLastValues(files, result.Columns, nil); err != nil {
		return Reading{}, err
	}
	var s succession
	if f.Lasting {
		if s, err = in.findSuccession(ctx, found, files, false); err != nil {
			return Reading{}, err
		}
	}
	found.touched = nil
	checkpoint := newFilesRead(in, found, files, s, FilesPosition{Definition: hashDefinition(in.Dataset), Latest: in.Batch})
	checkpoint.ownsAll, checkpoint.change.Clears, checkpoint.change.Lasting = true, true, f.Lasting
	reading := onePart(result, Part{Meaning: AllRows, Complete: true}, in.Dataset.PrimaryKey, checkpoint)
	reading.SeesAll = true
	return reading, nil
}

// hashDefinition hashes the config keys that decide which rows a file turns into.
func hashDefinition(d *spec.Dataset) string {
	keys := []any{d.Source, d.Strategy, d.Format, d.Columns, d.OnlyColumns, d.SnakeCase, d.OnBadValue, d.OnNewColumn, d.Transform, d.PrimaryKey}
	text, _ := json.Marshal(keys) // Plain values cannot fail.
	return strconv.FormatUint(xxh3.Hash(text), 16)
}
