package fileformat_test

import (
	"testing"

	"github.com/rowmill/rowmill/drivers/fileformat"
)

func TestALastRowOfTotalsIsNeverLoadedUnasked(t *testing.T) {
	t.Parallel()
	sheet := oneSheet(row(text("id"), text("n")), row(cell("", "1"), cell("", "5")), row(cell("", "2"), cell("", "6")), row(text("Total"), cell("", "11")))
	for _, f := range []fileformat.File{file("a.csv", "id,n\n1,5\n2,6\nTotal,11\n,\n\n"), sheet.file()} {
		_ = wantError(t, fileformat.Options{}, f, "line 4", "format.totals")
		wantTable(t, lines("id bigint|n bigint", "1|5", "2|6"), fileformat.Options{Totals: new(true)}, f)
		wantTable(t, lines("id text|n bigint", `"1"|5`, `"2"|6`, `"Total"|11`), fileformat.Options{Totals: new(false)}, f)
	}
	_ = wantError(t, fileformat.Options{}, file("a.csv", "id;item;n\n1;a;5\n;SUMME:;5,00 €"), "line 3", "format.totals")
	_ = wantError(t, fileformat.Options{}, file("a.csv", "item;n\na;5\nErgebnis;5\n"), "line 3", "format.totals")

	t.Log("other rows that start with such a word are rows")
	leavesOut := fileformat.Options{Totals: new(true)}
	wantTable(t, lines("firm text|n bigint", `"Total"|5`, `"Shell"|6`), leavesOut, file("a.csv", "firm,n\nTotal,5\nShell,6\n"))
	wantTable(t, lines("firm text|city text|n bigint", `"Total"|"Paris"|5`), leavesOut, file("a.csv", "firm,city,n\nTotal,Paris,5\n"))
}
