package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

const (
	inSales       = "group = 'sales'"
	ordersOfSales = "[dataset.orders]\nsource = 'shop'\ntable = 'orders'\nstrategy = 'replace'\ntags = ['daily']\n" + inSales + "\n"
	linesOfSales  = "[dataset.lines]\nsource = 'shop'\ntable = 'lines'\nstrategy = 'upsert'\nkey = 'id'\ntags = ['daily']\n" +
		"deletes = { schedule = '@yearly', mode = 'remove' }\n" + inSales + "\n"
	ordersAndLines = `select (select count(*) from shop.orders), (select count(*) from shop.lines)`
)

// newSales is a site with a group "sales" of two datasets. Its source has one order, with two lines.
func newSales(t *testing.T, groupKeys ...string) *site {
	t.Helper()
	s := newSite(t, ordersOfSales+linesOfSales)
	s.write("conf.d/group.toml", "[group.sales]\n"+strings.Join(groupKeys, "\n"))
	s.source.Exec(`create table orders (id int primary key); create table lines (id int primary key, order_id int);
		insert into orders values (1); insert into lines values (1, 1), (2, 1)`)
	return s
}

func TestAGroupsNameWorksInEachCommand(t *testing.T) {
	s := newSales(t)
	s.run("preview sales --plan", 0, "lines:\n", "orders:\n", "2 inserted", "1 inserted")
	s.run("refresh sales", 0, "lines: batch", "2 rows read, 2 inserted", "orders: batch", "1 row read, 1 inserted")
	for _, names := range []string{"orders", "sales lines orders", "--tag daily", "--all"} {
		s.run("refresh "+names, 0, "lines: batch", "orders: batch")
	}
	s.want(`select dataset, count(*), min(cardinality(batch_ids)) from rowmill.jobs group by 1`, "sales|5|2")
	s.want(`select name, "group", (last_success_at is not null)::text from rowmill.datasets order by 1`, "lines|sales|true", "orders|sales|true")

	var results []jobResult
	s.must(json.Unmarshal([]byte(s.run("refresh lines --json", 0).stdout.String()), &results))
	if len(results) != 2 || results[0].Group != "sales" || results[0].Dataset == results[1].Dataset || results[0].Job != results[1].Job {
		t.Fatalf("%+v", results)
	}
	s.run("status sales", 0, "GROUP", "shop.lines", "shop.orders")
	s.run("batches sales", 0, "DATASET", "2 inserted", "1 inserted")
	if paused := s.run("pause --all", 0).stdout.String(); paused != "sales: paused\n" {
		t.Fatal(paused)
	}
	s.run("resume orders", 0, "sales: resumed")
	s.run("cancel sales", 0, "sales: nothing to cancel")
	s.run("__complete refresh sa", 0, "sales\n")

	s.run("cursor sales --set 5", 2, "is a group")
	s.run("cursor lines --set 5", 0, "cursor moved")
	s.run("cursor sales --json", 0, `"lines": "5"`, `"orders": null`)

	s.source.Exec(`delete from lines where id = 2`)
	s.run("refresh orders --deletes", 0, "lines: batch", "1 deleted")
	s.run("verify sales", 0, "lines: the table matches", "orders: the table matches")
	s.warehouse.Exec(`delete from shop.orders; delete from shop.lines`)
	s.run("verify sales --json", 1, `"lines": {`, `"orders": {`)
	s.run("verify orders --repair", 0, "lines: batch", "orders: batch")
	s.want(ordersAndLines, "1|1")
}

func TestAGroupFailsRevertsAndReplaysAsOne(t *testing.T) {
	s := newSales(t, `checks.no_orphans = "select id from shop.lines where order_id not in (select id from shop.orders)"`)
	s.run("refresh sales", 0)
	s.source.Exec(`insert into orders values (2); insert into lines values (3, 3)`)
	s.run("refresh sales", 1, "lines: batch", "orders: batch", "sales: failed", "no_orphans")
	s.want(ordersAndLines, "1|2")
	s.want(`select name from rowmill.datasets where last_status = 'failed' order by 1`, "lines", "orders")

	s.source.Exec(`update lines set order_id = 2 where id = 3`)
	s.run("refresh sales", 0)
	batch := s.warehouse.Rows(`select last_batch from rowmill.datasets where name = 'orders'`)[0]
	other := s.warehouse.Rows(`select last_batch from rowmill.datasets where name = 'lines'`)[0]
	s.run("revert "+batch, 0, "lines: batch", "orders: batch "+batch+" reverted", "rowmill replay "+other)
	s.want(ordersAndLines, "1|2")
	s.run("replay "+batch, 0, "lines: batch", "orders: batch "+batch+" replayed")
	s.want(ordersAndLines, "2|3")
}

