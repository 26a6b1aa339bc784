package drivers

import (
	"cmp"
	"strings"
	"unicode"
)

// SnakeCase turns "Order ID" and "OrderId" into "order_id". A name with no letter or digit stays as it is.
func SnakeCase(name string) string {
	var words []string
	for _, part := range strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) }) {
		letters, start := []rune(part), 0
		for i := 1; i < len(letters); i++ {
			endsAcronym := i+1 < len(letters) && unicode.IsLower(letters[i+1])
			if unicode.IsUpper(letters[i]) && (!unicode.IsUpper(letters[i-1]) || endsAcronym) {
				words, start = append(words, string(letters[start:i])), i
			}
		}
		words = append(words, string(letters[start:]))
	}
	if len(words) > 0 && strings.HasPrefix(name, "_") {
		words[0] = "_" + words[0]
	}
	return cmp.Or(strings.ToLower(strings.Join(words, "_")), name)
}
