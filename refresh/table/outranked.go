package table

import (
	"context"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// DropOutranked deletes the staged rows of which the scope has a version from a later origin, such as a later file.
//
// The first column of ranks is named like the one that tells a row's origin. The others are in_table, which says
// whether the entry is for the table's rows or the staged ones, and rank. An origin that has no entry comes first.
func (t *Table) DropOutranked(ctx context.Context, scope Scope, stage *Stage, primaryKey []string, ranks rows.Result) error {
	origin := ranks.Columns[0].Name
	if stage.Rows == 0 || !t.HasNamed(append([]string{origin}, primaryKey...)) {
		return nil
	}
	ranked, err := t.Stage(ctx, ranks)
	if err != nil {
		return err
	}
	if err := script(ctx, t.conn, "analyze "+ranked.SQL); err != nil {
		return err
	}
	s, column := t.statement(), quote(origin)
	// The types differ if the table has yet to be widened, as in a dry run.
	sameRow := each(rows.Result{Columns: stage.Columns}.Only(primaryKey).Columns, " and ", func(c drivers.Column) string {
		stored, _ := t.Column(c.Name)
		return cast("t."+quote(c.Name), stored.Type, c.Type) + " = s." + quote(c.Name)
	})
	dropped, err := s.exec(ctx, "delete from "+stage.SQL+" s using "+t.Name.SQL()+" t, "+ranked.SQL+" stored, "+ranked.SQL+" staged"+
		" where "+sameRow+" and "+t.where(s, scope)+" and t."+column+" <> s."+column+
		" and stored.in_table and stored."+column+" = t."+column+" and not staged.in_table and staged."+column+" = s."+column+" and stored.rank > staged.rank")
	stage.Rows -= dropped
	return err
}
