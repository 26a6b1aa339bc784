package refresh

import (
	"context"
	"fmt"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/parents"
	"github.com/rowmill/rowmill/refresh/plan"
	"github.com/rowmill/rowmill/refresh/resume"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/txn"
)

// sampledParents is how many rows a preview reads from the source of a parent.
const sampledParents = 20

// parentRows calls visit with the rows of the dataset that a task's for_each names. If that parent is in the same
// round, they are the rows that the round will leave. Otherwise they are those in its table now, or in a preview
// perhaps a sample from its source.
func (t resumed) parentRows(ctx context.Context, c *call, visit func(parents.Rows) error) error {
	if t.rehearsal != nil {
		return t.rehearsal.show(ctx, c, t.plan.Parent, visit)
	}
	var state ledger.State
	if c.conn != nil {
		var err error
		if state, err = ledger.LoadState(ctx, c.conn, t.plan.Parent); err != nil {
			return err
		}
	}
	hasTable, hasRun := state.TableID != 0, state.Strategy != ""
	var sample *rows.Result
	if t.Parent != nil && (t.InParentsGroup || !hasTable) {
		var err error
		if sample, err = sampleParent(ctx, c, *t.Parent, t.Dataset.ForEach); err != nil {
			return err
		}
	}
	switch {
	case sample != nil:
		return visit(parents.Rows{Sample: sample})
	case hasTable:
		return storedParentRows(ctx, c, t.plan.Parent, state, visit)
	case hasRun, t.Parent != nil:
		return visit(parents.Rows{})
	default:
		return drivers.Retryable(fmt.Errorf("its parent %q has not been loaded yet; refresh that first, or put both in one group", t.plan.Parent))
	}
}

// storedParentRows calls visit with the rows in the parent's table. It finds them by the parent's stored state and not
// by its definition, which may have changed since the parent last wrote.
func storedParentRows(ctx context.Context, c *call, name string, state ledger.State, visit func(parents.Rows) error) error {
	p, err := plan.For(&spec.Dataset{Name: name, Strategy: state.Strategy, Constants: state.Constants}, KindRefresh)
	if err != nil {
		return err
	}
	parent, err := resume.Last(ctx, c.conn, p, c.request.Defined)
	if err != nil {
		return err
	}
	if !parent.Table.Exists() {
		return fmt.Errorf("the table %s of its parent %q was dropped; refresh the parent first", state.Target, name)
	}
	own, err := parent.OwnRows(ctx)
	if err != nil {
		return err
	}
	return txn.Read(ctx, c.conn, func() error {
		return visit(parents.Rows{Table: parent.Table, Scope: own, Vanished: state.Lineage.Vanished})
	})
}

// sampleParent previews the parent. It returns nil if there are no rows, or if the request may use a column that only the parent's table would have.
func sampleParent(ctx context.Context, c *call, parent Member, forEach *spec.ForEach) (*rows.Result, error) {
	sample := rows.Result{Rows: rows.Empty}
	var statement string
	err := preview(ctx, parent, c.request, c.conn, sampledParents, &statement, func(result rows.Result) error {
		spool, err := c.resources.Buffered(result.Rows.First(sampledParents))
		sample = rows.Result{Columns: slices.Clone(result.Columns), Rows: spool.Stream, Empty: spool.Len() == 0}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("its parent %q: %w", parent.Dataset.Name, err)
	}
	_, missing := rows.Positions(sample.Columns, forEach.Columns)
	gainsColumns := len(parent.Dataset.Constants) > 0 || parent.Dataset.Transform != "" && c.conn == nil
	if sample.Empty || missing != nil && gainsColumns {
		return nil, nil
	}
	return &sample, nil
}
