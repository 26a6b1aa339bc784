package usersql

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/drivers/pgstream"
	"github.com/rowmill/rowmill/refresh/kept"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
)

// TransformError is a fault of the transform itself, which another attempt would meet again.
type TransformError struct {
	Err error
	// Fetched has the rows that were fed to it. It is nil if the fault was found before any were read.
	Fetched *kept.Input
}

func (e *TransformError) Error() string { return "transform: " + e.Err.Error() }
func (e *TransformError) Unwrap() error { return e.Err }

// Description is what a transform gives and reads.
type Description struct {
	Result []drivers.Column
	// Origins has, for each column of the result, the column of {{fetched}} that it copies unchanged, or "".
	Origins []string
	// Reads are the OIDs of the tables that it reads, also through views, but not through {{table}}.
	Reads []uint32
}

// DescribeTransform describes a transform, given the columns of {{fetched}}. It is not for use in a transaction.
func DescribeTransform(ctx context.Context, conn *pgx.Conn, sql string, fetched []drivers.Column, into *table.Table) (Description, error) {
	var d Description
	err := txn.Discard(ctx, conn, func() error {
		stage, err := table.EmptyStage(ctx, conn, fetched)
		if err != nil {
			return err
		}
		expanded := Relations{stage.SQL, into.Name.SQL()}.expand(sql)
		if d.Result, err = table.Describe(ctx, conn, expanded); err != nil {
			return Blame(ctx, err, nil)
		}
		if err := conn.QueryRow(ctx, readsSQL).Scan(&d.Reads); err != nil {
			return err
		}
		d.Origins, err = origins(ctx, conn, expanded, stage.SQL)
		return err
	})
	if err != nil {
		return Description{}, err
	}
	if ReadsTable(sql) {
		// If the transform is not valid with a stand-in for {{table}}, d.Reads stays as it is, and includes the
		// dataset's own table.
		if reads, err := readsByName(ctx, conn, sql, fetched, into.Stored()); err == nil {
			d.Reads = reads
		}
	}
	for i, column := range d.Result {
		if column.Name == "?column?" || slices.Contains(rows.Names(d.Result[:i]), column.Name) {
			return Description{}, &TransformError{Err: fmt.Errorf("column %d of its result, %q, needs a name of its own; give it an alias", i+1, column.Name)}
		}
	}
	return d, nil
}

// readsByName returns the tables that a transform reads when {{table}} stands for a temporary one with these columns.
func readsByName(ctx context.Context, conn *pgx.Conn, sql string, fetched, own []drivers.Column) (reads []uint32, err error) {
	err = txn.Discard(ctx, conn, func() error {
		input, err := table.EmptyStage(ctx, conn, fetched)
		if err != nil {
			return err
		}
		standIn, err := table.EmptyStage(ctx, conn, own)
		if err != nil {
			return err
		}
		if _, err := conn.PgConn().Prepare(ctx, "", Relations{input.SQL, standIn.SQL}.expand(sql), nil); err != nil {
			return err
		}
		return conn.QueryRow(ctx, readsSQL).Scan(&reads)
	})
	return reads, err
}

// origins returns, for each column of a query's result, the column of a relation that Postgres says it comes from, or "".
func origins(ctx context.Context, conn *pgx.Conn, query, relation string) (names []string, err error) {
	description, err := conn.PgConn().Prepare(ctx, "", query, nil)
	if err != nil {
		return nil, err
	}
	var tables []uint32
	var numbers []int32
	for _, field := range description.Fields {
		tables, numbers = append(tables, field.TableOID), append(numbers, int32(field.TableAttributeNumber))
	}
	err = conn.QueryRow(ctx, `select array(select coalesce(a.attname::text, '') from unnest($1::oid[], $2::int[]) with ordinality f(relation, number, place)
		left join pg_attribute a on a.attrelid = f.relation and a.attnum = f.number and a.attrelid = to_regclass($3) order by place)`, tables, numbers, relation).Scan(&names)
	return names, err
}

// readsSQL lists the tables that a statement reads, by the locks that describing it has taken. It adds their parents
// and their partitions, and leaves out temporary tables and the catalog.
const readsSQL = `with recursive
	locked (oid) as (select relation from pg_locks where pid = pg_backend_pid() and locktype = 'relation'),
	above (oid) as (table locked union select inhparent from pg_inherits join above on inhrelid = oid),
	below (oid) as (table locked union select inhrelid from pg_inherits join below on inhparent = oid)
	select array(select oid from pg_class where oid in (table above union table below)
		and relkind in ('r', 'p') and relpersistence <> 't' and relnamespace <> 'pg_catalog'::regnamespace)`

// errReshaped means that a table which the transform reads has changed since the transform was described.
var errReshaped = drivers.Retryable(errors.New("transform: the columns of its result changed during the refresh"))

// Transform yields the result of a transform, which must still have the described columns. The connection is busy while
// the Stream runs. The transform runs in a savepoint, for the reason given at Check.
func Transform(ctx context.Context, conn *pgx.Conn, sql string, relations Relations, described []drivers.Column) rows.Stream {
	return func(yield func(*pgcopy.Buffer) error) error {
		columns, err := table.Describe(ctx, conn, relations.expand(sql))
		if err != nil {
			return err
		}
		if !slices.Equal(columns, described) {
			return errReshaped
		}
		return table.Attempt(ctx, conn, func() error { return table.Query(ctx, conn, relations.expand(sql))(yield) })
	}
}

// Blame wraps the error with which a transform ended in a TransformError. It returns the error unchanged if the
// transform is not at fault, as after a lost connection or a cancellation.
func Blame(ctx context.Context, err error, fetched *kept.Input) error {
	_, fromServer := errors.AsType[*pgconn.PgError](err)
	if fromServer && ctx.Err() == nil && !drivers.IsRetryable(pgstream.Classify(err)) {
		return &TransformError{err, fetched}
	}
	return err
}
