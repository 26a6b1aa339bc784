package follow_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh"
)

// interruptedJointLog is an interruptedChangeLog that can take one snapshot for several tables.
type interruptedJointLog struct{ interruptedChangeLog }

func (l interruptedJointLog) BeginAll(ctx context.Context, tables []drivers.Query) (drivers.Session, drivers.LogSnapshot, error) {
	defer l.interrupt()
	return l.ChangeLog.(drivers.JointLog).BeginAll(ctx, tables)
}

func TestTiedTablesAreComparedAsOfOneMoment(t *testing.T) {
	t.Parallel()
	m := newMillOf(t, `dataset.parents = { source = "s", table = "parents", strategy = "replace", follow = true }
		dataset.children = { source = "s", table = "children", strategy = "replace", follow = true }`, 0)
	m.source.Exec(`create table parents (id int primary key); create table children (id int primary key, parent int);
		insert into parents values (1); insert into children values (1, 1)`)
	m.refreshAll()
	m.warehouse.Exec(`alter table s.children add foreign key (parent) references s.parents`)
	const move = `update parents set id = id + 1; update children set parent = parent + 1`
	m.source.Exec(`alter table parents add note text; alter table children add note text; ` + move)

	// The foreign key holds between no two of the snapshots.
	m.follower.ChangeLog = interruptedJointLog{interruptedChangeLog{m.follower.ChangeLog, func() { m.source.Exec(move) }}}
	m.must(m.run(m.members[0], refresh.KindRefresh))
	const family = `select p.id, c.parent from %sparents p, %[1]schildren c`
	m.want(fmt.Sprintf(family, "s."), []string{"2|2"})

	m.refreshAll()
	m.want(fmt.Sprintf(family, "s."), m.source.Rows(fmt.Sprintf(family, "")))
}
