package upgrade

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/sql"
)

func TestTheViewsAndTablesShowWhatTheyDid(t *testing.T) {
	testserver.SkipIfShort(t)
	onEachPostgres(t, func(s site) {
		// The queries name the columns of before the upgrade, which may add others.
		queries := s.rows(s.warehouse, `
			select format('select %s from %I.%I', string_agg(quote_ident(column_name), ', ' order by ordinal_position), table_schema, table_name)
			from information_schema.columns join information_schema.tables using (table_schema, table_name)
			where (table_schema in ('shop', 'crm', 'tenants', 'finance') or table_schema = 'rowmill' and table_type = 'VIEW')
			  and (table_name, column_name) <> ('datasets', 'last_error')
			group by table_schema, table_name`)
		before := map[string][]string{}
		for _, query := range queries {
			before[query] = s.rows(s.warehouse, query)
		}
		s.want(`select count(*) from rowmill.batches`, "51")

		pool, err := pgxpool.New(s.t.Context(), s.warehouse.URL)
		s.must(err)
		defer pool.Close()
		s.must(sql.Migrate(s.t.Context(), pool))

		s.run("status", "batches orders")
		for query, rows := range before {
			s.want(query, rows...)
		}
		// The release showed a failing delivery only in rowmill.jobs.
		s.want(`select health, last_error from rowmill.datasets where name = 'leads'`, "failing|delivering batch 47: crm.example.com answered 503 Service Unavailable")
		s.want(`select name from rowmill.datasets d join rowmill.batches b on b.id = d.last_batch where b.status in ('failed', 'held') and last_error is distinct from b.error`)
	})
}
