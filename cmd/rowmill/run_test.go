package main

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rowmill/rowmill/internal/testserver"
)

func TestSchedules(t *testing.T) {
	const yearly = "schedule = '@yearly'"
	s := newUnmigratedSite(t, dataset("often", "items", "add-all", "schedule = '@every 1s'")+dataset("yearly", "items", "add-all", yearly)+
		dataset("later", "items", "add-all", yearly, "start = 'scheduled'")+dataset("asked", "items", "add-all")+
		dataset("tidy", "items", "upsert", yearly, "deletes = { schedule = '@every 1s', mode = 'remove' }"))
	daemon := s.daemon("--log-format", "json")
	s.await(`select dataset from rowmill.batches where status = 'succeeded' group by 1 having count(*) > 1 or dataset not in ('often', 'tidy') order by 1`,
		"often", "tidy", "yearly")
	s.source.Exec(`delete from items where id = 1`)
	s.await(`select id from shop.tidy order by 1`, "2", "3")
	daemon.signal(syscall.SIGTERM).exits(0)
	for line := range strings.Lines(daemon.printed.String()) {
		if !json.Valid([]byte(line)) {
			t.Fatalf("not JSON: %s", line)
		}
	}

	t.Log("the runs missed while no daemon ran become one")
	s.warehouse.Exec(`update rowmill.timer set due_at = now() - interval '5 years' where name = 'later'`)
	s.daemon()
	s.await(`select last_status, (next_run_at > now())::text from rowmill.datasets where name = 'later'`, "succeeded|true")
	s.want(`select dataset, count(*) from rowmill.jobs where dataset not in ('often', 'tidy') group by 1 order by 1`, "later|1", "yearly|1")
}

func TestMetrics(t *testing.T) {
	const daily = "schedule = '@daily'"
	kept := dataset("items", "items", "replace", daily) + dataset("bad", "missing", "replace", daily) + dataset("resting", "items", "replace", daily)
	s := newSite(t, kept+dataset("gone", "items", "replace", daily))
	daemon := s.daemon()
	s.await(`select count(*) from rowmill.jobs where finished_at is not null`, "4")
	s.run("pause resting", 0, "resting: paused")
	s.run("forget gone --conf conf.d/shop.toml", 1, "still in the config of")
	s.write("conf.d/datasets.toml", kept)
	daemon.signal(syscall.SIGHUP).prints("reloaded.* removed=gone")

	page := daemon.serves("/metrics", http.StatusOK, `rowmill_refreshes_total{dataset="items",status="succeeded"} 1`)
	for series, wanted := range map[string]bool{
		`rowmill_rows_total{change="inserted",dataset="items"} 3`:   true,
		`rowmill_refreshes_total{dataset="bad",status="failed"} 1`:  true,
		`rowmill_dataset_failing{dataset="bad"} 1`:                  true,
		`rowmill_last_success_timestamp_seconds{dataset="items"}`:   true,
		`rowmill_next_run_timestamp_seconds{dataset="items"}`:       true,
		`rowmill_overdue_seconds{dataset="items"} 0` + "\n":         true,
		`rowmill_jobs{state="discarded"} 1`:                         true,
		`rowmill_dataset_paused{dataset="resting"} 1`:               true,
		`rowmill_overdue_seconds{dataset="bad"} 0` + "\n":           false,
		`rowmill_last_success_timestamp_seconds{dataset="resting"}`: false,
		`rowmill_overdue_seconds{dataset="resting"}`:                false,
		`dataset="gone"`: false,
	} {
		if strings.Contains(page, series) != wanted {
			t.Errorf("has %s: want %t", series, wanted)
		}
	}
	s.want(`select count(*) from shop.gone`, "3")
	s.run("forget gone", 0)

	lint := exec.Command(testserver.Program(t, "", "promtool"), "check", "metrics")
	lint.Stdin = strings.NewReader(page)
	if complaints, err := lint.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, complaints)
	}
}

func TestReload(t *testing.T) {
	s := newSite(t, dataset("items", "items", "replace"))
	daemon := s.daemon()
	s.run("refresh items", 0)
	const connections = `select pid from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid() and application_name like 'rowmill%'`
	before := s.source.Rows(connections)

	s.write("conf.d/datasets.toml", "[dataset.items")
	daemon.signal(syscall.SIGHUP).serves("/metrics", http.StatusOK, "rowmill_config_last_reload_successful 0")
	s.warehouse.Exec(`select rowmill.refresh('items')`)
	s.await(`select count(*) from rowmill.batches where status = 'succeeded'`, "2")

	s.write("conf.d/datasets.toml", dataset("goods", "items", "replace", "renamed_from = 'items'", "into = 'shop.items'"))
	daemon.signal(syscall.SIGHUP).serves("/metrics", http.StatusOK, "rowmill_config_last_reload_successful 1")
	s.run("refresh goods", 0, "no change")
	s.want(`select name, count(*) from rowmill.datasets join rowmill.batches on dataset = name group by 1`, "goods|3")
	if len(before) != 1 {
		t.Fatalf("the daemon has %d connections to the source", len(before))
	}
	s.awaitIn(s.source, connections, before...)
}

