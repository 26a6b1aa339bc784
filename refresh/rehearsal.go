package refresh

import (
	"context"
	"fmt"
	"slices"

	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/parents"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
	"github.com/rowmill/rowmill/refresh/usersql"
)

// readyParents fetches and fits the tasks that are the for_each parents of others in the round: first the parents, then
// their children that are parents too, and so on. It returns those tasks, and the ones that are still pending.
//
// Tasks with no transform are readied along with the parents, since a parent may refer to their tables or read them.
// Other tasks with a transform stay pending, since they may read the children's tables.
func readyParents(ctx context.Context, c *call, r round, tasks []resumed, scratch *rows.Scratch, triesRows bool) (ready []fitted, pending []resumed, err error) {
	pending = slices.Clone(tasks)
	isParent := func(t resumed) bool { return slices.ContainsFunc(pending, t.isParentOf) }
	if !slices.ContainsFunc(pending, isParent) {
		return nil, pending, nil
	}
	if err := describeAll(c, r, tasks, scratch); err != nil {
		return nil, nil, err
	}
	r.isLast = false
	for slices.ContainsFunc(pending, isParent) {
		var generation, later []resumed
		for _, t := range pending {
			waits := slices.ContainsFunc(pending, func(other resumed) bool { return other.isParentOf(t) })
			if waits || t.Dataset.Transform != "" && !isParent(t) {
				later = append(later, t)
			} else {
				generation = append(generation, t)
			}
		}
		if generation == nil {
			return nil, nil, fmt.Errorf("dataset %q is its own ancestor", pending[0].Dataset.Name)
		}
		more, err := readyOnDisk(ctx, c, r, generation, scratch, triesRows)
		if err != nil {
			return nil, nil, err
		}
		if ready, err = joinInWritingOrder(ready, more); err != nil {
			return nil, nil, err
		}
		pending = later
		for i, t := range pending {
			if slices.ContainsFunc(ready, func(other fitted) bool { return other.isParentOf(t) }) {
				pending[i].rehearsal = &rehearsal{round: r, all: tasks, ready: ready}
			}
		}
	}
	return ready, pending, nil
}

func (t task) isParentOf(child resumed) bool { return child.plan.Parent == t.Dataset.Name }

// readyOnDisk fetches and fits tasks, and leaves their rows on disk so that they can be written more than once.
func readyOnDisk(ctx context.Context, c *call, r round, tasks []resumed, scratch *rows.Scratch, triesRows bool) ([]fitted, error) {
	fetched, err := fetchAll(ctx, c, r, tasks, scratch, triesRows)
	if err != nil {
		return nil, err
	}
	if fetched[0].Parts, err = buffered(fetched[0].Parts, scratch); err != nil {
		return nil, r.blame(fetched[0].task, err)
	}
	ready, err := fitAll(ctx, c, r, fetched, scratch)
	if err != nil {
		return nil, err
	}
	return fetchFills(ctx, c, r, ready, scratch)
}

// joinInWritingOrder merges two lists of tasks, each of which is in the order of writing.
func joinInWritingOrder(first, second []fitted) ([]fitted, error) {
	if first == nil {
		return second, nil
	}
	transformsLast := func(t, other fitted) bool { return t.mayRead(other.task) }
	return inWritingOrder(table.NeededFirst(slices.Concat(first, second), transformsLast))
}

// rehearsal shows a dataset with for_each the table of its parent as their round will leave it. It writes the parent in
// a transaction that is rolled back, so that no transaction stays open while the child's requests are sent.
type rehearsal struct {
	round round
	// all are the round's tasks. ready are those that have been fetched and fitted, in the order of writing.
	all   []resumed
	ready []fitted
}

