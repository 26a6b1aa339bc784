package follow_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh"
)

// interruptedJointLog is an interruptedChangeLog that can take one snapshot for several tables.
type interruptedJointLog struct{ interruptedChangeLog }

func (l interruptedJointLog) BeginAll(ctx context.Context, tables []drivers.Query) (drivers.Session, drivers.LogSnapshot, error) {
	defer l.interrupt()
	return l.ChangeLog.(drivers.JointLog).BeginAll(ctx, tables)
}

// newTiedMill has a parent and its child, tied by a foreign key in the warehouse.
func newTiedMill(t *testing.T) *mill {
	m := newMillOf(t, `dataset.parents = { source = "s", table = "parents", strategy = "replace", follow = true }
		dataset.children = { source = "s", table = "children", strategy = "replace", follow = true }`, 0)
	m.source.Exec(`create table parents (id int primary key, name text); create table children (id int primary key, parent int);
		insert into parents values (1); insert into children values (1, 1)`)
	m.refreshAll()
	m.warehouse.Exec(`alter table s.children add foreign key (parent) references s.parents`)
	return m
}

const (
	moveSQL   = `update parents set id = id + 1; update children set parent = parent + 1`
	familySQL = `select p.id, c.parent from %sparents p, %[1]schildren c`
)

func TestTiedTablesAreComparedAsOfOneMoment(t *testing.T) {
	t.Parallel()
	m := newTiedMill(t)
	m.source.Exec(`alter table parents add note text; alter table children add note text; ` + moveSQL)

	// The foreign key holds between no two of the snapshots.
	m.follower.ChangeLog = interruptedJointLog{interruptedChangeLog{m.follower.ChangeLog, func() { m.source.Exec(moveSQL) }}}
	m.must(m.run(m.members[0], refresh.KindRefresh))
	m.want(fmt.Sprintf(familySQL, "s."), []string{"2|2"})

	m.refreshAll()
	m.want(fmt.Sprintf(familySQL, "s."), m.source.Rows(fmt.Sprintf(familySQL, "")))
}

// keepMoving has the source change just before and just after each snapshot, and has the log read each time.
func (m *mill) keepMoving(change string) {
	m.follower.ChangeLog = movingJointLog{m.follower.ChangeLog, func() {
		m.source.Exec(change)
		_, err := m.follower.CatchUp(m.t.Context(), time.Time{})
		m.must(err)
	}}
}

type movingJointLog struct {
	drivers.ChangeLog
	move func()
}

func (l movingJointLog) BeginAll(ctx context.Context, tables []drivers.Query) (drivers.Session, drivers.LogSnapshot, error) {
	l.move()
	defer l.move()
	return l.ChangeLog.(drivers.JointLog).BeginAll(ctx, tables)
}

func TestCheckingATiedTableOfABusySourceLeavesAllInStep(t *testing.T) {
	t.Parallel()
	m := newTiedMill(t)
	m.keepMoving(moveSQL)
	for _, member := range m.members {
		m.must(m.run(member, ""))
		m.must(m.run(member, refresh.KindReconcile))
	}
	m.refreshAll()
	m.want(fmt.Sprintf(familySQL, "s."), []string{"9|9"})
	m.want(`select reason from rowmill.batches where kind = 'refresh' and reason <> 'it began to follow the log'`, nil)
}

func TestAChildIsMendedWhileItsParentKeepsLosingRows(t *testing.T) {
	t.Parallel()
	for _, onDelete := range []string{"no action", "cascade"} {
		t.Run(onDelete, func(t *testing.T) {
			t.Parallel()
			m := newTiedMill(t)
			m.warehouse.Exec(`alter table s.children drop constraint children_parent_fkey, add foreign key (parent) references s.parents on delete ` + onDelete)
			m.source.Exec(`alter table children add note text`)
			m.keepMoving(moveSQL)
			m.must(m.run(m.members[slices.IndexFunc(m.members, func(one refresh.Member) bool { return one.Dataset.Name == "children" })], refresh.KindRefresh))
			m.want(`select dataset from rowmill.followed where reason is not null`, nil)
			m.refreshAll()
			m.want(fmt.Sprintf(familySQL, "s."), m.source.Rows(fmt.Sprintf(familySQL, "")))
		})
	}
}

func TestTiedTablesTakeTheirBacklogsTogether(t *testing.T) {
	t.Parallel()
	m, ctx := newTiedMill(t), t.Context()
	conn, err := m.engine.Pool.Acquire(ctx)
	m.must(err)
	defer conn.Release()
	_, err = conn.Exec(ctx, `select pg_advisory_lock(rowmill.lock_key(dataset)) from rowmill.followed`)
	m.must(err)
	// The parents' backlog is longer than a table's share of a commit, and the children need the end of it.
	m.source.Exec(`insert into parents select -n, repeat(md5(n::text), 200) from generate_series(1, 800) n`)
	_, err = m.follower.CatchUp(ctx, time.Time{})
	m.must(err)
	m.source.Exec(`update parents set id = 2 where id = 1; update children set parent = 2`)
	askedAt, err := m.follower.CatchUp(ctx, time.Time{})
	m.must(err)
	_, err = conn.Exec(ctx, `select pg_advisory_unlock_all()`)
	m.must(err)

	_, err = m.engine.Run(ctx, conn.Conn(), refresh.Alone(m.members[0]), refresh.Request{Kind: refresh.KindRefresh, Trigger: "test", AskedAt: askedAt})
	m.must(err)
	m.want(`select parent, (select count(*) from s.parents) from s.children`, []string{"2|801"})
	m.want(`select count(*) from rowmill.batches where reason is not null`, []string{"2"})
}

// afterBacklogTaken is a tracer that calls a function whenever its connection is about to delete the pieces that it has read from a backlog.
type afterBacklogTaken func()

func (call afterBacklogTaken) TraceQueryStart(ctx context.Context, _ *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	if strings.HasPrefix(query.SQL, "delete from rowmill.backlog") {
		call()
	}
	return ctx
}

func (afterBacklogTaken) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func TestTiedTablesAreDrainedToOnePlaceWhileTheirBacklogsGrow(t *testing.T) {
	t.Parallel()
	m, ctx := newTiedMill(t), t.Context()
	move := func() {
		m.source.Exec(moveSQL)
		_, err := m.follower.CatchUp(ctx, time.Time{})
		m.must(err)
	}
	config := m.engine.Pool.Config().ConnConfig
	config.Tracer = afterBacklogTaken(move)
	conn, err := pgx.ConnectConfig(ctx, config)
	m.must(err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, `select pg_advisory_lock(rowmill.lock_key(dataset)) from rowmill.followed`)
	m.must(err)
	move()

	m.must(m.follower.Join(conn, m.members[0].Dataset, m.members[0].Source).Drain(ctx))
	m.want(`select dataset from rowmill.followed where reason is not null`, nil)
	m.want(fmt.Sprintf(familySQL, "s."), []string{"2|2"})

	_, err = conn.Exec(ctx, `select pg_advisory_unlock_all()`)
	m.must(err)
	m.refreshAll()
	m.want(fmt.Sprintf(familySQL, "s."), []string{"4|4"})
}
