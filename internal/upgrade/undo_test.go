package upgrade

import (
	"testing"

	"github.com/rowmill/rowmill/internal/testserver"
)

func TestOldBatchesAreRevertedAndReplayed(t *testing.T) {
	testserver.SkipIfShort(t)
	onEachPostgres(t, func(s site) {
		s.subtest("added rows", func(s site) {
			const events = `select id, _rowmill_batch from shop.events`
			s.run("replay 3")
			s.want(events, "1|1", "3|1", "5|2", "6|2", "7|3")
			s.fails("replay 3", "only a reverted or held batch")
			s.fails("revert 2", "the monthly export")
			s.run("revert 2 --force", "refresh events")
			s.want(events, "1|1", "3|1", "7|3")
		})
		s.subtest("a rewind of a text key", func(s site) {
			s.fails("revert 4 --rewind", "batch 5")
			s.run("revert 5 --rewind")
			s.want(`select cursor from rowmill.datasets where name = 'tickets'`, "T-30")
			s.fails("replay 5", "no longer kept")
			s.run("refresh tickets")
			s.want(`select id, _rowmill_batch = 4 from shop.tickets`, "1|t", "2|t", "3|t", "4|f")
		})
		s.subtest("a rewind of a window", func(s site) {
			s.run("revert 15 --rewind", "refresh page_views")
			s.want(`select id, _rowmill_batch > 15 from shop.page_views`, "1|f", "2|t")
		})
		s.subtest("removed rows and a rewind of a time key", func(s site) {
			const orders = `select id, total, _rowmill_batch from shop.orders`
			s.fails("revert 8", "batches 10, 9")
			s.run("revert 10")
			s.want(orders, "1|1.50|8", "2|20.50|9", "3|3.50|8", "4|4.50|8", "5|5.50|9")
			s.fails("replay 10", "compare them again")
			s.run("revert 9 --rewind")
			s.want(orders, "1|1.50|8", "2|2.50|8", "3|3.50|8", "4|4.50|8")
			s.run("refresh orders")
			s.want(`select id, total from shop.orders where _rowmill_batch <> 8`, "2|20.50", "5|5.50")
		})
		s.subtest("marked rows", func(s site) {
			s.run("revert 12", "replay 13")
			s.want(`select id, name, _rowmill_deleted_at, _rowmill_batch from shop.customers`, "1|A|NULL|13", "2|b|NULL|11", "3|c|NULL|11")
		})
		s.subtest("restate", func(s site) {
			const bookings = `select day, seats, _rowmill_batch from shop.bookings`
			s.run("revert 17")
			s.want(bookings, "2020-01-01|1|16", "2999-01-01|2|16")
			s.run("replay 17")
			s.want(bookings, "2020-01-01|1|16", "2999-01-01|20|17")
		})
		s.subtest("replace", func(s site) {
			s.fails("revert 19", "no longer kept")
			s.run("revert 20")
			s.want(`select id, name, _rowmill_batch from shop.products`, "1|A|19", "3|c|18")
			s.fails("revert 19", "no longer kept")
			s.run("refresh products")
			s.fails("replay 20", "cannot be replayed")
		})
		s.subtest("add-all", func(s site) {
			s.run("replay 24", "revert 23")
			s.want(`select units, _rowmill_batch from shop.stock`, "2|24")
		})
		s.subtest("newest-only", func(s site) {
			s.fails("revert 25", "batch 26")
			s.run("revert 26")
			s.want(`select id from shop.signups`, "1", "3")
			s.run("replay 26")
			s.want(`select id from shop.signups`, "5")
		})
		s.subtest("one of two tenants", func(s site) {
			const first = `select tenant, name from tenants.invoices where id = 1`
			s.run("revert 29")
			s.want(first, "tenant_acme|a", "tenant_globex|globex")
			s.run("replay 29", "revert 30")
			s.want(first, "tenant_acme|acme", "tenant_globex|a")
		})
		s.subtest("a transform", func(s site) {
			s.warehouse.Exec(`update finance.rates set per_euro = 2`)
			s.run("replay 33", "replay 32")
			s.want(`select id, euros, _rowmill_batch from shop.payments`, "1|100|31", "2|100|32", "4|200|33")
		})
		s.subtest("a full refresh", func(s site) {
			s.fails("revert 34", "batch 35")
			s.run("revert 35")
			s.want(`select id, name from shop.shipments`, "1|a", "3|c")
			s.run("replay 35")
			s.want(`select id, name from shop.shipments`, "1|A", "3|c", "5|e")
		})
		s.subtest("a repair", func(s site) {
			s.run("revert 37")
			s.want(`select id, name from shop.refunds`, "2|by hand", "3|c")
			s.fails("replay 37", "compare them again")
		})
		s.subtest("an adopted table", func(s site) {
			s.run("revert 40")
			s.want(`select id, name, remark, _rowmill_batch from finance.accounts`, "1|a|by hand|NULL", "2|old|by hand|NULL")
		})
		s.subtest("a batch of the former name", func(s site) {
			s.run("revert 41")
			s.want(`select id from shop.visits`, "5")
		})
		s.subtest("a batch that is partly delivered", func(s site) {
			s.fails("revert 47", "the delivery to crm.example.com")
		})
	})
}
