package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/rowmill/rowmill/internal/testserver"
)

// mirror defines every table of the schema public.
func mirror(more ...string) string {
	return "[dataset.shop]\nsource = 'shop'\ntables = ['public.*']\nstrategy = 'replace'\n" + strings.Join(more, "\n") + "\n"
}

const (
	everySecond = "schedule = '@every 1s'"
	// outcomes has each dataset that is not removed, and whether its last refresh failed.
	outcomes = `select name, last_error is not null from rowmill.datasets where not removed and (last_success_at is not null or last_error is not null) order by name collate "C"`
)

// setSourceUp lets connections into the source's database, or cuts them off.
func (s *site) setSourceUp(up bool) {
	s.t.Helper()
	name := s.source.URL[strings.LastIndex(s.source.URL, "/")+1:]
	name, _, _ = strings.Cut(name, "?")
	s.warehouse.Exec(fmt.Sprintf(`alter database %s allow_connections %t`, name, up))
	s.warehouse.Exec(fmt.Sprintf(`select pg_terminate_backend(pid) from pg_stat_activity where datname = '%s' and not %t`, name, up))
}

func TestAPatternMatchesTablesAndLoadsEachRowOnce(t *testing.T) {
	s := newUnmigratedSite(t, mirror("exclude = ['tmp_*', 'public.secret_cities']"))
	s.source.Exec(`create table tmp_scratch (id int); create schema audit; create table audit.log (id int);
		create materialized view totals as select 1 as n;
		create table events (id int) partition by range (id); create table events_low partition of events for values from (0) to (10);
		insert into events values (1), (2);
		create table "Order Lines" (id int); insert into "Order Lines" values (5);
		create table cities (id int primary key); create table capitals (state text) inherits (cities); create table secret_cities () inherits (cities);
		insert into cities values (1); insert into capitals values (1, 'a'), (2, 'b'); insert into secret_cities values (3);
		create table readings (id int); create table audit.chunk () inherits (readings); insert into audit.chunk values (7)`)
	s.run("check", 0, "0 datasets; --connect also finds")
	s.run("check --connect", 0, "6 datasets")
	s.run("preview capitals", 0, "state")
	s.want(`select to_regnamespace('rowmill') is null`, "t")

	s.run("refresh shop", 0)
	s.want(`select name from rowmill.datasets order by name collate "C"`,
		"shop.public.Order Lines", "shop.public.capitals", "shop.public.cities", "shop.public.events", "shop.public.items", "shop.public.readings")
	s.want(`select (select array_agg(id) from shop.cities), (select count(*) from shop.capitals), (select count(*) from shop.events),
		(select id from shop."Order Lines"), (select id from shop.readings)`, "{1}|2|2|5|7")
	s.run("verify shop", 0)

	// Once one heir has a dataset, the parent is read alone, and the other heir's rows would be missed.
	s.source.Exec(`create table late_readings () inherits (readings)`)
	s.run("refresh shop", 1, "no dataset has the rows of audit.chunk")
}

func TestAPatternOnMariaDB(t *testing.T) {
	t.Parallel()
	db := testserver.MariaDB(t)
	db.Exec(`create table orders (id int primary key); insert into orders values (1); create view recent as select id from orders`)
	s := newBareSite(t, db.URL)
	s.write("conf.d/datasets.toml", mirror())
	s.run("refresh shop", 1, `no table of the source "shop" matches "public.*"`)
	s.want(outcomes, "shop.*|t")

	s.write("conf.d/datasets.toml", strings.Replace(mirror(), "public.*", "*", 1))
	s.run("refresh shop", 0)
	db.Exec(`rename table orders to purchases`)
	s.run("refresh shop", 1, "the table orders is no longer at the source", "rowmill forget shop.orders")
	s.want(outcomes, "shop.orders|t", "shop.purchases|f")
	s.run("forget orders", 0, "shop.orders: forgotten")
	s.run("refresh shop", 0)
	s.want(`select o.id, p.id from shop.orders o, shop.purchases p`, "1|1")
}

