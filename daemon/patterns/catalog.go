package patterns

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// ErrNoCatalog means that a source cannot list its tables.
var ErrNoCatalog = errors.New("it has no list of tables")

// Catalog lists a source's tables and views. It also reads the columns of those that describes chooses.
func Catalog(ctx context.Context, source drivers.Source, describes drivers.TableTest) ([]drivers.Table, error) {
	session, err := source.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	cataloger, ok := session.(drivers.Cataloger)
	if !ok {
		return nil, ErrNoCatalog
	}
	return cataloger.Tables(ctx, describes)
}

// IsWarehouse reports whether a catalog is that of a database in which rowmill keeps its state, in the schema "rowmill".
func IsWarehouse(catalog []drivers.Table) bool {
	return slices.ContainsFunc(catalog, func(table drivers.Table) bool { return table.Name == "rowmill.managed_table" })
}

// IsState reports whether a table is in the schema "rowmill". It is meant for a catalog of which IsWarehouse is true.
func IsState(table drivers.Table) bool { return config.TableMatches(`"rowmill".*`, table.Name) }

// reading is one look at a source's catalog, for one pattern.
type reading struct {
	conf    *config.Config
	pattern *config.Pattern
	// began is by the warehouse's clock.
	began    time.Time
	isLoaded func(dataset string) bool
	// catalog has the tables that a pattern may match.
	catalog []drivers.Table
}

// describes reports whether a table's columns must be read. They are needed only until it has been loaded, or if other
// tables inherit from it. Skipping the rest saves the source a request for each.
func (r reading) describes(table drivers.Table) bool {
	return !table.View && r.pattern.Matches(table.Name) && (table.Heirs != nil || !r.isLoaded(r.pattern.DatasetOf(table.Name)))
}

// listTables returns the source's tables, without its views and whatever is rowmill's own.
func (m *Matcher) listTables(ctx context.Context, r reading) ([]drivers.Table, error) {
	definition := r.conf.Sources[r.pattern.Source]
	source, done, err := m.Sources.Use(definition)
	if err != nil {
		return nil, &catalogError{definition.Name, err}
	}
	defer done()
	if limit := r.pattern.Timeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("there was no answer within %s, the idle_timeout", limit))
		defer cancel()
	}
	atSource := func(err error) error {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return &catalogError{definition.Name, err}
	}

	catalog, err := Catalog(ctx, source, r.describes)
	if err != nil {
		return nil, atSource(err)
	}
	catalog = slices.DeleteFunc(catalog, func(table drivers.Table) bool { return table.View })
	if !IsWarehouse(catalog) {
		return catalog, nil
	}
	catalog = slices.DeleteFunc(catalog, IsState)
	if m.Warehouse == nil || definition.Driver.Name != "postgres" {
		return catalog, nil
	}
	database, err := identify(ctx, source)
	if err != nil {
		return nil, atSource(err)
	}
	targets, err := m.targetsIn(ctx, database, r.conf)
	return slices.DeleteFunc(catalog, func(table drivers.Table) bool { return targets[config.QuoteTable(table.Name)] }), err
}

// identitySQL returns a text that identifies a Postgres database. It is the same on a standby as on its primary.
const identitySQL = `select system_identifier::text || ' ' || current_database()::text as identity from pg_catalog.pg_control_system()`

func identify(ctx context.Context, source drivers.Source) (string, error) {
	text, err := drivers.ParseTemplate(identitySQL)
	if err != nil {
		return "", err
	}
	session, err := source.Begin(ctx)
	if err != nil {
		return "", err
	}
	defer session.Close()
	rows, err := session.Read(ctx, drivers.Query{Selection: drivers.Selection{Text: text}})
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var buffer pgcopy.Buffer
	for err == nil {
		err = rows.Next(&buffer)
	}
	if !errors.Is(err, io.EOF) {
		return "", err
	}
	return string(buffer.Row(0).Field(0)), nil
}

// targetsIn returns the quoted names of the tables that rowmill writes or is configured to write, if the source's
// database is the warehouse itself. A pattern must not match those. It is called after the catalog was read, so that it
// knows of every table that another process had created by then.
func (m *Matcher) targetsIn(ctx context.Context, database string, conf *config.Config) (map[string]bool, error) {
	var warehouse string
	if err := m.Warehouse.QueryRow(ctx, identitySQL).Scan(&warehouse); err != nil || warehouse != database {
		return nil, err
	}
	targets := map[string]bool{}
	for _, dataset := range conf.Datasets {
		targets[dataset.Into.SQL()] = true
	}
	rows, _ := m.Warehouse.Query(ctx, `
		select coalesce(n.nspname, m.schema_name), coalesce(c.relname, m.table_name)
		from rowmill.managed_table m
		left join pg_class c on c.oid = m.relation and m.origin = rowmill.origin()
		left join pg_namespace n on n.oid = c.relnamespace
		where c.oid is not null or m.origin <> rowmill.origin()`)
	var schema, name string
	_, err := pgx.ForEachRow(rows, []any{&schema, &name}, func() error {
		targets[pgx.Identifier{schema, name}.Sanitize()] = true
		return nil
	})
	return targets, err
}

// merge returns the earlier matches as the catalog shows them now, followed by the new ones. It keeps
// those that the pattern no longer matches, since a daemon that has yet to reload may still need them.
func (r reading) merge(earlier []config.Match) []config.Match {
	matches, position := slices.Clone(earlier), map[string]int{}
	for i, m := range matches {
		matches[i].Gone, position[m.Table] = true, i
	}
	ancestors := map[string][]string{}
	for _, table := range r.catalog {
		for _, heir := range table.Heirs {
			ancestors[heir] = append(ancestors[heir], table.Name)
		}
	}
	for _, table := range r.catalog {
		i, isKnown := position[table.Name]
		if !isKnown && !r.pattern.Matches(table.Name) {
			continue
		}
		if !isKnown {
			i = len(matches)
			matches = append(matches, config.Match{Table: table.Name, Dataset: r.pattern.DatasetOf(table.Name), Since: r.began.UTC()})
		}
		m := &matches[i]
		m.Gone, m.Heirs, m.OwnRows, m.Ancestors = false, table.Heirs, table.OwnRows, ancestors[table.Name]
		if r.describes(table) {
			r.describe(m, table)
		}
	}
	return matches
}

func (r reading) describe(m *config.Match, table drivers.Table) {
	m.Columns, m.Unreadable = nil, ""
	if table.Unreadable != nil {
		m.Unreadable = r.conf.Redact(table.Unreadable.Error())
		return
	}
	for _, column := range table.Columns {
		m.Columns = append(m.Columns, column.Name)
	}
	if table.Heirs != nil {
		m.PrimaryKey = table.PrimaryKey
	}
}
