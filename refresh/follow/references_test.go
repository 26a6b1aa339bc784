package follow_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh"
)

var family = []string{"parents", "children", "leaves"}

// drawConstraints returns the constraints of the family's tables, for the source and the warehouse alike.
func drawConstraints(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	onDelete := func() string { return " on delete " + pick("no action", "restrict", "cascade", "set null") }
	byID := func() string {
		return onDelete() + " on update " + pick("no action", "restrict", "cascade", "set null") + pick("", "", " deferrable", " deferrable initially deferred")
	}
	// Rows can exchange the values that a foreign key refers to only if it follows them, or waits.
	byCode := onDelete() + pick(" on update cascade", " on update set null", " deferrable initially deferred")
	return `alter table parents add unique (code); alter table children add unique (badge);
		alter table parents add foreign key (boss) references parents` + byID() + `;
		alter table children add foreign key (parent) references parents` + byID() + `;
		alter table children add foreign key (code) references parents (code)` + byCode + `;
		alter table leaves add foreign key (child) references children` + byID()
}

// drawFamilyChange returns a transaction. It leaves out the statements that the constraints refuse.
func drawFamilyChange(random *rand.Rand) string {
	statements := []string{
		`insert into parents values (#, #, null)`, `insert into parents values (#, #, #)`,
		`insert into children values (#, #, null, 'b#')`, `insert into children values (#, #, #, 'b#')`, `insert into leaves values (#, #)`,
		`update parents set code = # where id = #`, `update parents set boss = # where id = #`, `update parents set id = # where id = #`,
		`update parents set code = -code where id in (#, #); update parents set code = 7 + code where code < 0`,
		`update children set parent = # where id = #`, `update children set code = # where id = #`, `update children set badge = 'b#' where id = #`,
		`update children set id = # where id = #`, `update leaves set child = # where id = #`,
		`delete from parents where id = #`, `delete from children where id = #`, `delete from leaves where id = #`,
	}
	text := "do $$ begin set constraints all immediate; "
	for range 1 + random.IntN(6) {
		text += "begin set constraints all deferred; " + statements[random.IntN(len(statements))] +
			"; set constraints all immediate; exception when integrity_constraint_violation then null; end; "
	}
	for strings.Contains(text, "#") {
		text = strings.Replace(text, "#", fmt.Sprint(1+random.IntN(6)), 1)
	}
	return text + "end $$"
}

// settle refreshes the tables in any order until none needs comparing, as a command does. The source is quiet, so none may fail.
func (m *mill) settle(random *rand.Rand) {
	m.t.Helper()
	for range 10 {
		for _, i := range random.Perm(len(m.members)) {
			m.must(m.run(m.members[i], refresh.KindRefresh))
		}
		if len(m.warehouse.Rows(`select dataset from rowmill.followed where reason is not null`)) == 0 {
			return
		}
	}
	m.t.Fatal("the tables never stop needing a comparison")
}

func TestTablesWithForeignKeysComeToMatchTheirSource(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			var datasets string
			for _, name := range family {
				datasets += fmt.Sprintf("dataset.%s = { source = 's', table = '%[1]s', strategy = 'replace', follow = true }\n", name)
			}
			m, random := newMillOf(t, datasets, []int{0, 100}[seed%2]), rand.New(rand.NewPCG(seed, 3))
			constraints := drawConstraints(random)
			t.Log(constraints)
			m.source.Exec(`create table parents (id int primary key, code int, boss int); create table children (id int primary key, parent int, code int, badge text);
				create table leaves (id int primary key, child int); ` + constraints)
			m.refreshAll()
			m.warehouse.Exec(`begin; set local search_path = s; ` + constraints + `; commit`)

			for range 4 {
				m.changeFamily(random)
				m.settle(random)
				for _, name := range family {
					const rows = `select to_jsonb(t) - '_rowmill_batch' from %s t order by id`
					m.want(fmt.Sprintf(rows, "s."+name), m.source.Rows(fmt.Sprintf(rows, name)))
				}
			}
		})
	}
}

// changeFamily changes the source while some tables lose their place in the log. Half the time, the log is followed and tables are compared meanwhile.
func (m *mill) changeFamily(random *rand.Rand) {
	ctx, stop := context.WithCancel(m.t.Context())
	var work sync.WaitGroup
	defer work.Wait()
	defer stop()
	var pause time.Duration
	if random.IntN(2) == 0 {
		pause = 5 * time.Millisecond
		kinds := []refresh.Kind{refresh.KindRefresh, refresh.KindRefresh, refresh.KindReconcile}
		m.disturb(ctx, random.Uint64(), &work, kinds, drivers.IsRetryable)
	}
	for range 30 {
		m.source.Exec(fmt.Sprintf("%s; select pg_sleep(%f)", drawFamilyChange(random), pause.Seconds()))
		if random.IntN(15) == 0 {
			m.warehouse.Exec(fmt.Sprintf(`update rowmill.followed set is_in_step = false, epoch = default, reason = 'a gap' where dataset = '%s'`, family[random.IntN(len(family))]))
		}
	}
}

// The parent's delete waits for a transaction that adds a child, and then takes that child along.
func TestAChildThatCommitsWhileItsParentIsBeingDeletedComesBack(t *testing.T) {
	t.Parallel()
	m := newMillOf(t, `[defaults]
		source = "s"
		strategy = "replace"
		follow = true
		[dataset]
		children.table = "children"
		parents.table = "parents"`, 0)
	m.source.Exec(`create table parents (id int primary key); create table children (id int primary key, parent int); insert into parents values (1), (2)`)
	m.refreshAll()
	m.warehouse.Exec(`alter table s.children add foreign key (parent) references s.parents on delete cascade`)
	adding, err := m.engine.Pool.Begin(t.Context())
	m.must(err)
	defer func() { _ = adding.Rollback(t.Context()) }()
	_, err = adding.Exec(t.Context(), `insert into s.children (id, parent) values (1, 1)`)
	m.must(err)

	m.source.Exec(`delete from parents where id = 1`)
	refreshed := make(chan error, 1)
	go func() { refreshed <- m.run(m.members[1], refresh.KindRefresh) }()
	const waitingSQL = `select pid from pg_stat_activity where datname = current_database() and wait_event = 'transactionid'`
	for len(refreshed) == 0 && len(m.warehouse.Rows(waitingSQL)) == 0 {
		m.warehouse.Exec(`select pg_sleep(0.01)`)
	}
	m.must(adding.Commit(t.Context()))
	if err := <-refreshed; err != nil {
		// The wait for the lock has a limit.
		m.must(m.run(m.members[1], refresh.KindRefresh))
	}
	m.want(`select dataset from rowmill.followed where reason is not null`, []string{"children"})
}

func TestAParentIsComparedWhoseCodeHasPassedToANewRow(t *testing.T) {
	t.Parallel()
	m := newMillOf(t, `dataset.parents = { source = "s", table = "parents", strategy = "replace", follow = true }
		dataset.children = { source = "s", table = "children", strategy = "replace", follow = true }`, 0)
	m.source.Exec(`create table parents (id int primary key, code int); create table children (id int primary key, code int);
		insert into parents values (1, 1); insert into children values (1, 1)`)
	m.refreshAll()
	m.warehouse.Exec(`alter table s.parents add unique (code); alter table s.children add foreign key (code) references s.parents (code) on update cascade`)
	m.source.Exec(`alter table parents add note text; update parents set id = 2`)
	m.settle(rand.New(rand.NewPCG(0, 0)))
	m.want(`select p.id, c.id, code from s.parents p full join s.children c using (code)`, []string{"2|1|1"})
}
