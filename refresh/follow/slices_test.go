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

func TestAComparisonThatCannotExchangeUniqueValuesSaysWhatWouldLetIt(t *testing.T) {
	t.Parallel()
	m := newMillOf(t, `dataset.seats = { source = "s", table = "seats", strategy = "replace", follow = true }`, 0)
	m.source.Exec(`create table seats (id int primary key, place int); insert into seats values (1, 1), (2, 2)`)
	m.refreshAll()
	m.warehouse.Exec(`alter table s.seats add constraint one_each unique (place); create table tickets (seat int references s.seats)`)
	m.source.Exec(`alter table seats alter place type int using 3 - place`)
	if err := m.run(m.members[0], refresh.KindRefresh); !strings.Contains(fmt.Sprint(err), "must be deferrable") {
		t.Fatalf("got %v", err)
	}
	m.warehouse.Exec(`alter table s.seats drop constraint one_each, add unique (place) deferrable`)
	m.refreshAll()
	m.want(`select id, place from s.seats order by id`, []string{"1|2", "2|1"})
}
