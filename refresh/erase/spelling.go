package erase

import (
	"context"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/table"
)

// plainTypes are the plain types other than texts, integers, dates and timestamps.
var plainTypes = []pgcopy.Type{
	pgcopy.Numeric, pgcopy.Float4, pgcopy.Float8, pgcopy.Bool, pgcopy.Bytea, pgcopy.UUID, pgcopy.Time,
	"inet", "cidr", "macaddr", "macaddr8", "bit", "bit varying",
}

// isPlain reports whether two values of a type are equal exactly when their canonical texts are. Only the warehouse can
// compare the values of other types.
func (s *Search) isPlain(ctx context.Context, t pgcopy.Type) (bool, error) {
	t, err := table.SpelledAs(ctx, s.conn, t)
	return t.IsText() || t.IsInteger() || t.IsTime() || slices.Contains(plainTypes, t.Base()), err
}

// spellsAlike reports whether a value keeps its canonical text when it is converted from one type to another.
func spellsAlike(from, to pgcopy.Type) bool {
	return from.Base() == to.Base() || from.IsInteger() && to.IsInteger() || from.IsText() && to.IsText() && to.Base() != pgcopy.Char
}

// speller returns a function that gives the canonical text of a type's binary values.
func (s *Search) speller(ctx context.Context, t pgcopy.Type) (func([]byte) string, error) {
	spelledAs, err := table.SpelledAs(ctx, s.conn, t)
	return func(value []byte) string { return canonical(t, string(pgcopy.AppendText(nil, spelledAs, value))) }, err
}

// validTexts returns those of some texts that are values of a type, as they were given and in their canonical spelling.
func (s *Search) validTexts(ctx context.Context, texts []string, t pgcopy.Type) (given, spelled []string, err error) {
	for _, text := range texts {
		respelled, valid, err := table.Respell(ctx, s.conn, text, t)
		if err != nil {
			return nil, nil, err
		}
		if valid {
			given, spelled = append(given, text), append(spelled, canonical(t, respelled))
		}
	}
	return given, spelled, nil
}

// mostDecimals is the largest scale that most databases allow.
const mostDecimals = 38

// equalSpellings returns the texts of the values that equal one. There are several only for a decimal, as in 1.5 and 1.50.
func equalSpellings(t pgcopy.Type, text string) []string {
	texts := []string{canonical(t, text)}
	if t.Base() != pgcopy.Numeric {
		return texts
	}
	whole, decimals, _ := strings.Cut(texts[0], ".")
	for len(decimals) < mostDecimals {
		decimals += "0"
		texts = append(texts, whole+"."+decimals)
	}
	return texts
}

// canonical returns the one text that stands for all the values which equal a value with this text.
func canonical(t pgcopy.Type, text string) string {
	switch {
	case t.Base() == pgcopy.Numeric && strings.Contains(text, "."):
		return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	case (t == pgcopy.Float4 || t == pgcopy.Float8) && text == "-0":
		return "0"
	default:
		return text
	}
}
