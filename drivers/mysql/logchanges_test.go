package mysql_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/internal/testserver"
)

func TestLogHasChangesInOrder(t *testing.T) {
	onEach(t, func(t *testing.T, db *testserver.Database) {
		db.Exec("create table t (id int primary key, s text); create table keyless (n int, s text); create table other (n int)")
		f := follow(t, db, "t", "keyless")
		f.expect("insert into t values (1, 'a'), (2, null); update t set s = 'b' where id = 1; update t set id = 3 where id = 2; delete from t where id = 1",
			"I t 1|a", "I t 2|NULL", "U t 1|b", "B t 2|NULL", "U t 3|NULL", "D t 1|NULL")
		f.expect("insert into keyless values (1, 'a'); update keyless set n = 2; truncate t; delete from keyless",
			"I keyless 1|a", "B keyless 1|a", "U keyless 2|a", "T t", "D keyless 2|a")

		before := f.at
		f.expect("insert into other values (1); flush binary logs; insert into other values (2)")
		if f.at.Position>>40 <= before.Position>>40 || !strings.HasPrefix(f.at.Text, "binlog.") {
			t.Errorf("the checkpoint went from %v to %v", before, f.at)
		}
		f.close()
		f.exec("insert into t values (4, 'd'); flush binary logs; insert into t values (5, 'e')")
		f.restart()
		if retained := f.inspect().Retained; retained < 200 {
			t.Errorf("%d bytes are retained", retained)
		}
		f.expect("", "I t 4|d", "I t 5|e")

		// MariaDB logs the time that a session has set for itself, which is here a year ahead and then a year ago.
		for _, statements := range []string{
			"set timestamp = unix_timestamp() + 365 * 86400; insert into t values (6, 'f')",
			"set timestamp = default; set timestamp = unix_timestamp() - 365 * 86400; insert into t values (7, 'g')",
		} {
			f.close()
			f.exec(statements)
			f.restart()
			f.readUntil(f.inspect().End, func(chunk *drivers.LogChunk) {
				if last := chunk.Commits[len(chunk.Commits)-1]; time.Since(last.Time).Abs() > time.Hour {
					t.Errorf("after %q, the commit has the time %v", statements, last.Time)
				}
			})
		}

		// A key of the dataset's own needs the old values of its columns.
		f.followed[0].Query.PrimaryKey = []string{"s"}
		f.register()
		f.expect("update t set s = 'g' where id = 6", "B t 6|f", "U t 6|g")
	})
}

func TestLogLeavesOutWhatWasRolledBack(t *testing.T) {
	aloneOnEach(t, func(t *testing.T, db *testserver.Database) {
		db.Exec("create table t (id int primary key); create table plain (n int) engine = MyISAM")
		// With GTIDs, MySQL refuses a transaction that writes both kinds of table.
		unsafe := "insert into plain values (1);"
		if slices.Contains(db.Rows("show variables like 'gtid_mode'"), "gtid_mode|ON") {
			unsafe = "create temporary table if not exists scratch (n int);"
		}
		f := follow(t, db, "t")
		f.expect("begin; insert into t values (1); savepoint a; insert into t values (2); rollback to a; commit", "I t 1")
		f.expect("begin; insert into t values (3); savepoint `a b`; insert into t values (4); savepoint c; insert into t values (5);"+unsafe+
			"rollback to c; insert into t values (6); rollback to `A b`; insert into t values (7); savepoint c; insert into t values (8); rollback to c; commit", "I t 3", "I t 7")
		f.expect("begin; savepoint first; insert into t values (9);"+unsafe+"rollback to first; insert into t values (10); commit", "I t 10")
		f.expect("begin; insert into t values (11);" + unsafe + "create temporary table more (n int); rollback")
		if isMariaDB(db) {
			// To the server these are one name, and it logs each as it was spelled.
			f.expect("begin; savepoint é; insert into t values (12); savepoint e; insert into t values (13);"+unsafe+"rollback to é; commit", "G t")
		}
	})
}