func TestDaemonsFollowTablesThatComeAndGo(t *testing.T) {
	s := newSite(t, mirror(everySecond))
	first, second := s.daemon(), s.daemon()
	s.source.Exec(`create table refunds (id int); create table old (id int); insert into refunds values (9)`)
	s.await(outcomes, "shop.public.items|f", "shop.public.old|f", "shop.public.refunds|f")

	s.source.Exec(`drop table refunds, old`)
	const advised = `select count(*) from rowmill.datasets where last_error like '%add it to the exclude of [dataset.shop]%'`
	s.await(advised, "2")
	first.signal(syscall.SIGTERM).exits(0)
	second.signal(syscall.SIGKILL)
	daemon := s.daemon()
	s.want(outcomes, "shop.public.items|f", "shop.public.old|t", "shop.public.refunds|t")

	s.run("forget items", 2, "a pattern still matches the table public.items")
	s.run("forget shop.public.old --drop-table", 0)
	s.write("conf.d/datasets.toml", mirror(everySecond, "exclude = ['refunds']"))
	daemon.signal(syscall.SIGHUP)
	s.await(outcomes, "shop.public.items|f")
	s.want(`select id, to_regclass('shop.old') is null from shop.refunds`, "9|t")
}

func TestRefreshFindsATableBeforeTheDaemonDoes(t *testing.T) {
	s := newSite(t, "[group.sales]\nschedule = '@yearly'\n"+mirror("group = 'sales'")+strings.NewReplacer("shop]", "copy]", "'replace'", "'replace'\ninto = 'copy.{table}'").Replace(mirror()))
	s.daemon()
	s.await(outcomes, "shop.public.items|f")
	s.source.Exec(`create table refunds (id int); insert into refunds values (9)`)
	s.run("refresh shop copy", 0)
	s.want(`select s.id, c.id from shop.refunds s, copy.refunds c`, "9|9")
	s.want(`select members from rowmill.groups`, "{shop.public.items,shop.public.refunds}")

	// A member that vanishes stops its group, and all go on once it is back.
	s.source.Exec(`alter table refunds set schema information_schema`)
	s.run("refresh sales", 1, "public.refunds is no longer at the source")
	s.source.Exec(`alter table information_schema.refunds set schema public`)
	s.run("refresh sales", 0)
	s.want(`select count(*) from rowmill.datasets where removed`, "0")
}

func TestASourceThatIsDownRemovesNothing(t *testing.T) {
	s := newSite(t, strings.Replace(mirror(), "public.*", "public.items", 1))
	s.run("refresh shop", 0)
	s.setSourceUp(false)
	s.write("conf.d/datasets.toml", mirror("schedule = '@yearly'", "retries = 0"))
	s.run("refresh refunds", 1, "could not be listed")

	daemon := s.daemon()
	s.await(outcomes, "shop.*|t", "shop.public.items|f")
	daemon.signal(syscall.SIGTERM).exits(0)
	s.daemon()
	s.want(outcomes, "shop.*|t", "shop.public.items|f")

	s.setSourceUp(true)
	s.await(`select name, removed from rowmill.datasets`, "shop.public.items|f")
}

func TestANewTableFailsAloneIfItsPlaceIsTaken(t *testing.T) {
	s := newSite(t, "[group.sales]\n"+strings.Replace(mirror("group = 'sales'"), "public.*", "*", 1)+
		"[dataset.'shop.public.named']\nsource = 'shop'\nquery = 'select 1 as id'\nstrategy = 'replace'\n")
	s.run("refresh sales", 0)
	s.source.Exec(`create schema archive; create table archive.items (id int); create table named (id int); insert into items values (4, 'jug')`)
	s.run("refresh sales", 1, `the dataset "shop.public.items" already goes into shop.items`, `the name "shop.public.named" is taken`)
	s.want(`select count(*) from shop.items`, "4")
	s.run("refresh items", 2, `"items" is a table of 2 datasets`)
	s.run("refresh shop.items", 0, "shop.public.items: batch")

	s.write("conf.d/datasets.toml", "[group.sales]\n"+strings.Replace(mirror("group = 'sales'", "overrides.'archive.items'.into = 'archive.items'"), "public.*", "*", 1))
	s.run("refresh sales", 0)
	s.want(`select count(*) from rowmill.datasets where name like 'shop.%' and last_error is not null or name = 'shop.*'`, "0")
}

