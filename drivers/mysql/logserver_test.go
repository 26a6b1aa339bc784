package mysql_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/drivertest"
	"github.com/rowmill/rowmill/internal/testserver"
)

func check(t *testing.T, address string, tables ...string) []error {
	t.Helper()
	var queries []drivers.Query
	for _, name := range tables {
		queries = append(queries, tableQuery(name))
	}
	faults, err := drivers.LogOf(open(t, address)).Check(t.Context(), "rowmill_check", queries)
	must(t, err)
	return faults
}

func TestCheckNamesStatementsThatMendTheFaults(t *testing.T) {
	aloneOnEach(t, func(t *testing.T, db *testserver.Database) {
		db.Exec(`create table parent (id int primary key); create table plain (n int) engine = MyISAM; create table secret (a int, b int);
			create table child (id int primary key, foreign key (id) references parent (id) on delete cascade);
			create view v as select 1 one; create table zoned (at timestamp null, day date as (date(at)) virtual);
			create table worded (d date, digits char(7) as (date_format(d, '%Y-%m')) virtual, name varchar(20) as (date_format(d, '%M')) virtual)`)
		user := "checked_" + db.Name
		db.Exec(fmt.Sprintf(`create user %[1]s; grant select on child to %[1]s; grant select on plain to %[1]s; grant select (a) on secret to %[1]s;
			set global binlog_format = mixed, global binlog_row_image = minimal`, user))
		address := fmt.Sprintf("mysql://%s@%s/%s", user, db.Address(), db.Name)
		faults := check(t, address, "child", "plain", "secret")
		expectText(t, faults, "binlog_format is MIXED", "binlog_row_image is MINIMAL", "grant replication slave", "see where the binary log ends",
			"cascade to it from "+db.Name+".parent", "engine is MyISAM", "read all of "+db.Name+".secret")
		for _, fault := range faults {
			_, statement, _ := strings.Cut(fault.Error(), "run: ")
			db.Exec(statement)
		}
		if faults = append(check(t, address, "child", "plain", "secret"), check(t, address)...); faults != nil {
			t.Errorf("these are left: %v", faults)
		}
		expectText(t, check(t, db.Follower(), "v", "zoned", "worded", "missing"),
			"v cannot be followed: it is a view", "virtual column day", "virtual column name", "missing' doesn't exist")
	})
}

func TestLostLogIsNoticed(t *testing.T) {
	aloneOnEach(t, func(t *testing.T, db *testserver.Database) {
		db.Exec("create table t (id int primary key)")
		f := follow(t, db, "t")
		f.close()
		db.Exec("insert into t values (1); flush binary logs")
		for file := strings.Split(f.at.Text, ":")[0]; strings.Contains(fmt.Sprint(db.Rows("show binary logs")), file); {
			// A file stays until the server has seen its last reader go.
			db.Exec(fmt.Sprintf("purge binary logs to 'binlog.%06d'", f.end()>>40))
		}
		expectText(t, f.open(), "purged")

		reset := "reset binary logs and gtids"
		if isMariaDB(db) {
			reset = "reset master"
		}
		db.Exec(reset)
		expectText(t, f.open(), "reset")
		f.read()
		f.expect("insert into t values (2)", "I t 2")

		// The new log has the same file, with a transaction that ends at the same offset.
		f.close()
		db.Exec(reset + "; insert into t values (3); insert into t values (4)")
		expectText(t, f.open(), "reset")
		f.read()
		f.expect("insert into t values (5)", "I t 5")

		// A reader that is connected meanwhile delivers nothing of the new log.
		db.Exec(reset + "; insert into t values (6); insert into t values (7); insert into t values (8); insert into t values (9); insert into t values (10)")
		chunk := f.newChunk()
		if err := f.reader.Next(chunk); !drivers.IsRetryable(err) {
			t.Errorf("the reader gave %v and %q", err, f.lines(chunk))
		}
		expectText(t, f.open(), "reset")
	})
}

