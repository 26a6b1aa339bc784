package refresh

import (
	"context"
	"fmt"

	"github.com/rowmill/rowmill/refresh/follow"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/plan"
	"github.com/rowmill/rowmill/refresh/resume"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/undo"
)

// round is the batches that commit in one transaction.
type round struct {
	tasks []task
	// group is nil unless the round is a group's, whose checks, hooks and notify then apply.
	group *spec.Group
	// unchanged are the batches of a replayed commit that have no rows to replay.
	unchanged []undo.Batch
	// isLast says that no further round is planned in this call. earlier are the outcomes of the call's earlier rounds.
	isLast  bool
	earlier []Outcome
}

// task is the work on one member in a round. It becomes one batch.
type task struct {
	Member
	plan  plan.Plan
	batch ledger.Attempt
	// continues marks the second and later batches of a catch-up.
	continues bool
	// replayed is set in a replay. It is the earlier batch whose kept rows are loaded.
	replayed *undo.Batch
	// joining is set if the dataset follows a log. It then also serves as the member's Source.
	joining *follow.Joining
}

// recordRound records a running batch for each plan, and returns the round of their tasks.
func recordRound(ctx context.Context, c *call, plans []plan.Plan) (round, error) {
	r := round{group: c.unit.Group}
	starts := make([]ledger.Start, len(plans))
	var joinings []*follow.Joining
	for i, p := range plans {
		if err := resume.TakeOverOldName(ctx, c.conn, p.Dataset); err != nil {
			return round{}, err
		}
		starts[i] = ledger.Start{Dataset: p.Dataset, Kind: p.Kind, Trigger: c.request.Trigger, JobID: c.request.JobID, ReadsAll: p.ReadsAll, Withholds: p.Withholds}
		member, _ := c.unit.member(p.Dataset.Name)
		t := joinLog(c, task{Member: member, plan: p, continues: c.request.Continues})
		if t.joining != nil && p.Dataset.Fault == nil {
			var err error
			if starts[i].Reason, err = t.joining.Prepare(ctx, p.Occasion); err != nil {
				return round{}, err
			}
			joinings = append(joinings, t.joining)
		}
		r.tasks = append(r.tasks, t)
	}
	follow.Tie(joinings)
	attempts, err := ledger.Record(ctx, c.conn, starts)
	if err != nil {
		return round{}, err
	}
	for i, attempt := range attempts {
		r.tasks[i].batch = attempt
		r.tasks[i].Progress.Batch.Store(attempt.ID)
	}
	return r, nil
}

// mayHold reports whether the rows on which a transform fails are to be stored as a held batch. A group holds nothing:
// its whole round fails.
func (r round) mayHold() bool { return r.group == nil && r.tasks[0].plan.MayHold }

// batches returns the ids of the round's batches.
func (r round) batches() (ids []int64) {
	for _, t := range r.tasks {
		ids = append(ids, t.batch.ID)
	}
	for _, b := range r.unchanged {
		ids = append(ids, b.ID)
	}
	return ids
}

// blame adds the dataset's name to an error, unless the round is that of a single dataset outside a group.
func (r round) blame(t task, err error) error {
	if err == nil || r.group == nil && len(r.tasks) == 1 {
		return err
	}
	return fmt.Errorf("dataset %q: %w", t.Dataset.Name, err)
}
