package sqlsource

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// never is a condition that no row meets.
const never = "1 = 0"

// draft is a statement being written. Values stand in it as markers.
type draft struct {
	*Dialect
	values []drivers.Value
	// table is quoted. It is empty when the rows come from body.
	table string
	body  body
	// shape is the selection's columns, once they are known.
	shape []drivers.Column
}

// clauses are what is asked of a selection's rows.
type clauses struct {
	// columns is empty for all.
	columns       []string
	where         string
	order         []string
	limit, offset int64
}

// start begins a statement on the query's selection. The bindings' Vars and Params are taken from the query.
func (d *Dialect) start(q drivers.Query, with drivers.Bindings) (*draft, error) {
	w := &draft{Dialect: d}
	if q.Text == nil {
		name, err := d.parseTable(q.Table)
		w.table = name.Quoted(d.Quote)
		return w, err
	}
	if strings.Contains(q.Text.String(), markerEdge) {
		return nil, errors.New("the query holds a NUL byte; save it as UTF-8")
	}
	with.Vars, with.Params = d.variables(q), q.Params
	sql, err := q.Text.Render(with, func(v drivers.Value) (string, error) { return w.bind(v), nil })
	if err != nil {
		return nil, err
	}
	if w.body, err = d.parse(sql); err == nil && d.CompareInQuery {
		err = w.respellComparisons()
	}
	return w, err
}

var cursorTypes = map[drivers.CursorType]pgcopy.Type{
	drivers.CursorInteger: pgcopy.Int8, drivers.CursorEpochSeconds: pgcopy.Int8, drivers.CursorEpochMillis: pgcopy.Int8,
	drivers.CursorTimestamp: pgcopy.Timestamptz, drivers.CursorDate: pgcopy.Date, drivers.CursorText: pgcopy.Text,
}

// variables are the query's, with the lowest value in place of one that is missing or too low.
func (d *Dialect) variables(q drivers.Query) drivers.Vars {
	vars, key := q.Vars, q.KeyColumn
	key.Type = cmp.Or(key.Type, vars.Cursor.Type, cursorTypes[q.CursorType])
	vars.Cursor = d.Variable(key, d.clamp(key, vars.Cursor))
	if window := cmp.Or(vars.WindowEnd.Type, vars.WindowStart.Type, pgcopy.Timestamptz); key.Type.Base() != window {
		key = drivers.Column{Type: window}
	}
	vars.WindowStart = d.clamp(key, vars.WindowStart)
	return vars
}

// respellComparisons passes each whole condition of the form "name > time" to the dialect.
func (w *draft) respellComparisons() (err error) {
	for i := len(w.body.tokens) - 1; i > 0 && err == nil; i-- {
		b := w.body
		if i >= len(b.tokens) || b.at(i).kind == symbol || b.at(i).kind == bound || !b.at(i-1).is("where", "and", "or", "on", "not", "when", "having", "(") {
			continue
		}
		_, next := b.nameAt(i)
		name, operator := b.sql[b.at(i).start:max(b.at(next-1).end, b.at(i).start)], ""
		for ; b.at(next).is("<", "=", ">", "between"); next++ {
			operator += b.at(next).text
		}
		operators := []string{operator}
		if operator == "between" && b.at(next+1).is("and") {
			operators = []string{">=", "<="}
		}
		var conditions []string
		for n, operator := range operators {
			if t := b.at(next + 2*n); t.kind == bound && w.valueOf(t.text).Type.IsTime() && slices.Contains([]string{"<", "<=", "=", ">=", ">"}, operator) {
				value := w.valueOf(t.text)
				conditions = append(conditions, w.spell(Comparison{name, drivers.Column{Type: value.Type}, operator, value, w.bind}))
			}
		}
		last := next + 2*(len(operators)-1)
		if after := b.at(last + 1); len(conditions) == len(operators) && (after.kind != symbol || after.is(")")) {
			w.body, err = b.replace(w.Dialect, i, last, "("+all(conditions...)+")")
		}
	}
	return err
}

