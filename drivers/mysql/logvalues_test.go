package mysql_test

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/drivertest"
	"github.com/rowmill/rowmill/internal/testserver"
)

// expectSameAsRead checks that the rows that were inserted into each table are those of a read, bad values included.
func (f *follower) expectSameAsRead() {
	f.t.Helper()
	logged := make([]drivertest.Result, len(f.tables))
	f.readUntil(f.end(), func(chunk *drivers.LogChunk) {
		for _, change := range chunk.Changes {
			if change.Kind != drivers.Insert {
				f.t.Errorf("%s has the change %c %s", f.followed[change.Table].Query.Table, change.Kind, change.Reason)
			}
		}
		for i := range logged {
			for row := range chunk.Rows[i].Len() {
				logged[i].CopyRow(&chunk.Rows[i], row, len(f.tables[i].Columns))
			}
		}
	})
	for i, table := range f.followed {
		got, want := &logged[i], drivertest.MustRead(f.t, f.source, table.Query)
		if got.Columns = f.tables[i].Columns; !slices.Equal(got.Columns, want.Columns) || got.Len() != want.Len() || got.Len() == 0 {
			f.t.Errorf("%s: the log has %d rows of %v, and a read %d of %v", table.Query.Table, got.Len(), got.Columns, want.Len(), want.Columns)
			continue
		}
		for row := range got.Len() {
			if !bytes.Equal(got.Row(row), want.Row(row)) {
				f.t.Errorf("%s: the log has\n%.900q, and a read\n%.900q", table.Query.Table, got.Lines()[row], want.Lines()[row])
			}
		}
		if !reflect.DeepEqual(got.BadValues, want.BadValues) {
			f.t.Errorf("%s: the log has the bad values\n%v, and a read\n%v", table.Query.Table, got.BadValues, want.BadValues)
		}
	}
}