func TestAnotherServerIsNoticed(t *testing.T) {
	t.Parallel()
	first, second := testserver.MySQL(t), testserver.MySQL9(t)
	var target atomic.Pointer[testserver.Database]
	target.Store(first)
	for _, db := range []*testserver.Database{first, second} {
		db.Exec("create database moving; create table moving.t (id int); create user mover; grant all on *.* to mover")
	}
	f := newFollower(t, first, drivers.Settings{
		URL: "mysql://mover@behind-the-bastion/moving",
		Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, network, target.Load().Address())
		},
	}, "t")
	f.start()
	f.expect("insert into moving.t values (1)", "I t 1")
	target.Store(second)
	_, _, err := drivers.LogOf(f.source).Begin(f.ctx, tableQuery("t"))
	expectText(t, err, "another server")
	f.closeReader()
	_, err = f.log.Read(f.ctx, f.at, f.tables)
	expectText(t, err, "another server")
	expectText(t, f.open(), "another server")
}

func TestRestartAndCrash(t *testing.T) {
	t.Parallel()
	server := testserver.Dedicated(t, testserver.EngineMariaDB, map[string]string{"innodb_flush_log_at_trx_commit": "1", "sync_binlog": "1", "lower_case_table_names": "1"})
	db := server.Database(t)
	db.Exec("create table Orders (id int primary key)")
	follower := db.Follower()
	// Unlike a shared server, this one has run no XA transaction.
	if faults := check(t, follower, "ORDERS"); faults != nil {
		t.Errorf("the manual's grants leave these faults: %v", faults)
	}
	f := newFollower(t, db, drivers.Settings{URL: follower}, "ORDERS")
	f.start()
	f.expect("insert into orders values (1); truncate `oRDers`", "I ORDERS 1", "T ORDERS")
	must(t, server.Restart(t.Context()))
	var err error
	for err == nil {
		err = f.reader.Next(f.newChunk())
	}
	if !drivers.IsRetryable(err) {
		t.Errorf("a restart gave %v", err)
	}
	f.inspect()
	f.restart()
	f.expect("insert into orders values (2)", "I ORDERS 2")

	// The restart undoes this setting, under which the tables may have lost what the log has.
	db.Exec("set global innodb_flush_log_at_trx_commit = 0")
	must(t, server.Crash())
	must(t, server.Restart(t.Context()))
	f.restart()
	f.expect("insert into orders values (3)", "G ORDERS", "I ORDERS 3")

	// This server does not log what it replicates.
	db.Exec("set global gtid_slave_pos = '7-7-7'")
	expectText(t, f.register(), "replicated transactions without logging them")
	db.Exec(fmt.Sprintf("change master to master_host = '127.0.0.1', master_port = %d; start slave sql_thread", server.Port()))
	for f.inspect().Tables[0].Fault == nil {
	}
	expectText(t, f.inspect().Tables[0].Fault, "log_slave_updates = ON")
}

func TestFilteredLogIsRefused(t *testing.T) {
	t.Parallel()
	db := testserver.Dedicated(t, testserver.EngineMariaDB, map[string]string{"binlog_ignore_db": "scratch", "binlog_do_db": "shop"}).Database(t)
	db.Exec("create table t (id int)")
	f := newFollower(t, db, drivers.Settings{URL: db.Follower()}, "t")
	f.open()
	expectText(t, f.inspect().Tables[0].Fault, "binlog_ignore_db = scratch", "binlog_do_db = shop")
}

