package table

import (
	"context"
	"strconv"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Distinct describes a query for the distinct combinations of some columns' values in a scope. Combinations with a NULL
// are left out.
type Distinct struct {
	Scope Scope
	// Columns have the types in which the values are wanted. The select calls them v1, v2 and so on.
	Columns []drivers.Column
	// Digests adds the column digest: a number that changes whenever a row with those values does, but not when the table gains a column.
	Digests bool
}

// ReadDistinct yields the result of a query that has a Distinct as its subquery. query builds that from the Distinct's
// SQL, and can add parameters with bind.
func (t *Table) ReadDistinct(ctx context.Context, d Distinct, query func(distinct string, bind func(string) string) string) rows.Stream {
	s := t.statement()
	var selected, positions []string
	from := t.from(s, d.Scope)
	for i, column := range d.Columns {
		position := strconv.Itoa(i + 1)
		selected = append(selected, "t."+quote(column.Name)+"::"+string(column.Type)+" as v"+position)
		positions = append(positions, position)
		from += " and t." + quote(column.Name) + " is not null"
	}
	if d.Digests {
		selected = append(selected, "sum(hashtextextended(jsonb_strip_nulls(to_jsonb(t.*))::text, 0)) as digest")
	}
	return s.stream(ctx, query("select "+strings.Join(selected, ", ")+from+" group by "+strings.Join(positions, ", "), s.bind))
}
