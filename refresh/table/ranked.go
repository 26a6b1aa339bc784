package table

import (
	"context"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Ranked yields the staged rows in the order of their origins, such as the files that they came from. It leaves out a
// row if the scope has one with the same primary key from a later origin.
//
// ranks has three columns: the origin, named as in the table; in_table, which is true if the entry is for the table's
// rows and false if for the staged ones; and rank. A row of the table whose origin has no entry ranks lowest.
func (t *Table) Ranked(ctx context.Context, scope Scope, stage *Stage, primaryKey []string, ranks rows.Result) (rows.Stream, error) {
	if stage.Rows == 0 {
		return rows.Empty, nil
	}
	ranked, err := t.Stage(ctx, ranks)
	if err != nil {
		return nil, err
	}
	s, name := t.statement(), ranks.Columns[0].Name
	origin, outranked := quote(name), "false"
	if t.HasNamed(append([]string{name}, primaryKey...)) {
		// The types differ if the table has yet to be widened, as in a dry run.
		sameRow := each(rows.Result{Columns: stage.Columns}.Only(primaryKey).Columns, " and ", func(c drivers.Column) string {
			stored, _ := t.Column(c.Name)
			return cast("t."+quote(c.Name), stored.Type, c.Type) + " = s." + quote(c.Name)
		})
		outranked = "exists (select from " + t.Name.SQL() + " t join " + ranked.SQL + " stored on stored.in_table and stored." + origin + " = t." + origin +
			" where " + sameRow + " and " + t.where(s, scope) + " and t." + origin + " <> s." + origin + " and stored.rank > staged.rank)"
	}
	query := "select s.* from " + stage.SQL + " s left join " + ranked.SQL + " staged on not staged.in_table and staged." + origin + " = s." + origin +
		" where not " + outranked + " order by staged.rank, s.ctid"
	return s.stream(ctx, query), script(ctx, t.conn, "analyze "+ranked.SQL)
}
