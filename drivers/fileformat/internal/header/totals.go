package header

import (
	"bytes"
	"slices"
	"strings"
)

// totalsLabels are the words that spreadsheets and reports write at the start of a row of totals.
var totalsLabels = []string{
	"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "gesamtsumme", "gesamtergebnis", "ergebnis",
	"total général", "total general", "totale", "totaal", "suma", "summa", "итог", "итого", "合計", "集計", "合计", "总计", "汇总",
}

// AreTotals reports whether a row of so many cells looks like totals: its first text is a word
// such as "Total", it has at least one more, and each of those has a digit.
func AreTotals(cells int, cell func(i int) []byte) bool {
	filled := 0
	for i := range cells {
		// A report fills a cell that has no total with spaces or a dash.
		text := bytes.TrimSpace(cell(i))
		if len(text) == 0 || string(text) == "-" {
			continue
		}
		filled++
		if filled == 1 && !isTotalsLabel(text) || filled > 1 && !bytes.ContainsAny(text, "0123456789") {
			return false
		}
	}
	return filled > 1
}

func isTotalsLabel(text []byte) bool {
	// This is asked of every row, and most start with a number.
	if '0' <= text[0] && text[0] <= '9' {
		return false
	}
	text = bytes.TrimSpace(bytes.TrimSuffix(text, []byte(":")))
	return slices.ContainsFunc(totalsLabels, func(label string) bool { return len(label) == len(text) && strings.EqualFold(label, string(text)) })
}
