package postgres_test

import (
	"slices"
	"testing"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/drivertest"
	"github.com/rowmill/rowmill/drivers/postgres"
	"github.com/rowmill/rowmill/internal/testserver"
)

// stampAndCount stamps the table t in a new session, and counts the rows that were written since a horizon if the stamp is trusted.
func stampAndCount(t *testing.T, url string, horizon int64) (stamp drivers.Stamp, written int64) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	source, err := postgres.Driver.Open(drivers.Settings{URL: url})
	check(err)
	defer source.Close()
	session, err := source.Begin(t.Context())
	check(err)
	defer session.Close()
	versioned := session.(drivers.VersionedSession)
	query := drivers.Query{Selection: drivers.Selection{Table: "t"}, Subset: drivers.Subset{WrittenSince: horizon}}
	stamp, err = versioned.Stamp(t.Context(), query, 1, 1<<30)
	check(err)
	if stamp.IsTrusted() {
		_, written, err = versioned.CountRows(t.Context(), query)
		check(err)
	}
	return stamp, written
}

const threeRows = "create table t (id int primary key, v money); insert into t values (1), (2), (3)"

func TestRowVersionsOnAStandbyAndThroughPgBouncer(t *testing.T) {
	t.Parallel()
	primary, standby := testserver.ReplicatedDatabase(t, map[string]string{"autovacuum": "off"})
	write := func(sql string) {
		primary.Exec(sql)
		for replayed := "select where pg_last_wal_replay_lsn() >= '" + primary.Rows("select pg_current_wal_lsn()")[0] + "'"; len(standby.Rows(replayed)) == 0; {
			time.Sleep(5 * time.Millisecond)
		}
	}
	write(threeRows)
	url := behindPgBouncer(t, standby)
	first, _ := stampAndCount(t, url, 0)
	write("update t set v = 1 where id = 1")
	// A horizon counts the laps that a row's 32 bits do not.
	if second, written := stampAndCount(t, url, first.Horizon+5<<32); !second.Continues(first) || written != 1 {
		t.Errorf("found %d rows written between %+v and %+v", written, first, second)
	}
	if other, _ := stampAndCount(t, primary.URL, 0); other.Continues(first) {
		t.Error("the primary was taken for its standby")
	}
	standby.Exec("select pg_promote()")
	if promoted, _ := stampAndCount(t, url, 0); promoted.Continues(first) {
		t.Error("a promotion went unnoticed")
	}

	for _, event := range []string{"select pg_stat_reset_shared('bgwriter')", "alter database postgres set lc_monetary = 'POSIX'"} {
		before, _ := stampAndCount(t, primary.URL, 0)
		primary.Exec(event)
		if after, _ := stampAndCount(t, primary.URL, 0); !after.IsTrusted() || after.Continues(before) {
			t.Errorf("%s: went from %+v to %+v", event, before, after)
		}
	}
}

func TestRowVersionsAreTrustedOnlyForStoredValues(t *testing.T) {
	t.Parallel()
	db := testserver.Postgres18(t)
	for create, want := range map[string]bool{
		threeRows: true,
		threeRows + "; alter table t add w int generated always as (id * 2) stored":  true,
		threeRows + "; alter table t add w int generated always as (id * 2) virtual": false,
		threeRows + "; alter table t add w aclitem[]":                                false,
		"create materialized view t as select 1 as id":                               false,
		`create extension file_fdw; create server files foreign data wrapper file_fdw;
		create table t (id int) partition by list (id); create table here partition of t for values in (1); insert into t values (1);
		create foreign table there partition of t for values in (2) server files options (filename '/dev/null')`: false,
	} {
		db.Exec("drop schema public cascade; create schema public;" + create)
		if stamp, _ := stampAndCount(t, db.URL, 0); stamp.IsTrusted() != want {
			t.Errorf("%s: trusted: %t", create, stamp.IsTrusted())
		}
	}
}

func TestPackedKeysAreTheSameKeysInFewerBytes(t *testing.T) {
	t.Parallel()
	db := testserver.Postgres(t)
	// Few rows fit in a page, so that there are several packs. Those of the deleted rows are empty.
	db.Exec(`create domain small as int2;
		create table plain (id int8 primary key) with (fillfactor = 10);
		insert into plain select i * 1000000000000 from generate_series(-9000, 9000) i;
		delete from plain where id between 0 and 7000000000000000 and id <> 0;
		create table parted (page int, "S" small, u uuid, primary key (u, page, "S")) partition by range (page);
		create table few partition of parted for values from (0) to (100);
		create table none partition of parted for values from (-1) to (0);
		create table many partition of parted default with (fillfactor = 10);
		insert into parted select i, -i, md5(i::text)::uuid from generate_series(1, 9000) i;
		create table texts as select id::text from plain`)
	for _, c := range []struct {
		name, table, options string
		key                  []string
		// bytes is how many the source may send for each key.
		bytes int
	}{
		{"a bigint", "plain", "", []string{"id"}, 8},
		{"several columns in partitions", "parted", "", []string{"u", "S", "page"}, 22},
		{"text, which is not packed", "texts", "", []string{"id"}, 30},
		{"a server that may not scan ranges of pages", "plain", "&enable_tidscan=off", []string{"id"}, 19},
	} {
		t.Run(c.name, func(t *testing.T) {
			const otherReplies = 20_000
			query := drivers.Query{Selection: drivers.Selection{Table: c.table}, Only: c.key}
			want := drivertest.MustRead(t, open(t, db.URL), query).Lines()
			proxy, address := db.Proxy()
			proxy.CutAfter(testserver.ToClient, int64(len(want)*c.bytes+otherReplies))
			query.Packed = true
			got := drivertest.MustRead(t, open(t, address+c.options), query).Lines()
			slices.Sort(want)
			slices.Sort(got)
			if len(got) < 9000 || !slices.Equal(got, want) {
				t.Errorf("the %d packed keys differ from the %d others", len(got), len(want))
			}
		})
	}
}
