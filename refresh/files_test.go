package refresh_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/refresh"
)

const (
	fromFiles = `files = "**/*.csv"`
	// byFile shows each row of s.d with its file.
	byFile = `select id, v, _rowmill_file from s.d order by _rowmill_file, id, v`
)

// fileMill is a mill whose source is a folder.
type fileMill struct {
	*mill
	folder string
	// clock dates each file that is written a minute after the one before, and long ago.
	clock time.Time
}

func newFileMill(t *testing.T, lines ...string) *fileMill {
	folder := t.TempDir()
	m := &fileMill{folder: folder, clock: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)}
	m.mill = newMillOn(t, func(testing.TB) *testserver.Database { return &testserver.Database{URL: "dir:" + folder} })
	if lines != nil {
		m.define(append(lines, fromFiles)...)
	}
	return m
}

// put writes a file of rows that have the columns id and v.
func (m *fileMill) put(name string, rows ...string) {
	m.write(name, "id,v\n"+strings.Join(rows, "\n")+"\n")
}

func (m *fileMill) write(name, content string) {
	m.clock = m.clock.Add(time.Minute)
	m.writeAt(name, content, m.clock)
}

func (m *fileMill) writeAt(name, content string, modified time.Time) {
	path := filepath.Join(m.folder, name)
	m.must(os.MkdirAll(filepath.Dir(path), 0o700))
	m.must(os.WriteFile(path, []byte(content), 0o600))
	m.must(os.Chtimes(path, modified, modified))
}

func (m *fileMill) remove(name string) { m.must(os.Remove(filepath.Join(m.folder, name))) }

func (m *fileMill) rename(from, to string) {
	m.must(os.Rename(filepath.Join(m.folder, from), filepath.Join(m.folder, to)))
}

// reads makes a refresh that must read so many rows, and insert, update and delete so many.
func (m *fileMill) reads(read, inserted, updated, deleted int64) int64 {
	m.t.Helper()
	o := m.refresh()
	if o.Read != read {
		m.t.Fatalf("read %d rows, want %d", o.Read, read)
	}
	m.counted(o, inserted, updated, deleted)
	return o.Batch
}

func (m *fileMill) verifies() {
	m.t.Helper()
	if report := m.verify(); report.Differs() || report.Compared == 0 {
		m.t.Fatalf("verify reports %+v", report)
	}
}

func TestReplaceHoldsTheRowsOfTheFilesThatMatchNow(t *testing.T) {
	m := newFileMill(t, replace)
	m.fails(`no file matches "**/*.csv"`)
	m.put("a.csv", "1,a", "2,a")
	m.put("2020/b.CSV", "3,b")
	m.put("notes.txt", "4,c")
	m.put(".a.csv", "5,d")
	m.reads(3, 3, 0, 0)
	m.reads(0, 0, 0, 0)

	m.put("a.csv", "1,a", "2,changed")
	m.put("c.csv", "4,c")
	m.reads(3, 2, 0, 1)
	m.remove("2020/b.CSV")
	m.reads(0, 0, 0, 1)
	m.has(byFile, "1|a|a.csv", "2|changed|a.csv", "4|c|c.csv")
	m.has(`select name, size from rowmill.files order by 1`, "a.csv|19", "c.csv|9")
	m.verifies()

	t.Log("a copy that keeps the size and the time is noticed, and a chmod reads nothing")
	m.writeAt("c.csv", "id,v\n4,C\n", m.clock)
	m.reads(1, 1, 0, 1)
	m.must(os.Chmod(filepath.Join(m.folder, "c.csv"), 0o644))
	m.reads(0, 0, 0, 0)

	t.Log("a new definition applies to the old files too")
	m.define(fromFiles, replace, `format.null = "a"`)
	m.reads(3, 1, 0, 1)

	m.remove("a.csv")
	m.remove("c.csv")
	m.fails("no file matches")
	m.hasIDs("1 2 4")
}

