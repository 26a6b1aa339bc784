package mysql

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/mysql/binlog"
)

// catalogTable is what the catalog says of a table.
type catalogTable struct {
	name binlog.Name
	// kind is empty if the login sees no such table.
	kind, engine string
	columns      []catalogColumn
	primaryKey   []string
	foreignKeys  []binlog.ForeignKey
	// layout is a hash of the columns.
	layout string
	// links changes when the foreign keys do. It is empty if there are none.
	links string
	// fault is why its foreign keys or its shape could not be found out.
	fault error

	// at is a position that the log had reached before the table was looked up, and turn counts the lookups until then.
	at   drivers.LogPosition
	turn int
	// shape is what a session would describe, once that is known.
	shape *drivers.Shape
}

func (t *catalogTable) isVersioned() bool { return t.kind == "SYSTEM VERSIONED" }

type catalogColumn struct {
	name, dataType, columnType, charset string
	place, length                       int
	// expression is that of a generated column.
	expression string
	virtual    bool
}

func quoteName(name binlog.Name) string { return quote(name.Schema) + "." + quote(name.Table) }

// catalog remembers tables, so that an inspection of thousands need look up only a few.
type catalog struct {
	server binlog.Server
	tables map[binlog.Name]*catalogTable
	turn   int

	mutex sync.Mutex
	// outdated are the tables that a statement in the log has changed. A name without a Table stands for many.
	outdated map[binlog.Name]bool
}

// rechecked is how many tables an inspection looks up although the log has shown no change of them. It may be behind, and a session may bypass it.
const rechecked = 100

// outdate may be called during any other method.
func (k *catalog) outdate(name binlog.Name) {
	const most = 10_000
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if len(k.outdated) >= most {
		name = binlog.Name{}
	}
	k.outdated[name] = true
}

// forgetOutdated drops the tables that are outdated, and those that refer to one, since a foreign key follows a renamed table.
func (k *catalog) forgetOutdated() {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	isOutdated := func(name binlog.Name) bool {
		return k.outdated[name] || k.outdated[binlog.Name{Schema: name.Schema}] || k.outdated[binlog.Name{}]
	}
	maps.DeleteFunc(k.tables, func(name binlog.Name, t *catalogTable) bool {
		return isOutdated(name) || slices.ContainsFunc(t.foreignKeys, func(key binlog.ForeignKey) bool { return isOutdated(key.Parent) })
	})
	clear(k.outdated)
}

// update makes the catalog hold these tables, and all from which a change can cascade to them.
func (k *catalog) update(ctx context.Context, c *logConn, names []binlog.Name, at drivers.LogPosition) error {
	k.turn++
	k.forgetOutdated()
	due := map[binlog.Name]bool{}
	byAge := slices.SortedFunc(maps.Values(k.tables), func(a, b *catalogTable) int { return cmp.Compare(a.turn, b.turn) })
	for _, t := range byAge[:min(rechecked, len(byAge))] {
		due[t.name] = true
	}
	needed := map[binlog.Name]bool{}
	for len(names) > 0 {
		var level []binlog.Name
		bySchema := map[string][]binlog.Name{}
		for _, name := range names {
			if needed[name] {
				continue
			}
			needed[name], level = true, append(level, name)
			if k.tables[name] == nil || due[name] {
				bySchema[name.Schema] = append(bySchema[name.Schema], name)
			}
		}
		for _, stale := range bySchema {
			for some := range slices.Chunk(stale, 250) {
				if err := k.lookUp(ctx, c, some, at); err != nil {
					return err
				}
			}
		}
		names = nil
		for _, name := range level {
			for _, key := range k.tables[name].foreignKeys {
				names = append(names, key.Parent)
			}
		}
	}
	maps.DeleteFunc(k.tables, func(name binlog.Name, _ *catalogTable) bool { return !needed[name] })
	return nil
}

