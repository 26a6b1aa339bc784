package refresh

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/plan"
	"github.com/rowmill/rowmill/refresh/resume"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/strategy"
	"github.com/rowmill/rowmill/refresh/txn"
)

// Verify compares the source with the table in full, and writes nothing.
func (e *Engine) Verify(ctx context.Context, conn *pgx.Conn, member Member, request Request) (Report, error) {
	report := strategy.NewReport()
	dry, err := e.dryRun(ctx, conn, member, request, spec.KindVerify, func(ctx context.Context, s strategy.Strategy, t strategy.Target, part strategy.Part) (err error) {
		report, err = strategy.Verify(ctx, s, t, part)
		return err
	})
	report.Read, report.Allowed.Rejected, report.Allowed.Mended = dry.Read, dry.Rejected, dry.Mended
	return report, err
}

// Forecast is what the next refresh would change.
type Forecast struct {
	Counts
	// Changes describe how the table's definition would change, for example by gaining a column.
	Changes []string
}

// Plan reads everything that the next refresh would, and reports what that refresh would change. It writes nothing.
func (e *Engine) Plan(ctx context.Context, conn *pgx.Conn, member Member, request Request) (Forecast, error) {
	var writes Counts
	forecast, err := e.dryRun(ctx, conn, member, request, cmp.Or(request.Kind, KindRefresh), func(ctx context.Context, s strategy.Strategy, t strategy.Target, part strategy.Part) (err error) {
		writes, err = strategy.Forecast(ctx, s, t, part)
		return err
	})
	forecast.Inserted, forecast.Updated, forecast.Deleted = writes.Inserted, writes.Updated, writes.Deleted
	return forecast, err
}

// inspection is what a dry run does with a part instead of writing it.
type inspection func(context.Context, strategy.Strategy, strategy.Target, strategy.Part) error

// dryRun takes the steps of a refresh up to the write, and then calls inspect on each part instead. It returns the
// counts of the rows that it read, and the changes that the table's definition would need.
func (e *Engine) dryRun(ctx context.Context, conn *pgx.Conn, member Member, request Request, kind Kind, inspect inspection) (forecast Forecast, err error) {
	err = e.locked(ctx, conn, Alone(member), request, func(ctx context.Context, c *call) error {
		return withRowTrial(ctx, c, func(triesRows bool) error {
			t, err := resumeDry(ctx, c, kind)
			if err != nil {
				return err
			}
			if pending := pendingConcealment(t, t.Stored.Columns).Columns; pending != nil {
				return fmt.Errorf("the table has values of %q from before it was masked or skipped; the next refresh hides them", pending[0].Name)
			}
			f, err := fetchTask(ctx, c, t, c.resources, triesRows)
			if err != nil {
				return err
			}
			forecast.Changes, err = inspectFetched(ctx, c, f, inspect)
			forecast.Counts = f.counts()
			return err
		})
	})
	return forecast, err
}

// resumeDry is the resume step of a dry run, which has one dataset and records no batch.
func resumeDry(ctx context.Context, c *call, kind Kind) (resumed, error) {
	member, _ := c.unit.member(c.unit.Members[0].Dataset.Name)
	p, err := plan.For(member.Dataset, kind)
	if err != nil {
		return resumed{}, err
	}
	t := task{Member: member, plan: p}
	if kind == spec.KindVerify {
		t = joinLog(c, t)
	}
	session := c.sources.Join(ctx, member.Dataset, t.Source, feed.WatchNone)
	if c.conn == nil {
		return resumed{task: t, Standing: resume.First(p), session: session}, nil
	}
	one, err := resumeTask(ctx, c, t, session, c.resources)
	if err == nil {
		one.Table = pendingConcealment(one, one.Stored.Columns).Outcome()
	}
	return one, err
}

// inspectFetched fits and converts the rows in a transaction that is rolled back. It returns the changes that the table would need.
func inspectFetched(ctx context.Context, c *call, f fetched, inspect inspection) ([]string, error) {
	in, ok := f.toLoad(c)
	if !ok {
		return nil, nil
	}
	shape, err := layout.NewShape(ctx, in)
	if err != nil {
		return nil, err
	}
	l, changes, err := layout.Fit(ctx, in, shape)
	if err != nil {
		return nil, err
	}
	fit := fitted{fetched: f, layout: l}
	return l.Summarize(f.Table, changes), txn.Discard(ctx, c.conn, func() error {
		for _, part := range f.Parts {
			prepared, err := fit.pipeline(f.Table, f.Table.Name.SQL()).Prepare(ctx, part)
			if err != nil {
				return err
			}
			if err := inspect(ctx, f.plan.Strategy, fit.target(c, f.Table), strategyPart(part, prepared)); err != nil {
				return err
			}
		}
		return nil
	})
}
