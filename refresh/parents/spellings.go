package parents

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/table"
)

// checkSpellings fails if two parents differ only in how a number is written, as 1.10 and 1.1 do. An API may take them
// for different parents, but their children could not be told apart in the table. values is the SQL list of a parent's
// columns.
func (l *List) checkSpellings(ctx context.Context, t *table.Table, parents table.Distinct, values string) error {
	for i, column := range parents.Columns {
		if column.Type != pgcopy.Numeric {
			continue
		}
		spelled := table.Distinct{Scope: parents.Scope, Columns: append(slices.Clone(parents.Columns), drivers.Column{Name: column.Name, Type: pgcopy.Text})}
		text := "v" + strconv.Itoa(len(spelled.Columns))
		clashes := t.ReadDistinct(ctx, spelled, func(sql string, _ func(string) string) string {
			return `select min(` + text + `), max(` + text + `) from (` + sql + `) parent group by ` + values + ` having count(*) > 1 limit 1`
		})
		var examples []string
		err := clashes.Each(func(row pgcopy.Row) error {
			examples = []string{string(row.Field(0)), string(row.Field(1))}
			return nil
		})
		if err != nil {
			return err
		}
		if examples != nil {
			return fmt.Errorf(`{{parent %q}}: dataset %q has %s in this column, which are one number but would be two requests; `+
				`in that dataset, set the column's type to "text" to keep them apart, or to one with a scale, such as "numeric(20,2)", to make them one`,
				l.child.ForEach.Columns[i], l.child.ForEach.Dataset, strings.Join(examples, " and "))
		}
	}
	return nil
}
