package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/libpq"
	"github.com/rowmill/rowmill/drivers/pgstream"
	"github.com/rowmill/rowmill/drivers/sqlsource"
)

// Every setting lasts only for the transaction, and every statement is unnamed, so that a pooler may stand in between.
const beginSQL = `begin isolation level repeatable read read only;
set local synchronize_seqscans = off; set local standard_conforming_strings = on;
set local timezone = 'UTC'; set local datestyle = 'ISO'; set local intervalstyle = 'postgres';
set local extra_float_digits = 3; set local bytea_output = 'hex';`

// Each statement runs under a savepoint, so that the snapshot outlives one that fails or is stopped.
// The savepoint is set anew each time, since a rollback to it frees the locks that were taken after it.
const (
	setSavepoint     = "savepoint rowmill"
	releaseSavepoint = "release rowmill"
)

// server is what the connections of one source share.
type server struct {
	address libpq.Address
	config  *pgconn.Config
	// rowSecurity says that the user accepts the rows that policies let through.
	rowSecurity bool
	contended   contended
	charsets    charsets
}

type conn struct {
	*server
	pg *pgconn.PgConn
	// rawBytes says that the database has no encoding, so its text is checked here.
	rawBytes bool
	// charset is set if the rows come in the database's encoding, and are converted here.
	charset *charset
	// inspectSQL is the form of inspectTemplate that this role may run, or "" if there is none.
	inspectSQL string
	// hidesTransactions says that the server refused to list them.
	hidesTransactions bool
	// sessions counts those that have begun, and prepared has the names of the statements that have been prepared, by their SQL.
	sessions int
	prepared map[string]string
	// aborted says that a statement failed or was stopped.
	aborted     bool
	conversions map[uint32]conversion
	// parents has the quoted names of the described tables from which others inherit.
	parents  map[string]bool
	snapshot snapshot
}

func (s *server) connect(ctx context.Context) (sqlsource.Conn, error) {
	pg, err := pgconn.ConnectConfig(ctx, s.address.Balance(s.config.Copy()))
	if err != nil {
		return nil, pgstream.Refusal(err)
	}
	c := &conn{server: s, pg: pg, rawBytes: pg.ParameterStatus("server_encoding") == "SQL_ASCII"}
	if c.inspectSQL, err = chooseInspectSQL(ctx, pg); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	if c.charset, err = s.charsets.of(ctx, pg); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// majorVersion takes a server whose version is not a plain number, such as a beta, for the newest.
func (c *conn) majorVersion() int {
	major, _, _ := strings.Cut(c.pg.ParameterStatus("server_version"), ".")
	version, err := strconv.Atoi(major)
	if err != nil {
		return math.MaxInt
	}
	return version
}

func (c *conn) Begin(ctx context.Context) error {
	// A connection that is used a second time is a daemon's, and will be used often.
	if c.sessions++; c.sessions == 2 {
		if err := c.prepareChecks(ctx); err != nil {
			return err
		}
	}
	c.aborted, c.snapshot = false, snapshot{}
	c.conversions, c.parents = map[uint32]conversion{}, map[string]bool{}
	return c.pg.Exec(ctx, c.beginScript()+setSavepoint).Close()
}

// beginScript starts a transaction. None of its statements takes the snapshot.
func (c *conn) beginScript() string {
	script := beginSQL + fmt.Sprintf("set local row_security = %t;", c.rowSecurity)
	if c.rawBytes {
		script += "set local client_encoding = 'SQL_ASCII';"
	}
	return script
}

func (c *conn) End(ctx context.Context) error { return c.pg.Exec(ctx, "rollback").Close() }

func (c *conn) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return c.pg.Close(ctx)
}

func (c *conn) resume(ctx context.Context) error {
	if !c.aborted {
		return nil
	}
	c.aborted = false
	c.snapshot.forgetLocks()
	return c.pg.Exec(ctx, "rollback to rowmill").Close()
}

// Describe also locks the relations that the statement names, until the session ends.
func (c *conn) Describe(ctx context.Context, statement sqlsource.Statement) ([]drivers.Column, error) {
	if c.snapshot.first == "" {
		c.snapshot.first = statement.SQL
		if len(c.contended.recall(statement.SQL)) > 0 {
			if err := c.beginContended(ctx, statement.SQL); err != nil {
				return nil, err
			}
		}
	}
	fields, err := c.prepareAnother(ctx, statement)
	if err != nil {
		return nil, err
	}
	c.snapshot.addDescription(description{statement, fields})
	columns, _, err := c.columns(ctx, fields)
	return columns, err
}

func (c *conn) prepare(ctx context.Context, statement sqlsource.Statement) ([]pgconn.FieldDescription, error) {
	return c.prepareWaiting(ctx, statement, false)
}

