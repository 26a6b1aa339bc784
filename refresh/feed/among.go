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
	// Values lists the values, with a row for each combination. Its columns are some of the Reading's. NULL matches
	// NULL, and the values of a masked column are masked.
	//
	// It may also have the column table.BatchColumn. A value of 7 there matches the rows that batch 7 or a later one
	// wrote.
	//
	// Its rows are read after the part's own, so a feed can add to them while it reads.
	Values rows.Result
	// Except inverts the list: the part covers all the rows but those with a listed value.
	Except bool
	// Disjoint says that the rows outside the part are still at the source as the table has them. If one of them has
	// the same primary key as a row of the part, that is a duplicate and an error. Without Disjoint, the row is taken
	// to have moved into the part.
	Disjoint bool
	// RestMatches says that the rows outside are known to match the source, so the batch leaves the table as a read of everything would.
	RestMatches bool
}

// RestMatches reports whether the rows outside the range are known to match the source, though their values are not compared.
func (r Range) RestMatches() bool { return r.Among != nil && r.Among.RestMatches }

// Columns returns the columns whose values are listed. A nil Among has none.
func (a *Among) Columns() []drivers.Column {
	if a == nil {
		return nil
	}
	return a.Values.Columns
}
