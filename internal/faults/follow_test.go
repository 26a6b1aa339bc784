package faults

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/internal/testwarehouse"
)

var stall = flag.Duration("stall", 3*time.Second, "how long the warehouse holds up a commit of followed rows")

// gateFollowedCommits puts the gate within each COMMIT that has rows from a log.
const gateFollowedCommits = `create constraint trigger follow_gate after insert or update of rows_read on rowmill.batch initially deferred
	for each row when (new.kind = 'follow') execute function gate()`

func TestAFollowedCommitThatWasNeverAcknowledgedIsNotRepeated(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	source := followedPostgres(t)
	toSource, sourceURL := source.Proxy()
	s := newTally(t, source, urlSetting(sourceURL))
	s.warehouse.Exec(gateFunction + ";" + gateFollowedCommits)
	toWarehouse, warehouseURL := s.warehouse.Proxy()
	daemon := s.daemon("--warehouse", warehouseURL)
	nothing := func() {}
	isUnacknowledged := func() {
		s.awaitPresent("shop")
		position := s.warehouse.Rows(`select position from rowmill.logs`)[0]
		if behind := source.Rows(fmt.Sprintf(`select 1 from pg_replication_slots where database = current_database() and confirmed_flush_lsn < '%s'`, position)); len(behind) == 0 {
			t.Fatalf("the source was told of %s before the warehouse had committed it", position)
		}
	}

	for _, fault := range []struct {
		name                      string
		duringCommit, afterCommit func()
	}{
		{"a kill", nothing, func() { isUnacknowledged(); daemon.kill(); daemon = s.daemon("--warehouse", warehouseURL) }},
		{"a cut from the source", nothing, isUnacknowledged},
		// The commit may go through or be cancelled. If it is cancelled, its rows can come only once the source answers again.
		{"a cut from the warehouse, which leaves the commit's outcome unknown", toWarehouse.Cut, nothing},
	} {
		t.Log(fault.name)
		open := closeGate(t, s.warehouse.URL)
		s.count()
		await(t, s.warehouse, atGate)
		toSource.Stall()
		fault.duringCommit()
		open()
		fault.afterCommit()
		toSource.Cut()
		toSource.Resume()
		s.count()
		s.awaitPresent("shop")
	}
	s.wantEachChangeOnce("shop")
}

func TestAFollowedSourceFailsOverToAStandbyThatLacksItsLastCommits(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	primary, standby := testserver.ReplicatedDatabase(t, testserver.LogicalSettings())
	toPrimary, url := primary.Proxy()
	bothHosts := strings.Replace(url, toPrimary.Address(), toPrimary.Address()+","+standby.Address(), 1)
	s := newTally(t, primary, urlSetting(bothHosts+"&target_session_attrs=primary"))
	s.daemon()
	s.count()
	await(t, standby, `select 1 from marks`)
	standby.Exec(`select pg_promote(wait => false)`)
	await(t, standby, `select 1 where not pg_is_in_recovery()`)

	// The warehouse gets a commit that the standby never will. The standby's own then take its log past the warehouse's position.
	s.count()
	s.awaitPresent("shop")
	s.source = standby
	standby.Exec(fmt.Sprintf(tallyChange, 1) + `; select pg_switch_wal()`)
	toPrimary.Down()
	await(t, s.warehouse, `select 1 from (`+laterComparisons+`) c having count(*) = 2`)
	s.wantEqual("shop")

	s.count()
	s.awaitPresent("shop")
	s.wantEqual("shop")
	const failover = "the source is another server or database than before, as after a failover or a restore"
	s.want(laterComparisons, "shop_counters|"+failover+"; the versions that came and went in the gap are not known", "shop_marks|"+failover)
}

