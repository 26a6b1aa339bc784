package faults

import (
	"flag"
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/internal/testwarehouse"
)

var largeRows = flag.Int("large-rows", 2, "how many rows of 50 MB to load")

func TestLargeRowsNeedLittleMemory(t *testing.T) {
	testserver.SkipIfShort(t)
	if testserver.RaceEnabled() {
		t.Skip("the race detector multiplies the memory that a process uses")
	}
	t.Parallel()
	for _, engine := range []testserver.Engine{testserver.EnginePostgres, testserver.EngineMariaDB} {
		t.Run(string(engine), func(t *testing.T) { loadLargeRows(t, testserver.Shared(t, engine).Database(t)) })
	}
}

func loadLargeRows(t *testing.T, source *testserver.Database) {
	const rowSize, mostCopies = 50_000_000, 10
	s := newSite(t, testwarehouse.New(t))
	source.Exec(fmt.Sprintf(`create table seeds (id int, version int);
		create view documents as select id, version, repeat(md5(concat(id, version)), %d) as body from seeds`, rowSize/32))
	for id := range *largeRows {
		source.Exec(fmt.Sprintf(`insert into seeds values (%d, %[1]d)`, id))
	}
	s.write("conf.d/all.toml", fmt.Sprintf(`
		[source.shop]
		url = %q
		[defaults]
		source      = "shop"
		table       = "documents"
		primary_key = "id"
		key         = "version"
		[dataset.replace]
		strategy = "replace"
		[dataset.upsert]
		strategy = "upsert"`, source.URL))
	for _, step := range []string{"first load", "every row changed"} {
		want := source.Rows(`select id, md5(body) from documents order by id`)
		for _, dataset := range []string{"replace", "upsert"} {
			refresh := s.start("refresh", dataset)
			refresh.exits(0)
			peak := int64(refresh.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) << 10 //nolint:unconvert // It has 32 bits on some machines.
			t.Logf("%s, %s: %d MB", dataset, step, peak/1e6)
			if peak > mostCopies*rowSize {
				t.Errorf("that is more than %d times a row", mostCopies)
			}
			if got := s.warehouse.Rows(`select id, md5(body) from shop.` + dataset + ` order by id`); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		source.Exec(`update seeds set version = version + 1000`)
	}
}
