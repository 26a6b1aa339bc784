package tabular

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// AppendJSON writes a binary value as JSON: a boolean, a finite number or jsonb as it is, and anything else as a string.
func AppendJSON(json []byte, t pgcopy.Type, value []byte) []byte {
	text := value
	if t != pgcopy.Text {
		start := len(json)
		json = pgcopy.AppendText(json, t, value)
		isNumber := t.IsInteger() || t == pgcopy.Float4 || t == pgcopy.Float8 || t.Base() == pgcopy.Numeric
		if t == pgcopy.Bool || t == pgcopy.JSONB || isNumber && json[len(json)-1] <= '9' {
			return json
		}
		var room [64]byte
		json, text = json[:start], append(room[:0], json[start:]...)
	}
	json, _ = jsontext.AppendQuote(json, text) // Only invalid UTF-8 fails, which is no value of any type.
	return json
}
