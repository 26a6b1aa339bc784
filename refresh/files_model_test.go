package refresh_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// This file is what docs/sources/files.md says of a folder's history. files_history_test.go draws the histories.

const modelHeader = "id,v\n"

// modelFile is a file at one time. Its ids are distinct.
type modelFile struct {
	name, bytes string
	modified    time.Time
}

func (f modelFile) rows() (rows []string) {
	for _, row := range strings.Fields(strings.TrimPrefix(f.bytes, modelHeader)) {
		rows = append(rows, row+","+f.name)
	}
	return rows
}

func (f modelFile) compare(other modelFile) int {
	return cmp.Or(f.modified.Compare(other.modified), cmp.Compare(f.name, other.name))
}

// fileVersion is a file as a batch read it.
type fileVersion struct {
	modelFile
	// replacedBy is the batch that read a file in its place, or 0.
	batch, replacedBy int64
	formerName        string
}

// folderModel is what a dataset has made of its files.
type folderModel struct {
	strategy string
	// seen has the last version of each name, and latest is the last refresh.
	seen     map[string]fileVersion
	latest   int64
	reverted map[int64]bool
	// versions are all that add-new-by-key has read, in order. rows are the table of any other strategy.
	versions []fileVersion
	rows     []string
}

func (f folderModel) clone() folderModel {
	f.seen, f.reverted, f.versions, f.rows = maps.Clone(f.seen), maps.Clone(f.reverted), slices.Clone(f.versions), slices.Clone(f.rows)
	return f
}

func (f *folderModel) holds(v fileVersion) bool {
	return !f.reverted[v.batch] && (v.replacedBy == 0 || f.reverted[v.replacedBy])
}

func (f *folderModel) table() []string {
	rows := slices.Clone(f.rows)
	for _, v := range f.versions {
		if f.holds(v) {
			rows = append(rows, v.rows()...)
		}
	}
	slices.Sort(rows)
	return rows
}

func (f *folderModel) isUnchanged(file modelFile) bool { return f.seen[file.name].modelFile == file }

func (f *folderModel) isKeptOut(file modelFile) bool {
	return f.isUnchanged(file) && f.reverted[f.seen[file.name].batch]
}

// isCompared reports whether a repair reads a file.
func (f *folderModel) isCompared(file modelFile) bool {
	return f.strategy == replace || f.isUnchanged(file) && (f.strategy != newestOnly || f.seen[file.name].batch == f.latest)
}

func filesWith(files []modelFile, keep func(modelFile) bool) []modelFile {
	return slices.DeleteFunc(slices.Clone(files), func(file modelFile) bool { return !keep(file) })
}

// The steps take the files that are there, in their order.

func (f *folderModel) refresh(batch int64, present []modelFile) {
	if f.strategy == replace {
		f.full(batch, present)
		return
	}
	if f.strategy == newestOnly {
		f.rows = nil
	}
	f.latest = batch
	f.load(batch, filesWith(present, func(file modelFile) bool { return !f.isUnchanged(file) }), present)
}

func (f *folderModel) full(batch int64, present []modelFile) {
	before := f.clone()
	for i, v := range f.versions {
		if f.holds(v) {
			f.versions[i].replacedBy = batch
		}
	}
	f.seen, f.rows, f.latest = map[string]fileVersion{}, nil, batch
	f.write(batch, present)
	f.settle(batch, before)
}

func (f *folderModel) repair(batch int64, present []modelFile) {
	compared := filesWith(present, f.isCompared)
	keptOut := filesWith(compared, f.isKeptOut)
	switch f.strategy {
	case replace:
		f.full(batch, present)
	case addNew:
		f.load(batch, keptOut, present)
	case newestOnly:
		if len(keptOut) > 0 {
			f.rows, f.latest = nil, batch
			f.write(batch, keptOut)
		}
	default:
		before := f.clone()
		f.upsert(compared)
		for _, file := range keptOut {
			f.seen[file.name] = fileVersion{modelFile: file, batch: batch}
		}
		f.settle(batch, before)
	}
}