func TestAFollowedLogOutlastsAWarehouseThatStallsPastTheSendersTimeout(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	source := followedPostgres(t)
	source.Exec(`alter database ` + source.Name + ` set wal_sender_timeout = '1s'`)
	s := newTally(t, source, urlSetting(source.URL))
	s.warehouse.Exec(gateFunction + ";" + gateFollowedCommits)
	daemon := s.daemon()
	open := closeGate(t, s.warehouse.URL)
	s.count()
	await(t, s.warehouse, atGate)
	const senders = `select active_pid from pg_replication_slots where database = current_database() and active`
	sender := await(t, source, senders)

	// Each second adds a megabyte to what waits, so a long stall also fills the connection's buffers.
	for range int(stall.Seconds()) {
		source.Exec(`insert into marks select 0, repeat('x', 1000) from generate_series(1, 1000)`)
		now := source.Rows(`select now()`)[0]
		await(t, source, fmt.Sprintf(`select 1 from pg_stat_replication where pid = %s and reply_time > '%s'`, sender, now))
	}
	open()
	s.awaitPresent("shop")
	s.compare("the process that sends the log", source.Rows(senders), []string{sender})
	if printed := daemon.printed(); strings.Contains(printed, "could not follow") {
		t.Error(printed)
	}
	s.wantEachChangeOnce("shop")
}

func TestAFollowedTableJoinsUnderLoad(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	source := followedPostgres(t)
	s := newTally(t, source, urlSetting(source.URL))
	// These are not yet in the publication, and their writers are never all between two transactions.
	s.write("conf.d/shop.toml", `dataset.first = { source = "shop", table = "first", strategy = "replace", follow = true }`)
	source.Exec(`create table first (id int primary key)`)
	daemon := s.daemon()
	await(t, source, `select 1 from pg_publication_tables having array_agg(tablename) = '{first}'`)

	stop := s.keepCounting()
	// The second pair joins while the same tables' changes are already being read for the first.
	schemas := []string{"early", "late"}
	for _, schema := range schemas {
		s.write("conf.d/"+schema+".toml", tallyDatasets(schema))
		daemon.reload()
		s.awaitPresent(schema)
		await(t, s.warehouse, `select 1 from `+schema+`.counters group by id having count(*) > 3`)
	}
	stop()
	for _, schema := range schemas {
		s.wantEachChangeOnce(schema)
	}
}

func TestALogIsFollowedThroughSSHAndABrokenTunnel(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	source := followedPostgres(t)
	server := testserver.OpenSSH(t, "PermitOpen "+source.Address())
	toBastion, knownHosts := testserver.NewProxy(t, server.Address), filepath.Join(t.TempDir(), "known_hosts")
	must(t, os.WriteFile(knownHosts, []byte(testserver.KnownHost(toBastion.Address(), server.HostKey)), 0o600))
	s := newTally(t, source, urlSetting(source.URL)+fmt.Sprintf("ssh = { host = %q, user = %q, key_file = %q, known_hosts = %q }",
		toBastion.Address(), server.User, server.KeyFile, knownHosts))
	s.daemon()
	stop := s.keepCounting()
	await(t, s.warehouse, `select 1 from shop.marks`)

	// The stream ends with the tunnel, which shows that it runs through it.
	sender := await(t, source, `select active_pid from pg_replication_slots where database = current_database() and active`)
	toBastion.Down()
	await(t, source, `select 1 where not exists (select from pg_stat_activity where pid = `+sender+`)`)
	await(t, s.warehouse, `select 1 from rowmill.logs where error is not null`)
	toBastion.Resume()
	s.awaitPresent("shop")
	stop()
	s.wantEachChangeOnce("shop")
}

func TestAFollowedSlotThatIsCutShortDoesNotBlameAnOpenTransaction(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	// The open transaction would hold up every other test's slot on a shared server.
	source := testserver.Dedicated(t, testserver.Engine(*sourceEngine), testserver.LogicalSettings()).Database(t)
	source.Exec(tallySchema)
	s := newSite(t, testwarehouse.New(t))
	s.write("conf.d/all.toml", tallyDatasets("shop")+"\n[source.shop]\n"+urlSetting(source.URL))
	_, err := connect(t, source.URL).Exec(t.Context(), `begin; select pg_current_xact_id()`)
	must(t, err)
	daemon := s.daemon()
	// The session is ended once rowmill has had time to see whom it waits for.
	await(t, source, `select pg_terminate_backend(making.pid) from pg_stat_activity making, pg_stat_activity watching
		where making.wait_event = 'transactionid' and watching.query like '%waiting.granted%' and watching.pid <> pg_backend_pid()
		and watching.query_start > making.query_start + interval '200 ms'`)
	if failure := daemon.prints(`could not follow.*`); !strings.Contains(failure, "administrator command") {
		t.Error(failure)
	}
}
