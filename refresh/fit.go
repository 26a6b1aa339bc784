package refresh

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rowmill/rowmill/refresh/convert"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/kept"
	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/lineage"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/strategy"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/usersql"
)

// fitted is a task whose table is ready for its rows.
type fitted struct {
	fetched
	// layout is nil if there is nothing to load.
	layout *layout.Layout
	// columns says how the layout's columns differ from those of the last batch.
	columns lineage.Step
	// fill, if set, has the rows from which the table's older rows get their values in new columns.
	fill *feed.Part
}

// mayRead reports whether a task has a transform, which may read the table of another task that has none.
func (t task) mayRead(other task) bool {
	return t.Dataset.Transform != "" && other.Dataset.Transform == ""
}

// fitAll matches each task's columns with its table's, and alters the tables that need it. It returns the tasks in the
// order in which they are to be written.
func fitAll(ctx context.Context, c *call, r round, tasks []fetched, scratch *rows.Scratch) ([]fitted, error) {
	var all []fitted
	pending := table.NeededFirst(tasks, func(t, other fetched) bool { return t.mayRead(other.task) })
	// The round may have other tasks than these, because parents are fitted before their children.
	hasOtherTransforms := slices.ContainsFunc(r.tasks, func(other task) bool {
		return other.Dataset.Transform != "" && !slices.ContainsFunc(tasks, func(t fetched) bool { return t.Dataset == other.Dataset })
	})
	for len(pending) > 0 {
		t, err := nextToFit(ctx, c, r, pending)
		if err != nil {
			return nil, err
		}
		pending = slices.DeleteFunc(pending, func(other fetched) bool { return other.Dataset == t.Dataset })
		one := fitted{fetched: t.fetched, columns: lineage.Step{Columns: t.State.Lineage}}
		if t.input != nil {
			// It is fastest to create a new table in the transaction that loads it. That works only if no other task
			// writes or reads the table, and one part fills it. Datasets with constants may share the table, and load
			// it at the same time.
			shared := slices.ContainsFunc(r.tasks, func(other task) bool { return other.Dataset != t.Dataset && other.Dataset.Into == t.Dataset.Into })
			mayBeRead := hasOtherTransforms || slices.ContainsFunc(pending, func(other fetched) bool { return other.Dataset.Transform != "" })
			createInLoad := !shared && !mayBeRead && len(t.Dataset.Constants) == 0 && len(t.Parts) == 1
			before := t.Table.Clone()
			if one.layout, err = layout.PrepareTable(ctx, *t.input, t.shape, createInLoad, scratch); err != nil {
				return nil, r.blame(t.task, err)
			}
			one.columns = one.followColumns(before)
		}
		all = append(all, one)
	}
	return inWritingOrder(all)
}

// shaped is a task whose result's columns are known. Its input is nil if there is nothing to load.
type shaped struct {
	fetched
	input *layout.Input
	shape layout.Shape
}

// nextToFit returns the first of the pending tasks whose transform reads no other pending task's table, since the
// columns of that table may still change. A task whose transform fails is passed over too, since it may name a table or
// column that is yet to be created. If no task is left, that failure, or else the cycle, is the error.
func nextToFit(ctx context.Context, c *call, r round, pending []fetched) (shaped, error) {
	var broken, cycle error
	for _, t := range pending {
		in, ok := t.toLoad(c)
		if !ok {
			return shaped{fetched: t}, nil
		}
		shape, err := layout.NewShape(ctx, in)
		if _, inTransform := errors.AsType[*usersql.TransformError](err); inTransform {
			broken = cmp.Or(broken, r.blame(t.task, err))
			continue
		}
		awaited := slices.IndexFunc(pending, func(other fetched) bool { return readsTable(shape, t.Table, other.Table) })
		if err != nil || awaited < 0 {
			return shaped{t, &in, shape}, r.blame(t.task, err)
		}
		cycle = cycleError(t.task, pending[awaited].task)
	}
	return shaped{}, cmp.Or(broken, cycle)
}

// pipeline returns what converts and transforms the task's rows into the columns of its table.
func (f fitted) pipeline(t *table.Table, tableSQL string) convert.Pipeline {
	return convert.Pipeline{Converter: f.converter, Dataset: f.Dataset, Layout: f.layout, Table: t, TableSQL: tableSQL, Schemaless: f.session.Traits().Schemaless}
}

// target is the task's table as its strategy sees it.
func (f fitted) target(c *call, t *table.Table) strategy.Target {
	p, scratch := f.plan, f.converter.Scratch
	target := strategy.Target{
		Writer: &table.Writer{
			Table: t, Constants: f.Dataset.Constants, Batch: f.batch.ID, New: !f.Table.Exists(), Vanished: f.columns.Vanished, Unfilled: f.columns.Unfilled,
		},
		Dataset: f.Dataset, Layout: f.layout, Scope: f.Scope, Former: f.Former, Scratch: scratch,
		Continues: f.continues, Replays: f.replayed != nil, ManyRows: c.engine.Limits.ManyRows, FollowsDeletes: p.FollowsDeletes,
		Protects: p.Protects && !slices.Contains(c.request.Forced, f.Dataset.Name), Command: p.Command, Forced: c.request.Forced,
		Reverted: kept.Withholds{Conn: c.conn, Dataset: f.Dataset.Name, Scratch: scratch},
		Reshaped: f.isReshaped(), FilledFrom: f.State.Lineage.FilledFrom,
	}
	if p.Withholds {
		target.Withholding = &strategy.Withholding{Unknown: f.State.Skipped.Unknown, OnlyMissing: p.OnlyMissing}
	}
	return target
}

func strategyPart(part feed.Part, prepared convert.Prepared) strategy.Part {
	return strategy.Part{
		Result: prepared.Result, Meaning: part.Meaning, Range: part.Range, Complete: part.Complete, Rechecked: part.Rechecked, Extent: part.Extent, Ranks: part.Ranks,
		RejectedKeys: prepared.RejectedKeys, Withheld: prepared.Withheld, Values: prepared.Values,
	}
}
