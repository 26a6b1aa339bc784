package main

import (
	"context"
	"fmt"
	"sync"
	"syscall"
	"testing"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/internal/testwarehouse"
)

// newBinlogSite is a site whose source is MySQL or MariaDB. The login that reads it is the manual's.
func newBinlogSite(t *testing.T, source *testserver.Database, schema, datasets string) *site {
	t.Helper()
	s := &site{t: t, dir: t.TempDir(), warehouse: testwarehouse.New(t), source: source}
	s.source.Exec(schema)
	s.env = []string{"ROWMILL_WAREHOUSE=" + s.warehouse.URL, "SHOP_URL=" + source.Follower()}
	s.write("conf.d/shop.toml", shopSource)
	s.write("conf.d/datasets.toml", datasets)
	return s
}

func TestEachStrategyFollowsABinaryLog(t *testing.T) {
	t.Parallel()
	const schema = `create table items (id int primary key, name text, stock int); insert into items values (1, 'lamp', 1), (2, 'stool', 1), (3, 'tray', 1);
		create table visits (page char(3)); insert into visits values ('a'), ('a')`
	datasets := followed("copy", "items", "replace") + followed("kept", "items", "upsert") + followed("versions", "items", "history") + followed("visits", "visits", "replace")
	s := newBinlogSite(t, testserver.MySQL(t), schema, datasets)
	s.run("check --connect", 0)
	s.run("refresh --all", 0, "it began to follow the log")
	s.source.ExecAlone(`update items set name = 'desk' where id = 1; update items set name = 'lamp' where id = 1;
		insert into items values (5, 'vase', 1); delete from items where id in (3, 5); create index by_stock on items (stock);
		begin; insert into items values (6, 'never', 1); create temporary table scratch (n int); rollback;
		delete from visits limit 1; insert into visits values ('b'), ('b');
		set binlog_row_image = minimal; update items set id = 4 where id = 2; update items set stock = 9 where id = 4`)
	s.catchesUp()
	s.want(`select id, name, stock from shop.copy order by id`, "1|lamp|1", "4|stool|9")
	s.want(`select id, name from shop.kept order by id`, "1|lamp", "2|stool", "3|tray", "4|stool", "5|vase")
	s.want(`select id, name, stock, _rowmill_valid_to is null from shop.versions where id in (1, 4) order by id, _rowmill_valid_from`,
		"1|lamp|1|f", "1|desk|1|f", "1|lamp|1|t", "4|stool|1|f", "4|stool|9|t")
	s.want(`select page from shop.visits order by 1`, "a", "b", "b")

	s.each(`insert into items values (7, 'gone', 1); truncate items; insert into items values (8, 'bed', 1)`)
	s.catchesUp()
	s.want(`select id from shop.copy union all select id from shop.versions where _rowmill_valid_to is null`, "8", "8")
}

func TestWhatABinaryLogCannotDescribeIsMended(t *testing.T) {
	t.Parallel()
	s := newBinlogSite(t, testserver.Dedicated(t, testserver.EngineMariaDB, nil).Database(t),
		`create table orders (id int primary key); insert into orders values (1), (2);
		create table items (id int primary key, order_id int, size enum('s', 'm'), foreign key (order_id) references orders (id) on delete cascade);
		insert into items values (1, 1, 's'), (2, 2, 'm')`, followed("items", "items", "replace"))
	s.run("refresh --all", 0)
	for _, step := range []struct{ sql, reason, rows string }{
		{`delete from orders where id = 1`, "may have cascaded to it", "2 m"},
		{`alter table items modify size enum('m', 's'); insert into items values (3, 2, 's')`, "the table was altered", "2 m,3 s"},
		{`set binlog_format = statement; update items set size = 'm'`, "a statement was logged in place of its rows", "2 m,3 m"},
		{`create table _new like items; insert into _new values (4, 2, 's'); rename table items to _old, _new to items`, "a table was renamed", "4 s"},
		{`insert into items values (5, 2, 'm'); reset master`, "binary log", "4 s,5 m"},
	} {
		s.source.ExecAlone(step.sql)
		s.run("refresh --all", 0, step.reason)
		s.want(`select string_agg(id || ' ' || size, ',' order by id) from shop.items`, step.rows)
		s.each(`update items set order_id = null where id = 4; insert into items values (9, 2, 's'); delete from items where id = 9`)
		s.catchesUp()
	}
}

func TestRowsWrittenWhileTheBinaryLogWasOffArrive(t *testing.T) {
	t.Parallel()
	server := testserver.Dedicated(t, testserver.EngineMariaDB, nil)
	s := newBinlogSite(t, server.Database(t), `create table items (id int primary key); insert into items values (1), (2)`, followed("items", "items", "replace"))
	s.run("refresh --all", 0)
	if err := server.RestartWithoutBinlog(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.source.ExecAlone(`update items set id = 3 where id = 2`)
	s.run("refresh --all", 1, "keeps no binary log")
	if err := server.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.catchesUp("items: the source ran for a while without its log")
	s.want(`select id from shop.items order by id`, "1", "3")
}

func TestDaemonsFollowABusyBinaryLogAndKeepItsTablesInStep(t *testing.T) {
	t.Parallel()
	s := newBinlogSite(t, testserver.MariaDB(t),
		`create table accounts (id int primary key, balance int); insert into accounts select seq, 0 from seq_1_to_50; create table entries (id serial primary key, amount int)`,
		followed("accounts", "accounts", "replace")+followed("entries", "entries", "replace"))
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for n := 0; ctx.Err() == nil; n++ {
			_, _ = s.source.Query(context.Background(), fmt.Sprintf(
				`begin; update accounts set balance = balance + 1 where id = %d; insert into entries (amount) values (1); commit; do sleep(0.005)`, n%50+1))
		}
	})
	first := s.daemon()
	s.await(`select count(*) from rowmill.datasets where health = 'ok'`, "2")
	s.run("refresh --all", 0)
	const agree = `select (select sum(balance) from shop.accounts) = (select sum(amount) from shop.entries)`
	s.await(agree, "t")
	s.daemon()
	first.signal(syscall.SIGKILL)
	killedAt := s.source.Rows(`select count(*) from entries`)[0]
	eventually(t, func() error {
		s.want(agree, "t")
		if s.warehouse.Rows(`select count(*) > ` + killedAt + ` from shop.entries`)[0] != "t" {
			return fmt.Errorf("the warehouse has no more than %s entries", killedAt)
		}
		return nil
	})
	stop()
	writer.Wait()
	s.catchesUp()
}
