package faults

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// followedBalance is what a reader must find in a shop's followed tables. The orders are held against their lines
// only while neither table has stepped aside, nor is still ahead of the log from its first load.
const followedBalance = `
	select case when sum(balance) = 0 then 'ok' else 'a copy that sums to ' || sum(balance) end from SOURCE.followed_copy
	union all
	select case when sum(balance) = 0 then 'ok' else 'an upsert that sums to ' || sum(balance) end from SOURCE.followed_merged
	union all
	select case when sum(balance) = 0 then 'ok' else 'versions that sum to ' || sum(balance) end from SOURCE.followed_versions where _rowmill_valid_to is null
	union all
	select case when (select sum(total) from SOURCE.followed_orders) = (select sum(amount) from SOURCE.followed_lines)
		then 'ok' else 'orders that differ from their lines' end
	from rowmill.followed f join rowmill.log l using (source)
	where dataset in ('followed_orders.SOURCE', 'followed_lines.SOURCE') and is_in_step
		and (l.checkpoint -> 'position') >= (f.snapshot -> 'end') and not exists (select from rowmill.backlog b where b.dataset = f.dataset)
	having count(*) = 2`

// watchFollowed reads each shop's followed tables until the function that it returns is called.
func (c *cluster) watchFollowed() (stop func()) {
	stops := map[string]func() int{}
	for _, s := range c.shops {
		stops[s.name] = watch(c.t, c.warehouse, time.Second/10, strings.ReplaceAll(followedBalance, "SOURCE", s.name))
	}
	return func() {
		for name, stop := range stops {
			c.t.Logf("reads of the followed tables of %s: %d", name, stop())
		}
	}
}

// settleFollowed waits until the followed tables have all that the sources committed, and their batches are complete.
func (c *cluster) settleFollowed() {
	asked := c.warehouse.Rows(`select now()`)[0]
	c.warehouse.Exec(`select rowmill.refresh(dataset) from rowmill.followed`)
	await(c.t, c.warehouse, fmt.Sprintf(`select 1 from rowmill.log having min(complete_to) > '%s' and count(complete_to) = %d
		and not exists (select from rowmill.backlog) and not exists (select from rowmill.followed where not is_in_step)
		and not exists (select from rowmill.jobs where dataset like 'followed%%' and finished_at is null)`, asked, len(c.shops)))
}

// afterCrash selects the batches that compared a table because MariaDB had crashed. Nothing tells rowmill whether its log survived whole.
const afterCrash = `(dataset like '%.maria' and coalesce(reason, '') like 'the server crashed%')`

func (c *cluster) auditFollowed() {
	// No other fault here can lose any of a log, so none is a cause to read a table again.
	c.none("followed tables that were compared after their first load", `select dataset, array_agg(reason order by id) from rowmill.batches
		where dataset like 'followed%' and kind <> 'follow' and status = 'succeeded' and not `+afterCrash+` group by 1 having count(*) > 1`)
	for _, s := range c.shops {
		steps := fmt.Sprintf(`(
				select id, revision, _rowmill_valid_from, lag(revision) over byTime, lag(_rowmill_valid_to) over byTime
				from %s.followed_versions where id <= %d window byTime as (partition by id order by _rowmill_valid_from)
			) v (id, revision, since, last_revision, last_until)`, s.name, lastingAccounts)
		c.none(s.name+": versions that do not go on from the one before", `select * from `+steps+`
			where last_revision is not null and (revision <= last_revision or since is distinct from last_until)`)
		// A comparison dates all of its versions alike, and does not know the versions that came and went before it.
		c.none(s.name+": times at which versions were skipped, beyond one for each crash", `select array_agg(distinct since) from `+steps+`
			where revision > last_revision + 1 having count(distinct since) > (
				select count(*) from rowmill.batches where dataset = 'followed_versions.`+s.name+`' and status = 'succeeded' and `+afterCrash+`)`)
	}
	c.t.Logf("source|changes taken from its log\n%s", strings.Join(c.warehouse.Rows(
		`select split_part(target, '.', 1), sum(rows_read) from rowmill.batches where kind = 'follow' group by 1 order by 1`), "\n"))
}

// stopFollowing takes the followed datasets out of the config, after which nothing of theirs may be left at a source.
func (c *cluster) stopFollowing() {
	must(c.t, os.Remove(c.path("conf.d/followed.toml")))
	for _, m := range c.members {
		m.reload()
	}
	await(c.t, c.warehouse, `select 1 where not exists (select from rowmill.logs)`)
	await(c.t, c.shops[0].Database, `select 1 where not exists (select from pg_replication_slots)`)
	// A log's session keeps its temporary tables until it ends. After a crash of the warehouse, they stay until autovacuum drops them.
	must(c.t, poll(func() error {
		if left := c.warehouse.Rows(`select oid::regclass from pg_class where relpersistence = 't' and relkind = 'r'`); len(left) > 0 {
			return fmt.Errorf("temporary tables are left: %q", left)
		}
		return nil
	}))
}
