package feed

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/manifest"
)

// succession says whose rows some files take the place of. One rule decides that: a file takes the place of
// the latest versions of its name, going back for as long as it starts with all their bytes. So it has every row that it removes.
// A file that was renamed does the same under its former name.
type succession struct {
	versions map[string]manifest.Versions
	// since has, for each name whose rows are replaced, the first batch that wrote them.
	since map[string]int64
	// formerNames are by the present ones.
	formerNames map[string]string
	// repeatsReverted says that a file starts with a reverted version, whose replay would then double its rows.
	repeatsReverted bool
}

// succeed finds the succession of some of a listing's files, which have their digests.
func (in Input) succeed(ctx context.Context, found listing, files []drivers.File, followsRenames bool) (s succession, err error) {
	s = succession{since: map[string]int64{}, formerNames: map[string]string{}}
	if len(files) == 0 || !found.hasManifest {
		return s, nil
	}
	if s.versions, err = in.versionsOf(ctx, files, followsRenames); err != nil {
		return s, err
	}
	for _, file := range files {
		if _, err := s.replace(in, file, file.Name); err != nil {
			return s, err
		}
	}
	if followsRenames {
		err = s.followRenames(in, found, files)
	}
	return s, err
}

// versionsOf returns the versions of the names that some files have, or may have had.
func (in Input) versionsOf(ctx context.Context, files []drivers.File, followsRenames bool) (map[string]manifest.Versions, error) {
	if !followsRenames {
		return in.manifest().Versions(ctx, namesOf(files), nil)
	}
	versions, err := in.manifest().Versions(ctx, namesOf(files), files)
	var names []string
	for _, own := range versions {
		for _, version := range own.Recent() {
			if version.Reverted && version.FormerName != "" {
				names = append(names, version.FormerName)
			}
		}
	}
	if err != nil || names == nil {
		return versions, err
	}
	more, err := in.manifest().Versions(ctx, names, nil)
	maps.Copy(versions, more)
	return versions, err
}

// replace lets a file take the place of the versions of a name that it starts with, and reports whether there are any.
func (s *succession) replace(in Input, file drivers.File, name string) (replaces bool, err error) {
	for _, version := range s.versions[name] {
		isStart, err := in.startsWith(file, version.File)
		switch {
		case err != nil:
			return false, err
		case version.Reverted:
			s.repeatsReverted = s.repeatsReverted || isStart
		case isStart:
			s.since[name], replaces = version.Since, true
		default:
			return replaces, nil
		}
	}
	return replaces, nil
}

func (in Input) startsWith(file, earlier drivers.File) (bool, error) {
	if file.Size <= earlier.Size {
		return file.Digest == earlier.Digest, nil
	}
	digest, err := in.Session.digestFile(file, earlier.Size)
	return digest == earlier.Digest, err
}

// followRenames lets each file take the place of one that had the same time and bytes under another name, and is no longer there.
func (s *succession) followRenames(in Input, found listing, files []drivers.File) error {
	stays := map[string]bool{}
	for _, file := range found.unchanged {
		stays[file.Name] = !found.entries[file.Name].Reverted
	}
	identity := func(file drivers.File) drivers.File {
		return drivers.File{Modified: file.Modified.UTC(), Digest: file.Digest}
	}
	var left []manifest.Entry
	for name, versions := range s.versions {
		if !stays[name] {
			left = append(left, versions.Recent()...)
		}
	}
	// The latest name comes first, since a full refresh may have removed the rows of an earlier one.
	slices.SortFunc(left, func(a, b manifest.Entry) int {
		return cmp.Or(cmp.Compare(b.LoadedBy, a.LoadedBy), cmp.Compare(a.Name, b.Name))
	})
	alike := map[drivers.File][]string{}
	for _, version := range left {
		key := identity(version.File)
		alike[key] = append(alike[key], version.Name)
	}
	for _, file := range files {
		key := identity(file)
		// Passing over the names that are settled keeps many equal files from taking quadratic time.
		for len(alike[key]) > 0 && s.replaces(alike[key][0]) {
			alike[key] = alike[key][1:]
		}
		if err := s.rename(in, file, alike[key], stays); err != nil {
			return err
		}
	}
	return nil
}

// rename lets a file take the place of the first of some names that it can, or else of the one that it had before a reverted rename.
func (s *succession) rename(in Input, file drivers.File, alike []string, stays map[string]bool) error {
	for _, names := range [][]string{alike, {file.Name}} {
		for _, last := range names {
			for _, name := range s.namesOfRows(last) {
				if stays[name] || s.replaces(name) || name == file.Name {
					continue
				}
				isRenamed, err := s.replace(in, file, name)
				if isRenamed {
					s.formerNames[file.Name] = name
				}
				if isRenamed || err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// namesOfRows returns a name, and those under which a revert has put its file's rows back, unless they have had another file since.
func (s succession) namesOfRows(name string) []string {
	names := []string{name}
	for _, version := range s.versions[name].Recent() {
		if former, ok := s.versions[version.FormerName].Latest(); ok && version.Reverted && former.LoadedBy < version.LoadedBy {
			names = append(names, former.Name)
		}
	}
	return names
}

func (s succession) replaces(name string) bool {
	_, ok := s.since[name]
	return ok
}

// among covers the rows that are replaced, and those that this batch writes for some files.
func (s succession) among(in Input, files []drivers.File) *Among {
	names := slices.AppendSeq(namesOf(files), maps.Keys(s.since))
	slices.Sort(names)
	return amongFiles(slices.Compact(names), func(name string) int64 {
		if s.replaces(name) {
			return s.since[name]
		}
		return in.thisBatch()
	})
}