func TestADisabledMemberIsLeftOut(t *testing.T) {
	s := newSales(t)
	s.write("conf.d/datasets.toml", ordersOfSales+linesOfSales+"enabled = false")
	s.run("refresh sales", 0, "orders: batch")
	s.want(`select dataset from rowmill.batches`, "orders")
	s.run("refresh lines", 2, "enabled = false")
	s.run("refresh sales --deletes", 2, `no dataset of group "sales" has "deletes"`)
}

func TestADaemonKeepsAGroupsSchedule(t *testing.T) {
	s := newSales(t, "schedule = '@yearly'")
	daemon := s.daemon()
	s.await(`select count(*) from rowmill.datasets where last_success_at is not null and next_run_at > now() and due_since is null`, "2")
	s.want(`select name, members, schedule from rowmill.groups`, "sales|{lines,orders}|@yearly")
	s.want(`select dataset, kind from rowmill.jobs`, "sales|refresh")
	daemon.serves("/metrics", http.StatusOK, `rowmill_rows_total{change="inserted",dataset="lines"} 2`)
	daemon.serves("/metrics", http.StatusOK, `rowmill_rows_total{change="inserted",dataset="orders"} 1`)
	daemon.serves("/metrics", http.StatusOK, `rowmill_next_run_timestamp_seconds{dataset="orders"}`)

	t.Log("a member's delete check is a job of the group")
	s.source.Exec(`delete from lines where id = 2`)
	s.warehouse.Exec(`update rowmill.timer set due_at = now() where kind = 'deletes'`)
	s.await(`select dataset, state from rowmill.jobs where kind = 'deletes'`, "sales|completed")
	s.want(ordersAndLines, "1|1")
}

func TestDatasetsJoinAndLeaveAGroupWhileJobsWait(t *testing.T) {
	slow := dataset("slow", "gated", "add-all")
	s := newSales(t)
	s.write("conf.d/datasets.toml", ordersOfSales+linesOfSales+dataset("items", "items", "add-all")+slow)
	open := s.closeGate()
	daemon := s.daemon("--workers", "1")
	s.warehouse.Exec(`select rowmill.refresh('slow')`)
	s.awaitAtGate(1)
	s.warehouse.Exec(`select rowmill.refresh('sales'), rowmill.refresh('items')`)

	s.write("conf.d/datasets.toml", ordersOfSales+strings.Replace(linesOfSales, inSales, "", 1)+dataset("items", "items", "add-all", inSales)+slow)
	daemon.signal(syscall.SIGHUP).prints("reloaded")
	open()
	s.await(`select distinct state from rowmill.jobs`, "completed")
	s.want(`select distinct b.dataset, j.dataset from rowmill.batches b join rowmill.jobs j on j.id = b.job_id order by 1`,
		"items|sales", "lines|lines", "orders|sales", "slow|slow")
}

// hook is an endpoint that records the requests it accepts.
type hook struct {
	*httptest.Server
	mu sync.Mutex
	// refusal is the status to answer with, and retryAfter its header. With 0 it accepts.
	refusal    int
	retryAfter string
	bodies     []string
}

func newHook(t *testing.T) *hook {
	h := &hook{}
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.refusal != 0 {
			w.Header().Set("Retry-After", h.retryAfter)
			w.WriteHeader(h.refusal)
			return
		}
		h.bodies = append(h.bodies, string(body))
	}))
	t.Cleanup(h.Close)
	return h
}

func (h *hook) answer(refusal int, retryAfter string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refusal, h.retryAfter = refusal, retryAfter
}

func (h *hook) accepted() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.bodies)
}

