package application

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rowmill/rowmill/internal/testserver"
)

// app is a shop. It knows its schema and the ids that it has issued; its rows are only in its database.
type app struct {
	dialect
	db     *testserver.Database
	random *rand.Rand
	// now is the application's clock. A round is a day by it, so most rows are too old for a refresh to recheck them.
	now time.Time
	// names counts the names that were made up, so that none is made twice.
	names int

	// An order goes with its customer, and loses its seller, who is a customer too. The log is only added to, and the notes have no primary key.
	customers, orders, log, notes *table
	// extras come and go.
	extras []*table
	// labels are those of the enum in the orders' column "status".
	labels []string
}

// table has the columns id, name and updated_at, which no migration touches, and others.
type table struct {
	name string
	// firstName is what it was created as.
	firstName  string
	primaryKey []string
	// logsWholeRows says that the log names a changed row by all its columns, and not by its primary key.
	logsWholeRows bool
	// derived are whole numbers that follow from the id, so that a row is the same row by any primary key.
	derived []string
	// columns are those that migrations add, drop, rename and retype.
	columns []column
	// types has the type that each such name has had, which a warehouse table may still have.
	types  map[string]sqlType
	lastID int
}

type column struct {
	name string
	sqlType
}

// sqlType is spelt alike on both servers, except for timestamp.
type sqlType string

const (
	integer     sqlType = "integer"
	bigint      sqlType = "bigint"
	decimal     sqlType = "decimal(22,2)"
	wideDecimal sqlType = "decimal(28,4)"
	varchar     sqlType = "varchar(30)"
	text        sqlType = "text"
	date        sqlType = "date"
	timestamp   sqlType = "timestamp"
)

// rowsAtFirst is the size of a new table.
const rowsAtFirst = 40

func newApp(d dialect, db *testserver.Database, random *rand.Rand) *app {
	a := &app{dialect: d, db: db, random: random, now: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), labels: []string{"open", "paid", "sent"}}
	a.customers, a.orders, a.log, a.notes = newTable("customers"), newTable("orders"), newTable("log"), newTable("notes")
	a.notes.primaryKey, a.notes.logsWholeRows = nil, true
	a.extras = []*table{newTable("coupons")}
	a.createAll()
	for range 4 {
		a.nextDay()
		for _, t := range a.tables() {
			a.insert(t, rowsAtFirst/4)
		}
	}
	return a
}

func newTable(name string) *table {
	t := &table{name: name, firstName: name, primaryKey: []string{"id"}, types: map[string]sqlType{}}
	t.columns = []column{{"amount", integer}, {"code", varchar}, {"due", date}}
	for _, c := range t.columns {
		t.types[c.name] = c.sqlType
	}
	return t
}

// tables has parents before their children.
func (a *app) tables() []*table {
	return append([]*table{a.customers, a.orders, a.log, a.notes}, a.extras...)
}

// changing are the tables whose rows are updated and deleted.
func (a *app) changing() []*table {
	return slices.DeleteFunc(a.tables(), func(t *table) bool { return t == a.log })
}

func (a *app) exec(format string, args ...any) { a.db.Exec(fmt.Sprintf(format, args...)) }

func (a *app) nextDay() { a.now = a.now.Add(24 * time.Hour) }

// stamp moves the clock on, and returns it as a literal.
func (a *app) stamp() string {
	a.now = a.now.Add(time.Second)
	return quote(a.now.Format(time.DateTime))
}

func (a *app) freshName(prefix string) string {
	a.names++
	return fmt.Sprintf("%s_%d", prefix, a.names)
}

func (a *app) spell(t sqlType) string {
	if t == timestamp {
		return a.timestamp
	}
	return string(t)
}

func (a *app) createAll() {
	a.exec(a.createEnum, quoteAll(a.labels))
	for _, t := range a.tables() {
		a.create(t)
	}
}

func (a *app) create(t *table) {
	parts := []string{"id integer not null", "name varchar(40)", "updated_at " + a.timestamp}
	for _, name := range t.derived {
		parts = append(parts, name+" integer not null")
	}
	for _, c := range t.columns {
		parts = append(parts, c.name+" "+a.spell(c.sqlType))
	}
	if t == a.orders {
		parts = append(parts, "status "+fmt.Sprintf(a.enumType, quoteAll(a.labels)), "customer_id integer not null", "seller_id integer",
			"foreign key (customer_id) references "+a.customers.name+" (id) on delete cascade",
			"foreign key (seller_id) references "+a.customers.name+" (id) on delete set null")
	}
	a.exec("create table %s (%s)", t.name, strings.Join(parts, ", "))
	if t == a.customers {
		// Foreign keys depend on the oldest index that fits. With this one first, the primary key can be dropped.
		a.exec("create unique index customer_ids on %s (id)", t.name)
	}
	if t.primaryKey != nil {
		a.exec("alter table %s add constraint %s primary key (%s)", t.name, t.constraint(), strings.Join(t.primaryKey, ", "))
	}
	if t.logsWholeRows {
		a.exec(a.logWholeRows, t.name)
	}
}

