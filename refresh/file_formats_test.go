package refresh_test

import "testing"

func TestAFilesColumnThatIsCastToTextIsKeptAsWritten(t *testing.T) {
	m := newFileMill(t, replace, `columns.Code.type = "text"`)
	m.write("a.csv", "code;price\n03/04/2024;1.234,50\n")
	m.refresh()
	m.has(`select code, price from s.d`, "03/04/2024|1234.50")
}

func TestNamesThatAreTheSameInSnakeCaseAreOneColumn(t *testing.T) {
	const snakeCase = `column_names = "snake_case"`
	for name, c := range map[string]struct{ lines, want string }{
		"by themselves":           {"", "bigint"},
		"with a type":             {`columns."Order ID".type = "text"`, "text"},
		"with a type for another": {`columns.order_id.type = "text"`, "text"},
		"as the only column":      {`only_columns = ["order_id"]`, "bigint"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newFileMill(t, addNew, snakeCase, c.lines)
			m.write("a.csv", "Order ID\n1\n")
			m.write("b.csv", "order_id\n2\n")
			m.refresh()
			m.write("c.csv", "orderId\n3\n")
			m.refresh()
			m.has(`select order_id, pg_typeof(order_id) from s.d order by 1`, "1|"+c.want, "2|"+c.want, "3|"+c.want)
			m.verifies()
		})
	}
}

func TestAMaskedColumnIsNotLoadedUnderAnotherName(t *testing.T) {
	lines := []string{addNew, fromFiles, `column_names = "snake_case"`}
	m := newFileMill(t)
	m.define(lines...)
	m.write("a.csv", "e_mail\npublic\n")
	m.refresh()
	m.define(append(lines, `columns."E Mail".mask = "hash"`, `mask_key = "0123456789abcdef0123456789abcdef"`)...)
	m.write("b.csv", "E Mail\nsecret\n")
	m.fails("E Mail")
	m.nowhere("secret")
}