func TestLogHasXATransactionsWhenTheyCommit(t *testing.T) {
	aloneOnEach(t, func(t *testing.T, db *testserver.Database) {
		db.Exec("create table t (id int primary key)")
		prepare := func(id int) {
			db.ExecAlone(fmt.Sprintf("xa start 'x%[1]d'; insert into t values (%[1]d); xa end 'x%[1]d'; xa prepare 'x%[1]d'", id))
		}
		// MariaDB lets another session decide only once it has seen the first one end.
		decide := func(verb string, id int) {
			for {
				_, err := db.Query(t.Context(), fmt.Sprintf("xa %s 'x%d'", verb, id))
				if err == nil || !strings.Contains(err.Error(), "XAER_NOTA") {
					must(t, err)
					return
				}
			}
		}
		prepare(1)
		f := follow(t, db, "t")
		decide("commit", 1)
		f.expect("", "G t")
		f.expect("xa start 'one'; insert into t values (2); xa end 'one'; xa commit 'one' one phase", "I t 2")
		for id := 3; id <= 6; id++ {
			prepare(id)
		}
		f.expect("insert into t values (7)", "I t 7")
		decide("rollback", 3)
		decide("commit", 4)
		f.expect("flush binary logs", "I t 4")
		f.restart()
		decide("commit", 6)
		decide("rollback", 5)
		f.expect("", "I t 6")
		if strings.Contains(f.at.Detail, "prepared") {
			t.Errorf("the checkpoint still has %s", f.at.Detail)
		}
	})
}

func TestLogOfSessionsWithOtherSettings(t *testing.T) {
	aloneOnEach(t, func(t *testing.T, db *testserver.Database) {
		db.Exec(`create table t (id int primary key, n int default 5, body text, doc json); create table other (n int);
			create trigger copied after insert on other for each row insert into t (id) values (new.n)`)
		f := follow(t, db, "t")
		const minimal = "set binlog_row_image = minimal;"
		f.expect(minimal+"insert into t (id) values (1)", "G t")
		f.expect(minimal+"insert into t values (2, null, 'b', null); delete from t where id = 1", "I t 2|NULL|b|NULL", "D t 1|NULL|NULL|NULL")
		for _, update := range []struct {
			sql     string
			onMySQL []string
		}{
			{minimal + "update t set n = 6", []string{"U t 2|6|NULL|NULL but [2 3]"}},
			{minimal + "update t set id = 3", []string{"B t 2|NULL|NULL|NULL", "U t 3|NULL|NULL|NULL but [1 2 3]"}},
			{"set binlog_row_image = noblob; update t set n = 7, doc = null", []string{"U t 3|7|NULL|NULL but [2]"}},
			// This resets the other columns, and MariaDB logs it as if it had left them alone.
			{minimal + "replace into t (id) values (3)", []string{"U t 3|5|NULL|NULL"}},
		} {
			if isMariaDB(db) {
				f.expect(update.sql, "G t")
			} else {
				f.expect(update.sql, update.onMySQL...)
			}
		}

		const statements = "set binlog_format = statement;"
		f.expect(statements+"update t set n = 8", "G t")
		f.expect(statements+"/* a comment */ insert into other values (4)", "G t")
		f.expect(statements + "create temporary table scratch (n int); drop temporary table scratch")
		f.expect(statements+"create temporary table t (n int); truncate t; drop temporary table t", "G t")

		long := strings.Repeat("a", 600)
		insert := fmt.Sprintf("insert into t (id, body) values (5, '%s'); update t set n = 1 where id = 5; delete from t where id = 5; truncate /* %[1]s */ t;", long)
		want := []string{"I t 5|5|" + long + "|NULL", "U t 5|1|" + long + "|NULL", "D t 5|NULL|NULL|NULL", "T t"}
		if isMariaDB(db) {
			f.expect("set global log_bin_compress = on, global log_bin_compress_min_len = 10;"+insert+"set global log_bin_compress = off", want...)
		} else {
			f.expect("set binlog_transaction_compression = on;"+insert, want...)
			f.expect(`insert into t (id, doc) values (6, '{"a": "long enough to be worth it", "b": 1}')`, `I t 6|5|NULL|{"a": "long enough to be worth it", "b": 1}`)
			f.expect("set binlog_row_value_options = partial_json; update t set doc = json_set(doc, '$.b', 2)", "G t")
		}
		f.expect("set global binlog_checksum = none; insert into t (id) values (7)", "I t 7|5|NULL|NULL")
		f.restart()
		f.expect("set global binlog_checksum = crc32; insert into t (id) values (8)", "I t 8|5|NULL|NULL")
	})
}

