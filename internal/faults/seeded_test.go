package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rowmill/rowmill/internal/testserver"
)

var (
	seed       = flag.Uint64("seed", 1, "decides the faults, their order and their lengths, and the changes to the sources")
	faultCount = flag.Int("faults", len(kinds), "the number of faults; the first are one of each kind")
)

const (
	// A long silence begins once in silenceEvery faults. For the next silenceSpan, the warehouse stays up.
	silenceEvery, silenceSpan = 300, 100
	backfillEvery             = 150
	// One fault in logEvery is aimed at the session that follows a log. So is one long silence in as many, beginning with the first.
	logEvery = 3
)

func TestSeededFaults(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	c := newCluster(t, *seed)
	random, began := rand.New(rand.NewPCG(*seed, 0)), time.Now()
	stopWatching := c.watchFollowed()
	var dealt []blow
	for i, k := range plan(random, *faultCount) {
		if k == fullDisk && c.disk == "" {
			continue
		}
		if i%backfillEvery == backfillEvery-1 {
			c.addBackfill()
			t.Logf("%d faults after %s", i, time.Since(began).Round(time.Second))
		}
		if i%silenceEvery == silenceEvery/2+silenceSpan {
			c.mending.Wait()
		}
		b := blow{kind: k, shop: c.shops[random.IntN(len(c.shops))], random: rand.New(rand.NewPCG(random.Uint64(), 0))}
		b.atLog = (i+i/silenceEvery)%logEvery == 0
		dealt = append(dealt, c.deal(b))
	}
	c.mending.Wait()
	took := time.Since(began)
	c.settle()
	stopWatching()
	c.report(dealt, took)
	c.audit()
}

// plan is one fault of each kind, and then as many as wanted by their weights.
func plan(random *rand.Rand, count int) []*kind {
	planned := slices.Clone(kinds)
	random.Shuffle(len(planned), func(i, j int) { planned[i], planned[j] = planned[j], planned[i] })
	var urn []*kind
	for _, k := range kinds {
		urn = append(urn, slices.Repeat([]*kind{k}, k.weight)...)
	}
	for len(planned) < count {
		k, sinceSilence := urn[random.IntN(len(urn))], len(planned)%silenceEvery-silenceEvery/2
		if sinceSilence == 0 {
			k = silences[len(planned)/silenceEvery%len(silences)]
		}
		if !k.stopsWarehouse || sinceSilence < 0 || sinceSilence >= silenceSpan {
			planned = append(planned, k)
		}
	}
	return planned[:count]
}

// victim is a refresh, or the session that follows a log, that was seen under way just before a fault. Only a refresh has a batch.
type victim struct {
	member           *member
	process          string
	backend          int
	batch, startedAt string
	struckAt         time.Time
}

// deal lets a batch commit, so that the work moves on between any two faults, and then strikes a running one.
func (c *cluster) deal(b blow) blow {
	await(c.t, c.warehouse, fmt.Sprintf(`select 1 from rowmill.last_success where finished_at > '%s' limit 1`, time.Now().Format(time.RFC3339Nano)))
	time.Sleep(b.upTo(time.Second / 5))
	condition := "true"
	if b.atSource && !b.atLog {
		condition = fmt.Sprintf(`b.target like '%s.%%'`, b.shop.name)
	}
	switch {
	case b.inCommit && b.atLog:
		// The gate would also hold up the first loads, before which the log has no rows to commit. It is the only lock that this session waits for.
		await(c.t, c.warehouse, fmt.Sprintf(`select 1 from rowmill.followed where source = '%s' and is_in_step`, b.shop.name))
		defer closeGate(c.t, c.warehouse.URL)()
		condition = `a.wait_event = 'advisory'`
	case b.inCommit:
		defer closeGate(c.t, c.warehouse.URL)()
		condition = `a.wait_event = 'advisory' and a.query = 'commit'`
	}
	must(c.t, poll(func() (err error) {
		if (b.atSource || b.atLog) && b.shop.struck.Load() {
			return fmt.Errorf("%s is still down", b.shop.name)
		}
		b.victim, err = c.aim(b, condition)
		return err
	}))
	b.struckAt = time.Now()
	b.strike(c, b)
	return b
}

// aim finds a batch whose session holds its dataset's lock, or the session that holds a log's, on a daemon that suffers no other fault.
func (c *cluster) aim(b blow, condition string) (victim, error) {
	for _, m := range c.members {
		if m.ended() == nil {
			c.t.Fatalf("a daemon exited: %s\n%s", m.ProcessState, m.printed())
		}
	}
	query := `select a.application_name, a.pid, b.id, b.started_at
		from rowmill.batch b
		join pg_locks l on l.locktype = 'advisory' and l.granted and l.classid::bigint << 32 | l.objid::bigint = rowmill.lock_key(b.dataset)
		join pg_stat_get_activity(null) a using (pid)
		where b.status = 'running' and b.kind <> 'follow' and ` + condition + ` order by b.id desc`
	if b.atLog {
		query = fmt.Sprintf(`select a.application_name, a.pid, null, now() from %s where g.source = '%s' and %s`, logSessions, b.shop.name, condition)
	}
	running, err := c.warehouse.Query(c.t.Context(), query)
	for _, row := range running {
		fields := strings.Split(row, "|")
		for _, m := range c.members {
			if !m.struck.Load() && m.isNamed(fields[0]) {
				backend, err := strconv.Atoi(fields[1])
				return victim{member: m, process: fields[0], backend: backend, batch: fields[2], startedAt: fields[3]}, err
			}
		}
	}
	return victim{}, fmt.Errorf("nothing to aim at (error: %w) in: %s", err, query)
}

// report logs the figures, and checks that the faults did meet refreshes. A batch's record can be lost with a warehouse that crashes.
func (c *cluster) report(dealt []blow, took time.Duration) {
	var values []string
	for _, b := range dealt {
		values = append(values, fmt.Sprintf(`(%d, '%s', %t, %t, %s::bigint, '%s'::timestamptz, '%s'::timestamptz)`,
			slices.Index(slices.Concat(kinds, silences), b.kind), b.name, b.atLog, b.inCommit, b.batch, b.startedAt, b.struckAt.Format(time.RFC3339Nano)))
	}
	rows := c.warehouse.Rows(`select coalesce(name, 'all'), count(*), count(*) filter (where at_log),
			count(*) filter (where inside), count(*) filter (where inside and status is distinct from 'succeeded')
		from (values ` + strings.Join(values, ", ") + `) f (place, name, at_log, held, id, started_at, struck_at) left join rowmill.batches using (id, started_at),
			lateral (select not at_log and (held or coalesce(finished_at > struck_at, true))) i (inside)
		group by rollup ((place, name)) order by place`)
	c.t.Logf("seed %d, %s\nfault|dealt|at a log|inside a refresh|that refresh failed\n%s", *seed, took.Round(time.Second), strings.Join(rows, "\n"))
	c.t.Logf("status|batches|inserted|updated|deleted\n%s", strings.Join(c.warehouse.Rows(
		`select status, count(*), sum(rows_inserted), sum(rows_updated), sum(rows_deleted) from rowmill.batches group by 1 order by 1`), "\n"))
	c.t.Logf("attempts that met the full disk: %d", strings.Count(c.logs(), "No space left on device"))
	if len(dealt) >= len(kinds)-1 && strings.HasSuffix(rows[len(rows)-1], "|0") {
		c.t.Error("no fault made a refresh fail")
	}
}
