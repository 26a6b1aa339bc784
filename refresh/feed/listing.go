package feed

import (
	"context"
	"slices"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/manifest"
)

// longestWait is the longest that a refresh waits for a file to settle. A file that needs longer is left to a later
// refresh.
const longestWait = time.Minute

// listing is the files that match the dataset's pattern now. Each is in one of three lists, which are sorted by
// drivers.CompareFiles.
type listing struct {
	// hasManifest is as in lister. entries are the manifest's entries for these files, and perhaps for others.
	hasManifest bool
	entries     manifest.Entries
	// unchanged are the same as when they were read. changed are new or differ, and are settled. unsettled are new or
	// differ, and may still be being written.
	unchanged, changed, unsettled []drivers.File
	// touched are updated manifest entries for the unchanged files whose metadata differs now, as after a chmod.
	touched []manifest.Entry
}

// settled are the files that can be read.
func (l listing) settled() []drivers.File {
	return slices.SortedFunc(slices.Values(slices.Concat(l.unchanged, l.changed)), drivers.CompareFiles)
}

// reverted counts the unchanged files whose batch is reverted.
func (l listing) reverted() (count int) {
	for _, file := range l.unchanged {
		if l.entries[file.Name].Reverted {
			count++
		}
	}
	return count
}

// rewriting returns the name of a file that was read before and is being written again now, or "".
func (l listing) rewriting() string {
	for _, file := range l.unsettled {
		if _, wasRead := l.entries[file.Name]; wasRead {
			return file.Name
		}
	}
	return ""
}

// lister compares a source's files with a dataset's manifest.
type lister struct {
	Input
	// hasManifest is false if the manifest's entries are not valid, so that every file counts as new.
	hasManifest bool
	// loadsAll also loads the entries of the files that are gone.
	loadsAll bool
}

// list lists the files and compares them with the manifest. If some have only just changed, it waits up to longestWait
// for them to settle, and lists the files again.
func (l lister) list(ctx context.Context) (listing, error) {
	earlier, err := l.lastRead(ctx)
	if err != nil {
		return listing{}, err
	}
	files, entries, err := l.look(ctx, earlier)
	if err != nil {
		return listing{}, err
	}
	listedAt, lag := time.Now(), l.Dataset.SettleLag
	// young are the new or changed files that are not yet settled, and due is how long each still needs. A file whose
	// time lies in the future needs settle_lag, and no more.
	young, due := map[string]drivers.File{}, map[string]time.Duration{}
	var wait time.Duration
	for _, file := range files {
		left := min(file.Modified.Add(lag).Sub(listedAt), lag)
		if entry, wasRead := entries[file.Name]; left > 0 && (!wasRead || !file.LooksLike(entry.File)) {
			young[file.Name], due[file.Name] = file, left
			if left <= longestWait {
				wait = max(wait, left)
			}
		}
	}
	if wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return listing{}, ctx.Err()
		}
		if len(files) == 1 {
			earlier = &files[0]
		}
		listedAt = time.Now()
		if files, entries, err = l.look(ctx, earlier); err != nil {
			return listing{}, err
		}
	}
	return l.sort(files, entries, func(file drivers.File) bool {
		if before, wasYoung := young[file.Name]; wasYoung {
			return due[file.Name] <= wait && (file.LooksLike(before) || file.Digest != "" && file.Digest == before.Digest)
		}
		return lag == 0 || !file.Modified.Add(lag).After(listedAt)
	})
}

// lastRead returns the file that the cursor names, or nil.
func (l lister) lastRead(ctx context.Context) (*drivers.File, error) {
	last := l.Position.Text()
	if !l.hasManifest || last == nil {
		return nil, nil
	}
	entries, err := l.manifest().Named(ctx, *last)
	if entry, ok := entries[*last]; ok {
		return &entry.File, nil
	}
	return nil, err
}

func (l lister) look(ctx context.Context, earlier *drivers.File) (files []drivers.File, entries manifest.Entries, err error) {
	files, err = l.Session.listFiles(l.Dataset.Selection, earlier)
	switch {
	case err != nil || !l.hasManifest:
	case l.loadsAll:
		entries, err = l.manifest().All(ctx)
	default:
		entries, err = l.manifest().Named(ctx, namesOf(files)...)
	}
	return files, entries, err
}

func (l lister) sort(files []drivers.File, entries manifest.Entries, isSettled func(drivers.File) bool) (listing, error) {
	found := listing{hasManifest: l.hasManifest, entries: entries}
	for _, file := range files {
		entry, wasRead := entries[file.Name]
		if wasRead && file.LooksLike(entry.File) {
			found.unchanged = append(found.unchanged, file)
			continue
		}
		if !isSettled(file) {
			found.unsettled = append(found.unsettled, file)
			continue
		}
		isTouched := wasRead && file.Size == entry.Size && file.Modified.Equal(entry.Modified)
		if isTouched {
			digest, err := l.Session.digestFile(file, file.Size)
			if err != nil {
				return listing{}, err
			}
			isTouched = digest == entry.Digest
		}
		if !isTouched {
			found.changed = append(found.changed, file)
			continue
		}
		entry.Version = file.Version
		found.unchanged, found.touched = append(found.unchanged, file), append(found.touched, entry)
	}
	return found, nil
}
