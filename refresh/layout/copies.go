package layout

import "fmt"

// checkCopies fails if the transform drops or changes a column that the table must have as the source gave it.
func (l *Layout) checkCopies(in Input) error {
	if l.Transform == "" || in.Named {
		return nil
	}
	for _, column := range in.Copies {
		if name := l.names.Warehouse(column); l.Origins[name] != column {
			return fmt.Errorf("transform: the column %q tells which rows a refresh replaces, so the transform must select it from {{fetched}} as it is, under that name", name)
		}
	}
	return nil
}