func TestLargeTransactionComesInSmallChunks(t *testing.T) {
	onEach(t, func(t *testing.T, db *testserver.Database) {
		db.Exec(`create table t (id int primary key, body text); create table digits (n int);
			insert into digits values (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)`)
		f := follow(t, db, "t")
		// These are 10 MB, which is more than the reader keeps.
		const insert = "insert into t select a.n * 100 + b.n * 10 + c.n, repeat('a', 10000) from digits a, digits b, digits c;"
		sql := "begin;" + insert + "savepoint s; delete from t where id < 5; create temporary table scratch (n int); rollback to s; commit"
		if !isMariaDB(db) {
			sql = "set binlog_transaction_compression = on;" + sql
		}
		f.exec(sql)
		rows := 0
		f.readUntil(f.end(), func(chunk *drivers.LogChunk) {
			isOther := func(change drivers.Change) bool { return change.Kind != drivers.Insert }
			if rows += len(chunk.Changes); chunk.Size() > 1<<20 || slices.ContainsFunc(chunk.Changes, isOther) {
				t.Fatalf("a chunk has %d bytes, and the changes %v", chunk.Size(), chunk.Changes)
			}
		})
		if rows != 1000 {
			t.Errorf("%d rows arrived", rows)
		}
		f.restart()
		f.expect("delete from t where id = 1", "D t 1|NULL")
	})
}

func TestCompressedTransactionOfSeveralPackets(t *testing.T) {
	t.Parallel()
	db := testserver.MySQL(t)
	db.Exec(`create table t (id int primary key); create table noise (bytes blob); create table numbers (n int);
		insert into numbers with recursive c (n) as (select 1 union all select n + 1 from c where n < 135) select n from c`)
	f := follow(t, db, "t")
	// The noise is 18 MB that do not compress.
	f.expect("set binlog_transaction_compression = on; begin; insert into t values (1);"+
		"insert into noise select random_bytes(1024) from numbers a, numbers b; insert into t values (2); commit", "I t 1", "I t 2")
	f.restart()
	f.expect("insert into t values (3)", "I t 3")
}

func TestLogOfChangedDefinitions(t *testing.T) {
	onEach(t, func(t *testing.T, db *testserver.Database) {
		db.Exec("create table t (id int primary key, e enum('a', 'b')) partition by range (id) (partition low values less than (10), partition high values less than (20));" +
			"create table `odd ``né` (id int primary key); create table T (id int)")
		f := follow(t, db, "t", "odd `né")
		f.expect(`analyze table t; create index i on t (e); alter table t drop index i, add key j (e, id), comment 'drop column e', algorithm = inplace;
			alter table t add partition (partition top values less than (30)); create table if not exists t (n int); optimize table t;
			create table copied as select * from t; alter table copied add n int; rename table copied to moved; truncate T; drop table moved, T; create view v as select * from t;
			insert into t values (1, 'a')`, "I t 1|a")
		if changes := f.register(); changes != nil {
			t.Errorf("these changes are reported: %q", changes)
		}
		f.expect("/* truncate x */ TRUNCATE # y\n /*!40000 TABLE */ /*!99999 z */ `t`; use mysql; truncate table "+db.Name+" . t", "T t", "T t")
		if isMariaDB(db) {
			f.expect("truncate /*M! t */", "T t")
		} else {
			f.expect("truncate /*M! other */ t", "T t")
		}
		f.expect("set sql_mode = 'ANSI_QUOTES'; truncate \"odd `né\"; truncate `odd ``né`", "T odd `né", "T odd `né")
		f.expect("set names latin1; truncate `odd ``n\xe9`", "G odd `né")

		for _, sql := range []string{
			"alter table t truncate partition low",
			"alter table t drop partition top",
			"create table spare like t; alter table spare remove partitioning; alter table t exchange partition high with table spare",
			"create table _t_new like t; rename table t to _t_old, _t_new to t; drop table _t_old",
		} {
			f.expect(sql, "G t")
			f.expect("insert into t values (1, 'b'); delete from t", "I t 1|b", "D t 1|NULL")
		}
		f.expect("create table t_tmp like t; alter table t rename to t_backup; alter table t_tmp rename "+db.Name+".t", "G t", "G t")
		f.expect("drop table t_backup, t; create table t (id int primary key, e enum('a', 'b'))", "G t", "G t")
		f.register()
		f.expect("insert into t values (0, 'b')", "I t 0|b")

		// Rows from before a change are read by the old columns. Those after it fit them too, but must not be.
		f.close()
		f.exec("insert into t values (1, 'a'); alter table t modify e enum('b', 'a'); insert into t values (2, 'a')")
		f.open()
		if report := f.inspect().Tables[0]; report.Change == "" {
			t.Errorf("the report is %+v", report)
		}
		f.read()
		f.expect("", "I t 1|a", "G t", "G t")
		f.restart()
		f.expect("insert into t values (3, 'a')", "G t")
		f.register()
		f.expect("insert into t values (4, 'a')", "I t 4|a")

		f.expect("set sql_log_bin = 0; alter table t add n int; set sql_log_bin = 1; insert into t values (5, 'a', 1)", "G t")
		expectText(t, f.register(), "t: its columns changed")
		f.expect("drop database "+db.Name+"; create database "+db.Name, "G t", "G odd `né")
	})
}

