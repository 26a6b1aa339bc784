package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/url"
	"testing"
	"time"

	"github.com/rowmill/rowmill/internal/testserver"
)

const (
	// The accounts up to lastingAccounts pass money around. As many again come and go, with none.
	lastingAccounts = 50
	// history is how far back a shop's first events go.
	history = 50 * time.Second
)

// dialect is what differs between the shops.
type dialect struct {
	name   string
	engine testserver.Engine
	// settings give the server a log to follow, and make a commit outlast a crash.
	settings map[string]string
	// setUp makes the table numbers, from 1 to 1,000, and the user "reader".
	setUp                     string
	serial, timestamp         string
	now, ago, sleep, endReads string
	// share lets "reader" follow the tables. deleteVisit takes a page, and deletes just one of its visits.
	share, deleteVisit string
}

var dialects = []dialect{{
	name: "pg", engine: testserver.EnginePostgres, settings: testserver.LogicalSettings(),
	setUp:  `create table numbers as select generate_series(1, 1000) n; create user reader password 'read-only' in role pg_read_all_data`,
	serial: "bigserial", timestamp: "timestamp", now: "(clock_timestamp() at time zone 'UTC')", ago: "n * interval '50 ms'", sleep: "pg_sleep",
	endReads:    `select pg_terminate_backend(pid) from pg_stat_activity where usename = 'reader'`,
	share:       `alter user reader replication; alter table visits replica identity full; create publication rowmill for table accounts, orders, order_lines, visits`,
	deleteVisit: `delete from visits where ctid = (select min(ctid) from visits where page = %d)`,
}, {
	name: "maria", engine: testserver.EngineMariaDB, settings: map[string]string{"innodb_flush_log_at_trx_commit": "1", "sync_binlog": "1"},
	setUp:  `create table numbers as select seq n from seq_1_to_1000; create user reader identified by 'read-only'; grant select on *.* to reader`,
	serial: "bigint auto_increment", timestamp: "datetime(6)", now: "utc_timestamp(6)", ago: "interval n * 50000 microsecond", sleep: "sleep",
	endReads:    `kill connection user reader`,
	share:       `grant replication slave, binlog monitor on *.* to reader`,
	deleteVisit: `delete from visits where page = %d limit 1`,
}}

// shop is a source that keeps changing. Daemons reach it at url, through the proxy.
type shop struct {
	dialect
	*testserver.Database
	server *testserver.Server
	proxy  *testserver.Proxy
	url    string
	target
}

func openShop(t *testing.T, d dialect) *shop {
	s := &shop{dialect: d, server: testserver.Dedicated(t, d.engine, d.settings)}
	s.Database = s.server.Database(t)
	s.Exec(d.setUp)
	s.Exec(fmt.Sprintf(`
		create table accounts (id int primary key, balance bigint not null, changed_at %[2]s not null, revision int not null);
		create table events (id %[1]s primary key, at %[2]s not null, amount int not null, note text);
		create index events_at on events (at);
		create table orders (id bigint primary key, total int not null);
		create table order_lines (id %[1]s primary key, order_id bigint not null, amount int not null);
		create table visits (page int not null, likes int not null);
		insert into visits select n %% 5, 0 from numbers where n <= 20;
		insert into orders values (0, 1);
		insert into order_lines (order_id, amount) values (0, 1);
		insert into accounts select n, 0, %[3]s, 0 from numbers where n <= %[5]d;
		insert into events (at, amount, note) select %[3]s - %[4]s, n, md5(concat(n)) from numbers order by n desc`,
		d.serial, d.timestamp, d.now, d.ago, 2*lastingAccounts))
	s.Exec(d.share)
	s.proxy, s.url = s.Proxy()
	address, err := url.Parse(s.url)
	must(t, err)
	address.User = url.UserPassword("reader", "read-only")
	s.url = address.String()
	return s
}

// trade commits transactions until the context ends. Each waits after it has taken its keys, so those of
// several traders commit out of order. One that fails is left at that: the model is what the source holds.
func (s *shop) trade(ctx context.Context, random *rand.Rand) {
	for ctx.Err() == nil {
		from, amount := random.IntN(lastingAccounts), random.IntN(1000)
		to := (from + 1 + random.IntN(lastingAccounts-1)) % lastingAccounts
		passing := lastingAccounts + 1 + random.IntN(lastingAccounts)
		change := fmt.Sprintf(`delete from accounts where id = %d`, passing)
		if random.IntN(2) == 0 {
			change += fmt.Sprintf(`; insert into accounts values (%d, 0, %s, 0)`, passing, s.now)
		}
		_, err := s.Query(context.WithoutCancel(ctx), fmt.Sprintf(`begin;
			insert into events (at, amount, note) select %[1]s, %[2]d + n, md5(concat(n + %[2]d)) from numbers where n <= %[3]d;
			update accounts set balance = balance + case id when %[4]d then -%[2]d else %[2]d end, changed_at = %[1]s, revision = revision + 1 where id in (%[4]d, %[5]d);
			insert into orders values (%[9]d, %[2]d + 1);
			insert into order_lines (order_id, amount) values (%[9]d, %[2]d), (%[9]d, 1);
			%[6]s; select %[7]s(%.3[8]f); commit`,
			s.now, amount, 1+random.IntN(3), from+1, to+1, change, s.sleep, random.Float64(), random.Int64()))
		if err == nil {
			err = s.visit(context.WithoutCancel(ctx), random)
		}
		if err != nil {
			time.Sleep(time.Second / 10)
		}
	}
}

// visit changes the table that has no primary key. It is apart from the trades, which its locks would put in order.
func (s *shop) visit(ctx context.Context, random *rand.Rand) error {
	const pages = 5
	_, err := s.Query(ctx, fmt.Sprintf(`insert into visits values (%d, 0), (%[1]d, 0); update visits set likes = likes + 1 where page = %d and likes < 2; %s`,
		random.IntN(pages), random.IntN(pages), fmt.Sprintf(s.deleteVisit, random.IntN(pages))))
	return err
}