func TestReplaceOfFilesMendsItselfAfterARevertOrADrop(t *testing.T) {
	m := newFileMill(t, replace, idIsKey)
	m.put("a.csv", "1,a")
	m.put("b.csv", "2,b")
	m.refresh()
	m.remove("a.csv")
	m.put("c.csv", "3,c")
	batch := m.reads(1, 1, 0, 1)
	m.reverts(batch)
	m.hasIDs("1 2")
	m.must(m.replay(batch))
	m.hasIDs("2 3")
	m.reverts(batch)
	m.refreshes(1, 0, 1)
	m.hasIDs("2 3")

	m.warehouse.Exec(`drop table s.d`)
	m.reads(2, 2, 0, 0)
	m.warehouse.Exec(`update s.d set v = 'by hand' where id = 2`)
	m.counted(m.do(refresh.KindRepair), 0, 1, 0)

	t.Log("two files cannot have one primary key")
	m.put("d.csv", "2,d")
	m.fails("more than one row with the primary key (2)")
	m.remove("b.csv")
	m.reads(1, 0, 1, 0)
}

func TestReplaceOfFilesWithATransformSeesThemAll(t *testing.T) {
	m := newFileMill(t, replace, `transform = "select count(*) as id from {{fetched}}"`)
	m.put("a.csv", "1,a", "2,a")
	m.refresh()
	m.put("b.csv", "3,b")
	m.reads(3, 1, 0, 1)
	m.reads(0, 0, 0, 0)
	m.hasIDs("3")
}

func TestAddNewKeepsTheRowsOfEveryFileEverSeen(t *testing.T) {
	m := newFileMill(t, addNew)
	m.reads(0, 0, 0, 0)
	m.put("export.csv", "1,monday", "2,both")
	m.reads(2, 2, 0, 0)

	t.Log("an overwritten file is a new one, and a half-uploaded one replaces only its own rows")
	m.write("export.csv", "id,v\n2,both\n3,tue")
	m.reads(2, 2, 0, 0)
	m.write("export.csv", "id,v\n2,both\n3,tuesday\n4,tuesday\n")
	m.put("other.csv", "5,other")
	grown := m.reads(4, 3, 0, 1)
	whole := []string{"1|monday|export.csv", "2|both|export.csv", "2|both|export.csv", "3|tuesday|export.csv", "4|tuesday|export.csv", "5|other|other.csv"}
	m.has(byFile, whole...)
	m.verifies()
	m.reverts(grown)
	m.has(`select v from s.d where id > 2`, "tue")
	m.must(m.replay(grown))
	m.has(byFile, whole...)

	t.Log("a file that goes keeps its rows, and does not double them when it comes back")
	m.remove("other.csv")
	m.reads(0, 0, 0, 0)
	m.put("other.csv", "5,other")
	m.reads(1, 0, 0, 0)

	t.Log("a file that is moved takes its rows along")
	m.rename("other.csv", "used.csv")
	m.reads(1, 1, 0, 1)
	whole[5] = "5|other|used.csv"

	t.Log("a repair mends the rows of the files that are there, and no others")
	m.warehouse.Exec(`update s.d set v = 'by hand' where id = 4`)
	m.counted(m.do(refresh.KindRepair), 1, 0, 1)
	m.has(byFile, whole...)

	_, err := m.try(refresh.KindFull)
	m.refused(err, "would remove 2 rows", "--force")
	full := m.force()
	m.hasIDs("2 3 4 5")
	m.verifies()
	m.reverts(full.Batch)
	m.write("export.csv", "id,v\n2,both\n3,tuesday\n4,tuesday\n6,late\n")
	m.reads(4, 1, 0, 0)
	m.hasIDs("1 2 2 3 4 5 6")
}

