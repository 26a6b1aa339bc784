package follow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rowmill/rowmill/refresh"
)

// The keys of such a table have the same columns as its rows, and both are staged.
func TestGatheredRowsOfATableThatIsAllKeyOutlastADelete(t *testing.T) {
	t.Parallel()
	m := newMillOf(t, `dataset.links = { source = "s", table = "links", strategy = "upsert", follow = true }`, 5000)
	m.source.Exec(`create table links (item int, size numeric, primary key (item, size))`)
	m.refreshAll()
	m.source.Exec(`insert into links select n, 1 from generate_series(1, 100) n; delete from links where item = 99`)
	m.refreshAll()
	m.want(`select count(*) from s.links`, []string{"100"})
}

func TestAHistoryCountsWhatATransactionWithATruncateLeaves(t *testing.T) {
	t.Parallel()
	m := newMillOf(t, `dataset.items = { source = "s", table = "items", strategy = "history", follow = true }`, 0)
	m.source.Exec(`create table items (id int primary key, name int); insert into items select n, 0 from generate_series(1, 6) n`)
	m.refreshAll()
	m.source.Exec(`update items set name = 1 where id < 6; insert into items values (7, 0), (8, 0);
		truncate items; insert into items values (1, 0), (2, 2), (3, 2), (7, 0)`)
	m.refreshAll()
	m.want(`select rows_inserted, rows_updated, rows_deleted from rowmill.batches where kind = 'follow'`, []string{"1|2|3"})
}

func TestAnEndedVersionHasNoUntrackedValueFromTheTransactionThatEndedIt(t *testing.T) {
	t.Parallel()
	m := newMillOf(t, `dataset.items = { source = "s", table = "items", strategy = "history", follow = true, columns.note.track = false }`, 1)
	m.source.Exec(`create table items (id int primary key, name int, note int); insert into items select n, 0, 0 from generate_series(1, 4) n`)
	m.refreshAll()
	m.source.Exec(`update items set note = 1; update items set note = 2; update items set name = 1 where id = 1; delete from items where id = 2`)
	m.source.Exec(`update items set note = 3; truncate items; insert into items values (4, 0, 4)`)
	m.refreshAll()
	m.want(`select id, name, note from s.items order by id, _rowmill_valid_from`, []string{"1|0|0", "1|1|2", "2|0|0", "3|0|2", "4|0|4"})
}

func TestAComparisonExchangesUniqueValuesOrSaysWhatWouldLetIt(t *testing.T) {
	t.Parallel()
	m := newMillOf(t, `dataset.seats = { source = "s", table = "seats", strategy = "upsert", deletes = { mode = "mark" }, follow = true }`, 0)
	m.source.Exec(`create table seats (id int primary key, place int, label varchar(12), token uuid, day date);
		insert into seats select n, n, n, md5(n::text)::uuid, date '2020-01-01' + n from generate_series(1, 3) n`)
	m.refreshAll()
	m.warehouse.Exec(`alter table s.seats add unique (place), add unique (label), add unique (token), add unique (day), alter label set not null, alter token set not null;
		create table tickets (place int constraint to_place references s.seats (place)); insert into tickets values (1)`)
	m.source.Exec(`alter table seats add note text; delete from seats where id = 3;
		update seats set (place, label, token, day) = (select place, label, token, day from seats other where other.id = 3 - seats.id)`)

	if err := m.run(m.members[0], refresh.KindRefresh); !strings.Contains(fmt.Sprint(err), "it must be deferrable, or have on update cascade") {
		t.Fatalf("got %v", err)
	}
	m.warehouse.Exec(`alter table tickets alter constraint to_place deferrable`)
	m.refreshAll()
	const rows = `select id, place, label, token, day from %s order by id`
	m.want(fmt.Sprintf(rows, "s.seats where _rowmill_deleted_at is null"), m.source.Rows(fmt.Sprintf(rows, "seats")))
	m.want(`select id, place from s.seats where _rowmill_deleted_at is not null`, []string{"3|3"})

	// A row that stays is never made to give up its value.
	m.source.Exec(`alter table seats drop note; update seats set place = 3 where id = 1; update seats set place = 1 where id = 2`)
	if err := m.run(m.members[0], refresh.KindRefresh); !strings.Contains(fmt.Sprint(err), "must hold at the source too") {
		t.Fatalf("got %v", err)
	}
}
