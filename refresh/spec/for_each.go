package spec

// ForEach says that a dataset's request is sent for each row of another dataset's table.
type ForEach struct {
	// Dataset is the parent's name.
	Dataset string
	// Columns are those of the parent's table that the request uses, in alphabetical order.
	Columns []string
	// Changed makes a refresh send requests only for the parent rows that were written since their last request.
	Changed bool
}

// ChildColumns returns the names of the columns in which a child row carries its parent's values, in the order of
// Columns. The parent's "id" becomes "parent_id".
func (f *ForEach) ChildColumns() []string {
	names := make([]string, len(f.Columns))
	for i, column := range f.Columns {
		names[i] = "parent_" + column
	}
	return names
}
