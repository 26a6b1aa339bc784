package refresh_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/internal/standin/apiserver"
	"github.com/rowmill/rowmill/refresh"
)

const (
	forEachP     = `for_each = { dataset = "p" }`
	forChangedP  = `for_each = { dataset = "p", changed = true }`
	byParentID   = `request = { path = '/{{parent "id"}}' }`
	withVersions = `strategy = "history"`
)

// family is a mill with the parent "p", which reads the table t, and the child "d", which reads an API.
type family struct {
	*mill
	api *apiserver.Children
}

// newFamily has the parents 1, 2 and 3, with the children 11 and 12, 21, and 31.
func newFamily(t *testing.T) family {
	f := family{newMill(t), apiserver.StartChildren(t)}
	f.source.Exec(createT + `insert into t values (1, '2026-03-10 10:00', 'a'), (2, '2026-03-10 10:00', 'b'), (3, '2026-03-10 10:00', 'c')`)
	f.setChildren("1", 11, 12)
	f.setChildren("2", 21)
	f.setChildren("3", 31)
	return f
}

func (f family) setChildren(parent string, ids ...int) {
	var records []string
	for _, id := range ids {
		records = append(records, fmt.Sprintf(`{"id": %d, "v": "x"}`, id))
	}
	f.api.Set(parent, records...)
}

// define gives "p" and "d" their keys. Further tables may follow the child's.
func (f family) define(parent string, child ...string) {
	f.t.Helper()
	f.configure(fmt.Sprintf("[source.api]\nurl = %q\n[dataset.p]\n%s\n%s\n[dataset.d]\nsource = 'api'\ninto = 's.d'\n%s",
		f.api.URL, fromTable, parent, strings.Join(child, "\n")))
}

// loads defines both, and refreshes them for the first time.
func (f family) loads(parent string, child ...string) {
	f.t.Helper()
	f.define(parent, child...)
	f.refreshOf("p")
	f.asksFor("1 2 3")
}

// asksFor makes a refresh of the child that must ask for just these parents.
func (f family) asksFor(parents string) refresh.Outcome {
	f.t.Helper()
	f.api.Asked()
	outcome := f.refresh()
	f.asked(parents)
	return outcome
}

func (f family) asked(want string) {
	f.t.Helper()
	if got := f.api.Asked(); got != want {
		f.t.Fatalf("asked for the parents %q, want %q", got, want)
	}
}

func (f family) changeParents(statement string) refresh.Outcome {
	f.t.Helper()
	f.source.Exec(statement)
	return f.refreshOf("p")
}

func TestEachStrategyForChildren(t *testing.T) {
	for name, c := range map[string]struct{ lines, query, want, wantChanged string }{
		"replace":            {replace, "s.d", "11 13 21 22", "11 13 21"},
		"replace with a key": {replace + "\n" + idIsKey, "s.d", "11 13 21 22", "11 13 21"},
		"history":            {withVersions + "\n" + idIsKey, "s.d where _rowmill_valid_to is null", "11 13 21 22", "11 13 21"},
		"upsert":             {upsert + "\n" + idIsKey, "s.d", "11 12 13 21 22 31", "11 12 13 21 31"},
		"add-all":            {addAll, "s.d", "11 11 12 13 21 21 22 31", "11 11 12 13 21 31"},
	} {
		t.Run(name, func(t *testing.T) {
			for forEach, want := range map[string]string{forEachP: c.want, forChangedP: c.wantChanged} {
				t.Run(forEach, func(t *testing.T) {
					f := newFamily(t)
					f.loads(replace, c.lines, forEach, byParentID)
					f.has(`select pg_typeof(parent_id), parent_id, id from s.d order by id`, "integer|1|11", "integer|1|12", "integer|2|21", "integer|3|31")

					f.setChildren("1", 11, 13)
					f.setChildren("2", 21, 22)
					f.changeParents(`update t set v = 'new' where id = 1; delete from t where id = 3`)
					batch := f.refresh().Batch
					ids := "select id from " + c.query + " order by id"
					f.has(ids, strings.Fields(want)...)

					f.reverts(batch)
					f.has(ids, "11", "12", "21", "31")
					f.must(f.replay(batch))
					f.has(ids, strings.Fields(want)...)
					f.reverts(batch)
					f.refresh()
					f.has(ids, strings.Fields(want)...)
				})
			}
		})
	}
}

