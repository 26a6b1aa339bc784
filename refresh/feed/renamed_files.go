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

// succession is a file, and the entry whose place it takes.
type succession struct {
	file  drivers.File
	entry manifest.Entry
}

// renamed finds the files that are among these under another name, with the same time and bytes.
// Their own names are gone, or belong to other files now, as when export.csv makes room for the next one. grown has the entries of those that have only grown.
func (in Input) renamed(ctx context.Context, found listing, files []drivers.File, grown manifest.Entries) ([]succession, error) {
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
	arrivals := map[drivers.File][]drivers.File{}
	for _, file := range files {
		if _, hasGrown := grown[file.Name]; hasGrown {
			delete(entries, file.Name)
		} else {
			arrivals[contentOf(file)] = append(arrivals[contentOf(file)], file)
		}
	}
	moves, err := in.rotated(found, files, grown)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[name]
		if alike := arrivals[contentOf(entry.File)]; len(alike) > 0 {
			arrivals[contentOf(entry.File)] = alike[1:]
			moves = append(moves, succession{alike[0], entry})
		}
	}
	return moves, nil
}

// formerEntries returns the entries of the files that were renamed.
func (in Input) formerEntries(moves []succession) (manifest.Entries, error) {
	former := manifest.Entries{}
	for _, move := range moves {
		entry, err := in.withoutOthersRows(move.entry, move.file)
		if err != nil {
			return nil, err
		}
		// The next file of this name continues none of the earlier ones.
		entry.Longer = nil
		former[entry.Name] = entry
	}
	return former, nil
}

// withoutOthersRows narrows an entry so that it does not cover rows that a revert has put back, unless the file that takes its place has them.
func (in Input) withoutOthersRows(entry manifest.Entry, file drivers.File) (manifest.Entry, error) {
	if entry.Restored == nil {
		return entry, nil
	}
	hasThem, err := in.startsWith(file, entry.Restored.Content)
	if !hasThem {
		entry.Since = entry.LoadedBy
	}
	return entry, err
}

// rotated finds the files that grew and were then renamed, as a log is. Only a name like its own, and another
// file in its place, tell such a file from the last of some exports that each repeat the one before.
func (in Input) rotated(found listing, files []drivers.File, grown manifest.Entries) ([]succession, error) {
	byStem := map[namesakeKey][]drivers.File{}
	var replaced []manifest.Entry
	for _, file := range files {
		if _, hasGrown := grown[file.Name]; hasGrown {
			continue
		}
		for _, key := range found.namesakeKeys(file.Name) {
			byStem[key] = append(byStem[key], file)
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

	var moves []succession
	for _, entry := range replaced {
		stem := strings.TrimSuffix(path.Base(entry.Name), path.Ext(entry.Name))
		beside, elsewhere := byStem[namesakeKey{path.Dir(entry.Name), stem}], byStem[namesakeKey{stem: stem}]
		for _, file := range slices.Concat(newest(beside), newest(elsewhere)) {
			isStart, err := in.startsWith(file, entry.Contents()[0])
			if err != nil {
				return nil, err
			}
			if isStart {
				moves = append(moves, succession{file, entry})
			}
		}
	}
	return moves, nil
}

// mostNamesakes is how many of the newest files with a like name are searched for one that was rotated.
const mostNamesakes = 10

func newest(namesakes []drivers.File) []drivers.File {
	return namesakes[max(len(namesakes)-mostNamesakes, 0):]
}

// namesakeKey is the start of some files' names, and the folder from which they may have been rotated. That is empty for any folder.
type namesakeKey struct{ folder, stem string }

// namesakeKeys returns a key for each start of a file's name that a separator follows, such as "export" and "export-1" for "old/export-1.csv".
// A file whose folder has an export.csv of its own comes from that one, and not from one in another folder.
func (l listing) namesakeKeys(name string) (keys []namesakeKey) {
	folder, base := path.Dir(name), path.Base(name)
	for at, character := range base {
		if !strings.ContainsRune(".-_ ", character) {
			continue
		}
		key := namesakeKey{stem: base[:at]}
		origin := path.Join(folder, key.stem+path.Ext(base))
		if _, wasRead := l.entries[origin]; wasRead || origin == name {
			key.folder = folder
		}
		keys = append(keys, key)
	}
	return keys
}

// restored returns the entries of the files whose rows a revert has put back, and that these files have again.
func (in Input) restored(ctx context.Context, found listing, files []drivers.File, moves []succession) (manifest.Entries, error) {
	successions := slices.Clone(moves)
	for _, file := range files {
		successions = append(successions, succession{file, found.entries[file.Name]})
	}
	restored := manifest.Entries{}
	for _, s := range successions {
		file, reverted := s.file, s.entry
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