func (w *draft) bind(v drivers.Value) string {
	w.values = append(w.values, v)
	return markerEdge + strconv.Itoa(len(w.values)-1) + markerEdge
}

func (w *draft) valueOf(marker string) drivers.Value {
	n, _ := strconv.Atoi(strings.Trim(marker, markerEdge))
	return w.values[n]
}

// finish writes the statement. A query of which nothing is asked stays as it is.
func (w *draft) finish(c clauses) (Statement, error) {
	sql := w.body.sql
	returned := w.returned(c.columns)
	c.columns = w.selectList(c.columns)
	if w.table != "" || len(c.columns) > 0 || c.where != "" || len(c.order) > 0 || c.limit > 0 {
		sql = w.wrap(c)
	}
	var (
		out  strings.Builder
		args []drivers.Value
	)
	for i, part := range strings.Split(sql, markerEdge) {
		if i%2 == 1 {
			value := w.valueOf(part)
			placeholder, bound, err := w.Placeholder(len(args)+1, value)
			if err != nil {
				return Statement{}, err
			}
			if part = placeholder; bound {
				args = append(args, value)
			} else if strings.HasPrefix(part, "-") {
				// After a minus sign it would start a comment.
				part = " " + part
			}
		}
		out.WriteString(part)
	}
	return Statement{SQL: out.String(), Args: args, Columns: returned, Table: w.table}, nil
}

// returned resolves a list of columns, in which none means all. One that is not the selection's is a page's flag.
func (w *draft) returned(list []string) []drivers.Column {
	if len(list) == 0 || w.shape == nil {
		return w.shape
	}
	byName := make(map[string]drivers.Column, len(w.shape))
	for _, column := range w.shape {
		byName[w.Quote(column.Name)] = column
	}
	columns := make([]drivers.Column, len(list))
	for i, name := range list {
		columns[i] = cmp.Or(byName[name], drivers.Column{Name: "rowmill_wanted", Type: pgcopy.Int4, Native: "int"})
	}
	return columns
}

// selectList applies Dialect.Select to a list of columns, in which none means all.
func (w *draft) selectList(columns []string) []string {
	if !slices.ContainsFunc(w.shape, func(column drivers.Column) bool { return w.ask(w.Select, column) != "" }) {
		return columns
	}
	list := slices.Clone(columns)
	for _, column := range w.shape {
		name := w.Quote(column.Name)
		if len(columns) == 0 {
			list = append(list, name)
		}
		if expression, i := w.ask(w.Select, column), slices.Index(list, name); expression != "" && i >= 0 {
			list[i] = expression + " as " + name
		}
	}
	return list
}

func (w *draft) wrap(c clauses) string {
	before, from, after := "", w.table, ""
	if from == "" {
		before, from, after = w.body.subquery(w.Dialect)
		// The line break ends a trailing comment.
		from = "(" + from + "\n) " + w.Alias
	}
	top, limit := w.Limit.spell(c.limit, c.offset)
	sql := before + "select " + top + cmp.Or(strings.Join(c.columns, ", "), "*") + " from " + from
	if c.where != "" {
		sql += " where " + c.where
	}
	if len(c.order) > 0 {
		sql += " order by " + strings.Join(c.order, ", ")
	}
	return sql + limit + after
}

func (d *Dialect) quoteAll(names []string) []string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = d.Quote(name)
	}
	return quoted
}

// all joins with AND the conditions that are not empty.
func all(conditions ...string) string { return join(conditions, " and ") }

// either joins with OR the conditions that are not empty.
func either(conditions ...string) string { return "(" + cmp.Or(join(conditions, " or "), never) + ")" }

func join(conditions []string, with string) string {
	return strings.Join(slices.DeleteFunc(conditions, func(c string) bool { return c == "" }), with)
}