var lookUpSQL = []string{
	"select table_schema, table_name, table_type, engine, create_time from information_schema.tables %s",
	`select table_schema, table_name, column_name, data_type, column_type, character_set_name, ordinal_position, character_maximum_length,
generation_expression, extra like '%%virtual%%' from information_schema.columns %s order by ordinal_position`,
	`select table_schema, table_name, constraint_name, column_name, referenced_table_schema, referenced_table_name, referenced_column_name
from information_schema.key_column_usage %s order by constraint_name, ordinal_position`,
}

// lookUp reads some tables of one schema anew.
func (k *catalog) lookUp(ctx context.Context, c *logConn, names []binlog.Name, at drivers.LogPosition) error {
	tables, literals := map[binlog.Name]*catalogTable{}, []string(nil)
	for _, name := range names {
		tables[name], literals = &catalogTable{name: name, at: at, turn: k.turn}, append(literals, literal(name.Table))
	}
	where := "where table_schema = " + literal(names[0].Schema) + " and table_name in (" + strings.Join(literals, ", ") + ")"
	created := map[*catalogTable]string{}
	adders := []func(*catalogTable, []string){
		func(t *catalogTable, row []string) { t.kind, t.engine, created[t] = row[0], row[1], row[2] },
		(*catalogTable).addColumn,
		func(t *catalogTable, row []string) {
			if row[0] == "PRIMARY" {
				t.primaryKey = append(t.primaryKey, row[1])
			} else if row[3] != "" {
				t.links += fmt.Sprintf("%q%q", created[t], row)
			}
		},
	}
	for i, add := range adders {
		rows, err := c.texts(ctx, fmt.Sprintf(lookUpSQL[i], where))
		if err != nil {
			return err
		}
		for _, row := range rows {
			// The catalog may match names that differ in case.
			if t := tables[k.server.Name(row[0], row[1])]; t != nil {
				add(t, row[2:])
			}
		}
	}
	var relinked []*catalogTable
	for name, t := range tables {
		t.layout = strconv.FormatUint(xxh3.HashString(fmt.Sprintf("%q %#v", t.kind, t.columns)), 36)
		old := cmp.Or(k.tables[name], &catalogTable{})
		if old.layout == t.layout && slices.Equal(old.primaryKey, t.primaryKey) {
			t.shape = old.shape
		}
		if old.links == t.links && old.fault == nil {
			t.foreignKeys = old.foreignKeys
		} else if t.links != "" {
			relinked = append(relinked, t)
		}
	}
	k.findForeignKeys(ctx, c, relinked)
	if c.broken == nil {
		maps.Copy(k.tables, tables)
	}
	return c.broken
}

func (t *catalogTable) addColumn(row []string) {
	ordinal, _ := strconv.Atoi(row[4])
	length, _ := strconv.Atoi(row[5])
	column := catalogColumn{
		name: row[0], dataType: row[1], columnType: row[2], charset: row[3], place: ordinal - 1, length: length, expression: row[6], virtual: row[7] == "1",
	}
	if column.charset == "binary" {
		column.charset = ""
	}
	t.columns = append(t.columns, column)
}

// findForeignKeys keeps those that cascade. MariaDB's catalog shows their actions only to a login that may write, so they are read from the tables' definitions.
func (k *catalog) findForeignKeys(ctx context.Context, c *logConn, tables []*catalogTable) {
	var statements []string
	for _, t := range tables {
		statements = append(statements, "show create table "+quoteName(t.name))
	}
	for i, shown := range c.batch(ctx, statements...) {
		t := tables[i]
		if shown.err != nil {
			t.fault = shown.err
			continue
		}
		for _, key := range binlog.ParseForeignKeys(t.name.Schema, shown.rows[0][1]) {
			if key.Parent = k.server.Name(key.Parent.Schema, key.Parent.Table); acts(key.OnDelete) || acts(key.OnUpdate) {
				t.foreignKeys = append(t.foreignKeys, key)
			}
		}
	}
}
