package table

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/zeebo/xxh3"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Stages are temporary tables that outlive their transactions, one for each list of columns. They are for
// a session that commits several times a second, and would bloat the catalog if it made a table each time.
type Stages struct {
	conn *pgx.Conn
	// used counts, for each table, the rows that were put in it since it was last truncated.
	used map[string]int64
}

// mostDeadRows is the number of dead rows from which it is cheaper to truncate a stage than to delete from it.
// Autovacuum never cleans a temporary table.
const mostDeadRows = 2000

// NewStages returns the Stages of a connection.
func NewStages(conn *pgx.Conn) *Stages { return &Stages{conn, map[string]int64{}} }

// Load empties the stage that has a result's columns, and loads the result into it.
func (all *Stages) Load(ctx context.Context, result rows.Result) (*Stage, error) {
	return all.load(ctx, stageName(result.Columns), result)
}

func (all *Stages) load(ctx context.Context, name string, result rows.Result) (*Stage, error) {
	stage := &Stage{SQL: name, Columns: result.Columns, conn: all.conn, exists: true}
	empty := "delete from " + stage.SQL
	if all.used[stage.SQL] > mostDeadRows {
		empty, all.used[stage.SQL] = "truncate "+stage.SQL, 0
	}
	// A rollback may have taken the table away.
	if err := script(ctx, all.conn, "create temp table if not exists "+stage.SQL+" ("+definitions(result.Columns)+")", empty); err != nil {
		return nil, err
	}
	err := stage.Append(ctx, result.Rows)
	all.used[stage.SQL] += stage.Rows
	return stage, err
}

// LoadInOrder is Load for a stage that will be appended to, and must keep its rows in the order in which they came.
// That stage is apart from Load's, so only the next LoadInOrder empties it.
func (all *Stages) LoadInOrder(ctx context.Context, result rows.Result) (*Stage, error) {
	// Force a TRUNCATE. After a DELETE, a new row may take the place of an old one, and ctids would not be in the order
	// of arrival.
	name := stageName(result.Columns) + "_in_order"
	all.used[name] = mostDeadRows + 1
	return all.load(ctx, name, result)
}

func stageName(columns []drivers.Column) string {
	return "pg_temp.stage_" + strconv.FormatUint(xxh3.HashString(definitions(columns)), 36)
}

// Drop drops them all.
func (all *Stages) Drop(ctx context.Context) error {
	for name := range all.used {
		if err := script(ctx, all.conn, "drop table if exists "+name); err != nil {
			return err
		}
		delete(all.used, name)
	}
	return nil
}