func TestNoChangedParentIsMissed(t *testing.T) {
	f := newFamily(t)
	f.loads(replace, replace, idIsKey, forChangedP, byParentID)
	f.asksFor("")

	// A refresh of the child that fails leaves its parents due.
	changed := f.changeParents(`update t set v = 'new' where id < 3`)
	f.api.Refuse("2", http.StatusForbidden)
	f.fails("the parent with id = 2", "403")
	f.setChildren("2", 22)
	f.counted(f.asksFor("1 2"), 1, 0, 1)

	// A revert puts back rows that have an older batch.
	f.reverts(changed.Batch)
	f.asksFor("1 2")

	// A write that is still open when the child reads is seen afterwards.
	commit := f.begin(f.warehouse, `update s.p set v = 'by hand' where id = 3`)
	f.asksFor("")
	commit()
	f.asksFor("3")

	// A new column is no change of the rows that have no value in it.
	f.refreshOf("p")
	f.asksFor("1 2 3")
	f.changeParents(`alter table t add w text; update t set w = 'w' where id = 2`)
	f.asksFor("2")

	f.warehouse.Exec(`drop table s.p`)
	f.fails("the table s.p of its parent", "was dropped")
	f.refreshOf("p")
	f.asksFor("1 2 3")

	f.warehouse.Exec(`truncate s.d`)
	f.asksFor("1 2 3")
	f.define(replace, replace, idIsKey, forChangedP, byParentID, `records = "map(select(.id > 11))"`)
	f.asksFor("1 2 3")
	f.hasIDs("12 22 31")

	// What was remembered does not outlast a time without changed.
	f.define(replace, replace, idIsKey, forEachP, byParentID)
	f.asksFor("1 2 3")
	f.has(`select count(*) from rowmill.parent`, "0")
}

func TestARevertMakesDueWhatLaterRefreshesFoundUnchanged(t *testing.T) {
	f := newFamily(t)
	f.loads(replace, replace, idIsKey, forChangedP, byParentID)
	f.setChildren("1", 13)
	f.changeParents(`update t set v = 'second' where id = 1; delete from t where id = 3`)
	changed := f.asksFor("1")
	f.changeParents(`update t set v = 'third' where id = 1`)
	f.counted(f.asksFor("1"), 0, 0, 0)

	f.reverts(changed.Batch)
	f.hasIDs("11 12 21 31")
	f.asksFor("1")
	f.hasIDs("13 21")
	f.asksFor("")
}

func TestRevertedChildrenComeBackOnce(t *testing.T) {
	f := newFamily(t)
	f.loads(replace, addAll, forChangedP, byParentID)
	f.setChildren("1", 13)
	f.setChildren("2", 22)
	f.changeParents(`update t set v = 'new' where id = 1`)
	first := f.asksFor("1")
	f.changeParents(`update t set v = 'new' where id = 2`)
	f.asksFor("2")

	f.reverts(first.Batch)
	f.must(f.replay(first.Batch))
	f.asksFor("")
	f.hasIDs("11 12 13 21 22 31")

	f.reverts(first.Batch)
	f.asksFor("1")
	f.refused(f.replay(first.Batch), "no longer kept")
	f.asksFor("")
	f.hasIDs("11 12 13 21 22 31")
}

func TestChildrenThatACascadeRemovedComeBackWithTheirParent(t *testing.T) {
	f := newFamily(t)
	f.loads(replace, replace, idIsKey, forChangedP, byParentID)
	f.warehouse.Exec(`alter table s.d add foreign key (parent_id) references s.p on delete cascade`)
	force := refresh.RevertOptions{Force: true}

	f.must(f.revert(f.changeParents(`delete from t where id = 3`).Batch, force))
	f.hasIDs("11 12 21")
	f.refresh()
	f.hasIDs("11 12 21 31")

	// A parent that comes back from its source has a new batch.
	f.refreshOf("p")
	f.changeParents(`insert into t values (3, '2026-03-10 10:00', 'c')`)
	f.asksFor("3")
	f.hasIDs("11 12 21 31")
}

