package sqlsource

import (
	"cmp"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// DefaultExtremes suits an engine with 64-bit integers, decimals of 38 digits, and the years 1 to 9999.
func DefaultExtremes(column drivers.Column) (lowest, highest drivers.Value) {
	switch t := column.Type.Base(); {
	case t.IsInteger():
		return drivers.IntValue(math.MinInt64), drivers.IntValue(math.MaxInt64)
	case t.IsTime():
		return drivers.TimeValue(t, time.Time{}), drivers.TimeValue(t, time.Date(9999, 12, 31, 23, 59, 59, 999_999_999, time.UTC))
	case t.IsText():
		lowest = drivers.TextValue("")
	case t == pgcopy.Numeric:
		digits := 38
		if modifiers := column.Type.Modifiers(); len(modifiers) == 2 {
			digits = modifiers[0] - modifiers[1]
		}
		lowest = drivers.Value{Type: t, Text: "-1" + strings.Repeat("0", max(digits, 0))}
		if digits == 38 {
			lowest.Text = "-" + strings.Repeat("9", digits)
		}
	case t == pgcopy.Float4, t == pgcopy.Float8:
		lowest = drivers.Value{Type: pgcopy.Float8, Text: "-1.7976931348623157e308"}
	case t == pgcopy.Bytea:
		lowest = drivers.Value{Type: t, Text: `\x`}
	case t == pgcopy.UUID:
		lowest = drivers.Value{Type: t, Text: "00000000-0000-0000-0000-000000000000"}
	}
	return lowest, highest
}

// beyond is -1 for an integer or time below the column's extremes, 1 for one above them, and otherwise 0.
func (d *Dialect) beyond(column drivers.Column, value drivers.Value) int {
	lowest, highest := d.Extremes(column)
	switch {
	case compareValues(value, lowest) < 0:
		return -1
	case compareValues(value, highest) > 0:
		return 1
	}
	return 0
}

// clamp is the value nearest to v that the column can be compared with. That of no value is the lowest.
func (d *Dialect) clamp(column drivers.Column, v drivers.Value) drivers.Value {
	lowest, highest := d.Extremes(column)
	switch side := d.beyond(column, v); {
	case v.IsZero(), side < 0:
		return lowest
	case side > 0:
		return highest
	}
	return v
}

// compareValues orders two integers or two times. Any other pair counts as equal.
func compareValues(a, b drivers.Value) int {
	if a.Type.IsTime() && b.Type.IsTime() {
		timeA, eraA := era(a)
		timeB, eraB := era(b)
		return cmp.Or(cmp.Compare(eraA, eraB), timeA.Compare(timeB))
	}
	if (a.Type.IsInteger() || a.Type.Base() == pgcopy.Numeric) && (b.Type.IsInteger() || b.Type.Base() == pgcopy.Numeric) {
		x, okA := new(big.Int).SetString(a.Text, 10)
		y, okB := new(big.Int).SetString(b.Text, 10)
		if okA && okB {
			return x.Cmp(y)
		}
	}
	return 0
}

// era places a time that has no four-digit year before (negative) or after (positive) those that have.
func era(v drivers.Value) (time.Time, int) {
	t, err := v.Time()
	year, _, _ := strings.Cut(v.Text, "-")
	switch {
	case err == nil:
		return t, 0
	case v.Text == "-infinity":
		return t, -2
	case v.Text == "infinity":
		return t, 2
	case year == "" || strings.HasSuffix(v.Text, "BC"):
		return t, -1
	}
	return t, 1
}

// InMicroseconds is a Dialect.Compare for an engine that would round a finer time, perhaps upwards.
func InMicroseconds(c Comparison) string { return c.InTicks(time.Microsecond) }

// compare spells a comparison of a column with a value. NULL meets none.
func (w *draft) compare(column drivers.Column, operator string, value drivers.Value) string {
	if side := w.beyond(column, value); side != 0 {
		if side < 0 && operator[0] == '>' || side > 0 && operator[0] == '<' {
			return w.notNull(column)
		}
		return never
	}
	condition := w.spell(Comparison{w.Quote(column.Name), column, operator, value, w.bind})
	if w.ask(w.IsNull, column) != "" {
		return all(condition, w.notNull(column))
	}
	return condition
}

func (w *draft) spell(c Comparison) string {
	if w.Compare != nil {
		if condition := w.Compare(c); condition != "" {
			return "(" + condition + ")"
		}
	}
	return c.Plain()
}

// wanted is the condition that a row is among those that the query asks for, or "" if every row is.
func (w *draft) wanted(q drivers.Query) string {
	var extra string
	if w.KeyCondition != nil && q.KeyColumn.Name != "" {
		if extra = w.KeyCondition(w.Quote(q.KeyColumn.Name), q); extra != "" {
			extra = "(" + extra + ")"
		}
	}
	return all(w.within(q.KeyColumn, q.Range), extra, w.inSubset(q.Subset))
}

func (w *draft) within(key drivers.Column, r *drivers.Range) string {
	switch {
	case r == nil:
		return ""
	case r.OnlyNulls:
		return "(" + w.isNull(key) + ")"
	case r.Low == nil && r.High == nil && r.Nulls:
		return ""
	case r.Low == nil && r.High == nil:
		return w.notNull(key)
	}
	end := func(bound *drivers.Bound, operator string) string {
		if bound == nil {
			return ""
		}
		if bound.Inclusive {
			operator += "="
		}
		return w.compare(key, operator, bound.Value)
	}
	between := all(end(r.Low, ">"), end(r.High, "<"))
	if r.Nulls {
		return either(between, w.isNull(key))
	}
	return between
}