func TestAPatternLeavesRowmillsOwnTablesAlone(t *testing.T) {
	s := newSite(t, strings.Replace(mirror(), "public.*", "*", 1))
	s.warehouse = s.source
	s.env = append(s.env, "ROWMILL_WAREHOUSE="+s.source.URL)
	s.run("refresh shop", 0)
	s.run("refresh shop", 0)
	s.want(`select name from rowmill.datasets`, "shop.public.items")

	// In another warehouse's database, its tables are tables like any other.
	s.warehouse = testserver.Postgres(t)
	s.env = append(s.env, "ROWMILL_WAREHOUSE="+s.warehouse.URL)
	s.write("conf.d/datasets.toml", strings.Replace(mirror("exclude = ['public.*']"), "public.*", "*", 1))
	s.run("refresh shop", 0)
	s.want(`select name, (select count(*) from shop.items) from rowmill.datasets`, "shop.shop.items|3")
}

func TestANewTableWithAColumnLikeAHiddenOneWaits(t *testing.T) {
	const staff = "[dataset.shop.overrides.'public.staff']\ncolumns.password.skip = true\n"
	s := newSite(t, mirror("columns.pin.skip = true")+staff)
	s.source.Exec(`create table staff (id int, password text, pin text); insert into staff values (1, 'hunter2', '1234');
		create table cards (id int, pin text, shipping text); insert into cards values (1, '1234', 'post')`)
	s.run("refresh shop", 0)
	const columns = `select string_agg(table_name || '.' || column_name, ' ' order by table_name, ordinal_position) from information_schema.columns
		where table_schema = 'shop' and table_name <> 'items' and column_name !~ '^_rowmill'`
	s.want(columns, "cards.id cards.shipping staff.id")

	s.source.Exec(`create table admins (id int, "PasswordHash" text); create table fine (id int); alter table items add password_hint text`)
	s.run("refresh shop", 1, `its column "PasswordHash" is named like "password"`, `[dataset.shop.overrides."public.admins"]`)
	s.run("preview admins", 1, "is not loaded")
	s.want(outcomes, "shop.public.admins|t", "shop.public.cards|f", "shop.public.fine|f", "shop.public.items|f", "shop.public.staff|f")

	s.write("conf.d/datasets.toml", mirror("columns.pin.skip = true")+staff+"[dataset.shop.overrides.admins]\n")
	s.run("refresh shop", 0)
	s.want(columns, "admins.id admins.PasswordHash cards.id cards.shipping fine.id staff.id")

	// A table that has had the column fails when it goes, since it may have been renamed.
	s.source.Exec(`alter table cards rename pin to code`)
	s.run("refresh cards", 1, "columns.pin")
}

func TestAFleetsPatternsAndItsNameInCommands(t *testing.T) {
	s := newSite(t, `
[source.tenant_a]
url = "${SHOP_URL}"
[source.tenant_b]
url = "${OTHER_URL}"
[dataset.app]
sources   = ["tenant_*"]
tables    = ["public.*"]
strategy  = "upsert"
into      = "tenants.{table}"
constants = { tenant = "{source}" }
overrides.extras.deletes = {}
`)
	other := testserver.Postgres(t)
	other.Exec(`create table items (id int primary key, name text); insert into items values (1, 'vase'); create table extras (id int primary key)`)
	s.env = append(s.env, "OTHER_URL="+other.URL)
	s.run("refresh app --workers 1", 0)
	s.want(`select tenant, count(*) from tenants.items group by 1 order by 1`, "tenant_a|3", "tenant_b|1")
	s.run("refresh app --deletes", 0, "app.tenant_b.public.extras: batch")
	s.run("pause app", 0)
	s.want(`select count(*) from rowmill.datasets where paused`, "3")
	s.run("batches extras", 0, "deletes")
	s.run("status tenants.items", 2, "is a table of 2 datasets")
	s.run("cursor app --set 1", 2)
}
