package faults

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/internal/testwarehouse"
)

const orphans = `select l.id from shop.order_lines l where not exists (select from shop.orders o where o.id = l.order_id)`

// newSales is a site with a group of orders and their lines, which has been loaded once. Each call of sell adds an order and its line.
func newSales(t *testing.T) (s *site, sell func(context.Context) error) {
	s, source := newSite(t, testwarehouse.New(t)), testserver.Postgres(t)
	source.Exec(`create table orders (id serial primary key); create table order_lines (id serial primary key, order_id int not null)`)
	sell = func(ctx context.Context) error {
		_, err := source.Query(ctx, `with sold as (insert into orders default values returning id) insert into order_lines (order_id) select id from sold`)
		return err
	}
	s.write("conf.d/all.toml", fmt.Sprintf(`
		[source.shop]
		url = %q
		[group.sales]
		[defaults]
		source   = "shop"
		strategy = "add-new-by-key"
		key      = "id"
		[dataset.orders]
		table = "orders"
		group = "sales"
		[dataset.order_lines]
		table = "order_lines"
		group = "sales"`, source.URL))
	must(t, sell(t.Context()))
	s.start("refresh", "sales").exits(0)
	return s, sell
}

func TestAKilledGroupCommitsNoMember(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	s, sell := newSales(t)
	s.warehouse.Exec(gateFunction)
	const counts = `select (select count(*) from shop.orders), (select count(*) from shop.order_lines)`
	// Whichever table is written last, one of the kills comes after the other's rows.
	for i, table := range []string{"shop.orders", "shop.order_lines"} {
		must(t, sell(t.Context()))
		s.warehouse.Exec(`create trigger gate after insert on ` + table + ` execute function gate()`)
		open := closeGate(t, s.warehouse.URL)
		refresh := s.start("refresh", "sales")
		await(t, s.warehouse, atGate)
		must(t, refresh.Process.Kill())
		refresh.exits(-1)
		open()
		s.warehouse.Exec(`drop trigger gate on ` + table)
		s.want(counts, fmt.Sprintf("%d|%[1]d", i+1))

		await(t, s.warehouse, `select 1 where not exists (select from pg_stat_activity where application_name in (select id from rowmill.process))`)
		s.start("refresh", "sales").exits(0)
		s.want(counts, fmt.Sprintf("%d|%[1]d", i+2))
	}
	s.want(`select dataset, string_agg(status, ' ' order by id) from rowmill.batches group by 1 order by 1`,
		"order_lines|succeeded failed succeeded failed succeeded", "orders|succeeded failed succeeded failed succeeded")
}

func TestLinesAreNeverWithoutTheirOrder(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	s, sell := newSales(t)
	ctx, stop := context.WithCancel(t.Context())
	var busy sync.WaitGroup
	defer busy.Wait()
	defer stop()
	repeat := func(step func(context.Context) error) {
		for ctx.Err() == nil {
			if err := step(context.WithoutCancel(ctx)); err != nil {
				t.Error(err)
				return
			}
		}
	}
	busy.Go(func() { repeat(sell) })
	busy.Go(func() {
		repeat(func(ctx context.Context) error {
			seen, err := s.warehouse.Query(ctx, orphans)
			if len(seen) > 0 {
				return fmt.Errorf("a reader saw the lines %s without their orders", seen)
			}
			return err
		})
	})
	for range 20 {
		s.start("refresh", "--all").exits(0)
		s.want(orphans)
		s.want(`select id from shop.orders except select order_id from shop.order_lines`)
	}
	s.want(`select (count(*) > 20)::text from shop.orders`, "true")
}
