package main

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
)

func TestARefusedConfigIsKeptWithItsDaemon(t *testing.T) {
	const refusing = `select count(*) from rowmill.daemons where config_error like '%datasets.toml:%' and config_refused_at <= now()`
	good := dataset("items", "items", "replace")
	s := newSite(t, good)
	first := s.daemon()

	s.write("conf.d/datasets.toml", good+"[source.crm]\nurl = 'postgres://etl:correct-horse@127.0.0.1/crm?sslmode=correct-horse'\ncolour = 1\n")
	first.signal(syscall.SIGHUP).prints("reload failed")
	s.await(refusing, "1")
	if stored := s.warehouse.Rows(`select config_error from rowmill.daemons`)[0]; strings.Contains(stored, "correct-horse") {
		t.Errorf("a password is stored: %s", stored)
	}

	s.run("status --conf nowhere", 0, "refused the config", "colour")
	first.serves("/dataset?name=items", http.StatusOK, "A reload was refused")
	first.serves("/dataset?name=items", http.StatusOK, "datasets.toml:1</code>")

	// A daemon that the warehouse has forgotten tells it again, and another's good config does not clear the error.
	s.warehouse.Exec(`delete from rowmill.process`)
	s.write("conf.d/datasets.toml", good)
	s.daemon()
	s.await(refusing, "1")
	first.serves("/metrics", http.StatusOK, "rowmill_config_last_reload_successful 0")

	first.signal(syscall.SIGHUP)
	s.await(refusing, "0")

	s.write("conf.d/datasets.toml", "[dataset.items")
	first.signal(syscall.SIGHUP)
	s.await(refusing, "1")
	first.signal(syscall.SIGTERM).exits(0)
	s.want(refusing, "0")
}

func TestASourceThatDoesNotAnswerIsReportedInPlainWords(t *testing.T) {
	const plainly = "there was no answer in time"
	s := newSite(t, dataset("items", "items", "replace", "schedule = '@daily'")+dataset("followed", "items", "replace", "follow = true")+
		"[dataset.all]\nsource = 'shop'\ntables = ['other.*']\nstrategy = 'replace'\nschedule = '@daily'")
	proxy, _ := s.source.Proxy()
	proxy.Stall()
	s.env = append(s.env, "SHOP_URL=postgres://reader@"+proxy.Address()+"/shop?sslmode=disable&connect_timeout=1")
	daemon := s.daemon()
	s.await(`select name from rowmill.datasets where last_error like '%`+plainly+`' order by name`, "all.*", "followed", "items")
	daemon.prints("could not follow.*" + plainly)
	s.run("check --connect", 1, plainly)
	s.run("discover shop", 1, plainly)
	if strings.Contains(daemon.printed.String(), "context deadline") {
		t.Error("the log has Go's words for a time limit")
	}
}

func TestACancelledBatchSaysJustThat(t *testing.T) {
	s := newSite(t, dataset("items", "gated", "replace"))
	s.daemon()
	defer s.closeGate()()
	s.warehouse.Exec(`select rowmill.refresh('items')`)
	s.awaitAtGate(1)
	// River's notice comes alone here. After rowmill.cancel, the heartbeat may be the first to stop the job.
	s.warehouse.Exec(`select pg_notify('rowmill.river_control', json_build_object('action', 'cancel', 'job_id', id, 'queue', queue)::text) from rowmill.river_job`)
	s.await(`select status, error from rowmill.batches order by id limit 1`, "cancelled|cancelled")
}
