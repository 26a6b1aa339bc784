package refresh_test

import (
	"context"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
)

// listing reads a dataset's query, and says that those are all its rows with the values of another query.
type listing struct{ among feed.Among }

func (l listing) Read(ctx context.Context, in feed.Input) (feed.Reading, error) {
	reading, err := feed.Whole{Meaning: feed.AllRows}.Read(ctx, in)
	if err == nil {
		reading.Parts[0].Range.Among = &l.among
	}
	return reading, err
}

// among makes a refresh of "d" that covers just the values of a query.
func (m *mill) among(among feed.Among, values string) (refresh.Outcome, error) {
	o, scratch := m.request("d"), &rows.Scratch{}
	defer scratch.Close()
	return with(m, func(conn *pgx.Conn) (refresh.Outcome, error) {
		columns, err := table.Describe(m.ctx, conn, values)
		m.must(err)
		spool, err := scratch.Buffered(table.Query(m.ctx, conn, values))
		m.must(err)
		among.Values = rows.Result{Columns: columns, Rows: spool.Stream}
		outcomes, err := m.engine.RunWithFeed(m.ctx, conn, o.Member, o.Request, listing{among})
		if err != nil {
			return refresh.Outcome{}, err
		}
		return outcomes[0], nil
	})
}

func TestAPartReplacesOnlyTheRowsWithItsValues(t *testing.T) {
	const values = `select a, b, j::json from (values (1, 'x', '[1]'), (2, null, '[2]')) v (a, b, j)`
	for name, lines := range map[string][]string{
		"no primary key":  {replace},
		"a primary key":   {replace, idIsKey},
		"a transform":     {replace, `transform = "select * from {{fetched}}"`},
		"a name and type": {replace, `columns.b = { name = "b2", type = "varchar(5)" }`, `columns.a.type = "text"`},
		"constants":       {replace, `constants.shop = "north"`},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMill(t)
			m.source.Exec(`create table t (id int, a int, b text, j json, v text);
				insert into t values (1, 1, 'x', '[1]', ''), (2, 1, 'x', '[1]', ''), (3, 1, 'y', '[1]', ''), (4, 2, null, '[2]', ''), (5, 1, 'x', '[9]', '')`)
			m.define(append(slices.Clone(lines), fromQuery)...)
			m.refreshes(5, 0, 0)

			m.source.Exec(`delete from t where id > 1; insert into t values (6, 1, 'x', '[1]', '')`)
			outcome, err := m.among(feed.Among{}, values)
			m.must(err)
			m.counted(outcome, 1, 0, 2)
			m.hasIDs("1 3 5 6")
			m.has(`select count(*) from pg_indexes where tablename = 'd' and indexdef ~ 'a, b2?\)'`, "1")

			m.reverts(outcome.Batch)
			m.hasIDs("1 2 3 4 5")
			m.must(m.replay(outcome.Batch))
			m.hasIDs("1 3 5 6")
			m.reverts(outcome.Batch)
			m.hasIDs("1 2 3 4 5")

			_, err = m.among(feed.Among{Except: true}, `select 2 as a`)
			m.must(err)
			m.hasIDs("1 4 6")
		})
	}
}

func TestARowMovesBetweenValuesUnlessTheyAreDisjoint(t *testing.T) {
	m := newMill(t)
	m.source.Exec(`create table t (id int, a int); insert into t values (1, 1), (2, 2), (3, 3), (4, 3)`)
	m.define(fromQuery, replace, idIsKey, `max_shrink = "30%"`)
	m.refreshes(4, 0, 0)

	m.source.Exec(`truncate t; insert into t values (1, 2)`)
	_, err := m.among(feed.Among{Disjoint: true}, `select 2 as a`)
	m.refused(err, "more than one row with the primary key (1)")
	_, err = m.among(feed.Among{}, `select 2 as a`)
	m.must(err)
	m.has(`select id, a from s.d order by id`, "1|2", "3|3", "4|3")

	m.source.Exec(`truncate t`)
	_, err = m.among(feed.Among{}, `select 3 as a`)
	m.refused(err, "would leave 1 of 3 rows")

	m.define(`query = "select * from t"`, replace, idIsKey, `columns.a.skip = true`)
	_, err = m.among(feed.Among{}, `select 3 as a`)
	m.refused(err, `the column "a" tells which rows a refresh replaces`)
}
