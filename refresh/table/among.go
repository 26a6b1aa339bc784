package table

import (
	"context"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Among narrows a Scope to the rows whose values in some columns are among those listed, such as the rows of three
// files. NULL matches NULL. A listed value of BatchColumn matches that batch and every later one.
//
// The list is in a temporary table, so an Among is valid only until its transaction ends.
type Among struct {
	values *Stage
	// except keeps the other rows instead.
	except bool
	// nullable are the columns in which some value is NULL.
	nullable []string
}

// Among stages a list of values, whose columns have the names and types of the table's. With except, the Among keeps
// the rows that have none of them.
func (t *Table) Among(ctx context.Context, values rows.Result, except bool) (*Among, error) {
	among := &Among{except: except}
	var err error
	among.values, err = t.Stage(ctx, values.With(values.Rows.Tee(func(buf *pgcopy.Buffer) error {
		for i := range buf.Len() {
			for position, column := range values.Columns {
				if buf.Row(i).Field(position) == nil && !slices.Contains(among.nullable, column.Name) {
					among.nullable = append(among.nullable, column.Name)
				}
			}
		}
		return nil
	})))
	if err != nil || among.values.Rows == 0 {
		return among, err
	}
	// The planner goes through the table's index only if it knows that the values are few.
	return among, script(ctx, t.conn, "analyze "+among.values.SQL)
}

// Others returns the opposite Among, which keeps the rows that a leaves out.
func (a *Among) Others() *Among {
	others := *a
	others.except = !a.except
	return &others
}

// fewValues is the length of a list that is left to the planner, which may look each value up in an index.
const fewValues = 100

// searching runs do, which queries the rows of a scope. If the scope lists a few primary keys, the planner is made to
// look them up in the index.
func (t *Table) searching(ctx context.Context, scope Scope, do func() error) error {
	among := scope.Among
	// The planner may expect one row to have the constants, and would then scan the values for each row that has them.
	if among != nil && len(scope.Constants) > 0 && among.values.Rows > fewValues {
		return t.scanning(ctx, do)
	}
	if among == nil || among.except || among.nullable != nil {
		return do()
	}
	key := except(t.PrimaryKey().Columns, append(ConstantNames(scope.Constants), ValidFromColumn))
	if len(except(key, rows.Names(among.values.Columns))) > 0 {
		return do()
	}
	return t.joining(ctx, scope.Constants, among.values, do)
}

// amongCondition is an Among as a condition on the alias t.
func (t *Table) amongCondition(among *Among) string {
	condition := "false"
	if values := among.values; values.Rows > 0 && t.HasNamed(rows.Names(values.Columns)) {
		condition = "exists (select from " + values.SQL + " v where " + each(values.Columns, " and ", func(c drivers.Column) string {
			return t.matchesValue(c, slices.Contains(among.nullable, c.Name))
		}) + ")"
	}
	if among.except {
		return "not " + condition
	}
	return condition
}

func (t *Table) matchesValue(c drivers.Column, nullable bool) string {
	column, _ := t.Column(c.Name)
	stored, listed := cast("t."+quote(c.Name), column.Type, c.Type), "v."+quote(c.Name)
	condition := stored + equals(c.Type) + listed
	switch {
	case c.Name == BatchColumn:
		condition = stored + " >= " + listed
	case !CanIndex(c.Type):
		condition = stored + "::text = " + listed + "::text"
	}
	if nullable {
		return "(" + condition + " or " + stored + " is null and " + listed + " is null)"
	}
	return condition
}

// unordered are the built-in types that have no order, and no equality that tells all their values apart.
var unordered = []pgcopy.Type{pgcopy.JSON, "jsonpath", "xml", "point", "line", "lseg", "box", "path", "polygon", "circle"}

// CanIndex reports whether a column of this type can have a plain index.
func CanIndex(t pgcopy.Type) bool {
	scalar, _ := element(t)
	return !slices.Contains(unordered, scalar)
}
