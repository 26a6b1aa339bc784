package application

import (
	"fmt"
	"strings"
)

// mirror is one way of keeping tables in the warehouse, in a schema of its name. To test another way, add it to mirrors.
type mirror struct {
	name, settings string
	// tables returns those that the config names, each in a dataset of its own. If it is nil, one pattern matches them all.
	tables func(*app) []*table
	// hasCursor says that a refresh does not read everything, so the dataset may stop when its cursor is in doubt.
	hasCursor bool
	// follows says that the changes come from the source's log, and not on a schedule.
	follows bool
	// check returns an error unless a table is what the strategy promises.
	check func(*world, dataset) error
}

// Only the log has "reconcile". The others must get it by default if they need it.
var mirrors = []mirror{
	{name: "copy", settings: `strategy = "replace"`, check: equalWhere("true")},
	{name: "latest", tables: customersAndOrders, hasCursor: true, check: equalWhere("true"), settings: `
		strategy = "upsert"
		key      = "updated_at"
		deletes  = { schedule = "@yearly" }`},
	{name: "marked", tables: justOrders, hasCursor: true, check: equalWhere("_rowmill_deleted_at is null"), settings: `
		strategy = "upsert"
		key      = "updated_at"
		deletes  = { schedule = "@yearly", mode = "mark" }`},
	{name: "history", tables: justOrders, check: keepsVersions, settings: `strategy = "history"`},
	{name: "keyed_history", tables: customersAndOrders, hasCursor: true, check: keepsVersions, settings: `
		strategy = "history"
		key      = "updated_at"
		deletes  = { schedule = "@yearly" }`},
	{name: "appended", tables: justLog, hasCursor: true, check: hasEachRowOnce, settings: `
		strategy  = "add-new-by-key"
		key       = "id"
		reconcile = "@yearly"`},
	{name: "followed", follows: true, check: equalWhere("true"), settings: `strategy = "replace"`},
	{name: "followed_marked", tables: justOrders, follows: true, check: equalWhere("_rowmill_deleted_at is null"), settings: `
		strategy = "upsert"
		deletes  = { mode = "mark" }`},
	{name: "followed_history", tables: justOrders, follows: true, check: keepsVersions, settings: `strategy = "history"`},
}

func customersAndOrders(a *app) []*table { return []*table{a.customers, a.orders} }
func justOrders(a *app) []*table         { return []*table{a.orders} }
func justLog(a *app) []*table            { return []*table{a.log} }

// dataset is one table in one mirror.
type dataset struct {
	mirror
	table *table
}

// target is the warehouse table. A pattern's is named as the source's is now, and any other keeps its first name.
func (d dataset) target() string {
	if d.tables == nil {
		return d.name + "." + d.table.name
	}
	return d.name + "." + d.table.firstName
}

// datasetsOf returns those that the application's present tables should have.
func datasetsOf(a *app) (all []dataset) {
	for _, m := range mirrors {
		tables := a.tables()
		if m.tables != nil {
			tables = m.tables(a)
		}
		for _, t := range tables {
			all = append(all, dataset{m, t})
		}
	}
	return all
}

// configOf names the tables as they are called now. Its schedules are rare, since the test gives each kind of work its turn.
// The added settings are those that the operator gave a dataset, by its warehouse table.
func configOf(a *app, added map[string]string) string {
	var conf strings.Builder
	conf.WriteString("[source.shop]\nurl = \"${SHOP_URL}\"\n[defaults]\nsource = \"shop\"\n")
	for _, m := range mirrors {
		if m.follows {
			m.settings += "\nfollow = true"
		} else {
			m.settings += "\nschedule = \"@yearly\""
		}
		if m.tables == nil {
			fmt.Fprintf(&conf, "[dataset.%s]\ntables = [%q]\ninto = \"%[1]s.{table}\"\n%[3]s\n", m.name, a.allTables, m.settings)
			continue
		}
		for _, t := range m.tables(a) {
			target := dataset{m, t}.target()
			fmt.Fprintf(&conf, "[dataset.%s_%s]\ntable = %q\ninto = %q\n%s\n%s\n", m.name, t.firstName, t.name, target, m.settings, added[target])
		}
	}
	return conf.String()
}