func TestSnapshotHasExactlyTheTransactionsUpToItsEnd(t *testing.T) {
	onEach(t, func(t *testing.T, db *testserver.Database) {
		db.Exec("create table t (id int primary key auto_increment)")
		f := follow(t, db, "t")
		ctx, stop := context.WithCancel(t.Context())
		var writers sync.WaitGroup
		for range 3 {
			writers.Go(func() {
				for ctx.Err() == nil {
					_, _ = db.Query(context.Background(), "insert into t values (); do sleep(0.001)")
				}
			})
		}
		seen := map[*drivers.LogSnapshot]int{}
		for range 8 {
			before := f.end()
			session, snapshot, err := drivers.LogOf(f.source).Begin(f.ctx, tableQuery("t"))
			must(t, err)
			db.Exec("insert into t values ()")
			result, err := drivertest.ReadIn(f.ctx, session, tableQuery("t"))
			must(t, err)
			must(t, session.Close())
			if seen[&snapshot] = result.Len(); snapshot.End < before {
				t.Errorf("the snapshot ends at %d, before %d", snapshot.End, before)
			}
		}
		stop()
		writers.Wait()
		included := map[*drivers.LogSnapshot]int{}
		f.readUntil(f.end(), func(chunk *drivers.LogChunk) {
			from := 0
			for _, commit := range chunk.Commits {
				for snapshot := range seen {
					if snapshot.Includes(commit.Commit) {
						included[snapshot] += commit.Changes - from
					}
				}
				from = commit.Changes
			}
		})
		for snapshot, rows := range seen {
			if included[snapshot] != rows {
				t.Errorf("a session saw %d rows, and its snapshot includes %d", rows, included[snapshot])
			}
		}
	})
}

func TestSnapshotOfAnIdleServerReachesTheEndOfItsLog(t *testing.T) {
	aloneOnEach(t, func(t *testing.T, db *testserver.Database) {
		db.Exec("create table t (id int primary key); create table other (n int); create table plain (n int) engine = MyISAM")
		f := follow(t, db, "t")
		for _, sql := range []string{"flush binary logs", "create index i on other (n)", "insert into plain values (1)",
			"xa start 'idle'; insert into other values (1); xa end 'idle'; xa prepare 'idle'; xa rollback 'idle'"} {
			f.exec(sql)
			end := f.end()
			session, snapshot, err := drivers.LogOf(f.source).Begin(f.ctx, tableQuery("t"))
			must(t, err)
			must(t, session.Close())
			if snapshot.End < end {
				t.Errorf("after %s the snapshot ends at %d, before %d", sql, snapshot.End, end)
			}
		}
	})
}

func TestSnapshotOnMariaDBLocksWhileAnXATransactionIsPrepared(t *testing.T) {
	db := testserver.MariaDB(t)
	db.Exec("create table t (id int primary key); create table other (n int)")
	log := drivers.LogOf(open(t, db.Follower()))
	holder, err := admin(t, db.URL).Conn(t.Context())
	must(t, err)
	for _, sql := range []string{"xa start 'held'", "insert into other values (1)", "xa end 'held'", "xa prepare 'held'"} {
		_, err = holder.ExecContext(t.Context(), sql)
		must(t, err)
	}
	defer func() {
		_, err = holder.ExecContext(t.Context(), "xa rollback 'held'")
		must(t, errors.Join(err, holder.Close()))
	}()
	faults, err := log.Check(t.Context(), "", []drivers.Query{tableQuery("t")})
	must(t, err)
	expectText(t, faults, "grant lock tables")
	_, _, err = log.Begin(t.Context(), tableQuery("t"))
	expectText(t, err, "grant lock tables")
	_, grant, _ := strings.Cut(fmt.Sprint(err), "run: ")
	db.Exec(grant)
	session, _, err := log.Begin(t.Context(), tableQuery("t"))
	must(t, err)
	must(t, session.Close())
}

