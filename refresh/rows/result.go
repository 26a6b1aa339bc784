package rows

import (
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Result is rows with their columns.
type Result struct {
	Columns []drivers.Column
	Rows    Stream
	// Empty is set if there are known to be no rows.
	Empty bool
}

// With returns other rows in the same columns.
func (r Result) With(stream Stream) Result { return Result{Columns: r.Columns, Rows: stream} }

// Only returns the result with just the named columns, in the order in which it has them.
func (r Result) Only(names []string) Result {
	var positions []int
	var columns []drivers.Column
	for position, column := range r.Columns {
		if slices.Contains(names, column.Name) {
			positions = append(positions, position)
			columns = append(columns, column)
		}
	}
	return Result{Columns: columns, Rows: r.Rows.Project(positions, len(r.Columns))}
}

// In yields the rows rearranged into these columns, which are matched by name. A column that the result lacks is NULL.
// A bad value is no longer marked as one, and keeps the nearest value that its type can hold.
func (r Result) In(columns []drivers.Column) Stream {
	positions := make([]int, len(columns))
	for i, column := range columns {
		positions[i] = slices.Index(Names(r.Columns), column.Name)
	}
	return func(yield func(*pgcopy.Buffer) error) error {
		var out pgcopy.Buffer
		return r.Rows(func(in *pgcopy.Buffer) error {
			out.Reset()
			for i := range in.Len() {
				out.StartRow(len(positions))
				for _, at := range positions {
					if at < 0 || in.Row(i).Field(at) == nil {
						out.Null()
					} else {
						out.Raw(in.Row(i).Field(at))
					}
				}
				out.EndRow()
			}
			return yield(&out)
		})
	}
}

// Names are the names of columns.
func Names(columns []drivers.Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

// Positions finds each name among the columns, as drivers.Find does.
func Positions(columns []drivers.Column, names []string) ([]int, error) {
	var positions []int
	for _, name := range names {
		position, err := drivers.Find(columns, name)
		if err != nil {
			return nil, err
		}
		positions = append(positions, position)
	}
	return positions, nil
}

// AllPositions returns the position of every column.
func AllPositions(columns []drivers.Column) []int {
	positions := make([]int, len(columns))
	for i := range positions {
		positions[i] = i
	}
	return positions
}

// Pick returns a new row of the values at these positions. A negative position gives NULL. It allocates, so it is too
// slow to call for every row of a stream.
func Pick(row pgcopy.Row, positions []int) pgcopy.Row {
	var buf pgcopy.Buffer
	buf.StartRow(len(positions))
	for _, position := range positions {
		if position < 0 || row.Field(position) == nil {
			buf.Null()
		} else {
			buf.Raw(row.Field(position))
		}
	}
	return buf.Data
}
