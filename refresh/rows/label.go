package rows

import (
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// MaxValueLength is the most bytes of a value that a message quotes.
const MaxValueLength = 80

// Label writes the values at some positions of a row, as in "id = 7, tenant = acme".
func Label(columns []drivers.Column, row pgcopy.Row, positions []int) string {
	parts := make([]string, len(positions))
	for i, position := range positions {
		text := "NULL"
		if value := row.Field(position); value != nil {
			text = Shorten(pgcopy.Format(columns[position].Type, value), MaxValueLength)
		}
		parts[i] = columns[position].Name + " = " + text
	}
	return strings.Join(parts, ", ")
}

// Shorten cuts text to about limit bytes, and replaces the invalid UTF-8 and NUL bytes that Postgres would refuse.
func Shorten(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", `\0`)
}
