package feed

import (
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Among narrows a part to the rows whose values in some columns are among those listed. An AllRows part that lists the
// files a.csv and b.csv, and has only rows of a.csv, makes the table's rows of a.csv match, and removes those of b.csv.
//
// The table gains an index on those columns, so the cost follows the part and not the table.
type Among struct {
	// Values has some of the Reading's columns, and a row for each combination that is listed. NULL matches NULL. A masked column's values are masked.
	// It may also have table.BatchColumn, whose value matches the rows that this batch or a later one wrote.
	// Its rows are run after the part's own, so a feed can add to them as it reads.
	Values rows.Result
	// Except turns it round: the part covers all the rows but those with a listed value.
	Except bool
	// Disjoint says that the rows outside are still as the table has them. A primary key that one of them shares with
	// a row of the part is then a duplicate. Otherwise that row is taken to have moved.
	Disjoint bool
	// RestMatches says that the rows outside are known to match the source, so the batch leaves the table as a read of everything would.
	RestMatches bool
}

// RestMatches reports whether the rows outside the range are known to match the source, though their values are not compared.
func (r Range) RestMatches() bool { return r.Among != nil && r.Among.RestMatches }

// Columns are those that a part goes by. There are none for a nil Among.
func (a *Among) Columns() []drivers.Column {
	if a == nil {
		return nil
	}
	return a.Values.Columns
}