func TestAParentThatIsNotFoundKeepsItsChildren(t *testing.T) {
	for forEach, asked := range map[string]string{forEachP: "1 2 3", forChangedP: "2"} {
		t.Run(forEach, func(t *testing.T) {
			f := newFamily(t)
			f.loads(replace, replace, forEach, byParentID)
			f.api.Refuse("2", http.StatusNotFound)
			f.setChildren("1", 11)
			f.changeParents(`update t set v = 'new' where id < 3`)
			f.refreshes(0, 0, 1)
			f.asksFor(asked)
			f.hasIDs("11 21 31")
			f.has(`select parents_not_found from rowmill.batches where dataset = 'd' order by id`, "0", "1", "1")

			if report := f.verify(); !report.Matches() || !strings.Contains(report.Extent, "all but 1 parent") {
				t.Errorf("verify gave %+v", report)
			}
			f.counted(f.do(refresh.KindFull), 0, 0, 0)

			f.setChildren("2", 22)
			f.asksFor(asked)
			f.hasIDs("11 22 31")

			for _, parent := range []string{"1", "2", "3"} {
				f.api.Refuse(parent, http.StatusNotFound)
			}
			f.changeParents(`update t set v = 'newer'`)
			f.fails("no parent was found, of the 3 asked for", "404")
			f.hasIDs("11 22 31")

			f.changeParents(`delete from t`)
			f.refreshes(0, 0, 3)
		})
	}
}

func TestVerifyAndRepairAskForEveryParent(t *testing.T) {
	f := newFamily(t)
	f.loads(replace, replace, idIsKey, forChangedP, byParentID)
	f.setChildren("2", 22)
	f.asksFor("")
	if report := f.verify(); report.Missing.Count != 1 || report.Extra.Count != 1 {
		t.Errorf("verify gave %+v", report)
	}
	f.counted(f.do(refresh.KindReconcile), 1, 0, 1)
	f.asksFor("")
	f.setChildren("3")
	f.counted(f.do(refresh.KindFull), 0, 0, 1)
	f.hasIDs("11 12 22")
}

func TestOnlyAParentsOwnLiveRowsAreAskedFor(t *testing.T) {
	const twin = "\n[dataset.twin]\ninto = 's.p'\nquery = 'select 9 as id, now()::timestamp as ts, null::text as v'\n"
	for name, c := range map[string]struct{ parent, asked string }{
		"history":      {withVersions, "1 2"},
		"soft deletes": {upsert + "\ndeletes = { mode = 'mark' }", "1 2"},
		"tenants":      {replace + "\nconstants.shop = 'north'" + twin + replace + "\nconstants.shop = 'south'\n" + idIsKey, "1 2"},
		"snapshots":    {addAll + twin + addAll, "1 2 3"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFamily(t)
			f.define(c.parent, replace, forEachP, byParentID)
			f.refreshOf("p")
			if f.config.Datasets["twin"] != nil {
				f.refreshOf("twin")
			}
			f.changeParents(`update t set v = 'new' where id = 1; delete from t where id = 3`)
			if check := f.request("p"); check.Dataset.Deletes != "" {
				check.Kind = refresh.KindDeletes
				_, err := f.run(check)
				f.must(err)
			}
			f.asksFor(c.asked)
		})
	}
}

func TestAParentIsAskedForOnceAndNotIfItsValueIsNull(t *testing.T) {
	f := newFamily(t)
	f.source.Exec(`insert into t values (4, null, 'a'), (5, null, null), (6, null, '..')`)
	f.setChildren("a", 1)
	child := []string{replace, forChangedP, `request = { path = '/{{parent "v"}}' }`, `columns.parent_v.name = "letter"`}
	f.define(replace, child...)
	f.refreshOf("p")
	f.fails(`the parent with v = ".."`, "would lead to another path", "on_bad_value")

	f.define(replace, append(child, `on_bad_value = "reject"`)...)
	if outcome := f.asksFor("a b c"); outcome.NotFound != 1 {
		t.Errorf("%d parents were not found, want 1", outcome.NotFound)
	}
	f.changeParents(`delete from t where id = 1`)
	f.asksFor("a")
	f.has(`select letter, id from s.d`, "a|1")
	f.changeParents(`update t set v = null where id = 4`)
	f.refreshes(0, 0, 1)
}

func TestTwoSpellingsOfANumberAreNotTakenForOneParent(t *testing.T) {
	f := newFamily(t)
	f.source.Exec(`update t set v = (array['1.10', '1.1', '1.1'])[id]`)
	const computes = `transform = "select id, v::numeric as release from {{fetched}}"`
	child := []string{replace, forEachP, `request = { path = '/{{parent "release"}}' }`}
	f.define(replace+"\n"+computes, child...)
	f.refreshOf("p")
	f.fails(`{{parent "release"}}`, "1.1 and 1.10", `"text"`)
	f.changeParents(`update t set v = '1.2' where id > 1`)
	f.asksFor("1.10 1.2")
}

