package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// settle stops the sources changing, and lets the daemons' own schedules bring each dataset up to date and then come to rest.
func (c *cluster) settle() {
	c.stopTrading()
	c.write("settle_lag", "0s")
	for _, m := range c.members {
		m.reload()
	}
	await(c.t, c.warehouse, fmt.Sprintf(`select 1 from rowmill.daemons having count(*) = 3
		and sum(outdated_datasets) = 0 and min(datasets) = max(datasets) and exists (select from rowmill.datasets where name = 'backfill_%d')`, len(c.backfills)-1))
	still := time.Now().Format(time.RFC3339Nano)
	await(c.t, c.warehouse, fmt.Sprintf(`select 1 where not exists (
		select m.name, t.kind from rowmill.timer t join rowmill.datasets m on t.name in (m.name, m."group") and t.kind <> 'reconcile'
		except select b.dataset, b.kind from rowmill.batches b left join rowmill.jobs j on j.id = b.job_id
		where status = 'succeeded' and b.started_at > '%s' and j.next_job_id is null
		  and case when b.dataset like 'windows.%%' then cursor_to::timestamptz > '%[1]s' else true end)`, still))
	c.settleFollowed()
	c.warehouse.Exec(`select rowmill.pause(name) from rowmill.datasets`)
	await(c.t, c.warehouse, `select 1 where not exists (select from rowmill.jobs where state = 'running' or kind = 'deliver' and finished_at is null)
		and not exists (select from rowmill.batches where status = 'running')`)
}

func (c *cluster) audit() {
	c.auditTables()
	c.auditBatches()
	c.auditGroups()
	c.auditFollowed()
	c.stopFollowing()
	c.auditLeftovers()
	for _, m := range c.members {
		must(c.t, m.Process.Signal(syscall.SIGTERM))
	}
	for _, m := range c.members {
		m.exits(0)
	}
	for _, line := range regexp.MustCompile(`.*panic.*`).FindAllString(c.logs(), 10) {
		c.t.Error(line)
	}
}

const (
	allAccounts = "select id, balance from accounts"
	allEvents   = "select id, amount, note from events"
)

// models gives, for a query on the warehouse, the query on the source that must return the same. SOURCE is the source's name.
var models = map[string]string{
	"select id, balance from SOURCE.copy":                               allAccounts,
	"select id, balance from SOURCE.duplicates":                         "select id % 5, balance from accounts",
	"select id, balance from SOURCE.merged":                             allAccounts,
	"select id, balance from together.accounts where tenant = 'SOURCE'": allAccounts,
	"select id, amount, note from SOURCE.added":                         allEvents,
	"select id, doubled from SOURCE.transformed":                        "select id, amount * 2 from events where amount % 3 <> 0",
	"select id, amount, note from archive where origin like '%SOURCE%'": allEvents,
	"select id, amount, note from SOURCE.windows":                       allEvents,
	"select id, total from SOURCE.orders":                               "select id, total from orders",
	"select id, order_id, amount from SOURCE.order_lines":               "select id, order_id, amount from order_lines",

	"select id, balance from SOURCE.followed_copy":                                     allAccounts,
	"select id, balance from SOURCE.followed_merged":                                   allAccounts,
	"select id, balance from SOURCE.followed_versions where _rowmill_valid_to is null": allAccounts,
	"select id, total from SOURCE.followed_orders":                                     "select id, total from orders",
	"select id, order_id, amount from SOURCE.followed_lines":                           "select id, order_id, amount from order_lines",
	"select page, likes from SOURCE.followed_visits":                                   "select page, likes from visits",
}

func (c *cluster) auditTables() {
	for _, s := range c.shops {
		for query, model := range models {
			query = strings.ReplaceAll(query, "SOURCE", s.name)
			c.compare(query, c.warehouse.Rows(query), s.Rows(model))
		}
		c.compare("the deliveries from "+s.name, c.endpoint.received("newest."+s.name), s.Rows(allEvents))
		c.compare("the snapshots of "+s.name,
			c.warehouse.Rows(fmt.Sprintf(`select _rowmill_batch, count(distinct id), count(*), sum(balance) from %s.snapshots group by 1`, s.name)),
			c.warehouse.Rows(fmt.Sprintf(`select id, %d, %[1]d, 0 from rowmill.batches where dataset = 'snapshots.%s' and status = 'succeeded'`, lastingAccounts, s.name)))
	}
	for number, s := range c.backfills {
		query := fmt.Sprintf("select id, amount, note from %s.backfill_%d", s.name, number)
		c.compare(query, c.warehouse.Rows(query), s.Rows(allEvents))
	}
	c.compare("pg.wide", c.warehouse.Rows(`select id, latest from pg.wide where note = repeat(md5(id::text), 40)`),
		c.shops[0].Rows(`select generate_series(1, 1200), max(id) from events`))
}

// compare counts each row, in any order.
func (s *site) compare(what string, got, want []string) {
	s.t.Helper()
	surplus := map[string]int{}
	for _, row := range got {
		surplus[row]++
	}
	for _, row := range want {
		surplus[row]--
	}
	var wrong []string
	for row, count := range surplus {
		if count != 0 {
			wrong = append(wrong, fmt.Sprintf("%s (%+d)", row, count))
		}
	}
	if slices.Sort(wrong); len(wrong) > 0 || len(want) == 0 {
		s.t.Errorf("%s: %d rows for %d, and %d are wrong:\n%s", what, len(got), len(want), len(wrong), strings.Join(wrong[:min(len(wrong), 10)], "\n"))
	}
}

