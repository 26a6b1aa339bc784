package refresh_test

import (
	"testing"
	"time"

	"github.com/rowmill/rowmill/refresh"
)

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

func TestAKeyThatATransformRenamesNeedsItsTypeChosen(t *testing.T) {
	const renames = "primary_key = ['k']\ntransform = 'select id as k, v, _rowmill_file from {{fetched}}'"
	m := newFileMill(t, upsert, renames)
	m.put("a.csv", "1.10,a", "1.1,b")
	m.fails(`columns."id".type`, "two spellings")
	m.define(upsert, renames, fromFiles, `columns.id.type = "text"`)
	m.refresh()
	m.has(`select k, v from s.d order by v`, "1.10|a", "1.1|b")
}

func TestADecimalKeyThatATransformComputesNeedsItsTypeChosen(t *testing.T) {
	const computes = "primary_key = ['k']\ntransform = 'select coalesce(id, null) as k, v, _rowmill_file from {{fetched}}'"
	m := newFileMill(t, upsert, computes)
	m.put("a.csv", "1.10,a", "1.1,b")
	m.fails(`columns."id".type`, "two spellings")
	m.define(upsert, computes, fromFiles, `columns.id.type = "numeric"`)
	m.refresh()
	m.has(`select k, v from s.d`, "1.1|b")
}

func TestAColumnThatBecameTextIsIncompleteUntilItIsSpelledAsItsFiles(t *testing.T) {
	for strategy, repair := range map[string]refresh.Kind{addNew: refresh.KindRepair, upsert: refresh.KindReconcile, history: refresh.KindRepair} {
		t.Run(strategy, func(t *testing.T) {
			m := newFileMill(t, strategy, idIsKey)
			m.write("a.csv", "id,v,day,n,ok\n1,25.03.2024,2024-03-25,0.10,true\n")
			m.refresh()
			m.write("b.csv", "id,day,n,ok\n2,never,none,maybe\n")
			m.refresh()
			m.isComplete()
			m.verifies()

			m.put("c.csv", "3,never")
			m.refresh()
			m.refresh()
			m.isIncomplete("column v became text", "rowmill verify d --repair")
			m.do(repair)
			m.isComplete()
			m.verifies()
			m.has(`select id from s.d where v = '25.03.2024'`, "1")
		})
	}
}

func TestAFilesOwnFileColumnIsKept(t *testing.T) {
	m := newFileMill(t)
	m.define(`files = "*"`, addNew)
	m.write("a.csv", "id,_rowmill_file\n1,first.csv\n")
	m.write("b.jsonl", `{"id": 2, "_ROWMILL_FILE": "second.csv"}`)
	m.refresh()
	m.has(`select _rowmill_file, _rowmill_file_2 from s.d order by id`, "a.csv|first.csv", "b.jsonl|second.csv")
}

func TestReplaceWidensToTextOnlyWhenItCanReadEveryFile(t *testing.T) {
	m := newFileMill(t, replace, `settle_lag = "1h"`)
	m.put("a.csv", "1,25.03.2024")
	m.put("b.csv", "2,26.03.2024")
	m.refresh()
	m.put("c.csv", "3,never")
	m.writeAt("b.csv", "id,v\n2,27.", time.Now())
	m.reads(0, 0, 0, 0)
	m.put("b.csv", "2,27.03.2024")
	m.refresh()
	m.has(`select v from s.d order by id`, "25.03.2024", "27.03.2024", "never")
}
