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
	for _, last := range []string{"Total, ,11", " ,Total,11", "Total,-,11", "TOTAL :,,11"} {
		f := file("a.csv", "id,item,n\n1,a,5\n2,b,6\n"+last+"\n")
		_ = wantError(t, fileformat.Options{}, f, "line 4", "format.totals")
		wantTable(t, lines("id bigint|item text|n bigint", `1|"a"|5`, `2|"b"|6`), fileformat.Options{Totals: new(true)}, f)
	}

	t.Log("other rows that start with such a word are rows")
	leavesOut := fileformat.Options{Totals: new(true)}
	wantTable(t, lines("firm text|n bigint", `"Total"|5`, `"Shell"|6`), leavesOut, file("a.csv", "firm,n\nTotal,5\nShell,6\n"))
	wantTable(t, lines("firm text|city text|n bigint", `"Total"|"Paris"|5`), leavesOut, file("a.csv", "firm,city,n\nTotal,Paris,5\n"))
}

func TestTotalsWithoutALabelAreKnownByTheirSums(t *testing.T) {
	t.Parallel()
	sheet := oneSheet(row(text("n"), text("item")), row(cell("", "5"), text("a")), row(cell("", "6"), text("b")), row(cell("", "11")))
	for _, f := range []fileformat.File{file("a.csv", "n,item\n5,a\n6,b\n11,\n"), sheet.file()} {
		_ = wantError(t, fileformat.Options{}, f, "line 4", "format.totals")
		wantTable(t, lines("n bigint|item text", `5|"a"`, `6|"b"`), fileformat.Options{Totals: new(true)}, f)
		wantTable(t, lines("n bigint|item text", `5|"a"`, `6|"b"`, "11|NULL"), fileformat.Options{Totals: new(false)}, f)
	}
	for _, content := range []string{
		"id,n\n1,0.1\n2,0.2\n,0.3\n", "id;n;mean\n1;1.000,50;4\n2;2,25;6\n;1.002,75;5\n", "day,item,cost\n1,a,£5.10\n2,b,£6\n,All claims,£11.10\n",
	} {
		_ = wantError(t, fileformat.Options{}, file("a.csv", content), "line 4", "format.totals")
	}

	t.Log("other last rows with a gap are rows")
	for _, content := range []string{
		"id,n\n1,5\n2,6\n,12\n", "id,v\n1,a\n2,b\n3,\n", "id,v,n\n1,a,10\n2,b,20\n3,,30\n", "id,n\n1,5\n,6\n,11\n", "id,n\n1,5\n2,0\n,5\n",
	} {
		if got, err := load(t, fileformat.Options{Totals: new(true)}, nil, file("a.csv", content)); err != nil || got.surveys[0].Rows() != 3 {
			t.Errorf("%q gave the error %v and\n%s", content, err, got.table)
		}
	}
}