// loggedValues adds to the values of the conformance suite those that the log stores in a way of its own, by type.
func loggedValues(mariaDB bool) map[string][]string {
	var labels []string
	for i := range 300 {
		labels = append(labels, fmt.Sprintf("'l%d'", i))
	}
	byType := map[string][]string{
		"tinyint": {"-1", "127"}, "mediumint": {"-1", "8388607"}, "bigint": {"-9223372036854775808"}, "year": {"0", "1901", "2000"},
		"float(7,2)": {"1.1", "-0.001"}, "double(9,3) unsigned": {"1.1"}, "float": {"-0.0", "1e-40"},
		"decimal(1,0)": {"0", "-9"}, "decimal(9,9)": {"0", "-0.000000001"}, "decimal(18,9)": {"-100000000.000000001", "1"}, "decimal(12,2) unsigned": {"1000000000.05"},
		"decimal(65,30)": {"-0.000000000000000000000000000001", "1000000000000000000000000000000000", "-1.5"},
		"bit(1)":         {"0"}, "bit(8)": {"255"}, "bit(17)": {"65537"}, "bit(63)": {"9223372036854775807"},
		"date": {"'0000-01-01'", "'2026-01-00'"}, "datetime": {"'0000-00-00 01:02:03'", "'2026-02-30 04:05:06'", "'1000-01-01'"},
		"timestamp(6) null": {"0", "'1970-01-01 05:30:01.000001'", "'2038-01-19 08:44:07.999999'"},
		"char(4)":           {"''", "' a '", "'a\t'", "'🦆 '"}, "char(255)": {"repeat('🦆', 255)", "'a'"}, "char(0)": {"''"}, "char(100) charset latin1": {"'é '"},
		"char(3) charset utf16": {"'a '", "'†'"}, "char(3) charset utf32": {"'🦆 '"}, "char(3) charset ucs2": {"'ß '", "_ucs2 x'd800'"},
		"char(3) charset utf16le": {"'🦆 '", "'†'"}, "varchar(3) charset utf8mb3": {"'€ '"}, "varchar(63)": {"'a  '"}, "varchar(64)": {"''"},
		"binary(3)": {"''", "'a '", "x'010000'"}, "binary(255)": {"'a'"}, "varbinary(256)": {"x'0000'"}, "tinyblob": {"''"}, "mediumblob": {"x'00'"},
		`enum('it''s', 'a\\b', 'x\ny', 'a,b', '', 'n\0l')`: {"1", "2", "3", "4", "5", "6", "'none'"},
		"enum('é', 'ß') charset latin1":                    {"1", "2"}, "enum('é', 'ß') charset utf16": {"2"},
		"enum(" + strings.Join(labels, ",") + ")":     {"300"},
		"set(" + strings.Join(labels[:64], ",") + ")": {"0", "'l0,l63'"}, "set('', 'a', 'b', '?') charset latin1": {"3", "14", "8", "1"},
		"linestring": {"st_geomfromtext('linestring(0 0, 1 1)')"}, "geometrycollection": {"st_geomfromtext('geometrycollection(point(1 2))', 3857)"},
	}
	for digits := range 7 {
		byType[fmt.Sprintf("time(%d)", digits)] = []string{"'-00:00:00.5'", "'-00:00:01.000001'", "'-837:59:59.123456'", "'838:59:59'", "'01:02:03.987654'", "'-1:0:0'"}
		byType[fmt.Sprintf("datetime(%d)", digits)] = append(byType[fmt.Sprintf("datetime(%d)", digits)], "'2024-02-29 23:58:57.123456'")
		byType[fmt.Sprintf("timestamp(%d) null", digits)] = append(byType[fmt.Sprintf("timestamp(%d) null", digits)], "'2024-02-29 03:58:57.123456'")
	}
	if mariaDB {
		byType["year(2)"] = []string{"1970", "2069", "0"}
		byType["uuid"] = []string{"'00000000-0000-0000-0000-000000000000'", "'123e4567-e89b-72d3-a456-426655442020'", "uuid()"}
		byType["inet4"] = []string{"'0.0.0.0'", "'10.0.0.32'"}
		byType["inet6"] = []string{"'::'", "'::2'", "'::1:2'", "'::ffff:0:1'", "'1::'", "'1:0:2:3:4:5:6:7'", "'1:0:0:2:0:0:3:4'", "'1:0:2:0:0:3:4:0'", "'1:2:3:4:5:6:7:2020'", "'::fffe:1:2'"}
		byType["text compressed"] = []string{"''", "'short'", "repeat('größe', 900)"}
		byType["varchar(255) compressed charset latin1"] = []string{"'é'", "repeat('é', 255)"}
		byType["varbinary(254) compressed"] = []string{"x'00'", "repeat('a', 254)"}
		byType["longblob compressed"] = []string{"repeat('a', 70000)"}
	} else {
		byType["json"] = []string{
			"'null'", "'true'", `'""'`, "'[]'", "'{}'", `'{"": [false, null, {"a\\"b": "\\t\\u001f\\u007f/🦆"}]}'`, `'{"a": "\\u0000\\b\\f", "b": [1.0, 1e300, 1e-20]}'`,
			"'[32767, -32768, 65535, -2147483648, 4294967295, -9223372036854775808, 18446744073709551615]'",
			"'[0.0, -0.0, 1.0, 0.1, 1e14, 1e15, 1e16, 1234567890123456.7, 123456789012345678901234, 1e-15, 1.5e-15, 1e-16, 1.7976931348623157e308, 5e-324]'",
			"json_array(repeat('a', 70000), 70000, -70000, cast(4294967295 as unsigned), cast(7 as unsigned), true, json_object('k', repeat('b', 70000), 'n', 70000))",
			"json_array(1.50, -0.001, 12345678901234567890.123, date '2026-01-02', time '-838:59:58.5', timestamp '2026-01-02 03:04:05.678')",
			"json_array(x'', x'00ff', b'101', cast(repeat('a', 57) as binary), cast(repeat('a', 200) as binary), point(1, 2))",
			"concat(repeat('[', 100), repeat(']', 100))",
		}
	}
	for _, value := range values(mariaDB) {
		if value.Native != "" {
			byType[value.Native] = append(byType[value.Native], value.Literal)
		}
	}
	return byType
}

