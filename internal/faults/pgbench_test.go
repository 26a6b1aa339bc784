package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/internal/testwarehouse"
)

var (
	kills       = flag.Int("kills", 4, "how many daemons are killed under pgbench")
	pgbenchRate = flag.Int("pgbench-rate", 200, "the transactions a second that pgbench aims for")
)

// Each of pgbench's transactions adds one amount to an account, a teller and a branch, and notes it in pgbench_history, which has no primary key.
const (
	pgbenchDatasets = `
		[dataset.bank]
		source   = "shop"
		tables   = ["public.pgbench_*"]
		strategy = "replace"
		follow   = true
		[dataset.branch_versions]
		source   = "shop"
		table    = "pgbench_branches"
		strategy = "history"
		follow   = true`
	pgbenchSums = `select case when accounts = all (array[tellers, branches, noted, versions]) then 'ok' else sums::text end from (select
		(select sum(abalance) from shop.pgbench_accounts) accounts,
		(select sum(tbalance) from shop.pgbench_tellers) tellers,
		(select sum(bbalance) from shop.pgbench_branches) branches,
		(select coalesce(sum(delta), 0) from shop.pgbench_history) noted,
		(select sum(bbalance) from shop.branch_versions where _rowmill_valid_to is null) versions) sums`
)

func TestUnderPgbenchTheFollowedSumsAgreeAtEveryRead(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	source, pgbench := followedPostgres(t), testserver.Program(t, string(testserver.EnginePostgres18), "pgbench")
	if printed, err := exec.Command(pgbench, "--initialize", "--quiet", source.URL).CombinedOutput(); err != nil {
		t.Fatalf("pgbench: %v\n%s", err, printed)
	}
	source.Exec(`alter table pgbench_history replica identity full`)
	s := newSite(t, testwarehouse.New(t))
	s.write("conf.d/all.toml", fmt.Sprintf("source.shop.url = %q\n%s", source.URL, pgbenchDatasets))
	s.start("refresh", "--all").exits(0)
	daemons := []*process{s.daemon(), s.daemon()}

	load := exec.Command(pgbench, "--no-vacuum", "--client=4", "--time=86400", "--rate="+strconv.Itoa(*pgbenchRate), source.URL)
	loadEnded := testserver.Process(t, load)
	stopWatching := watch(t, s.warehouse, 20*time.Millisecond, pgbenchSums)
	random, began := rand.New(rand.NewPCG(*seed, 0)), time.Now()
	awaitMore := func() {
		await(t, s.warehouse, `select 1 from shop.pgbench_history having count(*) > `+s.warehouse.Rows(`select count(*) from shop.pgbench_history`)[0])
	}
	for kill := range *kills {
		awaitMore()
		time.Sleep(time.Duration(random.Int64N(int64(time.Second / 2))))
		// The session is idle for most of the time, so every other kill waits for it to be writing.
		at := s.awaitFollower(daemons, []string{"true", "a.backend_xid is not null"}[kill%2])
		daemons[at].kill()
		daemons[at] = s.daemon()
	}
	awaitMore()
	must(t, load.Process.Kill())
	<-loadEnded
	await(t, source, `select 1 where not exists (select from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid() and query ~ '^(BEGIN|UPDATE|SELECT|INSERT|END)')`)
	await(t, s.warehouse, `select 1 from shop.pgbench_history having count(*) >= `+source.Rows(`select count(*) from pgbench_history`)[0])
	t.Logf("%s: %d kills, %d reads, %s transactions", time.Since(began).Round(time.Second), *kills, stopWatching(), source.Rows(`select count(*) from pgbench_history`)[0])

	for _, query := range []string{
		"select aid, abalance from %spgbench_accounts where abalance <> 0", "select count(*) from %spgbench_accounts",
		"select tid, tbalance from %spgbench_tellers", "select bid, bbalance from %spgbench_branches", "select tid, bid, aid, delta, mtime from %spgbench_history",
	} {
		s.compare(query, s.warehouse.Rows(fmt.Sprintf(query, "shop.")), source.Rows(fmt.Sprintf(query, "")))
	}
	// A transaction whose amount is 0 leaves the branch as it was.
	s.compare("the steps from one version of the branch to the next",
		s.warehouse.Rows(`select bbalance - lag(bbalance) over byTime from shop.branch_versions window byTime as (order by _rowmill_valid_from) order by _rowmill_valid_from offset 1`),
		source.Rows(`select delta from pgbench_history where delta <> 0`))
	s.want(laterComparisons)
}
