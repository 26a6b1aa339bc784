package refresh_test

import (
	"testing"
	"time"

	"github.com/rowmill/rowmill/refresh"
)

// stall writes a file whose upload stopped a minute ago.
func (m *fileMill) stall(name, content string) {
	m.writeAt(name, content, time.Now().Add(-time.Minute))
}

func TestAKeyThatMayBeCutShortOverwritesNoRow(t *testing.T) {
	m := newFileMill(t, upsert, idIsKey, `on_bad_value = "mend"`)
	m.stall("a.csv", "v,id\nreal,5")
	m.reads(1, 1, 0, 0)
	for _, cut := range []string{"v,id\nnew,5", "id,v\n5"} {
		m.stall("b.csv", cut)
		m.fails(`"b.csv"`, "no line ending", `"id", which is in the primary key`)
	}
	m.stall("b.csv", "v,id\nnew,56\n")
	m.stall("c.csv", "id,v\n7,not a key")
	m.stall("d.csv", "v,id\nclosed,\"8\"")
	m.write("e.csv", "v,id\nold,9")
	m.refresh()
	m.has(`select id, v from s.d order by id`, "5|real", "7|not a key", "8|closed", "9|old", "56|new")
}

func TestAValueThatMayBeCutShortMakesNoColumnText(t *testing.T) {
	for _, strategy := range []string{replace, addNew} {
		t.Run(strategy, func(t *testing.T) {
			m := newFileMill(t, strategy)
			m.put("a.csv", "1,2024-03-25")
			m.refresh()
			m.stall("b.csv", "id,v\n2,2024-0")
			m.fails(`"b.csv"`, `"v", which would become text`)
			m.stall("b.csv", "id,v\n2,2024-03-26")
			m.refresh()
			m.has(`select v, pg_typeof(v) from s.d order by id`, "2024-03-25|date", "2024-03-26|date")
		})
	}
}

func TestAFileThatIsSentAgainWithStallsHasItsRowsOnce(t *testing.T) {
	m := newFileMill(t, addNew)
	send := func(rows ...string) {
		m.put("a.csv", rows...)
		m.refresh()
	}
	send("9,z")
	send("1,a", "2,a", "3,a", "4,a")
	send("1,a", "2,a", "3,a")
	send("1,a")
	send("1,a", "2,a")
	send("1,a", "2,a", "3,a", "4,a")
	m.hasIDs("1 2 3 4 9")
	m.verifies()

	t.Log("another file in between makes it a new one")
	send("7,b")
	send("1,a", "2,a", "3,a", "4,a")
	m.hasIDs("1 1 2 2 3 3 4 4 7 9")

	t.Log("so does another ending")
	send("1,a")
	send("1,a", "5,a", "6,a", "8,a")
	m.hasIDs("1 1 1 2 2 3 3 4 4 5 6 7 8 9")
}

func TestFilesWithNoBytesDoNotEmptyATable(t *testing.T) {
	m := newFileMill(t, replace)
	m.put("a.csv", "1,a")
	m.refresh()
	m.write("a.csv", "")
	m.fails("0 bytes", "--full")
	m.hasIDs("1")
	m.counted(m.do(refresh.KindFull), 0, 0, 1)
	m.reads(0, 0, 0, 0)
}

func TestAKeyThatBecomesTextDoublesNoRow(t *testing.T) {
	m := newFileMill(t, upsert, idIsKey, `columns.id.type = "date"`)
	m.put("a.csv", "25.03.2024,first")
	m.refresh()
	m.define(fromFiles, upsert, idIsKey)
	m.put("b.csv", "25.03.2024,second", "unknown,second")
	m.fails(`"id"`, "not of type date", "--full")
	m.force()
	m.has(`select id, v from s.d order by id`, "25.03.2024|second", "unknown|second")
}

func TestAFileThatNeverSettlesShowsInTheHealth(t *testing.T) {
	m := newFileMill(t, addNew, `settle_lag = "1h"`)
	m.stall("a.csv", "id,v\n1,a\n")
	m.refresh()
	m.now = m.now.Add(time.Hour)
	m.refresh()
	m.isComplete()
	m.now = m.now.Add(time.Hour)
	m.refresh()
	m.isIncomplete(`"a.csv"`, "settle_lag")
	m.put("a.csv", "1,a")
	m.reads(1, 1, 0, 0)
	m.isComplete()
}

func TestAColumnThatIsNotReadAsADateNeedsNoFormat(t *testing.T) {
	m := newFileMill(t, addNew, `columns.born.skip = true`)
	m.write("a.csv", "id,v,born\n1,never,03/04/2024\n")
	m.refresh()
	m.write("b.csv", "id,v,born\n2,03/04/2024,03/04/2024\n")
	m.refresh()
	m.has(byFile, "1|never|a.csv", "2|03/04/2024|b.csv")
}

func TestADecimalCommaIsRememberedForLaterFiles(t *testing.T) {
	m := newFileMill(t, addNew)
	m.write("a.csv", "id\tv\n1\t1.234,50\n")
	m.refresh()
	m.write("b.csv", "id\tv\n2\t12.000\n")
	m.fails(`"b.csv"`, "line 2", "format.decimal")
	m.write("b.csv", "id\tv\n2\t12.5\n")
	m.write("c.csv", "id\tv\n3\t7\n")
	m.refresh()
	m.write("d.csv", "id\tv\n4\t12.000\n")
	m.fails(`"d.csv"`, "format.decimal")
	m.define(fromFiles, addNew, `format.decimal = ","`)
	m.refresh()
	m.has(`select v from s.d order by id`, "1234.50", "12.5", "7", "12000")
}

func TestARejectEndsWhenItsFileHasGrownAndTheRowHasLoaded(t *testing.T) {
	const standing = `select coalesce(state #>> '{rejects,count}', '0') from rowmill.dataset_state`
	for _, key := range []string{"", idIsKey} {
		t.Run(key, func(t *testing.T) {
			m := newFileMill(t, addNew, key, `on_bad_value = "reject"`)
			m.write("a.csv", "id,v\n1,a\n2,a\n3,a\n4")
			m.put("b.csv", "5,b", "6,b", "7,b", "8,too,many")
			m.refresh()
			m.has(standing, "2")
			m.put("a.csv", "1,a", "2,a", "3,a", "44,a")
			m.put("b.csv", "5,b", "6,b", "7,b", "8,too,many", "9,b")
			m.refresh()
			m.has(standing, "1")

			t.Log("the row of a file that was overwritten is still missing")
			m.put("b.csv", "10,b")
			m.refresh()
			m.put("b.csv", "10,b", "11,b")
			m.refresh()
			m.has(standing, "1")
		})
	}
}