func TestAFileIsNotTakenForAnotherByItsName(t *testing.T) {
	m := newFileMill(t, addNew)
	m.put("s.csv", "1,a")
	m.put("s-eu.csv", "2,b")
	m.refresh()
	m.put("s.csv", "3,c")
	m.put("s-eu.csv", "1,a", "4,d")
	m.refresh()
	m.has(`select id, _rowmill_file from s.d order by 1, length(_rowmill_file)`, "1|s.csv", "1|s-eu.csv", "2|s-eu.csv", "3|s.csv", "4|s-eu.csv")
}

func TestAFileThatWasRenamedBeforeAFullRefreshCanBeRenamedAgain(t *testing.T) {
	m := newFileMill(t, addNew)
	m.put("a.csv", "1,a")
	m.refresh()
	m.rename("a.csv", "b.csv")
	m.force()
	m.rename("b.csv", "c.csv")
	m.refresh()
	m.has(byFile, "1|a|c.csv")
}

func TestARevertedFileShowsInTheHealthUntilItChanges(t *testing.T) {
	m := newFileMill(t, addNew)
	m.put("a.csv", "1,a")
	m.refresh()
	m.put("b.csv", "2,bad")
	m.reverts(m.refresh().Batch)
	m.counted(m.do(refresh.KindReconcile), 0, 0, 0)
	m.put("c.csv", "3,c")
	m.refresh()
	m.isIncomplete("1 file that a revert had taken back")
	m.put("b.csv", "2,b")
	m.refresh()
	m.isComplete()
}

func TestAFileThatWasSentAgainIsNotReplayedWithoutTheBatchThatLoadedIt(t *testing.T) {
	m := newFileMill(t, addNew)
	m.put("a.csv", "1,a")
	m.refresh()
	m.put("b.csv", "2,b")
	second := m.refresh().Batch
	m.put("b.csv", "2,b")
	m.put("c.csv", "3,c")
	third := m.refresh().Batch
	m.reverts(third)
	m.reverts(second)
	m.refused(m.replay(third), fmt.Sprint("stands on batch ", second))
}

func TestBatchesThatReplacedAFilesRowsAreReplayedInOrder(t *testing.T) {
	m := newFileMill(t, addNew)
	m.put("log.csv", "1,a")
	m.refresh()
	m.rename("log.csv", "old.csv")
	m.put("log.csv", "2,b")
	second := m.refresh().Batch
	m.put("log.csv", "2,b", "3,c")
	third := m.refresh().Batch
	m.reverts(third)
	m.reverts(second)
	m.refused(m.replay(third), fmt.Sprint("stands on batch ", second))
	m.must(m.replay(second))
	m.must(m.replay(third))
	m.has(byFile, "2|b|log.csv", "3|c|log.csv", "1|a|old.csv")
}

func TestARevertedFileStaysOutUnlessItIsRewound(t *testing.T) {
	m := newFileMill(t, addNew)
	m.put("a.csv", "1,a")
	m.refresh()
	m.put("b.csv", "2,b")
	m.must(m.revert(m.reads(1, 1, 0, 0), refresh.RevertOptions{Rewind: true}))
	m.has(`select name from rowmill.files`, "a.csv")
	m.reverts(m.reads(1, 1, 0, 0))
	m.reads(0, 0, 0, 0)
	m.counted(m.do(refresh.KindReconcile), 0, 0, 0)
	m.counted(m.do(refresh.KindRepair), 1, 0, 0)

	t.Log("a doubt is settled by confirming the cursor")
	m.warehouse.Exec(`truncate s.d`)
	m.fails("in doubt", "rowmill cursor d --set=b.csv")
	m.setCursor("b.csv")
	m.put("c.csv", "3,c")
	m.reads(1, 1, 0, 0)

	_, err := with(m.mill, func(conn *pgx.Conn) (any, error) { return nil, m.engine.Forget(m.ctx, conn, "d", true) })
	m.must(err)
	m.has(`select count(*) from rowmill.file`, "0")
	m.reads(3, 3, 0, 0)
}

