package feed

import (
	"context"
	"maps"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/manifest"
)

// renamed returns the entries of the files that are among these under another name, with the same time and bytes.
// Their own names are gone, or belong to other files now, as when export.csv makes room for the next one. grown has the entries of those that have only grown.
func (in Input) renamed(ctx context.Context, found listing, files []drivers.File, grown manifest.Entries) (manifest.Entries, error) {
	if len(files) == 0 || in.Position.Files == nil {
		return nil, nil
	}
	entries, err := in.manifest().ModifiedSince(ctx, files[0].Modified)
	if err != nil {
		return nil, err
	}
	for _, file := range found.unchanged {
		delete(entries, file.Name)
	}
	contentOf := func(file drivers.File) drivers.File {
		return drivers.File{Modified: file.Modified.UTC(), Digest: file.Digest}
	}
	arrivals := map[drivers.File]int{}
	for _, file := range files {
		if _, hasGrown := grown[file.Name]; hasGrown {
			delete(entries, file.Name)
		} else {
			arrivals[contentOf(file)]++
		}
	}
	former := manifest.Entries{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if entry := entries[name]; arrivals[contentOf(entry.File)] > 0 {
			arrivals[contentOf(entry.File)]--
			// The next file of this name continues none of the earlier ones.
			entry.Longer = nil
			former[name] = entry
		}
	}
	return former, nil
}
