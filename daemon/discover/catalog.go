package discover

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/rowmill/rowmill/daemon/patterns"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// viewPatience is how long to wait for a view's first row. A view that takes longer is assumed to work.
const viewPatience = 5 * time.Second

// ReadCatalog lists a source's tables and views, and reads the columns of those that the request chooses. It also reads
// a row from each chosen view, unless queries cost money. A view can have columns and still fail, as a materialized
// view does that was never populated.
func ReadCatalog(ctx context.Context, source drivers.Source, request Request) ([]drivers.Table, error) {
	catalog, err := patterns.Catalog(ctx, source, func(table drivers.Table) bool { return request.chooses(table.Name) })
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(catalog, func(table drivers.Table) bool { return table.Unreadable == nil }) {
		return nil, errors.New("it has no table or view that can be read; check the database in its url, and its user's rights")
	}
	for i, table := range catalog {
		if !table.View || table.Unreadable != nil || !request.chooses(table.Name) || source.Traits().Billed {
			continue
		}
		err := readFirstRow(ctx, source, table)
		if ctx.Err() != nil || drivers.IsRetryable(err) {
			return nil, errors.Join(ctx.Err(), err)
		}
		catalog[i].Unreadable = err
	}
	return catalog, nil
}

func readFirstRow(ctx context.Context, source drivers.Source, table drivers.Table) (err error) {
	session, err := source.Begin(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	ctx, cancel := context.WithTimeout(ctx, viewPatience)
	defer cancel()
	query := drivers.Query{Selection: drivers.Selection{Table: table.Name}, Limit: 1}
	if table.Partial || table.Denied != nil {
		query.Skips = func(column string, _ []drivers.Column) bool { return slices.Contains(table.Denied, column) }
	}
	rows, err := session.Read(ctx, query)
	if err == nil {
		defer rows.Close()
		err = rows.Next(&pgcopy.Buffer{})
	}
	if errors.Is(err, io.EOF) || ctx.Err() != nil {
		return nil
	}
	return err
}
