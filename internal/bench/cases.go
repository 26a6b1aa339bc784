package main

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// engine is what holds a case's source rows.
type engine string

const (
	postgres  engine = "" // the default
	mariadb   engine = "mariadb"
	sqlite    engine = "sqlite"
	api       engine = "api"
	csvFile   engine = "csv"
	csvFolder engine = "folder"
)

// action is what a case times.
type action int

const (
	firstLoad action = iota
	// The others follow an untimed first load, and the case's change.
	refresh
	verify
	refreshInDaemon
	deletesInDaemon
	// steady times how soon the rows of a steady load arrive.
	steady
)

// workload says which rows a source holds. Cases with equal workloads share one source.
type workload struct {
	shape  *shape
	engine engine
	// share divides --rows, unless it is 0.
	share int
	// parts, unless 0, splits the rows: into tables in MariaDB, and into tenants' databases in Postgres.
	parts   int
	keyless bool
	// logged puts the rows on a server whose log can be followed, and has each tool follow it.
	logged bool
}

type benchCase struct {
	name, title string
	workload
	action action
	// strategy and key are in rowmill's terms.
	strategy, key string
	// change runs in the source before each round. It may use {touch}, {rows} and {round}.
	change []string
	// mariaChange, if set, is what runs in MariaDB in its place.
	mariaChange []string
	// restore, if set, takes the change back before each later round, and each tool then loads its table anew.
	restore []string
	// distant puts the source a roundTrip away.
	distant bool
}

var (
	changeNewest    = []string{"update items set {touch} where id > {rows} * 0.99"}
	changeScattered = []string{"update items set {touch} where id % 100 = 1"}
	changeMixed     = []string{"update items set {touch} where id % 200 = 0", "delete from items where id % 200 = {round}"}
	changeAll       = []string{"update items set {touch}", "cluster items using items_pkey"}
	changeHalf      = []string{"delete from items where id % 4 = 0", "update items set {touch} where id % 3 = 0", "cluster items using items_pkey"}
	shuffle         = []string{"create index shuffled on items (hashint8extended(id, {round}))", "cluster items using shuffled", "drop index shuffled"}
	advanceNewest   = []string{"update items set {touch}, updated_at = updated_at + interval '10' day where id > {rows} * 0.99"}
	deleteScattered = []string{"delete from items where id % 100 = {round}"}
	addSmallFile    = []string{
		fmt.Sprint("create table added as select * from items where id <= least({rows}, ", rowsPerSmallFile, ")"),
		"update added set id = id + {rows} * {round}", "insert into items table added", "drop table added",
	}
)

// singleUpdates changes a fifth as many rows as the table has, each in a transaction of its own, among the first so many.
func singleUpdates(on engine, among string) []string {
	update := "update items set {touch} where id = 1 + mod(7919 * n + {round}, " + among + ");"
	if on == mariadb {
		return []string{"begin not atomic for n in 1 .. {rows} div 5 do " + update + " end for; end"}
	}
	return []string{"do $$ declare n bigint; begin for n in select generate_series(1::bigint, {rows} / 5) loop " + update + " commit; end loop; end $$"}
}

func followCases() []benchCase {
	pg, maria := workload{shape: orders, logged: true}, workload{shape: orders, engine: mariadb, logged: true}
	_, values := orders.sql(postgres)
	insertHalf := "insert into items select " + values + " from generate_series({rows}::bigint / 2 * ({round} + 1) + 1, {rows} / 2 * ({round} + 2)) seq"
	return []benchCase{
		{name: "follow-load", title: "First load of a followed table", workload: pg},
		{name: "follow-updates", title: "Catch up 400,000 one-row updates", workload: pg, action: refresh, change: singleUpdates(postgres, "{rows}")},
		{name: "follow-hot", title: "The same, on 10,000 keys", workload: pg, action: refresh, change: singleUpdates(postgres, "{rows} / 200")},
		{name: "follow-insert", title: "Catch up a million inserts in one transaction", workload: pg, action: refresh, change: []string{insertHalf}},
		{name: "follow-mariadb", title: "Catch up 400,000 one-row updates in MariaDB", workload: maria, action: refresh,
			change: singleUpdates(postgres, "{rows}"), mariaChange: singleUpdates(mariadb, "{rows}")},
		{name: "follow-lag", title: "Lag at 2,000 transactions a second, 99th percentile", workload: pg, action: steady, change: []string{}},
	}
}

