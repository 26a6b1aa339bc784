package mysql

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers/mysql/binlog"
)

// acts reports whether a foreign key's action changes the rows that refer.
func acts(action string) bool { return action != "" && action != "RESTRICT" && action != "NO ACTION" }

// cause is a change of a table's rows: an update of one column, or a delete if the column is empty.
type cause struct {
	table  binlog.Name
	column string
}

// causes lists the changes that can cascade to a table, through any number of others.
func (k *catalog) causes(table binlog.Name) map[cause]bool {
	found := map[cause]bool{}
	var add func(cause)
	// through adds the causes of the updates that a key makes in the rows that refer.
	through := func(key binlog.ForeignKey) {
		if acts(key.OnDelete) && key.OnDelete != "CASCADE" {
			add(cause{key.Parent, ""})
		}
		if acts(key.OnUpdate) {
			for _, column := range key.ParentColumns {
				add(cause{key.Parent, strings.ToLower(column)})
			}
		}
	}
	add = func(c cause) {
		if found[c] {
			return
		}
		found[c] = true
		for _, key := range k.tables[c.table].foreignKeys {
			if c.column == "" && key.OnDelete == "CASCADE" {
				add(cause{key.Parent, ""})
			}
			if slices.ContainsFunc(key.Columns, func(name string) bool { return strings.EqualFold(name, c.column) }) {
				through(key)
			}
		}
	}
	for _, key := range k.tables[table].foreignKeys {
		if key.OnDelete == "CASCADE" {
			add(cause{key.Parent, ""})
		}
		through(key)
	}
	return found
}

// ancestors groups the causes by table. A column that the catalog lacks has no place.
func (k *catalog) ancestors(table binlog.Name) (ancestors []binlog.Ancestor) {
	if len(k.tables[table].foreignKeys) == 0 {
		return nil
	}
	inOrder := func(a, b cause) int {
		return cmp.Or(cmp.Compare(a.table.Schema, b.table.Schema), cmp.Compare(a.table.Table, b.table.Table), cmp.Compare(a.column, b.column))
	}
	for _, c := range slices.SortedFunc(maps.Keys(k.causes(table)), inOrder) {
		if len(ancestors) == 0 || ancestors[len(ancestors)-1].Name != c.table {
			ancestors = append(ancestors, binlog.Ancestor{Name: c.table, Versioned: k.tables[c.table].isVersioned()})
		}
		last := &ancestors[len(ancestors)-1]
		if c.column == "" {
			last.Deletes = true
			continue
		}
		last.Columns = append(last.Columns, c.column)
		for _, column := range k.tables[c.table].columns {
			if strings.EqualFold(column.name, c.column) {
				last.Places = append(last.Places, column.place)
			}
		}
	}
	return ancestors
}

// sameCauses ignores where the columns stand.
func sameCauses(a, b binlog.Ancestor) bool {
	return a.Name == b.Name && a.Deletes == b.Deletes && a.Versioned == b.Versioned && slices.Equal(a.Columns, b.Columns)
}
