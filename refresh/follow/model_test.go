package follow_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/postgres"
	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/internal/testwarehouse"
	"github.com/rowmill/rowmill/refresh"
	"github.com/rowmill/rowmill/refresh/follow"
	"github.com/rowmill/rowmill/refresh/spec"
)

var (
	seeds        = flag.Int("seeds", 2, "how many histories to draw")
	transactions = flag.Int("transactions", 300, "how many transactions each has")
)

func TestMain(m *testing.M) { testserver.Main(m) }

// item is a row of the source. Its body is long enough to be stored apart, and is drawn from its number.
type item struct{ name, body, note int }

// model is what the manual promises of a table of items.
type model struct {
	rows map[int]item
	// last has each row as it last was, and versions each of its versions, in the form that the warehouse is asked for.
	last     map[int]item
	versions map[int][]version
}

type version struct {
	item
	// ending is "next" if another version begins as it ends, "gone" if none does, and "current" if it has not ended.
	ending string
}

// commit notes that a transaction has left these rows.
func (m *model) commit(rows map[int]item) {
	for id := range m.rows {
		if _, stays := rows[id]; !stays {
			m.versions[id][len(m.versions[id])-1].ending = "gone"
		}
	}
	for id, now := range rows {
		was, existed := m.rows[id]
		all := m.versions[id]
		switch {
		case existed && was.name == now.name && was.body == now.body:
			all[len(all)-1].note = now.note
			continue
		case existed:
			all[len(all)-1].ending = "next"
		}
		m.versions[id] = append(all, version{now, "current"})
	}
	m.rows = rows
}

func bodySQL(n int) string {
	return fmt.Sprintf(`(select '%d:' || string_agg(md5(n::text), '') from generate_series(1, 100) n)`, n)
}

// draw returns the statements of a transaction, and takes it in the model.
func (m *model) draw(random *rand.Rand) string {
	rows := maps.Clone(m.rows)
	var statements []string
	run := func(format string, args ...any) { statements = append(statements, fmt.Sprintf(format, args...)) }
	for range 1 + random.IntN(4) {
		id, other := random.IntN(12), random.IntN(12)
		row, exists := rows[id]
		_, isTaken := rows[other]
		switch choice := random.IntN(7); {
		case !exists:
			row = item{random.IntN(3), random.IntN(3), 0}
			run(`insert into items values (%d, %d, %s, 0)`, id, row.name, bodySQL(row.body))
		case choice == 0:
			run(`delete from items where id = %d`, id)
			delete(rows, id)
			continue
		case choice == 1 && !isTaken:
			run(`update items set id = %d where id = %d`, other, id)
			delete(rows, id)
			id = other
		case choice == 2:
			row.body = random.IntN(3)
			run(`update items set body = %s where id = %d`, bodySQL(row.body), id)
		case choice == 3:
			row.note = random.IntN(1000)
			run(`update items set note = %d where id = %d`, row.note, id)
		case choice == 5 && random.IntN(10) == 0:
			run(`create temp table saved as table items; truncate items; insert into items table saved; drop table saved`)
		case choice == 4:
			run(`savepoint a; delete from items; rollback to a`)
		default:
			row.name = random.IntN(3)
			run(`update items set name = %d where id = %d`, row.name, id)
		}
		rows[id], m.last[id] = row, row
	}
	run(`delete from tallies where n = %d; insert into tallies select name from items where id < 3`, random.IntN(3))
	m.commit(rows)
	return "begin; " + strings.Join(statements, "; ") + "; commit"
}

func lines(rows map[int]item) (all []string) {
	for _, id := range slices.Sorted(maps.Keys(rows)) {
		all = append(all, fmt.Sprintf("%d|%d|%d|%d", id, rows[id].name, rows[id].body, rows[id].note))
	}
	return all
}

// history has each version.
func (m *model) history() (all []string) {
	for _, id := range slices.Sorted(maps.Keys(m.versions)) {
		for _, v := range m.versions[id] {
			all = append(all, fmt.Sprintf("%d|%d|%d|%d|%s", id, v.name, v.body, v.note, v.ending))
		}
	}
	return all
}

