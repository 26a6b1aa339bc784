package main

import "testing"

const ordersSchema = `create table customers (id int primary key, email text unique, code int not null unique);
	create table orders (id int primary key, customer int references customers, code int references customers (code) on update cascade);
	insert into customers values (1, 'a', 1), (2, 'b', 2), (3, 'c', 3); insert into orders values (1, 1, 2), (2, 2, 3)`

func (s *site) dropSlot() {
	s.t.Helper()
	s.awaitIn(s.source, `select active from pg_replication_slots where database = current_database()`, "f")
	s.source.Exec(`select pg_drop_replication_slot(slot_name) from pg_replication_slots where database = current_database()`)
}

func TestTablesThatAForeignKeyTiesAreComparedTogether(t *testing.T) {
	s := newFollowSite(t, ordersSchema, followed("customers", "customers", "replace")+followed("orders", "orders", "replace"))
	s.write("conf.d/shop.toml", shopSource+"\nmax_connections = 1\n")
	s.run("refresh --all", 0)
	s.warehouse.Exec(`alter table shop.customers add unique (email), add unique (code), alter code set not null;
		alter table shop.orders add foreign key (customer) references shop.customers, add foreign key (code) references shop.customers (code) on update cascade;
		create table public.notes (code int references shop.customers (code) on update cascade); insert into public.notes values (2)`)

	// An order moves to a new customer, who takes the address of its deleted one. Two other customers exchange all their unique values.
	s.dropSlot()
	s.each(`insert into customers values (4, 'new', 4); update orders set customer = 4 where id = 1; delete from customers where id = 1; update customers set email = 'a' where id = 4`,
		`update customers set email = null, code = 0 where id = 2; update customers set email = 'b', code = 2 where id = 3; update customers set email = 'c', code = 3 where id = 2`)
	s.run("refresh orders", 0, "customers: ", "orders: ")
	s.want(`select id, email, code from shop.customers order by id`, "2|c|3", "3|b|2", "4|a|4")
	s.want(`select id, customer, code from shop.orders order by id`, "1|4|3", "2|2|2")
	s.want(`table public.notes`, "3")
	s.want(`select distinct health from rowmill.datasets`, "ok")
	s.want(`select count(*) from rowmill.batches where status <> 'succeeded'`, "0")

	// A table that cannot be compared does not hold up the other.
	s.warehouse.Exec(`alter table shop.orders add check (id < 3)`)
	s.dropSlot()
	s.each(`insert into orders values (3, 2, 3); update customers set email = 'd' where id = 4`)
	s.run("refresh customers", 0)
	s.want(`select email from shop.customers where id = 4`, "d")
	s.want(`select health from rowmill.datasets order by name`, "ok", "failing")
}

func TestARefreshReturnsOnlyOnceTheRowsAreBackThatAForeignKeyTook(t *testing.T) {
	s := newFollowSite(t, `create table parents (id int primary key, code int); create table children (id int primary key, code int);
		insert into parents values (1, 1); insert into children values (1, 1), (2, null)`,
		followed("children", "children", "replace")+followed("parents", "parents", "replace"))
	s.run("refresh --all", 0)
	s.warehouse.Exec(`alter table shop.parents add unique (code); alter table shop.children add foreign key (code) references shop.parents (code) on delete cascade`)

	// The child's job comes first and finds nothing to do. The parent's comparison then deletes the row that it refers to, and inserts another with that code.
	s.each(`alter table parents add note text; update parents set id = 2`)
	s.run("refresh children parents --workers 1", 0, "a foreign key in the warehouse passed a delete on to it")
	s.want(`select id, code from shop.children where code is not null`, "1|1")
	s.want(`select distinct health from rowmill.datasets`, "ok")
}