func TestChildrenStayIfTheParentsColumnLosesItsValues(t *testing.T) {
	f := newFamily(t)
	f.setChildren("a", 1)
	f.define(replace, replace, forEachP, `request = { path = '/{{parent "v"}}' }`)
	f.refreshOf("p")
	f.asksFor("a b c")
	f.changeParents(`update t set v = null`)
	f.fails(`no row of dataset "p" has a value in v`, "refresh --full d")
	f.counted(f.do(refresh.KindFull), 0, 0, 1)
	f.asksFor("")

	f.changeParents(`update t set v = 'a'; alter table t rename v to w`)
	f.fails(`{{parent "v"}}`, "no longer loads this column")
}

func TestReplaceDeliversTheChildrenThatWereNotAskedForToo(t *testing.T) {
	f, inbox := newFamily(t), newInbox(t)
	f.loads(replace, replace, idIsKey, forChangedP, byParentID, `deliver.url = "`+inbox.url+`"`)
	delivers := func(want ...int) {
		t.Helper()
		f.must(f.deliver())
		if got := inbox.takeIDs(); !slices.Equal(got, want) {
			t.Errorf("delivered %v, want %v", got, want)
		}
	}
	delivers(11, 12, 21, 31)

	// One child moves to another parent.
	f.setChildren("1", 11, 21)
	f.changeParents(`update t set v = 'new' where id = 1`)
	f.asksFor("1")
	delivers(11, 21, 31)

	f.api.Refuse("1", http.StatusNotFound)
	f.changeParents(`update t set v = 'newer' where id = 1; delete from t where id = 3`)
	f.asksFor("1")
	delivers(11, 21)
}

func TestChildrenFollowTheirParentsWiderType(t *testing.T) {
	f := newFamily(t)
	f.loads(replace, replace, forChangedP, byParentID)
	f.setChildren("x", 41)
	f.source.Exec(`alter table t alter id type text; insert into t values ('x'); delete from t where id = '3'`)
	full := f.request("p")
	full.Kind = refresh.KindFull
	_, err := f.run(full)
	f.must(err)
	f.api.Refuse("2", http.StatusNotFound)
	f.asksFor("1 2 x")
	f.has(`select parent_id, id from s.d order by id`, "1|11", "1|12", "2|21", "x|41")
}

func TestEveryParentIsAskedForOnceAColumnBecomesText(t *testing.T) {
	f := newFamily(t)
	f.api.Set("1", `{"id": 11, "closed": "2024-03-25T17:05:09+02:00"}`)
	f.loads(replace, replace, forChangedP, byParentID)
	f.api.Set("2", `{"id": 21, "closed": "never"}`)
	f.changeParents(`update t set v = 'new' where id = 2`)
	f.asksFor("1 2 2 3")
	f.has(`select id, closed from s.d where closed is not null order by id`, "11|2024-03-25T17:05:09+02:00", "21|never")

	f.changeParents(`update t set v = 'newer' where id = 2`)
	f.asksFor("2")
}

func TestATimestampInThePrimaryKeyDoesNotBecomeTextUnasked(t *testing.T) {
	const atIsKey = `primary_key = "at"`
	f := newFamily(t)
	f.api.Set("1", `{"id": 11, "at": "2024-03-25T17:05:09Z"}`)
	f.api.Set("2")
	f.api.Set("3")
	f.loads(replace, upsert, atIsKey, forEachP, byParentID)

	f.api.Set("2", `{"id": 21, "at": "2024-03-26T08:00:00"}`)
	f.fails("the earlier keys might not match", `set columns."at".type`)
	f.has(`select id, pg_typeof(at) from s.d`, "11|timestamp with time zone")

	t.Log("a full refresh that is refused has already made the column text")
	full := f.request("d")
	full.Kind = refresh.KindFull
	_, err := f.run(full)
	f.refused(err, "--force")
	f.fails("the earlier keys might not match")

	f.define(replace, upsert, atIsKey, forEachP, byParentID, `columns.at.type = "timestamp with time zone"`)
	f.refresh()
	f.has(`select id from s.d order by id`, "11", "21")
}