func (t *table) constraint() string { return t.firstName + "_key" }

// value is a literal of this type. Text is all digits, so that any of it can become a number.
func (a *app) value(t sqlType) string {
	switch t {
	case date:
		return quote(a.now.AddDate(0, 0, a.random.IntN(90)).Format(time.DateOnly))
	case timestamp:
		return quote(a.now.Add(time.Duration(a.random.IntN(1e6)) * time.Second).Format(time.DateTime))
	case decimal, wideDecimal:
		return fmt.Sprintf("%d.%02d", a.random.IntN(1000), a.random.IntN(100))
	default:
		return quote(strconv.Itoa(a.random.IntN(1e6)))
	}
}

func (a *app) valueOrNull(t sqlType) string {
	if a.random.IntN(6) == 0 {
		return "NULL"
	}
	return a.value(t)
}

func (a *app) ids(t *table) []string {
	return a.db.Rows("select distinct id from " + t.name + " order by id")
}

// sample returns up to so many of the values as a list for IN, which is never empty.
func sample(random *rand.Rand, values []string, count int) string {
	chosen := []string{"NULL"}
	for _, i := range random.Perm(len(values))[:min(count, len(values))] {
		chosen = append(chosen, values[i])
	}
	return strings.Join(chosen, ", ")
}

// write is a day's ordinary work: inserts, updates that raise updated_at, and hard deletes.
func (a *app) write() {
	for _, t := range a.tables() {
		a.insert(t, 3+a.random.IntN(4))
	}
	for _, t := range a.changing() {
		a.update(t, a.stamp())
		ids := a.ids(t)
		a.exec("delete from %s where id in (%s)", t.name, sample(a.random, ids, len(ids)/rowsAtFirst+a.random.IntN(2)))
	}
}

func (a *app) insert(t *table, count int) {
	names := append([]string{"id", "name", "updated_at"}, t.derived...)
	for _, c := range t.columns {
		names = append(names, c.name)
	}
	var customers []string
	if t == a.orders {
		names, customers = append(names, "status", "customer_id", "seller_id"), a.ids(a.customers)
	}
	var rows []string
	for range count {
		t.lastID++
		row := []string{strconv.Itoa(t.lastID), quote(a.freshName("name")), a.stamp()}
		row = append(row, slices.Repeat([]string{strconv.Itoa(t.lastID + derivedOffset)}, len(t.derived))...)
		for _, c := range t.columns {
			row = append(row, a.valueOrNull(c.sqlType))
		}
		if t == a.orders {
			row = append(row, quote(pick(a.random, a.labels)), pick(a.random, customers), pick(a.random, customers))
		}
		rows = append(rows, strings.Join(row, ", "))
	}
	if t.primaryKey == nil {
		rows = append(rows, rows[0])
	}
	a.insertRows(t, names, rows)
}

// derivedOffset is how far a derived column is from the id.
const derivedOffset = 100000

func (a *app) insertRows(t *table, names, rows []string) {
	a.exec("insert into %s (%s) values (%s)", t.name, strings.Join(names, ", "), strings.Join(rows, "), ("))
}

// update changes a few rows, and sets their updated_at to an expression.
func (a *app) update(t *table, updatedAt string) {
	c := pick(a.random, t.columns)
	a.exec("update %s set name = '%s', %s = %s, updated_at = %s where id in (%s)",
		t.name, a.freshName("name"), c.name, a.valueOrNull(c.sqlType), updatedAt, sample(a.random, a.ids(t), 3))
}

// columnsOf asks the server, and not the application's own idea of its schema.
func (a *app) columnsOf(t *table) []string {
	return a.db.Rows(fmt.Sprintf("select column_name from information_schema.columns where table_schema = %s and table_name = '%s' order by column_name <> 'id', column_name", a.schema, t.name))
}

// backUp returns a function that puts the present rows into empty tables, and sets the ids back to where they are now.
func (a *app) backUp() (load func()) {
	var loads []func()
	for _, t := range a.tables() {
		names, lastID := a.columnsOf(t), t.lastID
		rows := a.db.Rows(fmt.Sprintf("select %s from %s order by id", strings.Join(names, ", "), t.name))
		for i, row := range rows {
			rows[i] = strings.ReplaceAll(quoteAll(strings.Split(row, "|")), "'NULL'", "NULL")
		}
		loads = append(loads, func() {
			a.insertRows(t, names, rows)
			t.lastID = lastID
		})
	}
	return func() {
		for _, load := range loads {
			load()
		}
	}
}

// forAll runs a statement on each table, children first.
func (a *app) forAll(statement string) {
	for _, t := range slices.Backward(a.tables()) {
		a.exec("%s %s", statement, t.name)
	}
}

func quote(value string) string { return "'" + value + "'" }

func quoteAll(values []string) string { return quote(strings.Join(values, "', '")) }