func TestWatchFollowsASymlinkSwap(t *testing.T) {
	s := newSite(t, "")
	s.write("mounted/..one/all.toml", shopSource+dataset("first", "items", "replace"))
	s.write("mounted/..two/all.toml", shopSource+dataset("second", "items", "replace"))
	mounted := filepath.Join(s.dir, "mounted")
	s.must(os.Symlink("..one", mounted+"/..data"))
	s.must(os.Symlink("..data/all.toml", mounted+"/all.toml"))
	s.daemon("--conf", "mounted", "--watch")

	s.must(os.Symlink("..two", mounted+"/..next"))
	s.must(os.Rename(mounted+"/..next", mounted+"/..data"))
	s.await(`select name, removed::text from rowmill.datasets order by 1`, "first|true", "second|false")
}

func TestCommandsWorkThroughTheDaemon(t *testing.T) {
	s := newSite(t, dataset("items", "gated", "add-all")+dataset("other", "items", "replace"))
	daemon := s.daemon()
	open := s.closeGate()
	command := s.start("refresh", "items")
	s.awaitAtGate(1)
	if !daemon.works() {
		t.Fatal("the daemon did not take the job")
	}
	s.run("cancel items", 0, "cancelled 1 job")
	command.exits(1, "items: cancelled")
	s.awaitAtGate(0)

	t.Log("requests during a refresh cause exactly one more")
	s.warehouse.Exec(`select rowmill.refresh('items')`)
	s.awaitAtGate(1)
	s.warehouse.Exec(`select rowmill.refresh('items') from generate_series(1, 5)`)
	open()
	s.await(`select state from rowmill.jobs order by id`, "cancelled", "completed", "completed")
	s.warehouse.Exec(`select rowmill.revert(3)`)
	s.await(`select status from rowmill.batches order by id`, "cancelled", "succeeded", "reverted")
	s.want(`select count(*) from shop.items`, "3")

	t.Log("a config of one file takes nothing from the daemon")
	s.write("one/extra.toml", shopSource+dataset("extra", "items", "replace"))
	s.run("refresh extra --conf one", 0)
	s.want(`select name from rowmill.datasets where not removed order by 1`, "extra", "items", "other")
}

func TestDrain(t *testing.T) {
	s := newSite(t, dataset("items", "gated", "add-all", "schedule = '@yearly'"))
	open := s.closeGate()
	hasty := s.daemon("--drain-timeout", "0s")
	s.awaitAtGate(1)
	hasty.signal(syscall.SIGTERM).exits(0)
	s.awaitAtGate(0)
	s.want(`select state, attempt from rowmill.jobs`, "available|0")

	pressed := s.daemon("--drain-timeout", "1h")
	s.awaitAtGate(1)
	pressed.signal(syscall.SIGTERM).prints("draining")
	pressed.signal(syscall.SIGTERM).exits(0)
	s.awaitAtGate(0)

	patient := s.daemon("--drain-timeout", "1h")
	s.awaitAtGate(1)
	patient.signal(syscall.SIGTERM).serves("/readyz", http.StatusServiceUnavailable, "draining")
	open()
	patient.exits(0)
	s.want(`select status from rowmill.batches order by id`, "cancelled", "cancelled", "succeeded")
	s.want(`select count(*) from rowmill.daemons`, "0")
}

func TestWaitingJobsFollowARenameAndEndWithARemoval(t *testing.T) {
	s := newSite(t, dataset("items", "items", "replace")+dataset("gone", "items", "replace")+dataset("unwanted", "items", "replace"))
	s.daemon().signal(syscall.SIGTERM).exits(0)
	s.warehouse.Exec(`select rowmill.refresh('items'), rowmill.refresh('gone'), rowmill.refresh('unwanted'), rowmill.cancel('unwanted')`)
	s.write("conf.d/datasets.toml", dataset("goods", "items", "replace", "renamed_from = 'items'")+dataset("unwanted", "items", "replace"))
	s.daemon()
	s.await(`select dataset, state from rowmill.jobs order by id`, "goods|completed", "gone|cancelled", "unwanted|cancelled")
	s.await(`select count(*) from rowmill.unfinished_job`, "0")
}
