package feed

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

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
	former, err := in.rotated(found, files, grown)
	if err != nil {
		return nil, err
	}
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

// rotated returns the entries of the files that grew and were then renamed, as a log is. Only a name like its own, and another
// file in its place, tell such a file from the last of some exports that each repeat the one before.
func (in Input) rotated(found listing, files []drivers.File, grown manifest.Entries) (manifest.Entries, error) {
	byStem := map[string][]drivers.File{}
	var replaced []manifest.Entry
	for _, file := range files {
		if _, hasGrown := grown[file.Name]; hasGrown {
			continue
		}
		for _, stem := range stemsOf(file.Name) {
			byStem[stem] = append(byStem[stem], file)
		}
		if entry, wasRead := found.entries[file.Name]; wasRead {
			replaced = append(replaced, entry)
		}
	}
	for _, file := range found.unsettled {
		if entry := found.entries[file.Name]; file.Size < entry.Size {
			replaced = append(replaced, entry)
		}
	}

	former := manifest.Entries{}
	for _, entry := range replaced {
		namesakes := byStem[strings.TrimSuffix(path.Base(entry.Name), path.Ext(entry.Name))]
		for _, file := range namesakes[max(len(namesakes)-mostNamesakes, 0):] {
			isStart, err := in.startsWith(file, entry.Contents()[0])
			if err != nil {
				return nil, err
			}
			if isStart {
				entry.Longer = nil
				former[entry.Name] = entry
			}
		}
	}
	return former, nil
}

// mostNamesakes is how many of the newest files with a like name are searched for one that was rotated.
const mostNamesakes = 10

// stemsOf returns each start of a file's name that a separator follows, such as "export" and "export-1" for "old/export-1.csv".
func stemsOf(name string) (stems []string) {
	name = path.Base(name)
	for at, character := range name {
		if strings.ContainsRune(".-_ ", character) {
			stems = append(stems, name[:at])
		}
	}
	return stems
}

// restored returns the entries of the files whose rows a revert has put back, and that these files have again.
func (in Input) restored(ctx context.Context, found listing, files []drivers.File) (manifest.Entries, error) {
	restored := manifest.Entries{}
	for _, file := range files {
		reverted := found.entries[file.Name]
		earlier := reverted.Restored
		if earlier == nil {
			continue
		}
		isStart, err := in.startsWith(file, earlier.Content)
		if err != nil {
			return nil, err
		}
		named, err := in.manifest().Named(ctx, earlier.Name)
		if err != nil {
			return nil, err
		}
		// The rows of a later file of that name could not be told from the restored ones.
		if isStart && named[earlier.Name].LoadedBy <= reverted.LoadedBy {
			restored[earlier.Name] = manifest.Entry{Since: earlier.Since}
		}
	}
	return restored, nil
}
