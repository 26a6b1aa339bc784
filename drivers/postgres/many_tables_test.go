package postgres_test

import (
	"testing"

	"github.com/rowmill/rowmill/internal/testserver"
)

// Most of a group's tables are described after its snapshot was taken, and inspected one by one.
func TestALaterTableOfASessionIsSeenWhole(t *testing.T) {
	t.Parallel()
	db := testserver.Postgres(t)
	for _, name := range []string{"truncate", "rewrite", "view", "partition", "child", "recreate", "rename", "exchange", "first child", "schema swap"} {
		t.Run(name, func(t *testing.T) {
			c := reloads[name]
			db.Exec(emptySchema + c.setup + "drop schema if exists other cascade; create schema other;" +
				"create table other.earlier as" + hundredRows + "create table other.later as" + hundredRows)
			// A source that has met a reload would lock that table first, and so block the next one.
			session := begin(t, open(t, db.URL), "other.earlier")
			db.Exec("begin;" + c.reload + "commit")
			for _, table := range []string{c.read, "other.later"} {
				_, err := session.Describe(t.Context(), selection(t, table))
				must(t, err)
			}
			for _, table := range []string{"other.later", c.read, "other.earlier"} {
				readsHundred(t, session, table)
			}
		})
	}
}