func TestAFailedBatchRemembersNoFile(t *testing.T) {
	m := newFileMill(t, addNew, `checks.small = "select id from {{table}} where id > 1"`)
	m.put("a.csv", "1,a")
	m.refresh()
	m.put("b.csv", "2,b")
	m.fails("small")
	m.has(`select name from rowmill.files`, "a.csv")

	m.define(fromFiles, addNew, `transform = "select id, v from {{fetched}}"`)
	m.fails(`"_rowmill_file" tells which rows a refresh replaces`)
	m.define(fromFiles, addNew, `transform = "select id / 0 as id, v, _rowmill_file from {{fetched}}"`)
	m.fails("held")
	m.remove("b.csv")
	m.define(fromFiles, addNew, `transform = "select * from {{fetched}}"`)
	m.refresh()
	m.hasIDs("1 2")
}

func TestDatasetsThatShareATableKeepTheirOwnFilesRows(t *testing.T) {
	m := newFileMill(t)
	m.configure(fmt.Sprintf("[dataset.d]\n%s\n%s\n[dataset.e]\n%[1]s\n%[2]s\ninto = 's.d'", fromFiles, addNew))
	m.put("a.csv", "1,a")
	m.refresh()
	m.refreshOf("e")
	m.put("a.csv", "1,a", "2,a")
	m.reads(2, 1, 0, 0)
	m.hasIDs("1 1 2")
}

func TestNewestOnlyHoldsTheFilesOfTheLastRefresh(t *testing.T) {
	m := newFileMill(t, newestOnly)
	m.put("a.csv", "1,a")
	m.refresh()
	m.put("b.csv", "2,b")
	m.put("c.csv", "3,c")
	m.reads(2, 2, 0, 1)
	m.verifies()
	m.put("c.csv", "3,c", "4,c")
	m.reads(2, 2, 0, 2)
	m.hasIDs("3 4")
	m.reads(0, 0, 0, 2)

	t.Log("a repair loads the files of a reverted batch in place of the rows that were put back")
	m.put("d.csv", "5,d")
	m.refresh()
	m.reverts(m.force().Batch)
	m.do(refresh.KindRepair)
	m.hasIDs("1 2 3 4 5")
}

func TestTheLaterFileWins(t *testing.T) {
	for strategy, current := range map[string]string{upsert: "true", `strategy = "history"`: "_rowmill_valid_to is null"} {
		t.Run(strategy, func(t *testing.T) {
			m := newFileMill(t, strategy, idIsKey)
			rows := `select id, v from s.d where ` + current + ` order by id`
			m.put("z.csv", "1,first", "2,first", "3,first")
			m.put("b.csv", "1,second", "2,second")
			m.writeAt("c.csv", "id,v\n2,same time\n", m.clock)
			m.refresh()
			m.has(rows, "1|second", "2|same time", "3|first")

			t.Log("a file that arrives late yields to later ones, even to those that are gone")
			m.remove("b.csv")
			m.writeAt("late.csv", "id,v\n1,late\n3,late\n4,late\n", m.clock.Add(-time.Second))
			m.reads(3, 1, 1, 0)
			m.has(rows, "1|second", "2|same time", "3|late", "4|late")
			m.verifies()

			t.Log("a row that was cut short goes when its file has grown")
			m.write("cut.csv", "v,id\nwhole,4\ncut,5")
			m.reads(2, 1, 1, 0)
			m.write("cut.csv", "v,id\nwhole,4\ncut,56\n")
			grown := m.reads(2, 1, 0, 1)
			m.has(rows, "1|second", "2|same time", "3|late", "4|whole", "56|cut")
			m.verifies()
			m.reverts(grown)
			m.has(rows, "1|second", "2|same time", "3|late", "4|whole", "5|cut")
		})
	}
}

