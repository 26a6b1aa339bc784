package sqlsource

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rowmill/rowmill/drivers"
)

// Dialect is how an engine spells SQL. Every field may be left zero.
type Dialect struct {
	Syntax Syntax
	// Quote quotes a name. The default is QuoteWith(`"`, `"`).
	Quote func(name string) string
	// Fold gives an unquoted part of a table's name the letter case that the engine would.
	Fold func(name string) string
	// Placeholder spells the nth bound value, counted from 1. The default is "?".
	// With bound false, sql is a literal and the value is left out of Statement.Args.
	// A zero value is NULL.
	Placeholder func(n int, value drivers.Value) (sql string, bound bool, err error)

	// Verbs may start a query, besides SELECT, WITH, VALUES and TABLE. In lower case.
	Verbs []string
	// Forbidden words may stand nowhere in a query unquoted, besides INTO. They
	// serve an engine that has no read-only session. In lower case.
	Forbidden []string
	// WriteVerbs start the statements that write, and that may follow a WITH clause or stand
	// inside one. Unlike Forbidden words, they may be names elsewhere. In lower case.
	WriteVerbs []string

	Limit LimitForm
	// MaxLimit is the highest limit that the engine takes, if that has fewer than 64 bits.
	MaxLimit int64
	// Unpaged says that page_size does not split a read, unless the user's query places the page variables.
	Unpaged bool
	// HoistWith says that WITH cannot sit in a subquery, and moves it to the front.
	HoistWith bool
	// DropOrder says that ORDER BY cannot sit in a subquery that has no limit, and drops it.
	DropOrder bool
	// Trailers are words, in lower case, that start a clause which must end the
	// whole statement, such as "option". It is moved out of the subquery.
	Trailers []string
	// Alias follows a subquery. The default is "rowmill_q", without AS.
	Alias string
	// NullsFirst says that NULL sorts before other values in a plain ORDER BY.
	NullsFirst bool
	// Unnamed reports whether a column's name is one that the engine gives to a column that has none.
	Unnamed func(name string) bool

	// Extremes are the lowest and highest value that a column can be compared
	// with. A zero one is no limit. The default is DefaultExtremes. A bound beyond
	// them is never sent. The column is zero when its type is not known.
	Extremes func(drivers.Column) (lowest, highest drivers.Value)
	// OverflowsSilently, if set, reports whether a function may be NULL, with no error, for this lowest value of a type.
	OverflowsSilently func(lowest drivers.Value) bool
	// Compare spells a comparison. The default, and what "" means, is Comparison.Plain.
	Compare func(Comparison) string
	// CompareInQuery also passes a user's own "name > {{variable}}" to Compare, if the value is a time.
	CompareInQuery bool
	// Order is what to sort by so that the order agrees with Compare. "" means the name.
	Order func(name string, column drivers.Column) string
	// Tiebreak is what to sort by so that no two different values tie, for paging
	// by offset. It must suit every type of column. "" means as Order.
	Tiebreak func(name string, column drivers.Column) string
	// IsNull is the condition that a column is delivered as NULL. "" means IS NULL.
	IsNull func(name string, column drivers.Column) string
	// Variable is what to bind for a cursor that the user's own query compares with this column.
	Variable func(column drivers.Column, value drivers.Value) drivers.Value
	// Select is what to read in place of a column that the client library cannot deliver as it is. "" means the name.
	Select func(name string, column drivers.Column) string
	// KeyCondition is a further condition on every read that has a KeyColumn, or "".
	KeyCondition func(name string, query drivers.Query) string
	// Subset spells the condition that a row is in a subset. An engine whose Conn is a VersionedConn must set it.
	Subset func(drivers.Subset) string
}

// Comparison is a column compared with a value.
type Comparison struct {
	// Name is quoted.
	Name   string
	Column drivers.Column
	// Operator is one of < <= = >= >.
	Operator string
	Value    drivers.Value
	// Bind returns what stands for a value in SQL.
	Bind func(drivers.Value) string
}

// Plain is the comparison as standard SQL.
func (c Comparison) Plain() string { return c.Name + " " + c.Operator + " " + c.Bind(c.Value) }

// LimitForm is a way to ask for some of the rows.
type LimitForm int

// The forms of limit.
const (
	// LimitOffset is LIMIT n OFFSET m.
	LimitOffset LimitForm = iota
	// LimitComma is LIMIT m, n.
	LimitComma
	// Fetch is OFFSET m ROWS FETCH NEXT n ROWS ONLY.
	Fetch
	// Top is TOP (n), and Fetch where there is an offset.
	Top
)

// spell returns what follows SELECT, and what ends the statement.
func (f LimitForm) spell(limit, offset int64) (head, tail string) {
	switch {
	case limit == 0:
		return "", ""
	case f == Top && offset == 0:
		return fmt.Sprintf("top (%d) ", limit), ""
	case f == Fetch && offset == 0:
		return "", fmt.Sprintf(" fetch first %d rows only", limit)
	case f == Fetch || f == Top:
		return "", fmt.Sprintf(" offset %d rows fetch next %d rows only", offset, limit)
	case offset == 0:
		return "", fmt.Sprintf(" limit %d", limit)
	case f == LimitComma:
		return "", fmt.Sprintf(" limit %d, %d", offset, limit)
	default:
		return "", fmt.Sprintf(" limit %d offset %d", limit, offset)
	}
}

// QuoteWith returns a Dialect.Quote that doubles the closing mark inside a name.
func QuoteWith(opening, closing string) func(string) string {
	return func(name string) string {
		return opening + strings.ReplaceAll(name, closing, closing+closing) + closing
	}
}

func (d Dialect) withDefaults() *Dialect {
	if d.Quote == nil {
		d.Quote = QuoteWith(`"`, `"`)
	}
	if d.Fold == nil {
		d.Fold = func(name string) string { return name }
	}
	if d.Placeholder == nil {
		d.Placeholder = func(int, drivers.Value) (string, bool, error) { return "?", true, nil }
	}
	if d.Extremes == nil {
		d.Extremes = DefaultExtremes
	}
	if d.Variable == nil {
		d.Variable = func(_ drivers.Column, value drivers.Value) drivers.Value { return value }
	}
	d.Alias = cmp.Or(d.Alias, "rowmill_q")
	return &d
}

// ask calls one of the hooks about a column, if the dialect has it.
func (d *Dialect) ask(hook func(string, drivers.Column) string, column drivers.Column) string {
	if hook == nil {
		return ""
	}
	return hook(d.Quote(column.Name), column)
}

func (d *Dialect) order(column drivers.Column) string {
	return cmp.Or(d.ask(d.Order, column), d.Quote(column.Name))
}

func (d *Dialect) isNull(column drivers.Column) string {
	return cmp.Or(d.ask(d.IsNull, column), d.Quote(column.Name)+" is null")
}

func (d *Dialect) notNull(column drivers.Column) string {
	if condition := d.ask(d.IsNull, column); condition != "" {
		return "not (" + condition + ")"
	}
	return d.Quote(column.Name) + " is not null"
}
