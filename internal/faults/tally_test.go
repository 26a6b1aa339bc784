package faults

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/internal/testwarehouse"
)

var sourceEngine = flag.String("follow-engine", string(testserver.EnginePostgres), `the Postgres whose log is followed, outside the seeded test: "postgres" or "pg18"`)

func followedPostgres(t *testing.T) *testserver.Database {
	return testserver.Logical(t, testserver.Engine(*sourceEngine))
}

// laterComparisons lists each time that a followed table was read whole again.
const laterComparisons = `select dataset, reason from rowmill.batches b where kind <> 'follow' and status = 'succeeded'
	and exists (select from rowmill.batches where dataset = b.dataset and id < b.id and status = 'succeeded') order by dataset, id`

// logSessions are the warehouse's sessions a that hold the lock on the log of a source g.
const logSessions = `rowmill.log g
	join pg_locks l on l.locktype = 'advisory' and l.granted and l.classid::bigint << 32 | l.objid::bigint = rowmill.log_lock_key(g.source)
		and l.database = (select oid from pg_database where datname = current_database())
	join pg_stat_get_activity(null) a using (pid)`

// awaitFollower returns the index of the daemon that reads the site's only log, once its session meets a condition.
func (s *site) awaitFollower(daemons []*process, condition string) (at int) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		for _, name := range s.warehouse.Rows(`select a.application_name from ` + logSessions + ` where ` + condition) {
			if at = slices.IndexFunc(daemons, func(p *process) bool { return p.isNamed(name) }); at >= 0 {
				return at
			}
		}
	}
	s.t.Fatalf("no daemon follows the log where %s:\n%s", condition, s.logs())
	return -1
}

// A tally is a source in which a change that is lost or doubled shows for good. Each transaction raises a counter by one,
// which makes a version, and adds a row to a table that has no primary key.
const (
	tallySchema = `create table counters (id int primary key, n int not null); insert into counters select generate_series(0, 3), 0;
		create table marks (counter int not null, note text); alter table marks replica identity full`
	tallyChange = `update counters set n = n + 1 where id = %d; insert into marks values (%[1]d)`
)

// tallyDatasets follows a tally into a schema.
func tallyDatasets(schema string) string {
	return fmt.Sprintf(`
		dataset.%[1]s_counters = { source = "shop", table = "counters", into = "%[1]s.counters", strategy = "history", follow = true }
		dataset.%[1]s_marks    = { source = "shop", table = "marks", into = "%[1]s.marks", strategy = "replace", follow = true }`, schema)
}

// tally is a site that follows one into the schema "shop".
type tally struct {
	*site
	source *testserver.Database
}

// newTally loads the tables. The settings are the source's in the config.
func newTally(t *testing.T, source *testserver.Database, settings string) tally {
	t.Helper()
	source.Exec(tallySchema)
	s := tally{newSite(t, testwarehouse.New(t)), source}
	s.write("conf.d/source.toml", "[source.shop]\n"+settings)
	s.write("conf.d/shop.toml", tallyDatasets("shop"))
	s.start("refresh", "--all").exits(0)
	return s
}

func urlSetting(url string) string { return fmt.Sprintf("url = %q\n", url) }

func (s tally) count() { s.source.Exec(fmt.Sprintf(tallyChange, 0)) }

// keepCounting has a writer for each counter. Their transactions overlap, so that some are open at any moment.
func (s tally) keepCounting() (stop func()) {
	var stops []func()
	for id := range 4 {
		stops = append(stops, repeat(s.t, 0, func(ctx context.Context) {
			if _, err := s.source.Query(ctx, fmt.Sprintf(tallyChange+`; select pg_sleep(random() / 25)`, id)); err != nil {
				s.t.Error(err)
			}
		}))
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

// awaitPresent waits until a schema has as many marks as the source has now.
func (s tally) awaitPresent(schema string) {
	s.t.Helper()
	await(s.t, s.warehouse, fmt.Sprintf(`select 1 from %s.marks having count(*) >= %s`, schema, s.source.Rows(`select count(*) from marks`)[0]))
}

// wantEqual wants a schema's present rows to come to be those of the source, which must be at rest.
func (s tally) wantEqual(schema string) {
	s.t.Helper()
	s.start("refresh", schema+"_counters", schema+"_marks").exits(0)
	s.compare(schema+".marks", s.warehouse.Rows(`select counter, md5(note) from `+schema+`.marks`), s.source.Rows(`select counter, md5(note) from marks`))
	s.compare(schema+".counters", s.warehouse.Rows(`select id, n from `+schema+`.counters where _rowmill_valid_to is null`), s.source.Rows(`table counters`))
}

// wantEachChangeOnce is wantEqual, and also wants a version for each change since the load, and no comparison since then.
func (s tally) wantEachChangeOnce(schema string) {
	s.t.Helper()
	s.wantEqual(schema)
	s.want(`select id, n, before from (select id, n, lag(n) over (partition by id order by _rowmill_valid_from) from ` + schema + `.counters) v (id, n, before)
		where n <> before + 1`)
	s.want(laterComparisons)
}