func TestSnapshotOfABusyMySQLTable(t *testing.T) {
	t.Parallel()
	db := testserver.Dedicated(t, testserver.EngineMySQL, map[string]string{"performance_schema": "ON"}).Database(t)
	db.Exec("create table t (id int primary key auto_increment)")
	f := follow(t, db, "t")
	blocker, err := admin(t, db.URL).Begin()
	must(t, err)
	var connection int
	must(t, blocker.QueryRow("select connection_id()").Scan(&connection))
	_, err = blocker.Exec("insert into t values ()")
	must(t, err)
	_, _, err = drivers.LogOf(f.source).Begin(f.ctx, tableQuery("t"))
	if expectText(t, err, "connection "+strconv.Itoa(connection)+" of tester"); !drivers.IsRetryable(err) {
		t.Errorf("%v is not retryable", err)
	}

	// These transactions overlap, so that a read lock is never granted.
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	for i := range 4 {
		writers.Go(func() {
			for ctx.Err() == nil {
				_, _ = db.Query(context.Background(), fmt.Sprintf("begin; insert into t values (); do sleep(0.0%d1); commit", i+3))
			}
		})
	}
	for db.Rows("select count(*) from t")[0] == "0" {
	}
	must(t, blocker.Rollback())
	session, snapshot, err := drivers.LogOf(f.source).Begin(f.ctx, tableQuery("t"))
	stop()
	writers.Wait()
	must(t, err)
	defer session.Close()
	result, err := drivertest.ReadIn(f.ctx, session, tableQuery("t"))
	must(t, err)
	included := 0
	f.readUntil(f.end(), func(chunk *drivers.LogChunk) {
		if i := slices.IndexFunc(chunk.Commits, func(c drivers.ChunkCommit) bool { return !snapshot.Includes(c.Commit) }); i < 0 {
			included += len(chunk.Changes)
		} else if i > 0 {
			included += chunk.Commits[i-1].Changes
		}
	})
	if included != result.Len() {
		t.Errorf("the session saw %d rows, and its snapshot includes %d", result.Len(), included)
	}
}

func TestLogConnection(t *testing.T) {
	onEach(t, func(t *testing.T, db *testserver.Database) {
		db.Exec("create table t (id int primary key)")
		proxy, _ := db.Proxy()
		address := strings.Replace(db.Follower(), db.Address(), proxy.Address(), 1)
		f := newFollower(t, db, drivers.Settings{URL: address}, "t")
		f.start()

		// A reader of the same name replaces the first, and one of another name does not.
		other := newFollower(t, db, drivers.Settings{URL: address}, "t")
		other.db = &testserver.Database{Name: "staging_" + db.Name}
		other.start()
		f.expect("insert into t values (1)", "I t 1")
		successor := newFollower(t, db, drivers.Settings{URL: address + "?timeout=3s"}, "t")
		successor.start()
		var err error
		for err == nil {
			err = f.reader.Next(f.newChunk())
		}
		if !drivers.IsRetryable(err) {
			t.Errorf("the replaced reader gave %v", err)
		}

		successor.expect("insert into t values (2)", "I t 2")
		proxy.Stall()
		for err = nil; err == nil; {
			err = successor.reader.Next(successor.newChunk())
		}
		if expectText(t, err, "sent nothing for 3s"); !drivers.IsRetryable(err) {
			t.Errorf("%v is not retryable", err)
		}
		proxy.Cut()
	})
}

func TestLogWaitsForASlowReader(t *testing.T) {
	aloneOnEach(t, func(t *testing.T, db *testserver.Database) {
		db.Exec("create table t (id int primary key auto_increment, body longtext); set global net_write_timeout = 1")
		defer db.Exec("set global net_write_timeout = default")
		f := follow(t, db, "t")
		// These are more than the sockets hold. The last needs several packets.
		f.exec(strings.Repeat("insert into t (body) values (repeat('a', 4e6));", 3) + "insert into t (body) values (repeat('a', 17e6)); do sleep(2.5)")
		rows := 0
		f.readUntil(f.end(), func(chunk *drivers.LogChunk) { rows += len(chunk.Changes) })
		if rows != 4 {
			t.Errorf("%d rows arrived", rows)
		}
	})
}
