package refresh_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rowmill/rowmill/refresh"
)

// modelFile is a file from its first row to the moment that it is overwritten. Its ids are distinct.
type modelFile struct {
	name     string
	modified time.Time
	rows     []string
}

// folderModel is what the manual says of a folder's history.
type folderModel struct {
	present map[string]*modelFile
	// read has each file as it was last read, and latest those that the last refresh read.
	read   map[*modelFile]modelFile
	latest []modelFile
}

func (f *folderModel) refresh() {
	f.latest = nil
	for _, file := range f.present {
		if !f.read[file].modified.Equal(file.modified) {
			f.read[file] = *file
			f.latest = append(f.latest, *file)
		}
	}
}

func (f *folderModel) table(strategy string) (rows []string) {
	files := slices.SortedFunc(maps.Values(f.read), func(a, b modelFile) int { return a.modified.Compare(b.modified) })
	switch strategy {
	case replace:
		files = nil
		for _, file := range f.present {
			files = append(files, *file)
		}
	case newestOnly:
		files = f.latest
	}
	for _, file := range files {
		for _, row := range file.rows {
			id, _, _ := strings.Cut(row, ",")
			if strategy != replace && strategy != addNew && strategy != newestOnly {
				rows = slices.DeleteFunc(rows, func(other string) bool { return strings.HasPrefix(other, id+",") })
			}
			rows = append(rows, row+","+file.name)
		}
	}
	slices.Sort(rows)
	return rows
}

func TestAFolderFollowsItsModel(t *testing.T) {
	for seed, strategy := range []string{replace, addNew, newestOnly, upsert, `strategy = "history"`} {
		t.Run(strategy, func(t *testing.T) {
			m, random := newFileMill(t, strategy, map[bool]string{true: idIsKey}[seed > 2]), rand.New(rand.NewPCG(uint64(seed), 1))
			model := &folderModel{present: map[string]*modelFile{}, read: map[*modelFile]modelFile{}}
			current := `select concat_ws(',', id, v, _rowmill_file) collate "C" from s.d d where to_jsonb(d) ->> '_rowmill_valid_to' is null order by 1`
			for step := range 60 {
				name := fmt.Sprintf("%d.csv", random.IntN(4))
				file, choice := model.present[name], random.IntN(4)
				switch {
				case file != nil && choice == 0 && len(model.present) > 1:
					delete(model.present, name)
					m.remove(name)
					continue
				case file == nil || choice == 1:
					// Its first row tells it from the file that it overwrites.
					file = &modelFile{name: name, rows: []string{fmt.Sprint(random.IntN(6), ",first", step)}}
				}
				id := fmt.Sprint(random.IntN(6), ",")
				if !slices.ContainsFunc(file.rows, func(row string) bool { return strings.HasPrefix(row, id) }) {
					file.rows = append(slices.Clone(file.rows), id+"same")
				}
				m.put(name, file.rows...)
				file.modified, model.present[name] = m.clock, file
				if random.IntN(2) == 0 {
					continue
				}

				if o := m.refresh(); len(model.read) > 0 && o.Changed() > 0 && random.IntN(4) == 0 {
					m.must(m.revert(o.Batch, refresh.RevertOptions{Rewind: true}))
					m.refresh()
				}
				model.refresh()
				m.has(current, model.table(strategy)...)
				if random.IntN(4) == 0 {
					m.verifies()
				}
			}
		})
	}
}