// load adds files to the table, each in the place of the versions that it starts with.
func (f *folderModel) load(batch int64, files, present []modelFile) {
	before, taken := f.clone(), map[string]bool{}
	for _, file := range files {
		taken[file.name] = f.takePlace(batch, file, file.name)
	}
	for _, file := range filesWith(present, f.isUnchanged) {
		taken[file.name] = taken[file.name] || !f.isKeptOut(file)
	}
	formerNames := map[string]string{}
	for _, file := range files {
		for _, name := range before.formerNames(file) {
			if !taken[name] && name != file.name && f.takePlace(batch, file, name) {
				taken[name], formerNames[file.name] = true, name
				break
			}
		}
	}
	for _, name := range formerNames {
		isThere := func(file modelFile) bool { return file.name == name }
		if !slices.ContainsFunc(files, isThere) {
			// The next file of this name continues none of the earlier ones.
			f.versions = append(f.versions, fileVersion{modelFile: modelFile{name: name, bytes: " "}, batch: batch})
		}
		if !slices.ContainsFunc(present, isThere) {
			delete(f.seen, name)
		}
	}
	f.write(batch, files)
	for i, v := range f.versions {
		if v.batch == batch {
			f.versions[i].formerName = formerNames[v.name]
		}
	}
	f.settle(batch, before)
}

func (f *folderModel) takePlace(batch int64, file modelFile, name string) (takes bool) {
	for i, v := range slices.Backward(f.versions) {
		if v.name != name || !f.holds(v) {
			continue
		}
		if !strings.HasPrefix(file.bytes, v.bytes) {
			break
		}
		f.versions[i].replacedBy, takes = batch, true
	}
	return takes
}

// recent returns the last version of a name that the table holds, and the reverted ones that followed it.
func (f *folderModel) recent(name string) (versions []fileVersion) {
	for _, v := range slices.Backward(f.versions) {
		if v.name == name && f.reverted[v.batch] {
			versions = append(versions, v)
		} else if v.name == name && f.holds(v) {
			return append(versions, v)
		}
	}
	return versions
}

// formerNames returns those that a file had with the same time and bytes, and those under which a revert has put its rows back.
func (f *folderModel) formerNames(file modelFile) (names []string) {
	isSame := func(v fileVersion) bool { return v.bytes == file.bytes && v.modified.Equal(file.modified) }
	alike := slices.DeleteFunc(slices.Clone(modelNames), func(name string) bool { return !slices.ContainsFunc(f.recent(name), isSame) })
	for _, name := range append(alike, file.name) {
		names = append(names, name)
		for _, v := range f.recent(name) {
			if former := f.recent(v.formerName); f.reverted[v.batch] && former != nil && former[len(former)-1].batch < v.batch {
				names = append(names, v.formerName)
			}
		}
	}
	return names
}

func (f *folderModel) write(batch int64, files []modelFile) {
	if f.strategy == upsert || f.strategy == history {
		f.upsert(files)
	}
	for _, file := range files {
		f.seen[file.name] = fileVersion{modelFile: file, batch: batch}
		switch f.strategy {
		case addNew:
			f.versions = append(f.versions, f.seen[file.name])
		case replace, newestOnly:
			f.rows = append(f.rows, file.rows()...)
		}
	}
}

// upsert lets the later file win.
func (f *folderModel) upsert(files []modelFile) {
	stored := slices.Clone(f.rows)
	for _, file := range files {
		for _, row := range file.rows() {
			id, _, _ := strings.Cut(row, ",")
			hasID := func(other string) bool { return strings.HasPrefix(other, id+",") }
			if at := slices.IndexFunc(stored, hasID); at >= 0 {
				if other := f.seen[strings.Split(stored[at], ",")[2]]; other.name != file.name && other.compare(file) > 0 {
					continue
				}
			}
			f.rows = append(slices.DeleteFunc(f.rows, hasID), row)
		}
	}
}

// settle counts a file that brought nothing new as loaded by the batch that loaded its rows, since it is that one's revert which takes them out.
func (f *folderModel) settle(batch int64, before folderModel) {
	if f.strategy != addNew {
		return
	}
	isIdle := slices.Equal(f.table(), before.table())
	for i, v := range f.versions {
		recent := before.recent(v.name)
		if v.batch != batch || v.modified.IsZero() || recent == nil || !before.holds(recent[len(recent)-1]) {
			continue
		}
		last := recent[len(recent)-1]
		isReplaced := func(other fileVersion) bool { return other.name == v.name && other.replacedBy == batch }
		isResent := last.bytes == v.bytes && v.formerName == "" && len(slices.DeleteFunc(slices.Clone(f.versions), func(o fileVersion) bool { return !isReplaced(o) })) == 1
		if !isIdle && !isResent {
			continue
		}
		f.versions[i].batch, f.versions[i].formerName = last.batch, last.formerName
		if f.seen[v.name].batch == batch {
			f.seen[v.name] = f.versions[i]
		}
		for j, other := range f.versions {
			if isReplaced(other) {
				f.versions[j].replacedBy = last.batch
			}
		}
	}
}
