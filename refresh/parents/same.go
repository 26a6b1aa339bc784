package parents

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
)

// CheckSame fails unless the parents in a table's rows are exactly those on the list. It runs in a transaction.
func (l *List) CheckSame(ctx context.Context, conn *pgx.Conn, from Rows) error {
	forEach, stored := l.child.ForEach, from.Table.Stored()
	distinct := table.Distinct{Scope: from.Scope.Live()}
	var columns []drivers.Column
	for i, name := range forEach.Columns {
		position, err := drivers.Find(stored, name)
		if err != nil {
			return err
		}
		distinct.Columns = append(distinct.Columns, drivers.Column{Name: stored[position].Name, Type: l.Columns[i].Type})
		columns = append(columns, drivers.Column{Name: "v" + strconv.Itoa(i+1), Type: l.Columns[i].Type})
	}
	listed, err := table.EmptyStage(ctx, conn, columns)
	if err != nil {
		return err
	}
	if err := listed.Append(ctx, l.allValues); err != nil {
		return err
	}
	values := strings.Join(rows.Names(columns), ", ")
	differences := from.Table.ReadDistinct(ctx, distinct, func(sql string, _ func(string) string) string {
		return `select ` + values + `, case when listed.v1 is null then true end as is_new
			from (` + sql + `) present full join ` + listed.SQL + ` listed using (` + values + `)
			where present.v1 is null or listed.v1 is null order by is_new, ` + values + ` limit 1`
	})
	var difference error
	err = differences.Each(func(row pgcopy.Row) error {
		example := rows.Label(distinct.Columns, row, rows.AllPositions(columns))
		if isNew := row.Field(len(columns)) != nil; isNew {
			difference = fmt.Errorf("dataset %q now has values in %s that it did not have when its children were asked for, such as %s. "+
				"In a group a parent is written twice, so its transform, hooks, triggers and defaults must give the same values each time, "+
				"and no after may add any; otherwise take the child out of the group", forEach.Dataset, strings.Join(forEach.Columns, " and "), example)
		} else {
			difference = fmt.Errorf("dataset %q lost its row with %s after its children were asked for, so they would be left without their parent. "+
				"If an after, a trigger or a cascade removes it later in the group's commit, leave such rows out in the parent's transform, "+
				"or take the child out of the group", forEach.Dataset, example)
		}
		return nil
	})
	return cmp.Or(err, difference)
}

// allValues is a rows.Stream of the values of every parent, whether it is due or not.
func (l *List) allValues(yield func(*pgcopy.Buffer) error) error {
	if err := l.Settled.Stream(yield); err != nil {
		return err
	}
	width := len(l.Columns)
	if l.child.ForEach.Changed {
		width += versionFields
	}
	return rows.Stream(l.due.Stream).Project(rows.AllPositions(l.Columns), width)(yield)
}
