package main

import (
	"encoding/json"
	"net/http"
	"syscall"
	"testing"
)

func TestAnOperatorRefreshesWithOnlyTheWarehousesURL(t *testing.T) {
	endpoint := newHook(t)
	s := newSite(t, "[group.sales]\n"+
		dataset("items", "items", "upsert", "key = 'id'", "tags = ['nightly']", "notify = { url = '"+endpoint.URL+"' }")+
		dataset("left", "items", "replace", "group = 'sales'")+
		dataset("right", "items", "replace", "group = 'sales'")+
		dataset("broken", "nowhere", "replace")+
		dataset("off", "items", "replace", "enabled = false", "tags = ['nightly', 'unused']"))
	daemon := s.daemon()
	operator, _ := s.operator()

	operator.run("refresh --tag nightly", 0, "items: batch 1 succeeded", "3 inserted").omits("off")
	s.want(`select count(*) from shop.items`, "3")
	operator.run("refresh left", 0, "left: batch", "right: batch")
	operator.run("refresh broken items", 1, `"nowhere" does not exist`, "items: batch")

	s.warehouse.Exec(`delete from shop.items where id = 2`)
	operator.run("refresh items --from 2 --to 3", 0, "1 inserted")
	operator.run("refresh items --reconcile", 0)
	var results []jobResult
	s.must(json.Unmarshal([]byte(operator.run("refresh items --full --force --json", 0).stdout.String()), &results))
	if len(results) == 0 || results[0].Batch.Kind != "full" || results[0].State != "completed" {
		t.Errorf("%+v", results)
	}

	t.Log("an endpoint that is down is only a warning")
	endpoint.answer(http.StatusBadGateway, "")
	s.source.Exec(`insert into items values (4, 'shelf')`)
	operator.run("refresh items", 0, "kept until they can be delivered", "502")

	operator.run("refresh itmes", 2, `did you mean "items"`)
	operator.run("refresh off", 2, "enabled = false")
	operator.run("refresh --tag unused", 2, "nothing was refreshed")
	s.run("refresh --tag unused", 2, "nothing was refreshed")
	operator.run("refresh items --deletes", 2, "--deletes needs the config")
	operator.run("refresh items --conf conf.d", 2, "conf.d").omits("daemon")
	s.write("conf.d/datasets.toml", "[dataset")
	s.run("refresh left --no-config", 0, "left: batch")

	daemon.signal(syscall.SIGTERM).exits(0)
	operator.run("refresh left", 1, "nothing was queued: no daemon is running")
	s.want(`select id from rowmill.jobs where finished_at is null and kind <> 'deliver'`)
}

func TestARefreshWithNoConfigOutlastsItsDaemon(t *testing.T) {
	s := newSite(t, dataset("items", "gated", "replace"))
	daemon := s.daemon("--drain-timeout", "10ms")
	operator, _ := s.operator()
	open := s.closeGate()
	patient := operator.start("refresh", "items")
	s.awaitAtGate(1)
	hasty := operator.start("refresh", "items", "--takeover-timeout", "10ms")
	hasty.prints(`items: waiting for the dataset's lock, held by job 1 \(refresh\), which "rowmill .*" has worked since 20`)

	daemon.signal(syscall.SIGTERM).exits(0)
	hasty.exits(1, `no running daemon has had "items"`, "Job 2 stays")
	patient.prints("its daemon has gone")
	open()
	s.daemon()
	patient.exits(0, "3 ")
}

func TestARefreshWithNoConfigWaitsForAFollowedTable(t *testing.T) {
	s := newFollowSite(t, `create table parcels (id int primary key)`, followed("parcels", "parcels", "replace"))
	s.daemon()
	operator, _ := s.operator()
	operator.run("refresh parcels", 0)
	s.source.Exec(`insert into parcels values (1)`)
	operator.run("refresh parcels", 0)
	s.want(`select id from shop.parcels`, "1")
}