func TestLogHasTheValuesOfARead(t *testing.T) {
	onEach(t, func(t *testing.T, db *testserver.Database) {
		byType := loggedValues(isMariaDB(db))
		if strings.HasPrefix(db.Rows("select version()")[0], "9.") {
			byType["vector(2)"] = []string{"string_to_vector('[1.5, -2]')"}
		}
		var types, tables []string
		for native := range byType {
			types = append(types, native)
		}
		slices.Sort(types)
		inserts := "set sql_mode = 'ALLOW_INVALID_DATES';"
		for some := range slices.Chunk(types, 12) {
			name, columns, longest := fmt.Sprint("t", len(tables)), "id int primary key", 0
			for i, native := range some {
				columns, longest = columns+fmt.Sprintf(", c%d %s", i, native), max(longest, len(byType[native]))
			}
			db.Exec(fmt.Sprintf("create table %s (%s)", name, columns))
			for row := range longest + 1 {
				literals := fmt.Sprint(row)
				for _, native := range some {
					literals += ", " + append(slices.Clone(byType[native]), "null")[min(row, len(byType[native]))]
				}
				inserts += fmt.Sprintf("insert into %s values (%s);", name, literals)
			}
			tables = append(tables, name)
		}
		f := follow(t, db, tables...)
		f.exec(inserts)
		f.expectSameAsRead()
	})
}

func TestLogHasTheTextOfEachCharacterSet(t *testing.T) {
	onEach(t, func(t *testing.T, db *testserver.Database) {
		var sample strings.Builder
		for _, span := range [][2]rune{{1, 0x5ff}, {0xe00, 0xe5b}, {0x10d0, 0x10f5}, {0x1e3f, 0x1e3f}, {0x2010, 0x2700}, {0x3000, 0x3100}, {0x4e00, 0x5200}, {0xac00, 0xad00}, {0xe000, 0xe010}, {0xff00, 0xffe6}, {0x1f986, 0x1f986}} {
			for r := span[0]; r <= span[1]; r++ {
				sample.WriteRune(r)
			}
		}
		columns, literals := "id int primary key", "1"
		for _, charset := range db.Rows("select character_set_name from information_schema.character_sets") {
			columns += fmt.Sprintf(", `%[1]s` text charset `%[1]s`", charset)
			literals += fmt.Sprintf(", convert(@sample using `%s`)", charset)
		}
		db.Exec("create table texts (" + columns + ")")
		f := follow(t, db, "texts")
		f.exec(fmt.Sprintf("set sql_mode = '', @sample = _utf8mb4 x'%x'; insert into texts values (%s)", sample.String(), literals))
		f.expectSameAsRead()
	})
}

func TestLabelsThatTheCatalogMisspellsComeFromTheLog(t *testing.T) {
	aloneOnEach(t, func(t *testing.T, db *testserver.Database) {
		db.Exec("create table t (plain enum('a'), e enum('why?', '🦆'), s set('a', '🦆') charset utf16, b enum('a', 'b') charset binary)")
		f := newFollower(t, db, drivers.Settings{URL: db.Follower()}, "t")
		f.open()
		expectText(t, f.inspect().Tables[0].Fault, "the labels of the column e", "binlog_row_metadata = 'FULL'")
		db.Exec("set global binlog_row_metadata = full")
		defer db.Exec("set global binlog_row_metadata = default")
		f.register()
		f.exec("insert into t values (1, 1, 3, 1), (1, 2, 2, 2)")
		f.expectSameAsRead()
		f.expect("set global binlog_row_metadata = default; insert into t values (1, 1, 1, 1)", "G t")
	})
}

