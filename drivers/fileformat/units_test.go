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
		wantTable(t, asText, fileformat.Options{TextColumns: []string{"mass", "price"}}, f)
	}
	_ = wantError(t, fileformat.Options{}, file("a.csv", "id,item,area\n,,m2\n1,a,5\n"), "line 2", "format.units")
	wantTable(t, lines("id bigint|n bigint", "1|5"), fileformat.Options{Units: new(true), Totals: new(true)}, file("a.csv", "id,n\nno.,kg\n1,5\nTotal,5\n"))

	t.Log("a file may have only its units, or none")
	wantTable(t, lines("id bigint|n bigint", "1|5"), leavesOut, file("a.csv", "id,n\nno.,kg\n"), file("b.csv", "id,n\n1,5\n"))

	t.Log("a text further down does not keep them in")
	wantTable(t, lines("id bigint|n text", `1|"5"`, `2|"n/a"`), leavesOut, file("a.csv", "id,n\n,kg\n1,5\n2,n/a\n"))
	wantTable(t, lines("code text", `"A1"`, `"B2"`), leavesOut, file("a.csv", "code\nA1\nB2\n"))

	t.Log("other first rows are rows")
	wantTable(t, lines("id bigint|n text", `1|"none"`, `2|"5"`), fileformat.Options{}, file("a.csv", "id,n\n1,none\n2,5\n"))
	wantTable(t, lines("name text|sex text", `"a"|"m"`, `"b"|"f"`), fileformat.Options{}, file("a.csv", "name,sex\na,m\nb,f\n"))
}
