package table

import (
	"context"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Fill sets the columns in filled, for the rows in a scope, from the staged rows. It matches rows by the stage's other
// columns. With onlyNulls, it skips a row that has a value in any of the filled columns. The rows keep their batch, and
// no old versions are kept, since no value is lost.
//
// It reports false, and changes nothing, if the stage is empty or the match is ambiguous.
func (w *Writer) Fill(ctx context.Context, scope Scope, stage *Stage, filled, primaryKey []string, onlyNulls bool) (bool, error) {
	if stage.Rows == 0 {
		return false, nil
	}
	t := w.Table
	values := slices.DeleteFunc(slices.Clone(stage.Columns), func(c drivers.Column) bool { return !slices.Contains(filled, c.Name) })
	identity := except(rows.Names(stage.Columns), filled)
	// A fast join needs columns that compare with =, and so are never NULL. Use the primary key for that if there is
	// one, and compare the others with IS NOT DISTINCT FROM.
	equal := primaryKey
	if len(equal) == 0 {
		equal = identity
	}
	ambiguous, err := t.statement().exec(ctx, "select from "+stage.SQL+" s group by "+list("s.", identity)+
		" having num_nulls("+list("s.", equal)+") > 0 or min(row("+list("s.", filled)+`)::text collate "C") <> max(row(`+list("s.", filled)+`)::text collate "C") limit 1`)
	if err != nil || ambiguous > 0 {
		return false, err
	}

	s := t.statement()
	sameRow := t.joinWithin(s, scope, equal) + each(except(identity, equal), "", func(name string) string {
		return " and t." + quote(name) + " is not distinct from s." + quote(name)
	})
	if onlyNulls {
		sameRow += " and num_nonnulls(" + list("t.", filled) + ") = 0"
	}
	return true, t.joiningAnyColumns(ctx, scope.Constants, stage, func() error {
		n, err := s.exec(ctx, "update "+t.Name.SQL()+" t set "+strings.TrimPrefix(assignments(filled), ", ")+
			" from "+stage.SQL+" s where "+sameRow+" and "+differIn(values))
		w.Filled += n
		return err
	})
}