func TestLogHasHiddenAndGeneratedColumns(t *testing.T) {
	onEach(t, func(t *testing.T, db *testserver.Database) {
		db.Exec(`create table t (id int primary key, secret int invisible default 5, body text, twice int as (id * 2) virtual, loud text as (upper(body)) stored)`)
		index := "create index lowered on t ((id + 1))"
		if isMariaDB(db) {
			index = "create unique index whole on t (body)"
			db.Exec("create table keyless (n int)")
		} else {
			db.ExecAlone("set sql_generate_invisible_primary_key = on; create table keyless (n int)")
		}
		f := newFollower(t, db, drivers.Settings{URL: db.Follower()}, "t", "t", "keyless")
		f.followed[1].Query.Skips = drivertest.Named("body")
		f.start()
		f.exec("insert into t (id, body) values (1, 'a');" + index + "; insert into t (id, body) values (2, 'b'); insert into keyless values (7)")
		f.expectSameAsRead()
		if changes := f.register(); changes != nil {
			t.Errorf("an index made the changes %q", changes)
		}
		f.expect("alter table t add last int", "G t", "G t")
		f.register()
		f.expect("update t set id = 3, last = 1 where id = 2",
			"B t 2|NULL|NULL|NULL|NULL|NULL", "U t 3|5|b|6|B|1", "B t 2|NULL|NULL|NULL|NULL|NULL", "U t 3|5|NULL|6|B|1")

		// Without a key, a row is told by all its old values.
		db.Exec("create table loose (n int, s text, twice int as (n * 2) virtual, loud text as (upper(s)) virtual)")
		f.followed = []drivers.FollowedTable{{Query: tableQuery("loose")}}
		f.expect("")
		f.register()
		f.expect("insert into loose (n, s) values (1, 'a'), (2, 'b'); update loose set n = n + 2; delete from loose where n > 0",
			"I loose 1|a|2|A", "I loose 2|b|4|B", "B loose 1|a|2|A", "U loose 3|a|6|A", "B loose 2|b|4|B", "U loose 4|b|8|B", "D loose 3|a|6|A", "D loose 4|b|8|B")
	})
}

func TestLogOfSystemVersionedTablesHasOnlyCurrentRows(t *testing.T) {
	t.Parallel()
	db := testserver.MariaDB(t)
	db.Exec(`create table implied (id int primary key, body text, unique (body)) with system versioning;
		create table declared (id int primary key, since timestamp(6) as row start, until timestamp(6) as row end, n int, period for system_time (since, until)) with system versioning`)
	f := newFollower(t, db, drivers.Settings{URL: db.Follower()}, "implied", "declared")
	f.followed[1].Query.Skips = drivertest.Named("since")
	f.start()
	f.exec("insert into implied values (1, 'a'); insert into declared (id, n) values (1, 1)")
	f.expectSameAsRead()
	f.expect("update implied set body = 'b'; delete from implied; delete history from implied", "U implied 1|b", "D implied 1|NULL")
	end := drivertest.MustRead(t, f.source, tableQuery("declared")).Lines()[0]
	end = strings.Split(end, "|")[2]
	f.expect("update declared set n = 2; delete from declared", "U declared 1|NULL|"+end+"|2", "D declared 1|NULL|"+end+"|NULL")
}

func TestDeleteFromASystemVersionedParentCascades(t *testing.T) {
	t.Parallel()
	db := testserver.MariaDB(t)
	db.Exec(`create table parent (id int primary key) with system versioning; insert into parent values (1);
		create table child (id int primary key, foreign key (id) references parent (id) on delete cascade); insert into child values (1)`)
	follow(t, db, "child").expect("delete from parent", "G child")
}

func TestLogPadsCharsIfAReadDoes(t *testing.T) {
	t.Parallel()
	db := testserver.MariaDB(t)
	db.Exec("create table t (c char(4))")
	f := newFollower(t, db, drivers.Settings{URL: db.Follower() + "?sql_mode='PAD_CHAR_TO_FULL_LENGTH'"}, "t")
	f.start()
	f.exec("insert into t values ('ö')")
	f.expectSameAsRead()
}
