package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/sqlsource"
)

// writersPatience is how long a load waits for the transactions that are writing its table.
const writersPatience = 20 * time.Second

func (l *changeLog) Begin(ctx context.Context, table drivers.Query) (drivers.Session, drivers.LogSnapshot, error) {
	return l.BeginAll(ctx, []drivers.Query{table})
}

func (l *changeLog) BeginAll(ctx context.Context, tables []drivers.Query) (drivers.Session, drivers.LogSnapshot, error) {
	var names []sqlsource.TableName
	for _, table := range tables {
		name, err := l.source.ParseTable(table.Table)
		if err != nil {
			return nil, drivers.LogSnapshot{}, err
		}
		names = append(names, name)
	}
	session, pooled, err := l.source.Begin(ctx)
	if err != nil {
		return nil, drivers.LogSnapshot{}, err
	}
	snapshot, err := takeSnapshot(ctx, session, pooled.(*conn), tables, names)
	if err != nil {
		_ = session.Close()
		return nil, snapshot, l.source.Fault(ctx, err)
	}
	return session, snapshot, nil
}

// The position is read after the snapshot was taken, so every commit that it sees lies before that.
const snapshotSQL = `
select pg_catalog.json_build_object('end', pg_catalog.pg_current_wal_insert_lsn() - '0/0', 'time', pg_catalog.clock_timestamp(),
  'open', array(select pg_catalog.txid_snapshot_xip(s)), 'next', pg_catalog.txid_snapshot_xmax(s))::text
from pg_catalog.txid_current_snapshot() s`

func takeSnapshot(ctx context.Context, session drivers.Session, c *conn, tables []drivers.Query, names []sqlsource.TableName) (snapshot drivers.LogSnapshot, err error) {
	// Each look at the locks must be a transaction of its own, and the session's has yet to take its snapshot.
	if err := c.End(ctx); err != nil {
		return snapshot, err
	}
	for _, name := range names {
		if err := (control{c}).awaitWriters(ctx, name.Quoted(quote)); err != nil {
			return snapshot, err
		}
	}
	if err := c.Begin(ctx); err != nil {
		return snapshot, err
	}
	var shape drivers.Shape
	for _, table := range tables {
		if shape, err = session.Describe(ctx, table); err != nil {
			return snapshot, err
		}
	}
	if err := c.lockChildren(ctx); err != nil {
		return snapshot, err
	}
	// A statement that reads the selection is the last chance to exchange the snapshot.
	answer, err := sqlsource.TextsOf(ctx, plain{c}, sqlsource.Statement{SQL: snapshotSQL, Known: shape.Columns})
	if err != nil {
		return snapshot, err
	}
	return snapshot, json.Unmarshal([]byte(answer[0][0]), &snapshot)
}

// writer is a transaction that may have written a table.
type writer struct {
	ID, Session string
	IsPrepared  bool
}

const writersSQL = `
with recursive tree (oid) as (select $1::text::regclass::oid union all select inhrelid from pg_catalog.pg_inherits, tree where inhparent = tree.oid)
select pg_catalog.json_agg(pg_catalog.json_build_object('ID', l.virtualtransaction, 'Session', ` + sessionSQL + `, 'IsPrepared', l.pid is null))
from pg_catalog.pg_locks l
where l.granted and l.mode in ('RowExclusiveLock', 'AccessExclusiveLock') and l.relation in (table tree)
  and l.database = (select oid from pg_catalog.pg_database where datname = pg_catalog.current_database())`

// awaitWriters waits for the transactions that are writing a table now. The log lacks what one of them wrote
// before the table was published. And the log has a commit a moment before any snapshot sees it.
func (c control) awaitWriters(ctx context.Context, table string) error {
	var awaited []writer
	isFirst := true
	ended, err := poll(ctx, writersPatience, func() (bool, error) {
		writers, err := ask[[]writer](ctx, c, writersSQL, table)
		if !isFirst {
			// A transaction that is prepared meanwhile may get another ID.
			writers = slices.DeleteFunc(writers, func(w writer) bool { return !w.IsPrepared && !slices.Contains(awaited, w) })
		}
		awaited, isFirst = writers, false
		return len(awaited) == 0, err
	})
	if err == nil && !ended {
		return drivers.Retryable(fmt.Errorf("%s cannot be loaded while %s keeps open a transaction that writes it", table, awaited[0].Session))
	}
	return err
}