const datasets = `
[defaults]
source = "s"
table  = "items"
follow = true
[dataset.copy]
strategy = "replace"
[dataset.kept]
strategy = "upsert"
[dataset.marked]
strategy = "upsert"
deletes  = { mode = "mark" }
columns.id.type = "text"
[dataset.versions]
strategy = "history"
columns.note.track = false
[dataset.tallies]
table    = "tallies"
strategy = "replace"
`

// mill is a source, a warehouse, and an engine that follows the one into the other.
type mill struct {
	t                 *testing.T
	source, warehouse *testserver.Database
	engine            *refresh.Engine
	follower          *follow.Follower
	members           []refresh.Member
}

func newMill(t *testing.T, sliceBytes int) *mill { return newMillOf(t, datasets, sliceBytes) }

func newMillOf(t *testing.T, datasets string, sliceBytes int) *mill {
	return newMillOn(t, testserver.Logical(t, testserver.EnginePostgres), datasets, sliceBytes)
}

func newMillOn(t *testing.T, database *testserver.Database, datasets string, sliceBytes int) *mill {
	m := &mill{t: t, source: database, warehouse: testwarehouse.New(t)}
	pool, err := pgxpool.New(t.Context(), m.warehouse.URL+"&pool_max_conns=12")
	m.must(err)
	t.Cleanup(pool.Close)
	dir := t.TempDir()
	m.must(os.WriteFile(filepath.Join(dir, "test.toml"), fmt.Appendf(nil, "source.s.url = %q\n%s", m.source.URL, datasets), 0o600))
	conf, err := config.Load(dir, config.Options{Drivers: []drivers.Driver{postgres.Driver}})
	m.must(err)
	source, err := postgres.Driver.Open(conf.Sources["s"].Settings)
	m.must(err)
	t.Cleanup(func() { m.must(source.Close()) })

	log := slog.New(slog.DiscardHandler)
	m.engine = &refresh.Engine{Pool: pool, Log: log}
	m.follower = &follow.Follower{
		Source: "s", ChangeLog: drivers.LogOf(source), Warehouse: pool, Log: log, Redact: conf.Redact,
		Pace: follow.Pace{Commit: 20 * time.Millisecond, Inspect: 200 * time.Millisecond, SliceBytes: sliceBytes, ManyRows: 2},
	}
	// A server has only so many slots, and a long run draws more histories than that.
	t.Cleanup(func() {
		// A session that was cancelled in the middle of a query keeps its lock until the server notices.
		for {
			err := follow.Remove(context.Background(), pool, "s", drivers.LogOf(source), conf.Redact)
			if !errors.Is(err, follow.ErrFollowed) {
				m.must(err)
				return
			}
			time.Sleep(5 * time.Millisecond)
		}
	})
	var followed []*spec.Dataset
	for _, d := range conf.Followed()["s"] {
		followed = append(followed, &d.Dataset)
		m.members = append(m.members, refresh.Member{Dataset: &d.Dataset, Source: source, Follower: m.follower})
	}
	m.follower.Members = follow.MembersOf(followed)
	return m
}

func (m *mill) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// run makes a batch of a kind, or verifies the table if there is none. A table that differs is an error.
func (m *mill) run(member refresh.Member, kind refresh.Kind) error {
	ctx := m.t.Context()
	return m.engine.Pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		if kind != "" {
			_, err := m.engine.Run(ctx, conn.Conn(), refresh.Alone(member), refresh.Request{Kind: kind, Trigger: "test"})
			return err
		}
		report, err := m.engine.Verify(ctx, conn.Conn(), member, refresh.Request{})
		if err == nil && report.Differs() {
			err = fmt.Errorf("%s differs from its source: %+v", member.Dataset.Name, report)
		}
		return err
	})
}