// none fails the test if a query on the warehouse finds anything.
func (c *cluster) none(what, query string) {
	c.t.Helper()
	if rows := c.warehouse.Rows(query + " limit 20"); len(rows) > 0 {
		c.t.Errorf("%s:\n%s", what, strings.Join(rows, "\n"))
	}
}

func (c *cluster) auditBatches() {
	for _, table := range c.warehouse.Rows(`select distinct target from rowmill.datasets where strategy <> 'history'`) {
		batches := fmt.Sprintf(`(select * from rowmill.batches where target = '%s' and status = 'succeeded') b`, table)
		c.none(table+": the rows are not those inserted less those deleted", fmt.Sprintf(
			`select sum(rows_inserted - rows_deleted), (select count(*) from %s) from %s having sum(rows_inserted - rows_deleted) <> (select count(*) from %[1]s)`, table, batches))
		c.none(table+": batches whose rows are not those that they recorded", fmt.Sprintf(
			`select id, owned, rows_inserted, rows_updated from (select _rowmill_batch id, count(*) owned from %s group by 1) t full join %s using (id)
			where b.id is null or owned > rows_inserted + rows_updated or strategy in ('add-all', 'add-new-by-key') and coalesce(owned, 0) <> rows_inserted`, table, batches))
	}
	c.none("batches that are neither done nor failed, or failed with changes", `select id, dataset, status, error from rowmill.batches
		where status not in ('succeeded', 'failed', 'cancelled') or status <> 'succeeded' and rows_inserted + rows_updated + rows_deleted > 0`)
	// A delete check that finds rows missing commits, and then loads them in a second batch. If that fails, or the attempt ends before it is recorded, the next attempt checks again.
	c.none("jobs that committed twice", `select job_id, kind, array_agg(id) from rowmill.batches b where kind <> 'follow' group by job_id, dataset, kind
		having count(*) filter (where status = 'succeeded') > case kind when 'deletes'
			then greatest(2 + count(*) filter (where status <> 'succeeded'), 1 + (select max(attempt) from rowmill.jobs where id = b.job_id)) else 1 end`)
	c.none("jobs that do not match their batches", `select j.id, j.dataset, j.state, b.id from rowmill.jobs j
		left join rowmill.batches b on b.job_id = j.id and b.status = 'succeeded' where j.kind <> 'deliver' and j.dataset not like 'followed%'
		and (j.state = 'completed') = (b.id is null)`)
	c.none("batches that did not go on from the cursor of the one before", `select * from (
		select id, dataset, cursor_from, lag(cursor_to) over (partition by dataset order by id) before from rowmill.batches
		where status = 'succeeded' and dataset not like 'followed%'
		) b where cursor_from is distinct from before`)
	c.none("jobs that were given up, though every fault was a retryable one", `select last_error, count(*), min(dataset) from rowmill.jobs
		where state in ('discarded', 'cancelled') and last_error is distinct from 'the process that worked the job died or lost its connection' group by 1`)
}

func (c *cluster) auditGroups() {
	const commits = `from rowmill.batches b join rowmill.datasets d on d.name = b.dataset where d."group" is not null and status = 'succeeded' group by job_id`
	c.none("commits that only some of a group's datasets have", `select job_id, array_agg(dataset) `+commits+` having count(*) <> 2`)
	for _, s := range c.shops {
		group := "sales_" + s.name
		changes := c.warehouse.Rows(fmt.Sprintf(`select min(id) %s
			having min(d."group") = '%s' and sum(rows_inserted + rows_updated + rows_deleted) > 0 order by 1`, commits, group))
		if announced := c.endpoint.received(group); len(changes) == 0 || !slices.Equal(announced, changes) {
			c.t.Errorf("%s announced the batches %s, not %s", group, announced, changes)
		}
	}
}

func (c *cluster) auditLeftovers() {
	c.none("staging tables", `select oid::regclass from pg_class where relpersistence <> 'p' and relkind = 'r' and relname <> 'river_leader'
		or relkind in ('r', 'v') and relnamespace::regnamespace::text in ('pg', 'maria', 'together', 'public')
		and oid not in (select target::regclass from rowmill.datasets union select 'archive'::regclass)`)
	files, err := filepath.Glob(c.path("tmp/*"))
	must(c.t, err)
	for _, file := range files {
		c.t.Errorf("a temporary file is left: %s", file)
	}
	// The last refreshes tidy up just after they commit.
	must(c.t, poll(func() error {
		for _, m := range c.members {
			open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", m.Process.Pid))
			for _, descriptor := range open {
				if file, _ := os.Readlink(descriptor); strings.HasPrefix(file, c.path("tmp")) {
					return fmt.Errorf("a daemon at rest has a temporary file open: %s", file)
				}
			}
		}
		return nil
	}))
	await(c.t, c.shops[0].Database, `select 1 where not exists (select from pg_stat_activity where usename = 'reader' and state <> 'idle')`)
	await(c.t, c.warehouse, `select 1 where not exists (select from pg_locks where locktype = 'advisory')`)
}