func allCases() []benchCase {
	pg, maria := workload{shape: orders}, workload{shape: orders, engine: mariadb}
	_, values := orders.sql(postgres)
	restoreQuarter := []string{"insert into items select " + values + " from generate_series(4::bigint, {rows}, 4) seq", "cluster items using items_pkey"}
	cases := []benchCase{
		{name: "load-postgres", title: "First load from Postgres", workload: pg},
		{name: "load-mariadb", title: "First load from MariaDB", workload: maria},
		{name: "load-upsert", title: "First load by upsert", workload: pg, strategy: "upsert", key: "updated_at"},
		{name: "load-add-new-by-key", title: "First load by add-new-by-key", workload: pg, strategy: "add-new-by-key", key: "id"},
		{name: "load-add-all", title: "First load by add-all", workload: pg, strategy: "add-all"},
		{name: "load-newest-only", title: "First load by newest-only", workload: pg, strategy: "newest-only", key: "id"},
		{name: "load-distant", title: "First load from 40 ms away", workload: pg, distant: true},
		{name: "idle-integer", title: "Nothing new, integer key", workload: pg, action: refresh, strategy: "add-new-by-key", key: "id"},
		{name: "idle-time", title: "Nothing new, time key", workload: pg, action: refresh, strategy: "upsert", key: "updated_at"},
		{name: "idle-integer-daemon", title: "Nothing new, integer key, in the daemon", workload: pg, action: refreshInDaemon, strategy: "add-new-by-key", key: "id"},
		{name: "idle-time-daemon", title: "Nothing new, time key, in the daemon", workload: pg, action: refreshInDaemon, strategy: "upsert", key: "updated_at"},
		{name: "idle-distant", title: "Nothing new, 40 ms away", workload: pg, action: refresh, strategy: "upsert", key: "updated_at", distant: true},
		{name: "verify", title: "Verify an equal table", workload: pg, action: verify},
		{name: "replace-none", title: "Replace, nothing changed", workload: pg, action: refresh},
		{name: "replace-newest", title: "Replace, newest 1% changed", workload: pg, action: refresh, change: changeNewest},
		{name: "replace-scattered", title: "Replace, scattered 1% changed", workload: pg, action: refresh, change: changeScattered},
		{name: "replace-mixed", title: "Replace, scattered 0.5% changed and 0.5% deleted", workload: pg, action: refresh, change: changeMixed},
		{name: "replace-all", title: "Replace, every row changed", workload: pg, action: refresh, change: changeAll},
		{name: "replace-half", title: "Replace, a quarter deleted and a third of the rest changed", workload: pg, action: refresh, change: changeHalf, restore: restoreQuarter},
		{name: "replace-shuffled", title: "Replace, same rows in another order", workload: pg, action: refresh, change: shuffle},
		{name: "replace-distant", title: "Replace from 40 ms away, 1% changed", workload: pg, action: refresh, change: changeScattered, distant: true},
		{name: "replace-mariadb-newest", title: "Replace from MariaDB, newest 1% changed", workload: maria, action: refresh, change: changeNewest},
		{name: "replace-mariadb-scattered", title: "Replace from MariaDB, scattered 1% changed", workload: maria, action: refresh, change: changeScattered},
		{name: "history-newest", title: "History, newest 1% changed", workload: pg, action: refresh, strategy: "history", change: changeNewest},
		{name: "history-scattered", title: "History, scattered 1% changed", workload: pg, action: refresh, strategy: "history", change: changeScattered},
		{name: "history-all", title: "History, every row changed", workload: pg, action: refresh, strategy: "history", change: changeAll},
		{name: "upsert", title: "Upsert of 1% of the rows", workload: pg, action: refresh, strategy: "upsert", key: "updated_at", change: advanceNewest},
		{name: "deletes", title: "Find a deleted 1%", workload: pg, action: deletesInDaemon, strategy: "upsert", key: "updated_at", change: deleteScattered},
		{name: "load-sqlite", title: "First load from SQLite", workload: workload{shape: orders, engine: sqlite}},
		{name: "load-api", title: "First load from a JSON API", workload: workload{shape: orders, engine: api, share: 2}},
		{name: "load-csv", title: "First load of a CSV file", workload: workload{shape: orders, engine: csvFile}},
		{name: "load-folder", title: "First load of 10,000 CSV files", workload: workload{shape: orders, engine: csvFolder, share: 2}},
		{name: "replace-folder", title: "Replace, one new file among 10,000", workload: workload{shape: orders, engine: csvFolder, share: 2}, action: refresh, change: addSmallFile},
		{name: "load-tables", title: "First load of 200 MariaDB tables", workload: workload{shape: orders, engine: mariadb, share: 10, parts: 200}},
		{name: "load-tenants", title: "First load of 40 tenants into one table", workload: workload{shape: orders, parts: 40}, strategy: "upsert", key: "updated_at"},
	}
	cases = append(cases, followCases()...)
	for _, other := range []benchCase{
		{name: "wide", title: "200 columns", workload: workload{shape: wide(), share: 10}},
		{name: "narrow", title: "two columns", workload: workload{shape: narrow}},
		{name: "text", title: "16 kB of text a row", workload: workload{shape: largeText, share: 100}},
		{name: "json", title: "uuid and jsonb", workload: workload{shape: documents, share: 2}},
		{name: "keyless", title: "no primary key", workload: workload{shape: orders, keyless: true}},
	} {
		cases = append(cases,
			benchCase{name: "load-" + other.name, title: "First load, " + other.title, workload: other.workload},
			benchCase{name: "replace-" + other.name, title: "Replace, 1% changed, " + other.title, workload: other.workload, action: refresh, change: changeScattered})
	}
	for i := range cases {
		if cases[i].strategy == "" {
			cases[i].strategy = "replace"
		}
	}
	return cases
}