func (m *mill) refreshAll() {
	m.t.Helper()
	for _, member := range m.members {
		m.must(m.run(member, refresh.KindRefresh))
	}
}

func (m *mill) want(query string, rows []string) {
	m.t.Helper()
	got, same := m.warehouse.Rows(query), 0
	for same < min(len(got), len(rows)) && got[same] == rows[same] {
		same++
	}
	if same < max(len(got), len(rows)) {
		m.t.Errorf("%s\nfrom row %d on:\n got %q\nwant %q", query, same+1, got[same:min(same+5, len(got))], rows[same:min(same+5, len(rows))])
	}
}

// disturb starts and cuts short the log's session, and makes batches of some kinds, until the context ends.
func (m *mill) disturb(ctx context.Context, seed uint64, work *sync.WaitGroup, kinds []refresh.Kind, isAllowed func(error) bool) {
	report := func(err error) {
		if err != nil && !errors.Is(err, refresh.ErrBusy) && !isAllowed(err) {
			m.t.Error(err)
		}
	}
	work.Go(func() {
		for random := rand.New(rand.NewPCG(seed, 1)); ctx.Err() == nil; {
			limited, cancel := context.WithTimeout(ctx, time.Duration(random.IntN(600))*time.Millisecond)
			if err := m.follower.Follow(limited); limited.Err() == nil && !errors.Is(err, follow.ErrFollowed) {
				report(err)
			}
			<-limited.Done()
			cancel()
		}
	})
	work.Go(func() {
		for random := rand.New(rand.NewPCG(seed, 2)); ctx.Err() == nil; {
			report(m.run(m.members[random.IntN(len(m.members))], kinds[random.IntN(len(kinds))]))
		}
	})
}

func TestFollowedTablesFollowTheirModelWhileSessionsEndAndTablesAreCompared(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			// With small slices, a transaction is written in several parts.
			sliceBytes := []int{0, 5000}[seed%2]
			m := newMill(t, sliceBytes)
			m.source.Exec(`create table items (id int primary key, name int, body text, note int); alter table items alter body set storage external;
				create table tallies (n int); alter table tallies replica identity full`)
			if seed%4 >= 2 {
				m.source.Exec(`alter table items replica identity full`)
			}
			m.refreshAll()

			ctx, stop := context.WithCancel(t.Context())
			var work sync.WaitGroup
			defer work.Wait()
			defer stop()
			kinds := []refresh.Kind{"", "", refresh.KindReconcile, refresh.KindRepair, refresh.KindRefresh}
			m.disturb(ctx, seed, &work, kinds, func(error) bool { return false })
			expected, random := &model{last: map[int]item{}, versions: map[int][]version{}, rows: map[int]item{}}, rand.New(rand.NewPCG(seed, 0))
			for range *transactions {
				m.source.Exec(expected.draw(random) + "; select pg_sleep(0.005)")
			}
			stop()
			work.Wait()
			m.refreshAll()

			const columns = `select id, name, split_part(body, ':', 1), note`
			m.want(columns+` from s.copy order by id`, lines(expected.rows))
			m.want(columns+` from s.kept order by id`, lines(expected.last))
			m.want(columns+` from s.marked order by id::int`, lines(expected.last))
			m.want(columns+` from s.marked where _rowmill_deleted_at is null order by id::int`, lines(expected.rows))
			m.want(columns+`, case when _rowmill_valid_to is null then 'current'
					when _rowmill_valid_to = lead(_rowmill_valid_from) over (partition by id order by _rowmill_valid_from) then 'next' else 'gone' end
				from s.versions order by id, _rowmill_valid_from`, expected.history())
			m.want(`select sum(rows_inserted - rows_deleted) from rowmill.batches where dataset = 'versions'`, m.source.Rows(`select count(*) from items`))
			m.want(`select n from s.tallies order by n`, m.source.Rows(`select n from tallies order by n`))
			m.want(`select dataset, reason from rowmill.batches where kind <> 'follow' and rows_inserted + rows_updated + rows_deleted > 0`, nil)
		})
	}
}
