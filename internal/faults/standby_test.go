package faults

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/internal/testwarehouse"
)

func TestAStandbysRecoveryConflictIsRetried(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	primaryURL, standbyURL := testserver.Replication(t, map[string]string{"max_standby_streaming_delay": "0"})
	primary, standby := connect(t, primaryURL), connect(t, standbyURL)
	change := func(statement string) {
		_, err := primary.Exec(t.Context(), statement)
		must(t, err)
	}
	standbyHas := func(query string) {
		must(t, poll(func() error { return standby.QueryRow(t.Context(), query, pgx.QueryExecModeExec).Scan(nil) }))
	}
	change(`create table items as select id, md5(id::text) as name from generate_series(1, 20000) id`)
	standbyHas(`select 1 from items`)

	s := newSite(t, testwarehouse.New(t))
	s.write("conf.d/all.toml", fmt.Sprintf(`
		[source.shop]
		url = %q
		[dataset.items]
		source   = "shop"
		query    = "select * from items where case id when 15000 then %s::text = '' else true end"
		strategy = "add-all"`, standbyURL, passGate))
	open := closeGate(t, standbyURL)
	refresh := s.start("refresh", "items")
	standbyHas(atGate)
	// The read has sent most of its rows when the primary clears away some that it can still see.
	change(`delete from items where id % 2 = 1`)
	change(`vacuum (truncate false) items`)
	await(t, s.warehouse, `select 1 from rowmill.batches where status = 'failed' and error like '%conflict with recovery%'`)
	open()
	refresh.exits(0)
	s.want(`select count(*), count(distinct id), max(id % 2) from shop.items`, "10000|10000|0")
}
