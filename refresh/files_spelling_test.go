package refresh_test

import "testing"

func TestKeysThatAreSpelledDifferentlyStayApart(t *testing.T) {
	m := newFileMill(t, upsert, `primary_key = ["n", "day", "at", "ok"]`)
	const header = "n,day,at,ok\n"
	m.write("a.csv", header+"1000,2024-03-25,2024-03-25 10:00:00+00,true\n")
	m.refresh()
	m.has(`select pg_typeof(n), pg_typeof(day), pg_typeof(at), pg_typeof(ok) from s.d`, "bigint|date|timestamp with time zone|boolean")
	m.write("b.csv", header+"1000,2024-03-25,2024-03-25 10:00:00+00,true\n1000.0,2024-03-25,2024-03-25 10:00:00+00,true\n"+
		"1000,25.03.2024,2024-03-25 10:00:00+00,true\n1000,2024-03-25,2024-03-25 12:00:00+02,true\n1000,2024-03-25,2024-03-25 10:00:00+00,TRUE\n")
	m.refresh()
	m.has(`select count(*) from s.d`, "5")
	m.verifies()
}

func TestAKeyOfDecimalsIsTextUnlessItIsGivenAType(t *testing.T) {
	for column, want := range map[string][]string{"": {"1.10|a", "1.1|b"}, `columns.id.type = "numeric"`: {"1.1|b"}} {
		t.Run(column, func(t *testing.T) {
			m := newFileMill(t, upsert, idIsKey, column)
			m.put("a.csv", "1.10,a", "1.1,b")
			m.refresh()
			m.has(`select id, v from s.d order by v`, want...)
		})
	}
}
