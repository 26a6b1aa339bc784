package fileformat_test

import (
	"testing"

	"github.com/rowmill/rowmill/drivers/fileformat"
)

func TestARowOfUnitsIsNeverLoadedUnasked(t *testing.T) {
	t.Parallel()
	leavesOut := fileformat.Options{Units: new(true)}
	sheet := oneSheet(row(text("mass"), text("price")), row(text("kg"), text("EUR")), row(cell("", "2"), cell("", "6.5")))
	for _, f := range []fileformat.File{file("a.csv", "mass,price\nkg,EUR\n2,6.5\n"), sheet.file()} {
		_ = wantError(t, fileformat.Options{}, f, "line 2", `"mass"`, "format.units")
		wantTable(t, lines("mass bigint|price numeric", "2|6.5"), leavesOut, f)
		asText := lines("mass text|price text", `"kg"|"EUR"`, `"2"|"6.5"`)
		wantTable(t, asText, fileformat.Options{Units: new(false)}, f)
		_ = wantError(t, fileformat.Options{TextColumns: []string{"mass", "price"}}, f, "format.units")
	}
	_ = wantError(t, fileformat.Options{}, file("a.csv", "id,item,area\n,,m2\n1,a,5\n"), "line 2", "format.units")
	wantTable(t, lines("id bigint|n bigint", "1|5"), fileformat.Options{Units: new(true), Totals: new(true)}, file("a.csv", "id,n\nno.,kg\n1,5\nTotal,5\n"))

	t.Log("a file may have only its units, or none")
	wantTable(t, lines("id bigint|n bigint", "1|5"), leavesOut, file("a.csv", "id,n\nno.,kg\n"), file("b.csv", "id,n\n1,5\n"))

	t.Log("the columns may be text anyway, and a header's second line is no different")
	for _, content := range []string{
		"id,n\n,kg\n1,n/a\n2,5\n", "id,n\n,kg\na,5\nb,pending\nc,6\n", "id,price\n,USD\na,$5\nb,$6\n", "zip\ncode\n01234\n",
		"trip,travel,\n,air,rail\na,£5,\nb,,£6\n", "id,n\n,kg\n1,5\nid,n\n,kg\n2,6\n",
	} {
		_ = wantError(t, fileformat.Options{}, file("a.csv", content), "line 2", "format.units")
	}
	wantTable(t, lines("id bigint|n text", `1|"5"`, `2|"n/a"`), leavesOut, file("a.csv", "id,n\n,kg\n1,5\n2,n/a\n"))
	wantTable(t, lines("id bigint|n bigint", "1|5", "2|6"), leavesOut, file("a.csv", "id,n\n,kg\n1,5\nid,n\n,kg\n2,6\n"))

	t.Log("the key goes by the row's place, and not by what is below it")
	wantTable(t, lines("grade text", `"B"`), leavesOut, file("a.csv", "grade\nA to F\nB\n"))

	t.Log("other first rows are rows")
	wantTable(t, lines("id bigint|n text", `1|"none"`, `2|"5"`), fileformat.Options{}, file("a.csv", "id,n\n1,none\n2,5\n"))
	wantTable(t, lines("name text|n text", `"a"|"n/a"`, `"b"|"5"`), fileformat.Options{}, file("a.csv", "name,n\na,n/a\nb,5\n"))
	wantTable(t, lines("name text|n text", `"a"|"few"`, `"b"|"5"`, `"c"|"few"`), fileformat.Options{}, file("a.csv", "name,n\na,few\nb,5\nc,few\n"))
	wantTable(t, lines("name text|sex text", `"a"|"m"`, `"b"|"f"`), fileformat.Options{}, file("a.csv", "name,sex\na,m\nb,f\n"))
}
