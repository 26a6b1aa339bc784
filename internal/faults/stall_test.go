package faults

import (
	"fmt"
	"testing"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/internal/testwarehouse"
)

// TestAStalledWarehouseNeverShortensAResult holds up a COPY until MariaDB has waited longer than net_write_timeout to send more.
func TestAStalledWarehouseNeverShortensAResult(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	const rows = 60_000
	for name, c := range map[string]struct {
		// timeout is what the query itself makes of the session's net_write_timeout.
		timeout, stalled, batches string
	}{
		"the driver raises the timeout": {"@@net_write_timeout", "count(*) = 1 and min(time) >= 3", "succeeded,succeeded"},
		"the server hangs up even so":   {"1", "count(*) = 0", "succeeded,failed,succeeded"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, source := newSite(t, testwarehouse.New(t)), testserver.MariaDB(t)
			source.Exec(`set global net_write_timeout = 1; create table size (n int); insert into size values (0)`)
			source.Exec(`create function shorten() returns int deterministic no sql begin set session net_write_timeout = ` + c.timeout + `; return 1; end`)
			s.write("conf.d/all.toml", fmt.Sprintf(`
				[source.shop]
				url = %q
				[dataset.notes]
				source   = "shop"
				query    = "select seq, repeat('x', 1000) as note from seq_1_to_%d where seq <= (select n from size) and shorten() = 1"
				strategy = "add-all"`, source.URL, rows))
			s.start("refresh", "notes").exits(0)
			source.Exec(fmt.Sprint(`update size set n = `, rows))
			s.warehouse.Exec(gateFunction + `; create trigger gate before insert on shop.notes execute function gate()`)

			open := closeGate(t, s.warehouse.URL)
			refresh := s.start("refresh", "notes")
			await(t, s.warehouse, atGate)
			await(t, source, `select 1 from information_schema.processlist
				where db = database() and id <> connection_id() and info is not null having `+c.stalled)
			open()
			refresh.exits(0)
			s.want(`select string_agg(status, ',' order by id) from rowmill.batches`, c.batches)
			s.want(`select count(*), count(distinct seq) from shop.notes where length(note) = 1000`, fmt.Sprintf("%d|%[1]d", rows))
		})
	}
}
