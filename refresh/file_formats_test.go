package refresh_test

import "testing"

func TestAFilesColumnThatIsCastToTextIsKeptAsWritten(t *testing.T) {
	m := newFileMill(t, replace, `columns.Code.type = "text"`)
	m.write("a.csv", "code;price\n03/04/2024;1.234,50\n")
	m.refresh()
	m.has(`select code, price from s.d`, "03/04/2024|1234.50")
}