// Such rows would have one column's values in the place of another, and so escape its mask.
func TestRowsBetweenAChangeOfColumnsAndItsReversalAreNotRead(t *testing.T) {
	onEach(t, func(t *testing.T, db *testserver.Database) {
		db.Exec("create table t (id int primary key, plain text, secret text)")
		f := follow(t, db, "t")
		f.expect(`alter table t modify secret text after id; insert into t (id, plain, secret) values (1, 'p', 's');
			alter table t modify secret text after plain`, "G t", "G t", "G t")
		f.expect("insert into t values (2, 'p', 's')", "I t 2|p|s")
	})
}

func TestRebuildThatMayChangeAStoredColumnMakesAGap(t *testing.T) {
	onEach(t, func(t *testing.T, db *testserver.Database) {
		db.Exec(`create table zoned (id int primary key, at timestamp null, day date as (date(at)) stored);
			create table plain (id int primary key, at datetime, day date as (date(at)) stored)`)
		f := follow(t, db, "zoned", "plain")
		for _, sql := range []string{"alter table %s force, algorithm = copy", "create index i on %s (at) algorithm = copy", "drop index i on %s", "optimize table %s"} {
			f.expect(fmt.Sprintf(sql+";"+sql, "plain", "zoned"), "G zoned")
		}
	})
}

func TestCascadesMakeGaps(t *testing.T) {
	onEach(t, func(t *testing.T, db *testserver.Database) {
		db.Exec(`create table country (id int primary key, code char(2) unique, name text);
			create table city (id int primary key, code char(2), unique (code), foreign key (code) references country (code) on update cascade on delete cascade);
			create table street (id int primary key, code char(2), foreign key (code) references city (code) on update cascade on delete set null);
			create table fixed (id int primary key, country int, foreign key (country) references country (id));
			create table tree (id int primary key, parent int, foreign key (parent) references tree (id) on delete cascade);
			insert into country values (1, 'aa', ''), (2, 'bb', ''), (3, 'cc', ''); insert into city values (1, 'aa'), (2, 'bb'); insert into street values (1, 'aa'), (2, 'bb');
			insert into tree values (1, null), (2, 1)`)
		f := follow(t, db, "street", "fixed", "tree")
		f.expect("insert into country values (4, 'dd', ''); update country set name = 'x'; update country set id = 5 where id = 4; update city set id = id + 10")
		f.expect("set binlog_row_image = minimal; update country set name = 'y'")
		f.expect("alter table country add size int; update country set size = 1")
		if slices.Contains(db.Rows("show variables like 'innodb_native_foreign_keys'"), "innodb_native_foreign_keys|OFF") {
			f.expect("update country set code = 'zz' where id = 1; delete from country where id = 2", "U street 1|zz", "U street 2|NULL")
			f.expect("delete from tree where id = 1", "D tree 2|NULL", "D tree 1|NULL")
			return
		}
		f.expect("update country set code = 'zz' where id = 1", "G street")
		// Both deletes are in one event, which says that foreign keys were not checked.
		db.Exec(`create table purges (n int); create trigger purging after insert on purges for each row begin
			set foreign_key_checks = 0; delete from country where id = 3; set foreign_key_checks = 1; delete from country where id = 2; end`)
		f.expect("insert into purges values (1)", "G street")
		f.expect("delete from country where id = 5", "G street")
		f.expect("delete from tree where id = 1", "D tree 1|NULL", "G tree")

		f.expect("alter table country add early int first; update country set code = 'yy' where id = 1", "G street")
		if changes := f.register(); changes != nil {
			t.Errorf("a parent's new column made the changes %q", changes)
		}
		f.expect("update country set early = 1, id = id + 100")
		f.expect("alter table fixed add foreign key (country) references city (id) on delete cascade", "G fixed")
		expectText(t, f.register(), "fixed: the foreign keys changed")
		f.expect("delete from country", "G street", "G fixed")
		f.expect("rename table country to nation", "G street", "G fixed")
		expectText(t, f.register(), "street: the foreign keys changed")
	})
}
