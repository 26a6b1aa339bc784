package table

import (
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// integerDigits are the decimal digits of the largest value of each integer type.
var integerDigits = map[pgcopy.Type]int{pgcopy.Int2: 5, pgcopy.Int4: 10, pgcopy.Int8: 19}

// Holds reports whether every value of the narrow type is a value of the wide one.
func Holds(wide, narrow pgcopy.Type) bool {
	if wide == narrow {
		return true
	}
	if wideElement, ok := element(wide); ok {
		narrowElement, ok := element(narrow)
		return ok && Holds(wideElement, narrowElement)
	}
	switch base := wide.Base(); {
	case wide.IsInteger():
		return narrow.IsInteger() && integerDigits[wide] >= integerDigits[narrow]
	case wide == pgcopy.Numeric:
		return narrow.IsInteger() || narrow.Base() == pgcopy.Numeric
	case base == pgcopy.Numeric:
		wideWhole, wideScale, _ := digits(wide)
		whole, scale, ok := digits(narrow)
		return ok && wideWhole >= whole && wideScale >= scale
	case wide == pgcopy.Float8:
		return narrow == pgcopy.Float4 || narrow == pgcopy.Int2 || narrow == pgcopy.Int4
	case base == pgcopy.Text || base == pgcopy.Varchar:
		return narrow.IsText() && fitsModifier(wide, narrow)
	case base == pgcopy.Timestamp && narrow == pgcopy.Date:
		return true
	case base == pgcopy.Timestamp || base == pgcopy.Timestamptz || base == pgcopy.Time:
		return base == narrow.Base() && (fitsModifier(wide, narrow) || wide.Modifiers()[0] >= 6)
	default:
		return base == narrow.Base() && base != "bit" && fitsModifier(wide, narrow)
	}
}

func element(t pgcopy.Type) (pgcopy.Type, bool) {
	name, ok := strings.CutSuffix(string(t), "[]")
	return pgcopy.Type(name), ok
}

// fitsModifier reports whether wide's length or precision is at least narrow's. A type without one is unlimited.
func fitsModifier(wide, narrow pgcopy.Type) bool {
	w, n := wide.Modifiers(), narrow.Modifiers()
	return len(w) == 0 || len(n) > 0 && w[0] >= n[0]
}

// digits returns how many digits an integer or numeric(p,s) type has before and after the point. ok is false for any
// other type.
func digits(t pgcopy.Type) (whole, scale int, ok bool) {
	if modifiers := t.Modifiers(); t.Base() == pgcopy.Numeric && len(modifiers) == 2 {
		return modifiers[0] - modifiers[1], modifiers[1], true
	}
	return integerDigits[t], 0, t.IsInteger()
}

// Widen returns a type that holds the values of both, if there is one. Where
// schemaless is set, values may change kind, and text or jsonb holds them all.
func Widen(have, incoming pgcopy.Type, schemaless bool) (pgcopy.Type, bool) {
	for _, candidate := range []pgcopy.Type{have, incoming, pgcopy.Numeric, pgcopy.Text} {
		if Holds(candidate, have) && Holds(candidate, incoming) {
			return candidate, true
		}
	}
	switch {
	case have == pgcopy.Text && !schemaless:
		return have, true
	case !schemaless:
		return "", false
	case have == pgcopy.Date && incoming == pgcopy.Timestamptz:
		return incoming, true // Such a source itself gives a date among instants as midnight in UTC.
	case have == pgcopy.JSONB || incoming == pgcopy.JSONB:
		return pgcopy.JSONB, true
	default:
		return pgcopy.Text, true
	}
}

// Respells reports whether a schemaless source, once its column has widened to text or jsonb, may send a value in
// another way than the table has it. For example, the numeric 1e3 is 1000 in the table, and the text 5 may have been a
// number or a string.
func Respells(from, to pgcopy.Type) bool {
	switch {
	case to.IsText():
		return from.IsTime() && from != pgcopy.Date || from.Base() == pgcopy.Numeric || from == pgcopy.Bytea
	case to == pgcopy.JSONB:
		// Numbers and booleans are the only values that JSON does not put in quotes.
		return from.IsText() || !isJSON(from) && !Akin(from, pgcopy.Numeric)
	default:
		return false
	}
}

// Akin reports whether the types hold the same kind of thing, so that a value of one may well fit the other.
func Akin(a, b pgcopy.Type) bool {
	kind := func(t pgcopy.Type) pgcopy.Type {
		switch base := t.Base(); {
		case t.IsInteger() || slices.Contains([]pgcopy.Type{pgcopy.Numeric, pgcopy.Float4, pgcopy.Float8, pgcopy.Bool}, base):
			return pgcopy.Numeric
		case t.IsTime():
			return pgcopy.Timestamp
		case base == pgcopy.JSON:
			return pgcopy.JSONB
		default:
			return base
		}
	}
	return a.IsText() || b.IsText() || kind(a) == kind(b)
}

// SameBytes reports whether values of one type can be copied into a column of another, and come back the same.
func SameBytes(from, to pgcopy.Type) bool {
	switch {
	case from == to:
		return true
	case !Holds(to, from) || to.Base() == pgcopy.Char:
		return false
	case to.Base() == pgcopy.Numeric && to != pgcopy.Numeric:
		return from.Base() == pgcopy.Numeric && from.Modifiers()[1] == to.Modifiers()[1]
	default:
		return from.Base() == to.Base() || to.IsText()
	}
}

// unbounded returns a type without its length or precision, so that a cast to it neither cuts nor rounds.
func unbounded(t pgcopy.Type) pgcopy.Type {
	if t.IsText() {
		return pgcopy.Text
	}
	// SQL takes these names, when they have no length, to mean a length of 1.
	switch t.Base() {
	case "character[]":
		return "bpchar[]"
	case "bit":
		return `"bit"`
	case "bit[]":
		return `"bit"[]`
	}
	return t.Base()
}

// equals returns a type's operator of equality. A bare one would compare citext as text, if its schema is not on the search path.
func equals(t pgcopy.Type) string {
	if schema, isQualified := strings.CutSuffix(string(t), ".citext"); isQualified {
		return " operator(" + schema + ".=) "
	}
	return " = "
}

// cast writes the SQL that turns a value of one type into another.
func cast(value string, from, to pgcopy.Type) string {
	switch {
	case from == to:
		return value
	case readsBytesAsText(from, to):
		value = "convert_from(" + value + ", 'UTF8')"
	case to == pgcopy.JSONB && from != pgcopy.JSON && !from.IsText():
		return "to_jsonb(" + value + ")"
	case to == pgcopy.Bool && (from.IsInteger() || from.Base() == pgcopy.Numeric):
		return "(" + value + " <> 0)"
	case from == pgcopy.Bool && Akin(to, pgcopy.Numeric) && !to.IsText():
		value += "::integer"
	case (from == pgcopy.Float4 || from == pgcopy.Float8) && to.Base() == pgcopy.Numeric:
		value += "::text" // A direct cast keeps only 15 digits.
	case isJSON(from) && !isJSON(to) && !to.IsText():
		value = "(" + value + " #>> '{}')"
	case from == pgcopy.Bytea && to == pgcopy.UUID:
		value = "encode(" + value + ", 'hex')"
	}
	return value + "::" + string(to)
}

// exact writes a SQL condition that is true if cast loses nothing of a value. Like the cast, the condition may raise an
// error.
func exact(value string, from, to pgcopy.Type) string {
	converted := cast(value, from, to)
	switch {
	case readsBytesAsText(from, to):
		return exact("convert_from("+value+", 'UTF8')", pgcopy.Text, to)
	case to.IsText() && to.Base() != pgcopy.Char:
		return converted + " = " + cast(value, from, pgcopy.Text)
	case to.IsText():
		return converted + " = " + cast(value, from, pgcopy.Text) + "::bpchar"
	case isJSON(from) && !isJSON(to):
		text := "(" + value + " #>> '{}')"
		return "(" + text + " is null or " + exact(text, pgcopy.Text, to) + ")"
	case from.IsText() && (to == pgcopy.Float4 || to == pgcopy.Float8):
		return cast(converted, to, pgcopy.Numeric) + " = " + value + "::numeric"
	case from.IsText() && to.Base() == pgcopy.Time:
		return converted + "::timetz = " + value + "::timetz"
	case from.IsText() && to.IsTime():
		// Postgres drops a zone, or a time of day, that the type has no room for.
		return converted + "::timestamptz = " + value + "::timestamptz"
	case from.IsText() && to != to.Base():
		return converted + " = " + value + "::" + string(unbounded(to))
	case from.IsText() || to == pgcopy.Bool || isJSON(to) || from == pgcopy.Bytea:
		return converted + " is not null"
	default:
		return cast(converted, to, from) + " = " + value
	}
}

func isJSON(t pgcopy.Type) bool { return t == pgcopy.JSON || t == pgcopy.JSONB }

// readsBytesAsText reports whether a cast takes bytes for the text that they spell. Left to itself,
// Postgres would make a JSON string of their hexadecimal digits, and version 18 would read '12' as 12594.
func readsBytesAsText(from, to pgcopy.Type) bool {
	return from == pgcopy.Bytea && (to.IsText() || isJSON(to) || Akin(to, pgcopy.Numeric))
}
