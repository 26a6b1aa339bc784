package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/parents"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
)

// Children sends a dataset's request for each row of its parent's table. It has no cursor.
type Children struct {
	// Whole gives the meaning of the rows. That holds only for the children of the parents that are asked for.
	Whole
	// OnlyChanged asks only for the parents that were written since they were last asked for.
	OnlyChanged bool
}

// Read implements Feed.
func (f Children) Read(ctx context.Context, in Input) (Reading, error) {
	list := parents.NewList(in.Dataset, f.OnlyChanged && in.Begun, in.Scratch)
	err := in.ParentRows(ctx, func(from parents.Rows) error {
		if err := list.Fill(ctx, from); err != nil || !in.Filled || in.Restarts || f.Meaning != AllRows {
			return err
		}
		return list.CheckValues(ctx, from)
	})
	if err != nil {
		return Reading{}, err
	}
	asking := &asking{list: list, conn: in.Conn, policy: in.Dataset.OnBadValue, remembers: in.Dataset.ForEach.Changed, answered: in.Scratch.Spool(), missed: in.Scratch.Spool()}
	result, err := in.readWith(newQuery(in, f.FirstRun || !in.Begun), asking.start)
	if err != nil {
		return Reading{}, err
	}
	// A column that becomes text would have Postgres's spelling in the children of the parents that were left out.
	if f.Meaning == AllRows && list.Settled.Len() > 0 && respells(in.Columns, result.Columns) {
		return Children{Whole: f.Whole}.Read(ctx, in)
	}
	part := Part{Meaning: f.Meaning, Complete: true}
	if f.Meaning != Changes {
		part.Range.Among = asking.covered()
	}
	if missed := asking.missed.Len(); missed > 0 {
		part.Extent = "the children of all but " + english.Plural(int(missed), "parent", "") + " that the source did not find"
	}
	return onePart(result, part, in.Dataset.PrimaryKey, asking), nil
}

// ParentLister is the Checkpoint of a feed that has listed its dataset's parents.
type ParentLister interface {
	Parents() *parents.List
}

// asking tracks one read of Children: which parents were asked for, and which were found. It is also the feed's
// Checkpoint.
type asking struct {
	list   *parents.List
	conn   *pgx.Conn
	policy spec.BadValuePolicy
	// remembers says that the dataset has for_each.changed = true. Such a read also asks again for the parents of
	// reverted batches.
	remembers bool
	// answered has the values of the parents whose children were read. missed has those of the parents that the source
	// did not find, or whose values were bad.
	answered, missed *rows.Spool
	firstMiss        error
}

// Parents implements ParentLister.
func (a *asking) Parents() *parents.List { return a.list }

func (a *asking) start(ctx context.Context, session drivers.Session, query drivers.Query) (drivers.Rows, error) {
	reader, ok := session.(drivers.ChildReader)
	if !ok {
		return nil, errors.New("for_each needs an HTTP source")
	}
	children, err := reader.ReadChildren(ctx, query, drivers.Parents{Columns: a.list.Columns, All: a.list.Due(), Done: a.done})
	// If no parent at all was found, the request is probably wrong. The parents that were not due count as found, since
	// they were when they were last asked for.
	if err == nil && a.firstMiss != nil && a.answered.Len()+a.list.Settled.Len() == 0 {
		_ = children.Close() // It has not been read.
		return nil, fmt.Errorf("no parent was found, of the %d asked for; check the request. For example, %w", a.missed.Len(), a.firstMiss)
	}
	return children, err
}

func (a *asking) done(parent drivers.Parent, miss *drivers.Miss) error {
	values := a.answered
	if miss != nil {
		if miss.BadValue && a.policy == spec.BadValueFail {
			return fmt.Errorf(`%w; to pass over such parents, set on_bad_value = "reject"`, miss.Err)
		}
		values, a.firstMiss = a.missed, cmp.Or(a.firstMiss, miss.Err)
	}
	if err := values.AddEncoded(a.list.Values(parent)); err != nil {
		return err
	}
	return a.list.Note(parent, miss == nil)
}

// covered returns which of the table's rows the read replaces, or nil for all of them. They are the children of the
// parents that were answered, and the children of parents that no longer exist.
func (a *asking) covered() *Among {
	values := rows.Result{Columns: a.list.Columns}
	switch {
	case !a.list.MayHaveOrphans():
		return &Among{Values: values.With(a.answered.Stream)}
	case a.missed.Len()+a.list.Settled.Len() == 0:
		return nil
	}
	spared := func(yield func(*pgcopy.Buffer) error) error {
		if err := a.list.Settled.Stream(yield); err != nil {
			return err
		}
		return a.missed.Stream(yield)
	}
	return &Among{Values: values.With(spared), Except: true}
}

// Save implements Checkpoint.
func (a *asking) Save(ctx context.Context, written Written) (Advance, error) {
	return Advance{NotFound: a.missed.Len(), Rereads: a.remembers}, a.list.Save(ctx, a.conn, written.Batch)
}
