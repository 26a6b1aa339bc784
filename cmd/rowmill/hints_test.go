package main

import "testing"

func TestARevertOffersOnlyAWayBackThatIsAccepted(t *testing.T) {
	keyed := []string{"key = 'id'", "deletes = { mode = 'remove' }"}
	s := newSite(t, dataset("items", "items", "upsert", keyed...))
	s.run("refresh items", 0)
	s.run("revert 1", 0, `"rowmill replay 1"`)
	s.run("replay 1", 0)

	s.source.Exec(`delete from items where id = 1`)
	s.run("refresh items --deletes", 0, "1 deleted")
	check := s.warehouse.Rows(`select id from rowmill.batches where rows_deleted = 1`)[0]
	s.run("revert "+check, 0, `"rowmill verify items --repair"`).omits("replay")
	s.run("verify items --repair", 0, "1 deleted")

	t.Log("a replay would repeat the work of a later repair")
	s.source.Exec(`insert into items values (4, 'shelf')`)
	s.run("refresh items", 0)
	shelf := s.warehouse.Rows(`select _rowmill_batch from shop.items where id = 4`)[0]
	s.warehouse.Exec(`delete from shop.items where id = 2`)
	s.run("verify items --repair", 0, "1 inserted")
	s.run("revert "+shelf, 0, "the cursor stays").omits("replay")
	s.run("replay "+shelf, 1, "cannot be replayed").omits("SQLSTATE")

	t.Log("nothing works a dataset that is disabled")
	s.source.Exec(`insert into items values (5, 'desk')`)
	s.run("refresh items", 0)
	s.write("conf.d/datasets.toml", dataset("items", "items", "upsert", append(keyed, "enabled = false")...))
	s.daemon()
	s.run("revert "+s.warehouse.Rows(`select _rowmill_batch from shop.items where id = 5`)[0], 0, "reverted").omits("replay")
	s.run("verify items", 1, "missing row").omits("--repair")
}

func TestARefusedRevertOffersOnlyStepsThatLeadSomewhere(t *testing.T) {
	s := newSite(t, dataset("items", "items", "replace"))
	s.run("refresh items", 0)
	for _, name := range []string{"desk", "shelf"} {
		s.source.Exec(`update items set name = '` + name + `'`)
		s.run("refresh items", 0)
	}
	s.warehouse.Exec(`select rowmill.mark_used(2, 'the monthly report')`)
	s.run("revert 2", 1, "first revert batch 3").omits("--force")

	s.warehouse.Exec(`delete from rowmill.kept where batch_id = 2`)
	s.run("revert 2", 1, "the rows that it displaced are no longer kept").omits("first revert")
	s.run("revert 1", 1, "the changes of batch 2 stand on it", "no longer kept").omits("first revert")
}

func TestADoubtOffersToSetTheCursorOnlyIfThatIsAccepted(t *testing.T) {
	const files = "[source.partner]\nurl = 'dir:in'\n[dataset.prices]\nsource = 'partner'\nfiles = '*.csv'\nstrategy = 'add-new-by-key'\nadopt = true\n"
	const transform = `transform = 'select id, 1 / (4 - id) as share from {{fetched}}'`
	s := newSite(t, dataset("items", "items", "add-new-by-key", "key = 'id'", transform)+files)
	s.receive("a.csv", "sku\n1\n")
	s.warehouse.Exec(`create schema partner; create table partner.prices as select 7::bigint as sku`)
	s.run("refresh prices", 1, "in doubt", "rowmill refresh --full prices").omits("rowmill cursor")

	s.run("refresh items", 0)
	s.source.Exec(`insert into items values (4, 'shelf')`)
	s.run("refresh items", 1, "held")
	s.warehouse.Exec(`truncate shop.items`)
	s.run("refresh items", 1, "in doubt", "rowmill refresh --full items").omits("rowmill cursor")
}

func TestHealthQuotesANameAsAShellNeeds(t *testing.T) {
	s := newSite(t, "[dataset.all]\nsource = 'shop'\ntables = ['public.order*']\nstrategy = 'replace'\n")
	s.source.Exec(`create table "order lines" (id int primary key)`)
	s.daemon()
	s.await(`select substring(health_detail from 'rowmill refresh .*"') from rowmill.datasets where name like '%lines%'`, `rowmill refresh 'all.public.order lines'"`)
}