func (h *rehearsal) show(ctx context.Context, c *call, name string, visit func(parents.Rows) error) error {
	parent := h.ready[slices.IndexFunc(h.ready, func(t fitted) bool { return t.Dataset.Name == name })]
	own, err := parent.OwnRows(ctx)
	switch {
	case err != nil:
		return err
	case parent.layout == nil && !parent.Table.Exists():
		return visit(parents.Rows{})
	}
	run := func() error {
		return txn.Discard(ctx, c.conn, func() error {
			t, err := h.write(ctx, c, parent)
			if err != nil {
				return fmt.Errorf("writing its parent: %w", err)
			}
			return visit(parents.Rows{Table: t, Scope: own.Rehearsed(), Vanished: parent.columns.Vanished})
		})
	}
	if h.round.hasUsersSQL() {
		return usersql.Confine(ctx, c.conn, run)
	}
	return run()
}

// write writes a parent and the tasks that it depends on. It returns the parent's table as it is afterwards.
func (h *rehearsal) write(ctx context.Context, c *call, parent fitted) (*table.Table, error) {
	if parent.layout == nil {
		return parent.Table, nil
	}
	r, scratch := h.round, &rows.Scratch{}
	defer scratch.Close()
	if err := r.runGroupSQL(func(g *spec.Group) error { return usersql.Hook(ctx, c.conn, "before", g.Before, usersql.Relations{}) }); err != nil {
		return nil, err
	}
	var tasks []opened
	var writers []*table.Writer
	for _, t := range h.neededBy(parent) {
		// Bad rows are not counted here, but when the task is written again for the commit.
		t.converter.Screen.Tally, t.converter.Scratch = nil, scratch
		one, err := open(ctx, c, r, t, scratch)
		if err != nil {
			return nil, r.blame(t.task, err)
		}
		tasks, writers = append(tasks, one), append(writers, one.target.Writer)
	}
	var unwritten []*table.Table
	for _, t := range h.all {
		if !slices.ContainsFunc(tasks, func(o opened) bool { return o.Dataset == t.Dataset }) {
			unwritten = append(unwritten, t.Table)
		}
	}
	removals, err := table.CoordinateRehearsal(ctx, writers, unwritten)
	if err != nil {
		return nil, err
	}
	for _, t := range tasks {
		if _, err := write(ctx, c, t); err != nil {
			return nil, r.blame(t.task, err)
		}
		if err := removals.Written(t.target.Writer); err != nil {
			return nil, err
		}
	}
	return writers[slices.IndexFunc(tasks, func(o opened) bool { return o.Dataset == parent.Dataset })].Table, nil
}

// neededBy returns a task and those whose tables it refers to or reads, directly or through others, in the order of
// writing.
func (h *rehearsal) neededBy(t fitted) []fitted {
	needed := []fitted{t}
	isNeeded := func(t fitted) bool {
		return slices.ContainsFunc(needed, func(other fitted) bool { return other.Dataset == t.Dataset })
	}
	for i := 0; i < len(needed); i++ {
		for _, other := range h.ready {
			if !isNeeded(other) && (needed[i].reads(other) || needed[i].Table.RefersTo(other.Table)) {
				needed = append(needed, other)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(h.ready), func(t fitted) bool { return t.layout == nil || !isNeeded(t) })
}

// checkRehearsed fails if a parent is about to commit other rows than its rehearsal showed to a child. It must run
// after all transforms, checks and hooks.
func checkRehearsed(ctx context.Context, c *call, r round, all []written) error {
	for _, child := range all {
		asker, asksForParents := child.Checkpoint.(feed.ParentLister)
		if child.rehearsal == nil || !asksForParents {
			continue
		}
		parent := all[slices.IndexFunc(all, func(w written) bool { return w.isParentOf(child.resumed) })]
		if parent.layout == nil && !parent.Table.Exists() {
			continue
		}
		// Run the deferred triggers now, since one could change the parent's table after the check.
		if _, err := c.conn.Exec(ctx, "set constraints all immediate"); err != nil {
			return err
		}
		own, err := parent.OwnRows(ctx)
		if err == nil {
			err = asker.Parents().CheckSame(ctx, c.conn, parents.Rows{Table: parent.table(), Scope: own})
		}
		if err != nil {
			return r.blame(child.task, err)
		}
	}
	return nil
}
