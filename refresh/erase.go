package refresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/delivery"
	"github.com/rowmill/rowmill/refresh/erase"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/plan"
	"github.com/rowmill/rowmill/refresh/resume"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
)

// Erasure says which rows to erase.
type Erasure struct {
	// Where are the conditions. A row is erased if it meets all of them.
	Where []erase.Condition
	// DryRun counts the rows, and changes nothing.
	DryRun bool
}

// Erased is what an erasure did for one dataset.
type Erased struct {
	Dataset string `json:"dataset"`
	erase.Counts
	// AtSource is how many of the erased rows the source still has, and so could be loaded again.
	AtSource int64 `json:"source_rows"`
	// SourceError, if set, is why the source could not be searched.
	SourceError string `json:"source_error,omitempty"`
	// Gap, if set, says why the warehouse may hold matching rows that were not found, and what to do about it.
	Gap string `json:"incomplete,omitempty"`
	// NoColumn, if set, names a column that a condition uses and the dataset lacks. The dataset was then not searched.
	NoColumn string `json:"no_column,omitempty"`
}

// Erase removes the matching rows from the tables, kept rows, rejects and waiting deliveries of some datasets, in one
// transaction. Every other version with the same primary key is removed too. It keeps no copy and makes no batch.
//
// It also counts the matching rows that the sources still have. A source that fails does not stop the erasure.
func (e *Engine) Erase(ctx context.Context, conn *pgx.Conn, members []Member, request Request, erasure Erasure) (results []Erased, err error) {
	unit := Unit{Members: members}
	err = e.locked(ctx, conn, unit, request, func(ctx context.Context, c *call) error {
		if !erasure.DryRun {
			if err := settleLogs(ctx, c); err != nil {
				return err
			}
		}
		var names []string
		var tasks []resumed
		for _, member := range members {
			t, err := resumeToErase(ctx, c, member)
			if err != nil {
				return fmt.Errorf("%s: %w", member.Dataset.Name, err)
			}
			names, tasks = append(names, member.Dataset.Name), append(tasks, t)
		}
		lock, err := delivery.TryLock(ctx, conn, names...)
		if err != nil {
			return err
		}
		defer lock.Unlock(ctx)

		return txn.Commit(ctx, conn, func(pgx.Tx) error {
			// Erase from a table with a foreign key before the table that the key refers to.
			for _, t := range slices.Backward(table.ParentsFirst(tasks, func(t resumed) *table.Table { return t.Table })) {
				result, err := eraseTask(ctx, c, t, erasure.Where)
				if err != nil {
					return fmt.Errorf("%s: %w", t.Dataset.Name, err)
				}
				results = append(results, result)
			}
			if erasure.DryRun {
				return errDryRun
			}
			return nil
		})
	})
	if err != nil && !errors.Is(err, errDryRun) {
		return nil, err
	}
	slices.SortFunc(results, func(a, b Erased) int { return cmp.Compare(a.Dataset, b.Dataset) })
	return results, nil
}

// errDryRun rolls an erasure back.
var errDryRun = errors.New("a dry run")

// resumeToErase finds the table that a dataset last wrote. Unlike resumeTask, it does not stop for a dataset that is in
// doubt or whose definition has a fault, since its rows must be erased all the same.
func resumeToErase(ctx context.Context, c *call, member Member) (resumed, error) {
	d := member.Dataset
	p, err := plan.For(d, spec.KindVerify)
	if err != nil {
		return resumed{}, err
	}
	if err := resume.TakeOverOldName(ctx, c.conn, d); err != nil {
		return resumed{}, err
	}
	standing, err := resume.Last(ctx, c.conn, p, c.request.Defined)
	return resumed{task: task{Member: member, plan: p}, Standing: standing}, err
}

func eraseTask(ctx context.Context, c *call, t resumed, where []erase.Condition) (Erased, error) {
	result := Erased{Dataset: t.Dataset.Name}
	own, err := t.OwnRows(ctx)
	if err != nil {
		return result, err
	}
	source := drivers.Shape{Columns: t.Stored.Columns, PrimaryKey: t.Stored.PrimaryKey}
	target := erase.Target{Dataset: t.Dataset, Table: t.Table, Scope: own, Source: source, Record: t.Stored.Privacy}
	search, err := erase.NewSearch(ctx, c.conn, target, where)
	if lacking, ok := errors.AsType[*erase.NoColumnError](err); ok {
		result.NoColumn = lacking.Column
		return result, erase.RemoveErrors(ctx, c.conn, target, where)
	}
	if err != nil {
		return result, err
	}
	if err := search.SearchWarehouse(ctx); err != nil {
		return result, err
	}
	if result.AtSource, err = searchSource(ctx, c, t, search); err != nil {
		result.SourceError = c.redact(err.Error())
	}
	if result.Counts, err = search.Erase(ctx); err != nil {
		return result, err
	}
	if result.Gap, err = search.Gap(ctx); err != nil {
		return result, err
	}

	state := t.Stored
	// Forget the primary keys of the rejects but keep their count, since the source may have later versions of those
	// rows that are bad too.
	if result.Rejects > 0 {
		state.Rejects = state.Rejects.WithoutKeys()
	}
	// Record whether any rows are left. Otherwise the next refresh would take an empty table for one that someone had
	// truncated.
	if result.Table > 0 {
		if state.Filled, err = t.Table.HasRows(ctx, own); err != nil {
			return result, err
		}
	}
	statements := &pgx.Batch{}
	if err := ledger.QueueState(statements, t.Dataset.Name, t.Stored, state); err != nil {
		return result, err
	}
	return result, c.conn.SendBatch(ctx, statements).Close()
}

// searchSource reads all the rows that a refresh could load, and counts those that are being erased.
func searchSource(ctx context.Context, c *call, t resumed, search *erase.Search) (int64, error) {
	if t.Dataset.Fault != nil {
		return 0, t.Dataset.Fault
	}
	scratch := &rows.Scratch{}
	defer scratch.Close()
	defer c.sources.Close()
	t.session = c.sources.Join(ctx, t.Dataset, t.Source, feed.WatchNone)
	result, err := anyRows(ctx, t.plan, t.feedInput(c, scratch))
	if err != nil {
		return 0, err
	}
	count, told, err := search.SearchSource(ctx, result)
	if err == nil && !told {
		err = errors.New("its rows show neither the column nor a primary key")
	}
	return count, err
}

// anyRows starts reading every row that a refresh could load. p is the plan of a verify, so that a dataset with
// for_each asks for all of its parents.
func anyRows(ctx context.Context, p plan.Plan, in feed.Input) (rows.Result, error) {
	if p.Parent == "" {
		return feed.AnyRows(in, p.Layout.KeyIsCursor)
	}
	reading, err := p.Feed.Read(ctx, in)
	if err != nil {
		return rows.Result{}, err
	}
	return rows.Result{Columns: reading.Columns, Rows: reading.Parts[0].Rows, Empty: reading.Empty}, nil
}
