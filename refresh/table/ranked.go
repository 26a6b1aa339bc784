package table

import (
	"context"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Ranked yields staged rows in the order of their origins, such as files. It leaves out those of which the scope has a version from a later origin.
//
// The first column of ranks is named like the one that tells a row's origin. The others are in_table, which says
// whether the entry is for the table's rows or the staged ones, and rank. A row of the table whose origin has no entry comes first.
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
