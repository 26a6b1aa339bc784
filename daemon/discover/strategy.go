package discover

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/spec"
)

// These match whole column names, in lower case and without separators. They do not match "password_changed_at", which
// says nothing about the rest of its row.
var (
	changedAt = regexp.MustCompile(`^(` + timeWords(`(last)?(updated?|modified|changed)`) + `|mtime|systemmodstamp|writedate)$`)
	createdAt = regexp.MustCompile(`^` + timeWords(`(created?|creation|inserted|added|logged)`) + `$`)
	separator = regexp.MustCompile(`[_ -]`)
)

func timeWords(verb string) string {
	return `(sys|row|record|gmt)?(date|time|ts)?` + verb + `(at|on|date|time|datetime|timestamp|ts|dt|dttm)?(utc|gmt)?`
}

// manyRows is the size above which a table is too costly to read whole at each refresh.
const manyRows = 1_000_000

// fit chooses a table's strategy. Both "replace" and "upsert" follow updates and deletes, but only "replace" can miss
// no change, so it is chosen unless the table is large.
func fit(table drivers.Table) Proposal {
	table = readablePart(table)
	p := Proposal{
		Table: table.Name, View: table.View, Rows: table.Rows, PrimaryKey: append([]string{}, table.PrimaryKey...),
		Strategy: spec.Replace, name: parseName(table.Name), heirs: table.Heirs, ownRows: config.AsTemplate(table.OwnRows),
	}
	for _, column := range table.Columns {
		if table.Partial || table.Denied != nil {
			p.OnlyColumns = append(p.OnlyColumns, column.Name)
		}
		if mayHoldCredential(column) {
			p.Credentials = append(p.Credentials, column.Name)
		}
	}
	switch key := timeColumn(table, changedAt); {
	case key == "":
		p.AppendKey = cmp.Or(serialColumn(table), timeColumn(table, createdAt))
	case p.Rows > manyRows && len(p.PrimaryKey) > 0 && !slices.Contains(p.PrimaryKey, key):
		p.Strategy, p.Key, p.KeyIndexed = spec.Upsert, key, slices.Contains(table.Indexed, key)
	}
	return p
}

// readablePart is the table without the columns that the source's user may not read.
func readablePart(table drivers.Table) drivers.Table {
	isDenied := func(name string) bool { return slices.Contains(table.Denied, name) }
	table.Columns = slices.DeleteFunc(slices.Clone(table.Columns), func(column drivers.Column) bool { return isDenied(column.Name) })
	if slices.ContainsFunc(table.PrimaryKey, isDenied) {
		table.PrimaryKey = nil
	}
	return table
}

// mayHoldCredential reports whether a column is named like a credential and has a type that could hold one. A timestamp
// such as password_changed_at does not.
func mayHoldCredential(column drivers.Column) bool {
	t := column.Type
	return config.NamedLikeCredential(column.Name) && !t.IsTime() && !t.IsInteger() && t != pgcopy.Bool
}

// timeColumn returns a date or timestamp column whose name matches. If there are several, it prefers one that has an
// index.
func timeColumn(table drivers.Table, names *regexp.Regexp) (found string) {
	for _, column := range table.Columns {
		if !column.Type.IsTime() || !names.MatchString(separator.ReplaceAllString(strings.ToLower(column.Name), "")) {
			continue
		}
		if slices.Contains(table.Indexed, column.Name) {
			return column.Name
		}
		found = cmp.Or(found, column.Name)
	}
	return found
}

// serialColumn is the primary key, if that is one integer.
func serialColumn(table drivers.Table) string {
	for _, column := range table.Columns {
		if column.Type.IsInteger() && slices.Equal(table.PrimaryKey, []string{column.Name}) {
			return column.Name
		}
	}
	return ""
}
