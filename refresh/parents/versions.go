package parents

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/zeebo/xxh3"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

var (
	idColumn      = drivers.Column{Name: "id", Type: pgcopy.Bytea}
	versionColumn = drivers.Column{Name: "version", Type: pgcopy.Int8}
)

// versionFields is how many fields fillByVersion puts after a parent's values.
const versionFields = 3

// fillByVersion sorts the parents into those that are due, settled and gone. values is the SQL list of a parent's
// columns.
func (l *List) fillByVersion(ctx context.Context, t *table.Table, distinct table.Distinct, values string) error {
	definition, err := hashDefinition(l.child)
	if err != nil {
		return err
	}
	listed := t.ReadDistinct(ctx, distinct, func(sql string, bind func(string) string) string {
		return `select ` + values + `, id, present.version, case when present.version = stored.version and not stored.reverted then true end
			from (select *, substr(sha256(convert_to(row(` + values + `)::text, 'UTF8')), 1, 16) as id,
				hashtextextended(digest::text, ` + bind(definition) + `) as version from (` + sql + `) parent) present
			full join (select id, version, reverted from rowmill.parent where dataset = ` + bind(l.child.Name) + ` and ` + strconv.FormatBool(l.remembers) + `) stored using (id)
			order by ` + values
	})
	id, version, settled := len(l.Columns), len(l.Columns)+1, len(l.Columns)+2
	positions := rows.AllPositions(l.Columns)
	return listed.Each(func(row pgcopy.Row) error {
		switch {
		case row.Field(version) == nil:
			return l.gone.AddEncoded(rows.Pick(row, []int{id}))
		case row.Field(settled) != nil:
			return l.Settled.AddEncoded(rows.Pick(row, positions))
		default:
			return l.due.AddEncoded(row)
		}
	})
}

// hashDefinition hashes the parts of a child's definition that affect which rows a request gives. It returns the text
// of a bigint.
func hashDefinition(d *spec.Dataset) (string, error) {
	encoded, err := json.Marshal([]any{
		d.Source, d.ForEach.Dataset, d.Request, d.Format, d.Records, d.Paging, d.PageSize, d.Params,
		d.Strategy, d.Columns, d.OnlyColumns, d.SnakeCase, d.OnBadValue, d.OnNewColumn, d.Transform,
	})
	return strconv.FormatInt(int64(xxh3.Hash(encoded)), 10), err
}

// Note records that a parent was asked for. One that was not answered stays due.
func (l *List) Note(parent drivers.Parent, answered bool) error {
	id, version := len(l.Columns), len(l.Columns)+1
	// Neither a parent from a sample nor one of a child without changed has a version.
	if parent.Row.Columns() <= version {
		return nil
	}
	if !answered {
		version = -1
	}
	return l.asked.AddEncoded(rows.Pick(parent.Row, []int{id, version}))
}

// Save stores the versions of the parents that were asked for, in the transaction that writes their children.
func (l *List) Save(ctx context.Context, conn *pgx.Conn, batch int64) error {
	if err := l.deleteOutdated(ctx, conn); err != nil {
		return err
	}
	asked, err := table.NewStage(ctx, conn, rows.Result{Columns: []drivers.Column{idColumn, versionColumn}, Rows: l.asked.Stream})
	if err != nil || asked.Rows == 0 {
		return err
	}
	_, err = conn.Exec(ctx, `insert into rowmill.parent as p (dataset, id, version, batch_id) select $1, id, version, $2 from `+asked.SQL+`
		on conflict (dataset, id) do update set version = excluded.version, batch_id = excluded.batch_id, reverted = false
		where p.version is not null or excluded.version is not null`, pgx.QueryExecModeDescribeExec, l.child.Name, batch)
	return err
}

func (l *List) deleteOutdated(ctx context.Context, conn *pgx.Conn) error {
	if !l.remembers || l.Settled.Len() == 0 {
		_, err := conn.Exec(ctx, `delete from rowmill.parent where dataset = $1`, l.child.Name)
		return err
	}
	gone, err := table.NewStage(ctx, conn, rows.Result{Columns: []drivers.Column{idColumn}, Rows: l.gone.Stream})
	if err != nil || gone.Rows == 0 {
		return err
	}
	_, err = conn.Exec(ctx, `delete from rowmill.parent where dataset = $1 and id in (select id from `+gone.SQL+`)`, pgx.QueryExecModeDescribeExec, l.child.Name)
	return err
}
