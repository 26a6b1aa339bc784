package privacy

import (
	"fmt"
	"slices"

	"github.com/rowmill/rowmill/drivers"
)

// CheckEach is like CheckSparse, for a result that is made of several files, given the columns of each. It fails if a
// hidden column seems to have been renamed in a file, and returns the index of that file.
//
// That is the case if the file lacks the hidden column and has a new one, which the config does not name and which no
// file has together with the hidden one.
func (p Policy) CheckEach(files [][]drivers.Column) (int, error) {
	all := slices.Clone(p.Known)
	for _, columns := range files {
		for _, column := range columns {
			if !hasAlike(all, column.Name) {
				all = append(all, column)
			}
		}
	}
	for i, mask := range p.MasksOf(all) {
		if mask == "" {
			continue
		}
		hidden := all[i].Name
		isSuccessor := func(c drivers.Column) bool {
			return p.arrivesUnasked(c.Name) && !slices.ContainsFunc(files, func(columns []drivers.Column) bool {
				return hasAlike(columns, hidden) && hasAlike(columns, c.Name)
			})
		}
		for at, columns := range files {
			if hasAlike(columns, hidden) {
				continue
			}
			if successor := slices.IndexFunc(columns, isSuccessor); successor >= 0 {
				return at, fmt.Errorf("columns.%s: it lacks this column, and has the new column %q, which may be its successor. Nothing was loaded. "+
					"Mask or skip the new column, or else set columns.%[2]q.skip = false", hidden, columns[successor].Name)
			}
		}
	}
	return 0, nil
}
