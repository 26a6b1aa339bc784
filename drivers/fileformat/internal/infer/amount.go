package infer

import (
	"bytes"
	"strconv"
	"unicode"
)

// Amount returns roughly the number in a text such as 1,234.50 or $5, or zero if it has none.
func Amount(text []byte, decimalMark byte) float64 {
	text = bytes.TrimFunc(text, func(r rune) bool { return r == '%' || unicode.IsSpace(r) || unicode.Is(unicode.Sc, r) })
	if !hasDigit(text) {
		return 0
	}
	if found, _ := readNumber(text, decimalMark); found == 0 {
		return 0
	}
	amount, _ := strconv.ParseFloat(string(appendPlain(nil, text, decimalMark)), 64) // One that is too large is infinite, and so no total.
	return amount
}
