package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

// shows checks that the view, status, the page and the metrics agree on the health of the dataset items.
func (p *process) shows(health string, texts ...string) {
	p.t.Helper()
	p.await(`select health from rowmill.datasets where name = 'items'`, health)
	p.run("status items", 0, append(texts, "  "+health)...)
	p.serves("/metrics", http.StatusOK, `rowmill_dataset_health{dataset="items",health="`+health+`"} 1`)
	p.serves("/dataset?name=items", http.StatusOK, `">`+health+`</span>`)
}

func TestAFailedDeleteCheckIsNotHiddenByARefresh(t *testing.T) {
	s := newSite(t, dataset("items", "items", "upsert", "key = 'id'", "deletes = { mode = 'remove' }", "max_shrink = '50%'"))
	daemon := s.daemon()
	s.run("refresh items", 0)
	daemon.shows("ok")
	s.source.Exec(`delete from items where id > 1`)
	s.run("refresh items --deletes", 1, "max_shrink")
	s.run("refresh items", 0)
	s.warehouse.Exec(`delete from rowmill.river_job; delete from rowmill.batch where status = 'failed'`)
	daemon.shows("failing", "max_shrink", "rowmill refresh items --deletes")
	daemon.serves("/metrics", http.StatusOK, `rowmill_dataset_failing{dataset="items"} 1`)

	s.source.Exec(`insert into items values (2, 'stool')`)
	s.run("refresh items --deletes", 0)
	daemon.shows("ok")
}

func TestAJobThatFailsBeforeItsBatchIsFailing(t *testing.T) {
	s := newSite(t, dataset("items", "items", "replace"))
	s.run("refresh items", 0)
	s.warehouse.Exec(`alter table rowmill.batch add constraint closed check (false) not valid`)
	s.run("refresh items", 1)
	s.want(`select health, last_status, (last_error like '%closed%')::text from rowmill.datasets`, "failing|succeeded|true")
}

func TestAFailingDeliveryIsFailing(t *testing.T) {
	endpoint := newHook(t)
	s := newSite(t, dataset("items", "items", "replace", "notify = { url = '"+endpoint.URL+"' }"))
	daemon := s.daemon()
	endpoint.answer(http.StatusBadGateway, "")
	s.run("refresh items", 0)
	daemon.shows("failing", "502")
	endpoint.answer(0, "")
	daemon.shows("ok")
}