// prepareWaiting waits for the statement's locks as any query would, or only briefly.
func (c *conn) prepareWaiting(ctx context.Context, statement sqlsource.Statement, briefly bool) ([]pgconn.FieldDescription, error) {
	if err := c.resume(ctx); err != nil {
		return nil, err
	}
	_, oids := Parameters(statement.Args)
	pipeline := c.pg.StartPipeline(ctx)
	pipeline.SendQueryParams(releaseSavepoint, nil, nil, nil, nil)
	pipeline.SendQueryParams(setSavepoint, nil, nil, nil, nil)
	if briefly {
		pipeline.SendQueryParams(waitBriefly, nil, nil, nil, nil)
	}
	pipeline.SendPrepare("", statement.SQL, oids)
	if briefly {
		pipeline.SendQueryParams(waitAsUsual, nil, nil, nil, nil)
	}
	var fields []pgconn.FieldDescription
	err := pipeline.Sync()
	for described := false; err == nil && !described; {
		var result any
		result, err = pipeline.GetResults()
		switch result := result.(type) {
		case *pgconn.ResultReader:
			_, err = result.Close()
		case *pgconn.StatementDescription:
			fields, described = slices.Clone(result.Fields), true
		}
	}
	err = cmp.Or(err, pipeline.Close())
	c.aborted = err != nil
	return fields, err
}

// Query spends a round trip on the statement's types only if the selection has one that may need a cast.
func (c *conn) Query(ctx context.Context, statement sqlsource.Statement) (drivers.Rows, error) {
	if !slices.ContainsFunc(statement.Known, func(column drivers.Column) bool { return column.Native != string(column.Type) }) {
		return plain{c}.Query(ctx, statement)
	}
	fields, err := c.prepare(ctx, statement)
	if err != nil {
		return nil, err
	}
	columns, casts, err := c.columns(ctx, fields)
	if err != nil {
		return nil, err
	}
	if cmp.Or(casts...) != "" {
		list := make([]string, len(columns))
		for i, column := range columns {
			list[i] = fmt.Sprintf(cmp.Or(casts[i], "%s"), quote(column.Name))
		}
		statement.SQL = "select " + strings.Join(list, ", ") + " from (" + statement.SQL + "\n) rowmill_cast"
	}
	stream, err := c.stream(ctx, statement)
	if err != nil {
		return nil, err
	}
	return newRows(c, stream, columns), nil
}

// plain runs statements whose columns are all of portable types.
type plain struct{ *conn }

func (c plain) Query(ctx context.Context, statement sqlsource.Statement) (drivers.Rows, error) {
	stream, err := c.stream(ctx, statement)
	if err != nil {
		return nil, err
	}
	for _, field := range stream.Fields() {
		if _, ok := portable[field.DataTypeOID]; !ok {
			c.aborted = true
			return nil, errors.Join(fmt.Errorf("column %q changed its type after the query was described", field.Name), stream.Close())
		}
	}
	columns, _, err := c.columns(ctx, stream.Fields())
	return newRows(c.conn, stream, columns), err
}

// start runs a statement, with the snapshot's checks around it, as far as its first buffer of rows.
func (c *conn) start(ctx context.Context, statement sqlsource.Statement) (*pgstream.Stream, error) {
	if err := c.resume(ctx); err != nil {
		return nil, err
	}
	request := pgstream.Request{SQL: statement.SQL, Prepared: c.prepared[statement.SQL], First: []pgstream.Command{{SQL: releaseSavepoint}, {SQL: setSavepoint}}}
	request.Params, request.ParamOIDs = Parameters(statement.Args)
	// Partitions are locked as the statement is planned, and a function's tables only as it runs.
	if statement.Table == "" || !readsSelection(statement) || c.rowSecurity || !c.snapshot.onlyPlainTables() {
		request.Last = c.inspection(c.inspectSQL, statement)
		if readsSelection(statement) {
			request.Planned = request.Last
		}
	} else {
		request.Planned = c.inspection(inspectAdopted, statement)
	}
	if c.charset != nil {
		// The statement, its parameters and its columns' names stay in UTF-8. Only the rows are left unconverted.
		request.Planned = slices.Concat(request.Planned, []pgstream.Command{{SQL: "set local client_encoding = 'SQL_ASCII'"}})
		request.Last = slices.Concat([]pgstream.Command{{SQL: "set local client_encoding = 'UTF8'"}}, request.Last)
	}
	stream, err := pgstream.Start(ctx, c.pg, request)
	if err == nil {
		err = stream.Prefetch()
	}
	c.charset.repair(err)
	c.aborted = err != nil
	return stream, err
}

// readsSelection tells a dataset's own statement from one that looks something up for the driver.
func readsSelection(statement sqlsource.Statement) bool { return statement.Known != nil }