// selectCases takes comma-separated patterns, each of which must match.
func selectCases(patterns string) ([]benchCase, error) {
	cases, wanted := allCases(), map[string]bool{}
	for pattern := range strings.SplitSeq(patterns, ",") {
		found := false
		for _, c := range cases {
			if ok, _ := path.Match(strings.TrimSpace(pattern), c.name); ok {
				found, wanted[c.name] = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("no case matches %q; --list shows them", pattern)
		}
	}
	return slices.DeleteFunc(cases, func(c benchCase) bool { return !wanted[c.name] }), nil
}

// copiesAll says that the case's work is to make a table equal to its source, which any copier can do.
func (c benchCase) copiesAll() bool {
	return c.strategy == "replace" && c.action <= refresh && !c.logged
}

func (w workload) tenants() bool { return w.parts > 0 && w.engine == postgres }

// primaryKey is that of the warehouse's table.
func (w workload) primaryKey() []string {
	switch {
	case w.keyless:
		return nil
	case w.tenants():
		return []string{"part", "id"}
	}
	return []string{"id"}
}

// tables are named alike in the source and the warehouse.
func (w workload) tables() []string {
	if w.parts == 0 || w.tenants() {
		return []string{"items"}
	}
	names := make([]string, w.parts)
	for i := range names {
		names[i] = partName(i)
	}
	return names
}

func partName(i int) string { return fmt.Sprint("p", i) }