func TestAKeyThatIsCastToTextKeepsOneSpelling(t *testing.T) {
	for name, c := range map[string]struct{ cast, first, later string }{
		"by an override": {`columns.at.type = "text"`, "2024-03-25T17:05:09Z", "never"},
		"by a transform": {`transform = "select parent_id, id, at::text as at from {{fetched}}"`, "2024-03-25T17:05:09Z", "never"},
		"from a date":    {`columns.at.type = "text"`, "2024-03-25", "2024-03-26T08:00:00Z"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFamily(t)
			f.api.Set("1", `{"id": 11, "at": "`+c.first+`"}`)
			f.api.Set("2")
			f.api.Set("3")
			f.loads(replace, upsert, `primary_key = "at"`, forEachP, byParentID, c.cast)
			f.refresh()

			f.api.Set("2", `{"id": 21, "at": "`+c.later+`"}`)
			f.fails("the earlier keys might not match", `set columns."at".type`)
			f.has(`select id from s.d`, "11")
		})
	}
}

func TestADateFromAnAPIWidensToAnInstant(t *testing.T) {
	f := newFamily(t)
	f.api.Set("1", `{"id": 11, "at": "2024-03-25"}`)
	f.api.Set("2")
	f.api.Set("3")
	f.loads(replace, upsert, `primary_key = "at"`, forEachP, byParentID)

	f.api.Set("2", `{"id": 21, "at": "2024-03-26T08:00:00+02:00"}`)
	f.refresh()
	f.has(`select id, pg_typeof(at), (at at time zone 'UTC')::text from s.d order by id`,
		"11|timestamp with time zone|2024-03-25 00:00:00", "21|timestamp with time zone|2024-03-26 06:00:00")
}

func TestChildrenAreMaskedTransformedAndRejected(t *testing.T) {
	f := newFamily(t)
	child := []string{replace, idIsKey, forChangedP, byParentID, `columns.v.mask = "hash"`, `mask_key = "0123456789abcdef0123456789abcdef"`, `on_bad_value = "reject"`}
	f.api.Set("2", `{"id": 21, "v": "secret", "note": "fine"}`)
	f.loads(replace, append(child, `transform = "select *, id * 2 as twice from {{fetched}}"`)...)

	f.api.Set("2", `{"id": 21, "v": "secret", "note": "\u0000"}`, `{"id": 22, "v": "secret"}`)
	f.changeParents(`update t set v = 'new' where id = 2`)
	if outcome := f.asksFor("2"); outcome.Rejected != 1 {
		t.Errorf("%d rows were rejected, want 1", outcome.Rejected)
	}
	f.has(`select twice, length(v), note from s.d where parent_id = 2 order by id`, "42|64|fine", "44|64|NULL")
	f.nowhere("secret")

	f.define(replace, append(child, `transform = "select parent_id + 1 as parent_id, id, v from {{fetched}}"`)...)
	f.fails(`the column "parent_id" tells which rows a refresh replaces`)
}

func TestAChildNeedsItsParentsTable(t *testing.T) {
	f := newFamily(t)
	f.define(replace, replace, forEachP, `request = { path = '/{{parent "number"}}' }`)
	if _, err := f.try(refresh.KindRefresh); !drivers.IsRetryable(err) || !strings.Contains(err.Error(), `its parent "p" has not been loaded yet`) {
		t.Errorf("got %v", err)
	}
	f.refreshOf("p")
	f.fails(`{{parent "number"}}`, "its columns are id, ts, v")
}

func TestEraseSearchesEveryParentsChildren(t *testing.T) {
	f := newFamily(t)
	f.loads(replace, replace, idIsKey, forChangedP, byParentID)
	if erased := f.erase("id", "21", false); erased.Table != 1 || erased.AtSource != 1 || erased.SourceError != "" {
		t.Errorf("got %+v", erased)
	}
}

func TestEraseLeavesNoValueOfAParentWithItsChildren(t *testing.T) {
	f := newFamily(t)
	f.source.Exec(`update t set v = 'secret' where id = 1`)
	f.setChildren("secret", 1)
	f.setChildren("b", 2)
	f.define(replace+"\nundo = 0", replace, idIsKey, forChangedP, `request = { path = '/{{parent "v"}}' }`)
	f.refreshOf("p")
	f.refresh()
	// This batch keeps the values of the parents that it left alone.
	f.changeParents(`delete from t where id = 2`)
	f.refreshes(0, 0, 1)
	f.changeParents(`delete from t where id = 1`)
	f.erase("parent_v", "secret", false)
	f.nowhere("secret")
}

