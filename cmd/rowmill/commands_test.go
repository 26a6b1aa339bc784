package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/rowmill/rowmill/internal/testserver"
)

func TestRefreshWithNoDaemon(t *testing.T) {
	s := newUnmigratedSite(t, dataset("items", "items", "add-new-by-key", "key = 'id'", "tags = ['stock']")+
		dataset("mirror", "items", "replace")+dataset("off", "items", "replace", "enabled = false"))
	s.run("refresh --all", 0, "items: batch", "mirror: batch", "3 rows read, 3 inserted")
	s.source.Exec(`insert into items values (4, 'shelf')`)

	var results []jobResult
	s.must(json.Unmarshal([]byte(s.run("refresh --tag stock --json", 0).stdout.String()), &results))
	if len(results) != 1 || results[0].Batch.RowsInserted != 1 || *results[0].Batch.CursorTo != "4" {
		t.Fatalf("%+v", results)
	}
	s.want(`select count(*) from shop.items`, "4")
	s.want(`select distinct state, trigger from rowmill.jobs`, "completed|command")
	s.want(`select id from rowmill.process`)

	s.run("status", 0, "shop.mirror", " ok ")
	s.run("status items --json", 0, `"cursor": "4"`)
	s.run("batches items", 0, "1 inserted", "3 inserted")
	s.run("refresh off", 2, "enabled = false")

	s.run("cursor items --set 10", 0, "cursor moved")
	s.run("cursor items", 0, "10\n")
	s.run("cursor items --set lamp", 1, "lamp")
	s.run("refresh items --full", 0)
	s.run("cursor items --json", 0, `"cursor": "4"`)
}

func TestWrongCalls(t *testing.T) {
	s := newSite(t, dataset("items", "items", "replace"))
	for command, message := range map[string]string{
		"frobnicate":                 "unknown command",
		"refresh":                    "needs a DATASET",
		"refresh itmes":              `did you mean "items"`,
		"refresh --tag none":         `tag "none"`,
		"refresh items --workers 0":  "--workers must be",
		"refresh items --force":      "only to --full",
		"revert last":                "not the number of a batch",
		"run --drain-timeout 30":     "drain-timeout",
		"run --listen 9470":          "a host and a port",
		"status --warehouse=":        "ROWMILL_WAREHOUSE",
		"check --conf nowhere":       `--conf, or try "rowmill demo"`,
		"completion foo":             `unknown command "foo"`,
		"check --log-format logfile": "log format",
	} {
		s.run(command, 2, message)
	}
	s.write("conf.d/bad.toml", "[dataset.bad]\nsource = 'shop'\ntable = 'items'\nstratgy = 'replace'\n")
	s.run("check", 2, "bad.toml:4", `did you mean "strategy"`)
	s.run("check --json", 2, `"ok": false`, `"line": 4`)
	s.run("run", 2, "bad.toml:4")
	s.write("conf.d/bad.toml", "[source.bare]\nurl = '$SHOP_URL'\n")
	s.run("check", 2, "bad.toml:2", `"${SHOP_URL}"`)
}

func TestHelpAndCompletion(t *testing.T) {
	s := newSite(t, dataset("items", "items", "replace"))
	s.run("--version", 0, "rowmill version")
	s.run("completion bash", 0, "complete ")
	s.run("__complete refresh it", 0, "items\n")
	for _, command := range (&app{out: io.Discard, errs: io.Discard}).root().Commands() {
		if !strings.Contains(command.Example, "rowmill "+command.Name()) {
			t.Errorf("%s has no example", command.Name())
		}
	}
}

func TestAFailureLeavesTheOthersAlone(t *testing.T) {
	s := newUnmigratedSite(t, dataset("good", "items", "replace")+dataset("bad", "missing", "replace")+fmt.Sprintf(`
		[source.down]
		url = "postgres://reader@127.0.0.1:%d/shop"
		[dataset.unreachable]
		source = "down"
		table = "items"
		strategy = "replace"
		retries = 1`, testserver.FreePort(t)))
	s.run("check --connect", 1, `source "down"`, `dataset "bad"`)
	s.want(`select to_regnamespace('rowmill')`, "NULL")

	s.run("refresh --all", 1, "good: batch", `"missing" does not exist`, "unreachable: attempt 1 of 2 failed", "refused")
	s.want(`select dataset, status, count(*) from rowmill.batches group by 1, 2 order by 1`, "bad|failed|1", "good|succeeded|1", "unreachable|failed|2")
	s.run("status", 0, "bad: ", "does not exist")
}