func TestDeliveriesThatFallBehindAreLate(t *testing.T) {
	answer := make(chan struct{})
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		select {
		case <-answer:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(endpoint.Close)
	s := newSite(t, dataset("items", "items", "replace", "deliver = { url = '"+endpoint.URL+"' }"))
	daemon := s.daemon()
	for _, waiting := range []string{"1", "2"} {
		s.warehouse.Exec(`select rowmill.refresh('items')`)
		s.await(`select health, undelivered_batches from rowmill.datasets`, "ok|"+waiting)
	}
	s.warehouse.Exec(`update rowmill.batch set finished_at = finished_at - interval '15 minutes' where id = 1`)
	daemon.shows("late", "waited 15 minutes to be delivered")
	daemon.serves("/", http.StatusOK, "2 undelivered")
	daemon.serves("/metrics", http.StatusOK, `rowmill_undelivered_batches{dataset="items"} 2`)

	close(answer)
	s.await(`select health, undelivered_batches from rowmill.datasets`, "ok|0")
}

func transformedItems(column string) string {
	return dataset("items", "items", "add-new-by-key", "key = 'id'", "transform = 'select id, "+column+" as n from {{fetched}}'")
}

func TestAHeldBatchIsFailingUntilItIsReplayed(t *testing.T) {
	s := newSite(t, transformedItems("1 / (id - 2)"))
	s.run("refresh items", 1, "held")
	s.run("status", 0, "failing", "division by zero")
	s.write("conf.d/datasets.toml", transformedItems("id"))
	s.run("replay 1", 0)
	s.want(`select last_error from rowmill.datasets`, "NULL")
}

func TestSettlingAHeldBatchClearsTheRefreshesThatItStopped(t *testing.T) {
	for _, command := range []string{"replay 2", "revert 2"} {
		t.Run(command, func(t *testing.T) {
			s := newSite(t, transformedItems("1 / (id - 4)"))
			s.run("refresh items", 0)
			s.source.Exec(`insert into items values (4, 'stool')`)
			s.run("refresh items", 1, "held as batch 2")
			s.run("refresh items", 1, "batch 2 is held")
			s.want(`select health from rowmill.datasets`, "failing")
			s.write("conf.d/datasets.toml", transformedItems("id"))
			s.run(command, 0)
			s.want(`select health, last_error from rowmill.datasets`, "ok|NULL")
		})
	}
}

func TestRevertingAHeldBatchLeavesAFailureOfTheSource(t *testing.T) {
	s := newSite(t, dataset("items", "items", "replace", "transform = 'select id, 1 / (id - 2) as n from {{fetched}}'"))
	s.run("refresh items", 1, "held as batch 1")
	s.source.Exec(`drop table items cascade`)
	s.run("refresh items", 1).omits("held")
	s.run("revert 1", 0)
	s.want(`select health from rowmill.datasets`, "failing")
}

func TestAFullRefreshThatFindsNoRowsMakesUpForARevert(t *testing.T) {
	s := newSite(t, keyed("items"))
	s.run("refresh items --full", 0)
	s.run("revert 1", 0)
	s.want(`select health from rowmill.datasets`, "incomplete")
	s.source.Exec(`delete from items`)
	s.run("refresh items --full", 0)
	s.want(`select health from rowmill.datasets`, "ok")
}

func TestAReconcileDoesNotMakeUpForARewoundFile(t *testing.T) {
	s := newSite(t, "source.partner.url = 'dir:../in'\n[dataset.prices]\nsource = 'partner'\nfiles = '*.csv'\nstrategy = 'add-new-by-key'\nsettle_lag = '0s'")
	s.write("in/a.csv", "id\n1\n")
	s.run("refresh prices", 0)
	s.run("revert 1 --rewind", 0)
	s.run("refresh prices --reconcile", 0)
	s.want(`select health from rowmill.datasets`, "incomplete")
	s.run("refresh prices", 0)
	s.want(`select health from rowmill.datasets`, "ok")
}

func TestADatasetThatNothingRefreshesBecomesLate(t *testing.T) {
	s := newSite(t, dataset("items", "items", "replace", "stale_after = '1h'"))
	s.run("refresh items", 0)
	s.want(`select health, stale_after::text from rowmill.datasets`, "ok|01:00:00")
	s.warehouse.Exec(`update rowmill.last_success set finished_at = finished_at - interval '1 hour'`)
	s.daemon().shows("late", "stale_after")
}

func TestADatasetWhoseOnlyLoadWasRevertedIsIncomplete(t *testing.T) {
	s := newSite(t, keyed("items"))
	s.run("refresh items", 0)
	s.run("revert 1", 0)
	s.run("refresh items", 0, "no change")
	s.run("status", 0, "incomplete", "rowmill refresh items --full")
	s.run("refresh items --full", 0)
	s.want(`select health from rowmill.datasets`, "ok")
}

func TestADatasetWhoseOnlyLoadWasHeldAndRevertedIsIncomplete(t *testing.T) {
	s := newSite(t, transformedItems("1 / (id - 2)"))
	s.run("refresh items", 1, "held")
	s.run("revert 1", 0)
	s.write("conf.d/datasets.toml", transformedItems("id"))
	s.run("refresh items", 0, "no change")
	s.run("status", 0, "incomplete", "rowmill refresh items --full")
	s.run("refresh items --full", 0, "3 inserted")
	s.want(`select health from rowmill.datasets`, "ok")
}

func TestWhatCountsAsComparingATable(t *testing.T) {
	s := newSite(t, dataset("mirror", "items", "replace")+dataset("whole", "items", "upsert")+
		dataset("log", "items", "add-all")+dataset("items", "items", "upsert", "key = 'id'"))
	const compared = `select name from rowmill.datasets where last_compared_at is not null order by 1`
	s.run("refresh --all", 0)
	s.want(compared, "mirror", "whole")
	s.run("verify items --repair", 0)
	s.run("refresh items", 0)
	s.want(compared, "items", "mirror", "whole")
}