func TestTheLaterFileWinsHoweverATransformSortsTheRows(t *testing.T) {
	m := newFileMill(t, upsert, idIsKey, `transform = "select * from {{fetched}} order by v desc"`)
	m.put("a.csv", "1,first")
	m.put("b.csv", "1,second")
	m.refresh()
	m.has(byFile, "1|second|b.csv")
	m.counted(m.do(refresh.KindFull), 0, 0, 0)
}

func TestAChangeOfStrategyDoublesNoFile(t *testing.T) {
	m := newFileMill(t, replace)
	m.put("a.csv", "1,a")
	m.refresh()
	m.put("a.csv", "1,a", "2,a")
	batch := m.refresh().Batch
	m.define(fromFiles, addNew)
	m.put("a.csv", "1,a", "2,a", "3,a")
	m.reverts(m.reads(3, 1, 0, 0))
	m.reverts(batch)
	m.fails("not known which files", "--full")
}

func TestTheSameRowInAnotherFileMakesNoNewVersion(t *testing.T) {
	m := newFileMill(t, `strategy = "history"`, idIsKey)
	m.put("a.csv", "1,a", "2,a")
	m.refresh()
	m.put("b.csv", "1,a", "2,b")
	m.refresh()
	m.has(`select id, v, _rowmill_file, _rowmill_valid_to is null from s.d order by 1, 2`, "1|a|b.csv|t", "2|a|a.csv|f", "2|b|b.csv|t")
}

func TestALaterFilesColumnsAreMatchedAddedAndWidened(t *testing.T) {
	for _, strategy := range []string{replace, addNew} {
		t.Run(strategy, func(t *testing.T) {
			m := newFileMill(t, strategy)
			m.write("a.csv", "id,price,count\n1,0.10,7\n")
			m.refresh()
			m.write("b.csv", "COUNT,note,id,price\n8.5,new,2,2.500\n")
			m.reads(1, 1, 0, 0)
			m.write("c.csv", "id,price\n3,on request\n")
			m.refresh()
			m.has(`select id, price, count, note, pg_typeof(price), pg_typeof(count) from s.d order by id`,
				"1|0.10|7|NULL|text|numeric", "2|2.500|8.5|new|text|numeric", "3|on request|NULL|NULL|text|numeric")
			m.verifies()
		})
	}
}

func TestReplaceSpellsWidenedValuesAsTheirFilesDo(t *testing.T) {
	m := newFileMill(t, replace)
	m.put("a.csv", "1,2020-01-31T10:00:00Z")
	m.refresh()
	m.put("b.csv", "2,never")
	m.refresh()
	m.has(`select v from s.d order by id`, "2020-01-31T10:00:00Z", "never")
}

func TestAFileIsReadOnceItIsAtRest(t *testing.T) {
	m := newFileMill(t, replace, `settle_lag = "1h"`)
	m.put("a.csv", "1,a")
	m.put("b.csv", "2,b")
	m.refresh()
	m.writeAt("a.csv", "id,v\n1,ha", time.Now())
	m.writeAt("new.csv", "id,v\n3,ha", time.Now())
	m.reads(0, 0, 0, 0)
	_, err := m.try(refresh.KindFull)
	m.refused(err, `"a.csv" has not yet been unchanged for 1h`)
	m.has(byFile, "1|a|a.csv", "2|b|b.csv")

	t.Log("a short lag is waited out, even for a file from the future")
	m.define(fromFiles, replace, `settle_lag = "100ms"`)
	m.writeAt("a.csv", "id,v\n1,half and whole\n", time.Now())
	m.writeAt("new.csv", "id,v\n3,c\n", time.Now().Add(time.Hour))
	m.reads(2, 2, 0, 1)
}

