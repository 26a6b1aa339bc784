package parents

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
)

// CheckComplete fails if a table's rows have a parent that is not on the list. It runs in a transaction.
func (l *List) CheckComplete(ctx context.Context, from Rows) error {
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
	listed, err := from.Table.Stage(ctx, rows.Result{Columns: columns, Rows: l.allValues})
	if err != nil {
		return err
	}
	unlisted := from.Table.ReadDistinct(ctx, distinct, func(sql string, _ func(string) string) string {
		return "(" + sql + ") except select " + strings.Join(rows.Names(columns), ", ") + " from " + listed.SQL + " limit 1"
	})
	var found bool
	if err := unlisted.Each(func(pgcopy.Row) error { found = true; return nil }); err != nil || !found {
		return err
	}
	return fmt.Errorf("dataset %q now has values in %s that it did not have when its children were asked for. In a group a parent is written twice, "+
		"so its transform, hooks, triggers and defaults must give the same values each time; if they cannot, take the child out of the group",
		forEach.Dataset, strings.Join(forEach.Columns, " and "))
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