const (
	inGroup    = `group = "g"`
	grandchild = "[group.g]\n[dataset.e]\nsource = 'api'\ninto = 's.e'\ngroup = 'g'\nstrategy = 'replace'\n" +
		`for_each = { dataset = "d", changed = true }` + "\n" + byParentID
	wholeFamily = `select p.id, d.id, e.id from s.p full join s.d on d.parent_id = p.id full join s.e on e.parent_id = d.id order by 1, 2, 3`
)

func TestThreeGenerationsCommitTogether(t *testing.T) {
	f := newFamily(t)
	f.setChildren("11", 111)
	f.setChildren("31", 311)
	f.define(replace+"\n"+inGroup, replace, idIsKey, inGroup, forChangedP, byParentID, grandchild)
	f.doGroup(refresh.KindRefresh)
	f.asked("1 11 12 2 21 3 31")
	before := []string{"1|11|111", "1|12|NULL", "2|21|NULL", "3|31|311"}
	f.has(wholeFamily, before...)
	f.warehouse.Exec(`alter table s.d add foreign key (parent_id) references s.p; alter table s.e add foreign key (parent_id) references s.d`)
	f.doGroup(refresh.KindRefresh)
	f.asked("")

	f.source.Exec(`delete from t where id = 3; insert into t values (4)`)
	f.setChildren("4", 41)
	f.api.Refuse("41", http.StatusForbidden)
	_, err := f.tryGroup(refresh.KindRefresh)
	f.refused(err, `dataset "e"`, "403")
	f.has(wholeFamily, before...)

	f.setChildren("41", 411)
	f.api.Asked()
	outcomes := f.doGroup(refresh.KindRefresh)
	f.asked("4 41")
	after := []string{"1|11|111", "1|12|NULL", "2|21|NULL", "4|41|411"}
	f.has(wholeFamily, after...)
	for _, outcome := range outcomes {
		f.counted(outcome, 1, 0, 1)
	}

	f.reverts(outcomes[0].Batch)
	f.has(wholeFamily, before...)
	f.replayGroup(outcomes[0].Batch)
	f.has(wholeFamily, after...)
}

func TestAChildSeesItsGroupsParentAsItIsWritten(t *testing.T) {
	f := newFamily(t)
	f.source.Exec(`update t set v = '1'; update t set v = 'bad' where id = 2`)
	parent := strings.Join([]string{
		upsert, inGroup, `deletes = {}`, `columns.v.type = "integer"`, `on_bad_value = "reject"`,
		`transform = "select f.* from {{fetched}} f join s.allowed using (id)"`,
	}, "\n")
	f.define(parent, replace, inGroup, forChangedP, byParentID, "[group.g]",
		"[dataset.allowed]", inGroup, replace, `query = "select id from t where ts is not null"`,
		"[dataset.counts]", inGroup, replace, `query = "select 1 as one"`, `transform = "select count(*) as n from {{fetched}}, s.d"`)
	f.doGroup(refresh.KindRefresh)
	f.asked("1 3")
	f.has(`select n from s.counts`, "3")
	f.has(`select rows_rejected, (select count(*) from rowmill.rejects) from rowmill.batches where dataset = 'p'`, "1|1")

	// The children go in the same commit as the parent that a delete check finds gone.
	f.warehouse.Exec(`alter table s.d add foreign key (parent_id) references s.p`)
	f.source.Exec(`delete from t where id = 1`)
	f.doGroup(refresh.KindDeletes)
	f.hasIDs("31")
	f.has(`select n from s.counts`, "1")
}

func TestAGroupsParentMustComeOutAsItsChildSawIt(t *testing.T) {
	for _, forEach := range []string{forEachP, forChangedP} {
		t.Run(forEach, func(t *testing.T) {
			f := newFamily(t)
			f.warehouse.Exec(`create sequence public.numbers`)
			parent := replace + "\n" + inGroup + "\n" + `transform = "select *, nextval('public.numbers') as n from {{fetched}}"`
			f.define(parent, replace, inGroup, forEach, `request = { path = '/{{parent "n"}}' }`, "[group.g]")
			_, err := f.tryGroup(refresh.KindRefresh)
			f.refused(err, `dataset "d"`, `dataset "p" now has values in n`)

			// A column that the request does not use may differ.
			f.define(parent, replace, inGroup, forEach, byParentID, "[group.g]")
			f.doGroup(refresh.KindRefresh)
			f.hasIDs("11 12 21 31")
		})
	}
}

