package upgrade

import (
	"testing"
	"time"

	"github.com/rowmill/rowmill/internal/testserver"
)

func TestRefreshesLoseAndDoubleNothing(t *testing.T) {
	testserver.SkipIfShort(t)
	// Where a dataset has a key, the change adds a late row below its cursor and a row above it.
	cases := []struct {
		dataset, change, query string
		want                   []string
	}{
		{"events", `insert into events values (4, 'late'), (8, 'new')`,
			`select id from shop.events`, []string{"1", "3", "4", "5", "6", "8"}},
		{"tickets", `insert into tickets values (5, 'T-20'), (6, 'T-60'), (7, null)`,
			`select id from shop.tickets`, []string{"1", "2", "3", "4", "5", "6", "7"}},
		{"logs", `insert into logs values ('2020-01-01 10:00', 'twice'), ('2020-01-01 10:10', 'late'), ('2020-01-01 10:30', 'new')`,
			`select line, count(*) from shop.logs group by line`, []string{"old|1", "twice|3", "late|1", "top|1", "new|1"}},
		{"notes", `insert into notes values (4, 'new')`,
			`select id from shop.notes`, []string{"1", "2", "3", "4"}},
		{"orders", `update orders set total = 9 where id in (4, 5); insert into orders values (6, 6, '2020-01-01 10:05Z'), (7, 7, '2020-01-01 10:40Z')`,
			`select id, total, _rowmill_batch < 10 from shop.orders`, []string{"1|1.50|t", "2|20.50|t", "4|9.00|f", "5|9.00|f", "6|6.00|f", "7|7.00|f"}},
		{"customers", `insert into customers values (4, 'late', 35), (5, 'new', 50)`,
			`select id, name, _rowmill_deleted_at is not null from shop.customers`, []string{"1|a|f", "2|b|t", "3|c|f", "4|late|f", "5|new|f"}},
		{"page_views", `insert into page_views values (5, '2020-01-03 23:59Z')`,
			`select id from shop.page_views where id <> 4`, []string{"1", "2", "3", "5"}},
		{"bookings", `update bookings set seats = 7; insert into bookings values ('2998-01-01', 8)`,
			`select day, seats from shop.bookings`, []string{"2020-01-01|1", "2998-01-01|8", "2999-01-01|7"}},
		{"products", `delete from products where id = 4; insert into products values (5, 'new')`,
			`select id, _rowmill_batch = 20 from shop.products`, []string{"1|t", "5|f"}},
		{"invoices.tenant_acme", `insert into acme.invoices values (4, 'late', 35), (5, 'new', 45)`,
			`select id, name from tenants.invoices where tenant = 'tenant_acme'`, []string{"1|acme", "2|b", "3|c", "4|late", "5|new"}},
		{"invoices.tenant_globex", `insert into globex.invoices values (4, 'later', 45), (6, 'new', 60)`,
			`select id, name from tenants.invoices where tenant = 'tenant_globex'`, []string{"1|globex", "2|b", "3|c", "4|later", "6|new"}},
		{"shipments", `insert into shipments values (4, 'late'), (6, 'new')`,
			`select id, name from shop.shipments`, []string{"1|A", "3|c", "4|late", "5|e", "6|new"}},
		{"refunds", `insert into refunds values (4, 'late', 25), (5, 'new', 40)`,
			`select id, name from shop.refunds`, []string{"1|a", "2|b", "3|c", "4|late", "5|new"}},
		{"readings", `insert into readings values (3, '30'), (5, 'none')`,
			`select id::text from shop.readings union all select record ->> 'level' from rowmill.rejects`, []string{"1", "3", "4", "n/a", "none"}},
		{"accounts", `insert into accounts values (4, 'late', 25), (5, 'new', 40)`,
			`select id, name, remark from finance.accounts`, []string{"1|a|by hand", "2|b|by hand", "3|c|NULL", "4|late|NULL", "5|new|NULL"}},
		{"visits", `insert into visits values (2, 'late'), (6, 'new')`,
			`select id from shop.visits`, []string{"1", "2", "3", "5", "6"}},
	}
	onEachPostgres(t, func(s site) {
		for _, c := range cases {
			s.subtest(c.dataset, func(s site) {
				s.changeSource(c.change)
				for range 2 {
					s.run("refresh " + c.dataset)
					s.want(c.query, c.want...)
				}
			})
		}
		s.subtest("stock", func(s site) {
			s.run("refresh stock")
			s.want(`select units from shop.stock`, "1", "2")
		})
		s.subtest("signups", func(s site) {
			s.changeSource(`insert into signups values (2, 'late'), (6, 'new')`)
			s.run("refresh signups")
			s.want(`select id from shop.signups`, "2", "6")
		})
		s.subtest("delete checks", func(s site) {
			s.changeSource(`delete from orders where id = 1; delete from customers where id = 3`)
			s.run("refresh orders customers --deletes")
			s.want(`select id from shop.orders where id < 5`, "2", "4")
			s.want(`select id, _rowmill_batch = 12 from shop.customers where _rowmill_deleted_at is not null`, "2|t", "3|f")
		})
		s.subtest("a removed dataset", func(s site) {
			s.run("forget coupons --drop-table")
			s.want(`select to_regclass('shop.coupons'), count(*) from rowmill.batches where dataset = 'coupons'`, "NULL|0")
		})
	})
}

func TestRefreshesGoOnAfterAMonthOfDowntime(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	s := restore(t, testserver.EnginePostgres, 30*24*time.Hour)
	s.changeSource(`insert into events values (4, 'late'), (8, 'new'); insert into bookings values (current_date - 35, 35), (current_date - 45, 45)`)
	s.run("refresh events bookings")
	s.want(`select id from shop.events`, "1", "3", "4", "5", "6", "8")
	s.want(`select seats from shop.bookings`, "1", "20", "35")
}

func TestAHeldBatchIsProcessedBeforeTheRefreshReadsOn(t *testing.T) {
	testserver.SkipIfShort(t)
	onEachPostgres(t, func(s site) {
		s.changeSource(`delete from payments where id = 4; insert into payments values (3, 300, 'EUR'), (5, 500, 'EUR')`)
		s.fails("refresh payments", "division by zero")
		s.want(`select id from shop.payments`, "1")

		s.warehouse.Exec(`update finance.rates set per_euro = 10 where currency = 'SEK'`)
		s.run("refresh payments")
		s.want(`select id, euros, _rowmill_batch = 33 from shop.payments`, "1|100|f", "3|300|f", "4|40|t", "5|500|f")
		s.want(`select status from rowmill.batches where id = 33`, "succeeded")
	})
}

func TestTheRotatedTokenIsSent(t *testing.T) {
	testserver.SkipIfShort(t)
	onEachPostgres(t, func(s site) {
		s.run("refresh contacts")
		s.want(`select id, name, _rowmill_batch = 45 from crm.contacts`, "1|one|t", "2|two|f", "3|three|t")
	})
}

func TestADatasetWithSpatialValuesInTheOldFormStopsUntilItIsSettled(t *testing.T) {
	testserver.SkipIfShort(t)
	s := restore(t, testserver.EnginePostgres, time.Minute)
	s.warehouse.Exec(`update rowmill.dataset_state set state = jsonb_insert(state, '{columns,0}', '{"name": "spot", "type": "bytea", "native": "geometry"}')
		where dataset in ('events', 'products')`)
	s.fails("refresh events", "now arrive as EWKB")
	s.run("refresh products", "cursor events --set=6", "refresh events")
}
