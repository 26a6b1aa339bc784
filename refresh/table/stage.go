package table

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Stage is rows in a temporary table, which ends with the transaction.
type Stage struct {
	// SQL is the table's name, quoted.
	SQL     string
	Columns []drivers.Column
	// Rows is how many rows it holds. NewStage creates the temporary table only when the first row comes, so it may not
	// exist while this is 0.
	Rows int64

	conn   *pgx.Conn
	exists bool
}

var temporaries atomic.Int64

// temporaryName returns a name that no other temporary relation of this process has.
func temporaryName(prefix string) string {
	return prefix + "_" + strconv.FormatInt(temporaries.Add(1), 10)
}

// NewStage loads a result into a temporary table.
func NewStage(ctx context.Context, conn *pgx.Conn, result rows.Result) (*Stage, error) {
	s := &Stage{SQL: "pg_temp." + temporaryName("stage"), Columns: result.Columns, conn: conn}
	return s, s.Append(ctx, result.Rows)
}

// Restage loads a result into a former Stage if that has the same columns, and otherwise into a new one.
// Each new Stage takes more locks, of which a transaction has only so many.
func Restage(ctx context.Context, conn *pgx.Conn, former *Stage, result rows.Result) (*Stage, error) {
	if former == nil || !slices.Equal(former.Columns, result.Columns) {
		return NewStage(ctx, conn, result)
	}
	if former.Rows > 0 {
		former.Rows = 0
		if err := script(ctx, conn, "truncate "+former.SQL); err != nil {
			return nil, err
		}
	}
	return former, former.Append(ctx, result.Rows)
}

// Stage loads a result into a temporary table beside this one.
func (t *Table) Stage(ctx context.Context, result rows.Result) (*Stage, error) {
	return NewStage(ctx, t.conn, result)
}

// Append adds rows to a Stage from NewStage.
func (s *Stage) Append(ctx context.Context, stream rows.Stream) error {
	n, err := copyIn(ctx, s.conn, stream, func() (sql string, err error) {
		if !s.exists {
			err = s.create(ctx)
		}
		return copySQL(s.SQL, rows.Names(s.Columns), ""), err
	})
	s.Rows += n
	return err
}

// EmptyStage makes an empty temporary table for users' SQL to read.
func EmptyStage(ctx context.Context, conn *pgx.Conn, columns []drivers.Column) (*Stage, error) {
	s := &Stage{SQL: "pg_temp." + temporaryName("fetched"), Columns: columns, conn: conn}
	return s, s.create(ctx)
}

func (s *Stage) create(ctx context.Context) error {
	s.exists = true
	return script(ctx, s.conn, "create temp table "+s.SQL+" ("+definitions(s.Columns)+") on commit drop")
}

// FilledStage loads a result into a temporary table for users' SQL to read. It gathers statistics on many rows, which the planner needs for a join.
func FilledStage(ctx context.Context, conn *pgx.Conn, result rows.Result) (*Stage, error) {
	s, err := EmptyStage(ctx, conn, result.Columns)
	if err != nil {
		return nil, err
	}
	s.Rows, err = Copy(ctx, conn, s.SQL, rows.Names(s.Columns), result.Rows)
	if err != nil || s.Rows < 10_000 {
		return s, err
	}
	return s, script(ctx, conn, "analyze "+s.SQL)
}

// Read yields the rows in the order they were added. The connection is busy meanwhile.
func (s *Stage) Read(ctx context.Context) rows.Stream {
	if s.Rows == 0 {
		return rows.Empty
	}
	return Query(ctx, s.conn, "select * from "+s.SQL)
}

// JSON is the rows as an array of objects, with every digit of their numbers.
func (s *Stage) JSON(ctx context.Context) ([]byte, error) {
	if s.Rows == 0 {
		return []byte("[]"), nil
	}
	texts, err := (&statement{conn: s.conn}).texts(ctx, "select json_agg(s.* order by s.ctid) from "+s.SQL+" s")
	if err != nil {
		return nil, err
	}
	return []byte(texts[0]), nil
}

// Versions is the rule that decides which of several rows with one primary key is the latest.
type Versions struct {
	PrimaryKey []string
	// Key, if set, names the column whose highest value marks the latest row. Without it, or among equal values, the
	// row that came last wins.
	Key string
	// InOrder says that the rows came sorted by the key. For a text key that order is then used, since the warehouse's
	// collation may differ from the source's.
	InOrder bool
}

// KeepLatest deletes all but the latest version of each row.
func (s *Stage) KeepLatest(ctx context.Context, versions Versions) error {
	if s.Rows < 2 {
		return nil
	}
	// Looking for a duplicate takes half the time of ranking the rows, and there is seldom one.
	repeated, err := (&statement{conn: s.conn}).exec(ctx, "select from "+s.SQL+" group by "+list("", versions.PrimaryKey)+" having count(*) > 1 limit 1")
	if err != nil || repeated == 0 {
		return err
	}
	deleted, err := keepLatest(ctx, s.conn, s.SQL, s.Columns, versions)
	s.Rows -= deleted
	return err
}

func keepLatest(ctx context.Context, conn *pgx.Conn, relation string, columns []drivers.Column, versions Versions) (int64, error) {
	order := "ctid desc"
	for _, column := range columns {
		switch {
		case column.Name != versions.Key:
		case column.Type.IsText() && versions.InOrder:
			order = quote(column.Name) + " is null, " + order
		case column.Type.IsText():
			order = quote(column.Name) + ` collate "C" desc nulls last, ` + order
		default:
			order = quote(column.Name) + " desc nulls last, " + order
		}
	}
	return (&statement{conn: conn}).exec(ctx, "delete from "+relation+" where ctid in (select place from (select ctid as place, "+
		"row_number() over (partition by "+list("", versions.PrimaryKey)+" order by "+order+") as n from "+relation+") versions where n > 1)")
}