func TestAGroupAnnouncesEachCommitThatChangedRows(t *testing.T) {
	ofGroup, ofOrders := newHook(t), newHook(t)
	s := newSales(t, "notify = { url = '"+ofGroup.URL+"' }")
	s.write("conf.d/datasets.toml", linesOfSales+ordersOfSales+"notify = { url = '"+ofOrders.URL+"', body = { cause = 'orders' } }")
	s.run("refresh sales", 0, "sales: delivered", "orders: delivered")
	s.run("refresh sales", 0)
	s.source.Exec(`insert into lines values (3, 1)`)
	s.run("refresh sales", 0, "sales: delivered")
	batch := s.warehouse.Rows(`select last_batch from rowmill.datasets where name = 'lines'`)[0]
	s.run("revert "+batch, 0, "sales: delivered")
	s.run("replay "+batch, 0, "sales: delivered")

	var told []string
	for _, body := range ofGroup.accepted() {
		var commit struct {
			Name    string
			Batches []struct {
				Dataset, Status string
				Inserted        int `json:"rows_inserted"`
			}
		}
		s.must(json.Unmarshal([]byte(body), &commit))
		for _, b := range commit.Batches {
			if b.Dataset == "lines" {
				told = append(told, fmt.Sprint(commit.Name, " ", b.Status, " ", b.Inserted))
			}
		}
	}
	if want := []string{"sales succeeded 2", "sales succeeded 1", "sales reverted 1", "sales succeeded 1"}; !slices.Equal(told, want) {
		t.Errorf("the group announced %q, not %q", told, want)
	}
	if got := ofOrders.accepted(); len(got) != 1 || !strings.Contains(got[0], `"cause"`) {
		t.Errorf("orders announced %q", got)
	}
}

func TestForcingOneMemberKeepsAnothersRows(t *testing.T) {
	s := newSite(t, dataset("a", "items", "upsert", "key = 'id'", "into = 'shop.a'", inSales)+
		dataset("b", "items", "upsert", "key = 'id'", "into = 'shop.b'", inSales)+"[group.sales]\n")
	const counts = `select (select count(*) from shop.a), (select count(*) from shop.b)`
	s.run("refresh sales", 0)
	s.source.Exec(`delete from items where id = 1`)
	s.run("refresh a --full --force", 1, "1 row from shop.b", "--force a b")
	s.want(counts, "3|3")
	s.run("refresh a b --full --force", 0)
	s.source.Exec(`delete from items where id = 2`)
	s.run("refresh sales --full --force", 0)
	s.want(counts, "1|1")
}

func TestARenamedGroupKeepsItsPauseAndNotifications(t *testing.T) {
	endpoint := newHook(t)
	endpoint.answer(http.StatusServiceUnavailable, "")
	notify := "notify = { url = '" + endpoint.URL + "' }"
	s := newSales(t, notify)
	daemon := s.daemon()
	s.run("refresh sales", 0, "kept until")
	s.run("pause sales", 0)
	s.write("conf.d/group.toml", "[group.trade]\n"+notify)
	s.write("conf.d/datasets.toml", strings.ReplaceAll(ordersOfSales+linesOfSales, inSales, "group = 'trade'"))
	daemon.signal(syscall.SIGHUP)
	s.await(`select name, paused::text from rowmill.groups`, "trade|true")
	endpoint.answer(0, "")
	s.await(`select count(*) from rowmill.notification`, "0")
	if len(endpoint.accepted()) == 0 {
		t.Error("the commit was not announced")
	}
}

func TestARevertIsAnnouncedUnderAGroupsNewName(t *testing.T) {
	endpoint := newHook(t)
	notify := "notify = { url = '" + endpoint.URL + "' }"
	s := newSales(t, notify)
	s.run("refresh sales", 0)
	s.write("conf.d/group.toml", "[group.trade]\n"+notify)
	s.write("conf.d/datasets.toml", strings.ReplaceAll(ordersOfSales+linesOfSales, inSales, "group = 'trade'"))
	s.run("refresh trade", 0)
	s.run("revert 1 --force", 0)
	s.want(`select count(*) from rowmill.notification`, "0")
	if announced := len(endpoint.accepted()); announced != 2 {
		t.Errorf("%d commits were announced, want the load and its revert", announced)
	}
}

func TestTheRevertOfAGroupsDeleteCheckOffersNoReplay(t *testing.T) {
	s := newSales(t)
	s.write("conf.d/datasets.toml", linesOfSales+strings.Replace(ordersOfSales, "'replace'", "'add-new-by-key'\nkey = 'id'", 1))
	s.run("refresh sales", 0)
	s.source.Exec(`delete from lines where id = 1`)
	s.run("refresh sales --deletes", 0, "1 deleted")
	if printed := s.run("revert 5", 0, "orders: batch 6 reverted", "verify lines --repair").stdout.String(); strings.Contains(printed, "replay") {
		t.Error(printed)
	}
}
