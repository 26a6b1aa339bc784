package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/mysql/binlog"
	"github.com/rowmill/rowmill/drivers/sqlsource"
)

// inspector reports on the tables to follow.
type inspector struct {
	changeLog
	catalog   catalog
	sightings binlog.Sightings
}

func newCatalog(server binlog.Server) catalog {
	return catalog{server: server, tables: map[binlog.Name]*catalogTable{}, outdated: map[binlog.Name]bool{}}
}

func (l changeLog) newInspector(server binlog.Server) *inspector {
	return &inspector{changeLog: l, catalog: newCatalog(server)}
}

// tableName finds the table that a query selects.
func (l changeLog) tableName(server binlog.Server, q drivers.Query) (binlog.Name, error) {
	name, err := l.source.ParseTable(q.Table)
	if err != nil {
		return binlog.Name{}, err
	}
	schema := name.Schema()
	if schema == "" {
		schema = l.endpoint.config.DBName
	}
	if schema == "" || len(name) > 2 {
		return binlog.Name{}, fmt.Errorf("the database of %s is not known; name it in the source's url, or write the table as database.table", q.Table)
	}
	return server.Name(schema, name.Name()), nil
}

// inspect is given a position that the log had reached before the call.
func (n *inspector) inspect(ctx context.Context, c *logConn, tables []drivers.FollowedTable, at drivers.LogPosition) ([]drivers.TableReport, error) {
	reports, names := make([]drivers.TableReport, len(tables)), make([]binlog.Name, len(tables))
	for i, table := range tables {
		names[i], reports[i].Fault = n.tableName(n.catalog.server, table.Query)
	}
	valid := slices.DeleteFunc(slices.Clone(names), func(name binlog.Name) bool { return name == binlog.Name{} })
	if err := n.catalog.update(ctx, c, valid, at); err != nil {
		return nil, err
	}
	lockFaults := map[string]error{}
	for i, table := range tables {
		if reports[i].Fault != nil {
			continue
		}
		schema := names[i].Schema
		if _, asked := lockFaults[schema]; !asked && table.Known == nil {
			lockFaults[schema] = c.lockFault(ctx, schema)
		}
		report, err := n.report(ctx, c, table, n.catalog.tables[names[i]])
		switch {
		case c.broken != nil:
			return nil, c.broken
		case isBusy(err) && table.Known != nil:
			// The statement that is at work on the table will be in the log.
			reports[i].Table = *table.Known
		case err != nil:
			reports[i].Fault = n.source.Fault(ctx, fmt.Errorf("%s cannot be followed: %w", table.Query.Table, err))
		case table.Known == nil && lockFaults[schema] != nil:
			reports[i].Fault = lockFaults[schema]
		default:
			reports[i] = report
		}
	}
	return reports, nil
}

var errChanging = drivers.Retryable(errors.New("its definition is being changed"))

func isBusy(err error) bool { return errors.Is(err, errChanging) || isRefusal(err, errLockTimeout) }

func (n *inspector) report(ctx context.Context, c *logConn, followed drivers.FollowedTable, t *catalogTable) (report drivers.TableReport, err error) {
	if t.kind != "" {
		n.sightings.SeeTable(t.name, t.layout, t.at)
	}
	known := followed.Known
	// A definition is parsed only if it is needed, which it seldom is.
	knownDefinition := func() binlog.Definition { d, _ := binlog.ParseDefinition(*known); return d }
	if t.shape == nil && known != nil && slices.Equal(known.PrimaryKey, t.primaryKey) && knownDefinition().Layout == t.layout {
		t.shape = &drivers.Shape{Columns: known.Columns, PrimaryKey: known.PrimaryKey}
	}
	if err := n.describe(ctx, c, t); err != nil {
		return report, err
	}
	definition, err := c.define(t, followed.Query)
	if err != nil {
		return report, err
	}
	definition.Ancestors = n.catalog.ancestors(t.name)
	for _, ancestor := range definition.Ancestors {
		parent := n.catalog.tables[ancestor.Name]
		if err := n.describe(ctx, c, parent); err != nil && !isRefusal(err, errNoTable) {
			return report, fmt.Errorf("changes can cascade to it from %s: %w", ancestor.Name, err)
		}
		n.sightings.SeeAncestor(ancestor, parent.at)
	}
	report.Table = logTable(*t.shape, definition)
	if known != nil && (known.Definition != report.Table.Definition || !slices.Equal(known.PrimaryKey, report.Table.PrimaryKey)) {
		report.Change = changeBetween(knownDefinition(), definition, !slices.Equal(known.PrimaryKey, report.Table.PrimaryKey))
	}
	return report, nil
}

func changeBetween(old, now binlog.Definition, rekeyed bool) string {
	sameReading := func(a, b binlog.Column) bool { return a.Skipped == b.Skipped && a.Width == b.Width }
	switch {
	case old.Name != now.Name || old.Layout != now.Layout || !slices.EqualFunc(old.Columns, now.Columns, sameReading):
		return "its columns changed"
	case rekeyed:
		return "its primary key changed"
	case !slices.EqualFunc(old.Ancestors, now.Ancestors, sameCauses):
		return "the foreign keys changed that cascade to it"
	case old.Unlogged != now.Unlogged:
		return "the server replicated transactions without logging them"
	}
	return ""
}

// describe makes sure that the login may read all of a table, and that its shape is known. A failure stands until the table is looked up again.
func (n *inspector) describe(ctx context.Context, c *logConn, t *catalogTable) error {
	if t.fault == nil && t.shape == nil {
		t.shape, t.fault = c.shapeOf(ctx, t)
	}
	if isBusy(t.fault) {
		n.catalog.outdate(t.name)
	}
	if isRefusal(t.fault, errDatabaseDenied, errTableDenied, errColumnDenied) {
		return c.lacks("read all of "+t.name.String(), "select", quoteName(t.name))
	}
	return t.fault
}

func (c *logConn) shapeOf(ctx context.Context, t *catalogTable) (*drivers.Shape, error) {
	describe := func(columns string) ([]drivers.Column, error) {
		c.snapshot = snapshot{}
		return c.Describe(ctx, sqlsource.Statement{SQL: "select " + columns + " from " + quoteName(t.name)})
	}
	visible, err := describe("*")
	if err != nil {
		return nil, err
	}
	var names []string
	for i, column := range t.columns {
		if column.place != i {
			return nil, c.lacks("read all of "+t.name.String(), "select", quoteName(t.name))
		}
		names = append(names, quote(column.name))
	}
	if len(names) < len(visible) || t.kind == "" {
		return nil, errChanging
	}
	shape := &drivers.Shape{}
	const errNoColumn = 1054
	if shape.Columns, err = describe(strings.Join(names, ", ")); isRefusal(err, errNoColumn) {
		return nil, errChanging
	} else if err != nil {
		return nil, err
	}
	shape.PrimaryKey, err = primaryKey(ctx, c.conn, sqlsource.TableName{t.name.Schema, t.name.Table})
	return shape, err
}