func TestPreviewAndVerify(t *testing.T) {
	s := newUnmigratedSite(t, dataset("items", "items", "replace"))
	s.run("preview items --warehouse=", 0, "integer", "stool")
	s.run("preview items --plan", 0, "3 inserted", "create the table shop.items")
	s.want(`select count(*), to_regclass('shop.items') from rowmill.batches`, "0|NULL")

	s.run("refresh items", 0)
	s.run("verify items", 0, "matches")
	s.warehouse.Exec(`delete from shop.items where id = 2`)
	s.run("verify items", 1, "1 missing row", "id = 2")
	s.run("verify items --repair", 0, "1 inserted")
	s.run("verify items --json", 0, `"rows_read": 3`)
	s.source.Exec(`insert into items select n, 'more' from generate_series(4, 203) n`)
	s.run("verify items", 1, "200 missing rows", "and 180 more")
}

func TestRevertReplayAndForget(t *testing.T) {
	s := newSite(t, dataset("items", "items", "add-all"))
	s.run("refresh items", 0)
	s.run("refresh items", 0)
	s.warehouse.Exec(`select rowmill.mark_used(2, 'billing'), rowmill.mark_used(2, 'billing')`)
	s.want(`select used_by from rowmill.batches where id = 2`, "billing")
	s.run("revert 2", 1, "billing")
	s.run("revert 2 --force --conf nowhere", 0, "batch 2 reverted")
	s.want(`select count(*) from shop.items`, "3")
	s.run("replay 2", 0, "batch 2 replayed")
	s.want(`select count(*) from shop.items`, "6")
	s.run("revert 99", 2, "no batch 99")

	s.run("forget items", 2, "still in the config")
	s.write("conf.d/datasets.toml", dataset("other", "items", "replace"))
	s.run("forget items --drop-table", 0)
	s.want(`select (select count(*) from rowmill.datasets), count(*), to_regclass('shop.items') from rowmill.batches`, "0|0|NULL")
	s.run("forget items", 2, "no dataset")
}

func TestRefreshFollowsABackfill(t *testing.T) {
	s := newSite(t, dataset("items", "items", "add-new-by-key", "key = 'id'", "max_rows = 100"))
	s.source.Exec(`insert into items select n, 'more' from generate_series(4, 350) n`)
	s.run("refresh items", 0, "batch 3 succeeded")
	s.want(`select count(*), count(distinct id) from shop.items`, "350|350")
}

func TestInterruptingARefreshCancelsIt(t *testing.T) {
	s := newSite(t, dataset("items", "gated", "add-all"))
	s.closeGate()
	command := s.start("refresh", "items")
	s.awaitAtGate(1)
	command.signal(syscall.SIGINT).exits(1, "interrupted")
	s.awaitAtGate(0)
	s.want(`select j.state, b.status from rowmill.jobs j, rowmill.batches b`, "cancelled|cancelled")
}

func TestRefreshAfterAKilledOneLoadsOnce(t *testing.T) {
	s := newSite(t, dataset("items", "gated", "add-all"))
	open := s.closeGate()
	command := s.start("refresh", "items")
	s.awaitAtGate(1)
	command.signal(syscall.SIGKILL).exits(-1)
	open()
	s.await(`select count(*) from pg_stat_activity where application_name in (select id from rowmill.process)`, "0")
	s.run("refresh items", 0)
	s.want(`select status from rowmill.batches order by id`, "failed", "succeeded")
	s.want(`select state from rowmill.jobs order by id`, "cancelled", "completed")
}

func TestAFullRefreshRemovesKeptRowsOnlyByForce(t *testing.T) {
	s := newSite(t, dataset("items", "items", "upsert", "key = 'id'"))
	s.run("refresh items", 0)
	s.source.Exec(`delete from items where id = 1`)
	s.run("refresh items --full", 1, "--force")
	s.run("refresh items --full --force", 0, "1 deleted")

	s.source.Exec(`delete from items where id = 2`)
	s.warehouse.Exec(`select rowmill.refresh('items', true), rowmill.refresh('items', true, force => true)`)
	s.daemon()
	s.await(`select state from rowmill.jobs where trigger = 'sql' order by id`, "discarded", "completed")
	s.want(`select id from shop.items`, "3")
}
