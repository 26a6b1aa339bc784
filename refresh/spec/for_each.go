package spec

// ForEach says that a dataset's request is sent for each row of another dataset's table.
type ForEach struct {
	// Dataset is the parent's name.
	Dataset string
	// Columns are those of the parent's table that the request uses, in alphabetical order.
	Columns []string
	// Changed has a refresh ask only for the parents that were written since it last asked for them.
	Changed bool
}

// ChildColumns are the columns in which each child has its parent's values, in the order of Columns.
func (f *ForEach) ChildColumns() []string {
	names := make([]string, len(f.Columns))
	for i, column := range f.Columns {
		names[i] = "parent_" + column
	}
	return names
}
