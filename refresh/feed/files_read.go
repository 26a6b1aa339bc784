package feed

import (
	"context"
	"maps"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/cursor"
	"github.com/rowmill/rowmill/refresh/manifest"
)

// filesRead is the Checkpoint of a batch that has read files.
type filesRead struct {
	manifest   manifest.Manifest
	found      listing
	read       []drivers.File
	succession succession
	// ownsAll says that all of the table's rows with these files' names come from the versions that were just read.
	ownsAll bool
	change  manifest.Change
	advance Advance
}

// newFilesRead returns the Checkpoint of a batch that has read these files, which have their digests.
func newFilesRead(in Input, found listing, read []drivers.File, s succession, position FilesPosition) filesRead {
	c := filesRead{
		manifest: in.manifest(), found: found, read: read, succession: s, change: manifest.Change{Clears: in.Position.Files == nil},
		advance: Advance{Position: Position{Position: in.Position.Position, Files: &position}, Unsettled: namesOf(found.unsettled), Files: map[string]bool{}},
	}
	for _, file := range read {
		c.advance.Files[file.Name] = s.replaces(file.Name)
	}
	stays := map[string]bool{}
	for _, file := range found.unchanged {
		stays[file.Name] = true
	}
	for _, name := range slices.Sorted(maps.Values(s.formerNames)) {
		if _, isRead := c.advance.Files[name]; !isRead {
			c.change.Vacated = append(c.change.Vacated, name)
			if !stays[name] {
				c.change.Gone = append(c.change.Gone, name)
			}
		}
		c.advance.Files[name] = true
	}
	if len(read) > 0 {
		c.advance.Position.Position = cursor.Position{Cursor: &cursor.Point{Value: drivers.TextValue(read[len(read)-1].Name)}}
	}
	return c
}

func (c filesRead) Save(ctx context.Context, written Written) (Advance, error) {
	change := c.change
	for _, file := range c.read {
		change.Put = append(change.Put, c.entryOf(file, written))
	}
	change.Put = append(change.Put, c.found.touched...)
	for _, entry := range change.Put {
		if was, ok := c.found.entries[entry.Name]; ok && was.LoadedBy == entry.LoadedBy && was.Since >= entry.Since {
			change.Restated = append(change.Restated, entry.Name)
		}
	}
	return c.advance, c.manifest.Apply(ctx, written.Batch, change)
}

func (c filesRead) entryOf(file drivers.File, written Written) manifest.Entry {
	s := c.succession
	entry := manifest.Entry{File: file, Since: written.Batch, LoadedBy: written.Batch, FormerName: s.formerNames[file.Name]}
	switch {
	case c.ownsAll:
		entry.Since = 0
	case s.replaces(file.Name):
		entry.Since = s.since[file.Name]
	}
	// If this version brought nothing new, a revert of this batch would not remove its rows. So the entry keeps the
	// batch that loaded the version before it.
	latest, ok := s.versions[file.Name].Latest()
	isSame := latest.Digest == file.Digest && latest.Since == entry.Since && entry.FormerName == ""
	if ok && c.change.Lasting && (isSame || !written.Changed) {
		entry.LoadedBy, entry.FormerName = latest.LoadedBy, latest.FormerName
	}
	return entry
}
