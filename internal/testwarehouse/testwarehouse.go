// Package testwarehouse gives tests a warehouse that already has the schema rowmill. Copying one takes a tenth of the
// work of running the migrations. A test of what rowmill does with an empty database uses [testserver.Postgres] instead.
package testwarehouse

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/sql"
)

var migrated = testserver.Template{Fill: migrate}

// New is a new database on the shared Postgres, as the migrations leave it.
func New(t testing.TB) *testserver.Database {
	t.Helper()
	warehouse := migrated.Copy(t)
	// The migrations give each warehouse an id of its own, and note the time.
	warehouse.Exec(`refresh materialized view rowmill.origin; update rowmill.pruning set pruned_at = default`)
	return warehouse
}

func migrate(ctx context.Context, url string) error {
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return err
	}
	defer pool.Close()
	return sql.Migrate(ctx, pool)
}
