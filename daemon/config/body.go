package config

import (
	"encoding/json"
	"strings"
	"time"
)

// jsonBody is a request's body as JSON text, whose strings are templates.
type jsonBody string

func (b *jsonBody) decode(d decoder, n *node, key string) bool {
	text, ok := d.json(n, key, escapeTemplate)
	*b = jsonBody(text)
	return ok && (json.Valid([]byte(text)) ||
		d.failAt(n, `%s is not valid JSON; a variable stands inside a JSON string, as in {"since": "{{cursor_value}}"}`, key))
}

func (*jsonBody) schema() *schema { return &schema{Type: []string{"object", "array", "string"}} }

// fixedJSON is JSON text that is sent as it is.
type fixedJSON string

func (f *fixedJSON) decode(d decoder, n *node, key string) bool {
	text, ok := d.json(n, key, func(value string) string { return value })
	*f = fixedJSON(text)
	return ok && (json.Valid([]byte(text)) || d.failAt(n, "%s is not valid JSON", key))
}

func (*fixedJSON) schema() *schema { return new(jsonBody).schema() }

// json returns the JSON text of a value that is a TOML table, a list, or a string of JSON. It applies escape to the
// value of each variable inside a JSON string.
func (d decoder) json(n *node, key string, escape func(string) string) (text string, ok bool) {
	written, isText := n.value.(string)
	switch {
	case n.value == nil:
		var out strings.Builder
		ok = d.writeJSON(&out, n, key, escape)
		return out.String(), ok
	case !isText:
		return "", d.mismatch(n, key, "a table or JSON text")
	case strings.HasPrefix(written, "${"):
		// The variable holds the whole JSON text, so its value is not escaped.
		ok = d.expand(n, key, nil)
	default:
		ok = d.expand(n, key, func(value string) string { return jsonEscape(escape(value)) })
	}
	return n.text, ok
}

// writeJSON writes a TOML value as JSON. A table's keys stay in the order in which they were written.
func (d decoder) writeJSON(out *strings.Builder, n *node, key string, escape func(string) string) bool {
	ok := true
	switch n.value.(type) {
	case string:
		ok = d.expand(n, key, escape)
		out.WriteString(`"` + jsonEscape(n.text) + `"`)
	case time.Time:
		out.WriteString(`"` + strings.NewReplacer(" ", "T", "+00", "Z").Replace(n.text) + `"`)
	case nil:
		brackets, children := "[]", n.items
		if n.fields != nil {
			brackets = "{}"
			for _, name := range n.order {
				children = append(children, n.fields[name])
			}
		}
		out.WriteByte(brackets[0])
		for i, child := range children {
			if i > 0 {
				out.WriteByte(',')
			}
			if n.fields != nil {
				out.WriteString(`"` + jsonEscape(n.order[i]) + `":`)
			}
			ok = d.writeJSON(out, child, key, escape) && ok
		}
		out.WriteByte(brackets[1])
	default:
		ok = new(scalar).decode(d, n, key)
		out.WriteString(n.text)
	}
	return ok
}

// jsonEscape is text as it stands between the quotes of a JSON string.
func jsonEscape(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text)
	return out.String()[1 : out.Len()-len("\"\n")]
}

// texts lists the body's strings, its keys among them.
func (b jsonBody) texts() (texts []string) {
	tokens := json.NewDecoder(strings.NewReader(string(b)))
	tokens.UseNumber()
	for {
		token, err := tokens.Token()
		if err != nil {
			return texts
		}
		if text, ok := token.(string); ok {
			texts = append(texts, text)
		}
	}
}