func TestABadRowOfAFileObeysThePolicy(t *testing.T) {
	m := newFileMill(t, replace)
	m.put("a.csv", "1,a", "2,a", "3,a", "4,too,many", "5,a")
	m.put("b.csv", "6,b")
	m.fails(`"a.csv"`, "line 5")
	m.define(fromFiles, replace, `on_bad_value = "reject"`)
	m.refreshes(5, 0, 0)
	const standing = `select coalesce(state #>> '{rejects,count}', '0') from rowmill.dataset_state`
	m.put("c.csv", "7,c")
	m.reads(1, 1, 0, 0)
	m.has(standing, "1")
	m.put("a.csv", "1,a", "2,a", "3,a", "4,a", "5,a")
	m.refreshes(1, 0, 0)
	m.has(standing, "0")
}

func TestAFilesHiddenColumnsStayHidden(t *testing.T) {
	m := newFileMill(t, addNew, `columns.v.mask = "hash"`, `mask_key = "0123456789abcdef"`)
	m.put("a.csv", "1,ann@example.com")
	m.refresh()
	m.put("b.csv", "2,ann@example.com")
	m.write("c.csv", "id,mail\n3,bob@example.com\n")
	m.fails(`"c.csv"`, `new column "mail"`)
	m.remove("c.csv")
	m.refresh()
	m.has(`select count(*), length(v) from s.d group by v`, "2|64")
	m.verifies()

	m.define(fromFiles, addNew, `only_columns = ["id"]`)
	m.put("d.csv", "4,cat@example.com")
	m.refresh()
	m.has(byFile, "1|NULL|a.csv", "2|NULL|b.csv", "4|NULL|d.csv")
}

func TestFilesAreDeliveredAsTheirStrategySays(t *testing.T) {
	for strategy, want := range map[string][]int{replace: {1, 2}, addNew: {2}} {
		t.Run(strategy, func(t *testing.T) {
			inbox := newInbox(t)
			m := newFileMill(t, strategy, `deliver.url = "`+inbox.url+`"`)
			delivers := func(kind refresh.Kind, want ...int) {
				t.Helper()
				m.do(kind)
				m.must(m.deliver())
				if got := inbox.takeIDs(); !slices.Equal(got, want) {
					t.Fatalf("delivered %v, want %v", got, want)
				}
			}
			m.put("a.csv", "1,a")
			delivers(refresh.KindRefresh, 1)
			m.put("b.csv", "2,b")
			delivers(refresh.KindRefresh, want...)
			m.reads(0, 0, 0, 0)
			m.must(m.deliver())
			if bodies := inbox.take(); bodies != nil {
				t.Fatalf("with no file to read, it delivered %q", bodies)
			}
			if strategy == addNew {
				m.remove("a.csv")
			}
			m.warehouse.Exec(`delete from s.d where id = 2`)
			delivers(refresh.KindRepair, want...)
		})
	}
}

func TestFilesOfAGroupCommitTogether(t *testing.T) {
	m := newFileMill(t)
	m.configure(`[group.g]
		checks.no_orphans = "select id from s.lines except select id from s.d"
		[dataset.d]
		files = "orders/*.csv"
		strategy = "replace"
		group = "g"
		[dataset.lines]
		files = "lines/*.csv"
		strategy = "add-new-by-key"
		group = "g"`)
	run := func() error {
		orders, lines := m.request("d"), m.request("lines")
		unit := refresh.Unit{Group: &m.config.Groups["g"].Group, Members: []refresh.Member{orders.Member, lines.Member}}
		_, err := with(m.mill, func(conn *pgx.Conn) ([]refresh.Outcome, error) {
			return m.engine.Run(m.ctx, conn, unit, orders.Request)
		})
		return err
	}
	m.put("orders/1.csv", "1,order")
	m.put("lines/1.csv", "1,line", "2,line")
	m.refused(run(), "no_orphans")
	m.has(`select count(*) from rowmill.file`, "0")
	m.put("orders/2.csv", "2,order")
	m.must(run())
	m.has(`select dataset, name from rowmill.files order by 1, 2`, "d|orders/1.csv", "d|orders/2.csv", "lines|lines/1.csv")
}
