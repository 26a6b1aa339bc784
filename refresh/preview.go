package refresh

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/strategy"
	"github.com/rowmill/rowmill/refresh/table"
)

// Sample is the start of what a refresh would load.
type Sample struct {
	// Statement is what is sent to the source, if its driver can tell.
	Statement string           `json:"statement"`
	Columns   []drivers.Column `json:"columns"`
	// Rows has each value as text, and nil for NULL.
	Rows [][]*string `json:"rows"`
}

// Preview reads the first rows that the next refresh would load, and writes nothing. With
// no connection to the warehouse it shows a first refresh, without casts or the transform.
func Preview(ctx context.Context, member Member, request Request, conn *pgx.Conn, limit int) (sample Sample, err error) {
	err = preview(ctx, member, request, conn, limit, &sample.Statement, func(result rows.Result) error { return sample.fill(result, limit) })
	return sample, err
}

// preview stores the text of the source's query in statement, and passes the first rows to show.
func preview(ctx context.Context, member Member, request Request, conn *pgx.Conn, limit int, statement *string, show func(rows.Result) error) error {
	ctx, c := (&Engine{}).begin(ctx, conn, Alone(member), request)
	defer c.end()
	return c.guard(ctx, func() error {
		return withRowTrial(ctx, c, func(triesRows bool) error {
			f, err := fetchSample(ctx, c, limit, triesRows, statement)
			switch {
			case err != nil:
				return err
			case f.Empty && f.session.Traits().Schemaless:
				return show(rows.Result{Columns: f.Columns, Rows: rows.Empty})
			case conn == nil:
				return showUnconverted(ctx, c, f, show)
			}
			_, err = inspectFetched(ctx, c, f, func(_ context.Context, _ strategy.Strategy, _ strategy.Target, part strategy.Part) error {
				return show(part.Result)
			})
			return err
		})
	})
}

// fetchSample reads a few rows, and notes the statement that a refresh would send.
func fetchSample(ctx context.Context, c *call, limit int, triesRows bool, statement *string) (fetched, error) {
	t, err := resumeDry(ctx, c, cmp.Or(c.request.Kind, KindRefresh))
	if err != nil {
		return fetched{}, err
	}
	t.session.Samples = true
	t.session.BeforeRead = func(ctx context.Context, session drivers.Session, query *drivers.Query) error {
		if explainer, ok := session.(drivers.Explainer); ok {
			text, err := explainer.Explain(ctx, *query)
			if err != nil {
				return err
			}
			*statement = c.redact(text)
		}
		// A feed that rechecks drops the rows that were loaded before. With a limit on its query, none might be left to
		// show.
		if !t.plan.Rechecks || !t.State.Position.HasCursor() {
			query.Limit = int64(max(limit, 1))
		}
		return nil
	}
	f, err := fetchTask(ctx, c, t, c.resources, triesRows)
	if err != nil {
		return fetched{}, err
	}
	defer c.sources.Close()
	f.Parts[0].Rows = f.Parts[0].Rows.First(limit)
	f.Parts, err = buffered(f.Parts[:1], c.resources)
	return f, err
}

// showUnconverted shows rows under their warehouse names, and checks what can be checked without a warehouse.
func showUnconverted(ctx context.Context, c *call, f fetched, show func(rows.Result) error) error {
	in := f.layoutInput(c, f.Reading)
	shape, err := layout.NewShape(ctx, in)
	if err != nil {
		return err
	}
	if f.Dataset.Transform == "" {
		if _, _, err := layout.Fit(ctx, in, shape); err != nil {
			return err
		}
	}
	converted, err := f.converter.Convert(ctx, f.Parts[0].Rows, shape.Fetched, nil, table.Casting{})
	if err != nil {
		return err
	}
	return show(converted.Result)
}

func (s *Sample) fill(result rows.Result, limit int) error {
	s.Columns, s.Rows = result.Columns, [][]*string{}
	return result.Rows.First(limit).Each(func(row pgcopy.Row) error {
		values := make([]*string, len(s.Columns))
		for i, column := range s.Columns {
			if value := row.Field(i); value != nil {
				values[i] = new(pgcopy.Format(column.Type, value))
			}
		}
		s.Rows = append(s.Rows, values)
		return nil
	})
}
