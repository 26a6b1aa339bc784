package feed

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/manifest"
)

// succession says which of the table's rows are replaced by some files that are being read.
//
// A file replaces the rows of an earlier version of its name if it starts with all of that version's bytes. It then has
// every row that it removes. The versions are tried from the latest back, until one fails that test. For example, a log
// that has grown replaces its earlier rows, while a file that was overwritten only adds rows.
//
// A file that was renamed does the same to the rows under its former name.
type succession struct {
	versions map[string]manifest.Versions
	// since has, for each name whose rows are replaced, the first batch that wrote them.
	since map[string]int64
	// formerNames maps the name of each renamed file to the name that it had before.
	formerNames map[string]string
	// repeatsReverted says that a file starts with the bytes of a reverted version. A replay of that version would then
	// load its rows twice.
	repeatsReverted bool
}

// findSuccession works out which rows some files of a listing replace. The files must have their digests.
func (in Input) findSuccession(ctx context.Context, found listing, files []drivers.File, followsRenames bool) (s succession, err error) {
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

// versionsOf returns the manifest's versions of the files' names. With followsRenames, it adds those of the names that
// the files may have had before.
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

// replace records that a file replaces those versions of a name whose bytes it starts with. It reports whether there
// are any.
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

// followRenames finds the files that were renamed, and records that they replace the rows under their former names. A
// file counts as renamed if one with the same time and bytes was read under another name, and is no longer there.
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
		// Drop the names that another file has already claimed. Otherwise many equal files would take quadratic time.
		for len(alike[key]) > 0 && s.replaces(alike[key][0]) {
			alike[key] = alike[key][1:]
		}
		if err := s.rename(in, file, alike[key], stays); err != nil {
			return err
		}
	}
	return nil
}

// rename records that a file replaces the rows of the first suitable name in alike. If there is none, it tries the name
// that the file had before a rename that was reverted. stays has the names whose files are still there.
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

// namesOfRows returns the names under which the table may have a file's rows. They are the name itself and, if its
// rename was reverted, its former name, unless another file has been loaded under that since.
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

// among returns the range that the files cover: the rows that they replace, and those that this batch writes for them.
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