func TestAGroupsParentMustNotLeaveAfterItsChildSawIt(t *testing.T) {
	const deferredTrigger = `create function public.drop_2() returns trigger language plpgsql as 'begin delete from s.p where id = 2; return null; end';
		create constraint trigger late after insert on s.d initially deferred for each row execute function public.drop_2()`
	for name, c := range map[string]struct{ parent, group, sql string }{
		"its after":          {parent: `after = "delete from {{table}} where id = 2"`},
		"the group's after":  {group: `after = "delete from s.p where id = 2"`},
		"a deferred trigger": {sql: deferredTrigger},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFamily(t)
			f.define(replace+"\n"+inGroup, replace, inGroup, forEachP, byParentID, "[group.g]")
			f.doGroup(refresh.KindRefresh)
			f.warehouse.Exec(c.sql)
			f.setChildren("2", 21, 22)
			for _, forEach := range []string{forEachP, forChangedP} {
				f.define(replace+"\n"+inGroup+"\n"+c.parent, replace, inGroup, forEach, byParentID, "[group.g]", c.group)
				_, err := f.tryGroup(refresh.KindRefresh)
				f.refused(err, `dataset "d"`, `dataset "p" lost its row with id = 2`)
				f.hasIDs("11 12 21 31")
				f.has(`select count(*) from s.p`, "3")
			}
		})
	}
}

func TestAGroupsParentMayBeEmptyOrChangedInOtherColumns(t *testing.T) {
	f := newFamily(t)
	f.define(replace+"\n"+inGroup+"\n"+`after = "update {{table}} set v = 'seen'"`, replace, inGroup, forEachP, byParentID, "[group.g]")
	f.doGroup(refresh.KindRefresh)
	f.hasIDs("11 12 21 31")
	f.source.Exec(`delete from t`)
	f.doGroup(refresh.KindFull)
	f.has(`select count(*) from s.d`, "0")
}

func TestABadRowOfACSVReplyObeysOnBadValue(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/csv")
		rows := map[string]string{"/1": "11,a,x\n12,b,y\n13,c\n", "/2": "21,d,z\n", "/3": "31,e,z\n"}
		fmt.Fprint(w, "id,v,w\n", rows[r.URL.Path])
	}))
	t.Cleanup(api.Close)
	for policy, want := range map[string]string{"fail": "", "reject": "11 12 21 31", "mend": "11 12 13 21 31"} {
		t.Run(policy, func(t *testing.T) {
			f := newFamily(t)
			f.configure(fmt.Sprintf("[source.api]\nurl = %q\n[dataset.p]\n%s\n%s\n[dataset.d]\nsource = 'api'\ninto = 's.d'\non_bad_value = %q\n%s",
				api.URL, fromTable, replace+"\n"+inGroup, policy, strings.Join([]string{replace, inGroup, forEachP, byParentID, "[group.g]"}, "\n")))
			_, err := f.tryGroup(refresh.KindRefresh)
			if want == "" {
				f.refused(err, "parent_id = 1", "a row of 2 fields", `"page 1 for the parent with id = 1", line 4`)
				return
			}
			f.must(err)
			f.hasIDs(want)
			f.has(`select count(*) from s.d where parent_id <> id / 10`, "0")
		})
	}
}

func TestAChildsPreviewSamplesAParentThatIsNotLoaded(t *testing.T) {
	f := newFamily(t)
	f.source.Exec(`delete from t where id <> 2`)
	f.define(replace, replace, forEachP, byParentID)
	child, parent := f.request("d"), f.request("p")
	child.Parent = &parent.Member
	previews := func(conn *pgx.Conn) (struct{}, error) {
		sample, err := refresh.Preview(f.ctx, child.Member, child.Request, conn, 10)
		f.must(err)
		if len(sample.Rows) != 1 || *sample.Rows[0][0] != "2" || *sample.Rows[0][1] != "21" || sample.Columns[0].Type != "integer" {
			t.Errorf("got %+v", sample)
		}
		return struct{}{}, nil
	}
	_, _ = previews(nil)
	_, _ = with(f.mill, previews)
	f.refreshOf("p")
	f.source.Exec(`drop table t`)
	_, _ = with(f.mill, previews)
}
