package refresh

import (
	"context"
	"fmt"
	"slices"

	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/usersql"
)

// inWritingOrder sorts tasks so that each comes after the tables that its transform reads, and after those that its
// table's foreign keys refer to.
//
// The tasks must arrive with those that have a transform last. They stay last where possible, since a function that a
// transform calls may read any table.
func inWritingOrder(tasks []fitted) ([]fitted, error) {
	// A table's deletes wait until its children are written, so a transform that reads it should come after those too.
	// This is only a preference: the second sort overrides it.
	tasks = table.NeededFirst(tasks, func(t, other fitted) bool {
		return t.Dataset.Transform != "" && slices.ContainsFunc(waitingFor(other, tasks), t.reads)
	})
	tasks = table.NeededFirst(tasks, func(t, other fitted) bool { return t.reads(other) || t.Table.RefersTo(other.Table) && !other.reads(t) })

	for i, t := range tasks {
		if at := slices.IndexFunc(tasks[i+1:], t.reads); at >= 0 {
			return nil, cycleError(t.task, tasks[i+1+at].task)
		}
	}
	return tasks, nil
}

// waitingFor returns the tasks whose deletes must wait until t is written. They are those whose tables t's table refers
// to by foreign keys, directly or through others.
func waitingFor(t fitted, tasks []fitted) []fitted {
	line := []fitted{t}
	for i := 0; i < len(line); i++ {
		for _, parent := range tasks {
			known := slices.ContainsFunc(line, func(other fitted) bool { return other.Dataset == parent.Dataset })
			if !known && line[i].Table.RefersTo(parent.Table) {
				line = append(line, parent)
			}
		}
	}
	return line[1:]
}

// reads reports whether the task's transform reads another task's table.
func (f fitted) reads(other fitted) bool {
	return f.layout != nil && readsTable(f.layout.Shape, f.Table, other.Table)
}

// readsTable reports whether a shape's transform reads the table of another task.
func readsTable(shape layout.Shape, own, other *table.Table) bool {
	return other != own && slices.Contains(shape.Reads, other.OID)
}

func cycleError(reader, read task) error {
	return fmt.Errorf("the transform of dataset %q reads the table of %q, which cannot be written first because it depends on %[1]q in turn; "+
		"move one of the two steps to the group's after", reader.Dataset.Name, read.Dataset.Name)
}

// checkNotStale fails if a task's transform read rows that were deleted later in the transaction, and would give
// another result without them. That happens when foreign keys make the deletes wait for the task.
//
// deletedBefore has, for each task in all, how many rows it had deleted when w began to write.
func checkNotStale(ctx context.Context, w written, all []*written, deletedBefore []int64) error {
	// ON DELETE CASCADE may reach any table that the transform reads, even through a function. A transform that reads
	// only {{table}} is exempt.
	mayMeetCascade := w.layout.Transform != "" && (len(w.layout.Reads) > 0 || !usersql.ReadsTable(w.layout.Transform))
	for i, other := range all {
		mayHaveRead := w.reads(other.fitted) || mayMeetCascade && other.target.CascadedTo != nil
		if other.target.Deleted == deletedBefore[i] || !mayHaveRead {
			continue
		}
		stale, err := w.mayBeStale(ctx)
		if err != nil || !stale {
			return err
		}
		return fmt.Errorf("its transform reads rows that the deletes of dataset %q remove, and foreign keys make those deletes wait for it; "+
			"nothing was changed. Move that step to the group's after, or drop the foreign key that leads to %s", other.Dataset.Name, other.Table.Name)
	}
	return nil
}

// mayBeStale runs a task's transform again, and reports whether its result has changed. A transform that reads its own
// table always counts as stale, since that table has been written meanwhile.
func (w written) mayBeStale(ctx context.Context) (bool, error) {
	if usersql.ReadsTable(w.layout.Transform) || slices.Contains(w.layout.Reads, w.Table.OID) {
		return true, nil
	}
	for _, isStale := range w.isStale {
		stale, err := isStale(ctx)
		if err != nil {
			return false, &usersql.Error{What: "transform, run again after the deletes", Err: err}
		}
		if stale {
			return true, nil
		}
	}
	return false, nil
}
