package httpapi

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/httpapi/client"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// renderer fills in a dataset's request for one page after another.
type renderer struct {
	client   *client.Client
	request  drivers.Request
	bindings drivers.Bindings
	lowest   drivers.Value
	// uses are the variables of every template rendered so far.
	uses      drivers.Variables
	templates map[string]*drivers.Template
}

// rendered is one string of a request.
type rendered struct {
	text string
	// absent says that the template came to nothing, so that its parameter is left out.
	absent bool
	// sole is the value, if the template came to one value and no more.
	sole drivers.Value
}

func (r *renderer) render() (*client.Request, error) {
	out := &client.Request{Method: strings.ToUpper(r.request.Method), Header: http.Header{}}
	if r.request.Body != "" {
		var err error
		if out.Body, err = r.body(); err != nil {
			return nil, inKey("request.body", err)
		}
		out.Method = cmp.Or(out.Method, http.MethodPost)
	}
	if out.Method = cmp.Or(out.Method, http.MethodGet); out.Method != http.MethodGet && out.Method != http.MethodPost {
		return nil, Misuse("request.method", "must be GET or POST, since a source is only read")
	}

	if strings.HasPrefix(r.request.Path, "http://") || strings.HasPrefix(r.request.Path, "https://") {
		return nil, Misuse("request.path", `is added to the source's url, so it must be a path such as "/invoices"`)
	}
	path, err := r.text("", r.request.Path, escapeInPath)
	if err == nil {
		out.URL, err = r.client.Below(path.text)
	}
	if err != nil {
		return nil, inKey("request.path", err)
	}
	for name, values := range out.URL.Query() {
		if !strings.Contains(r.request.Path, name+"={{") {
			r.client.Secrets.AddNamed(name, values[0])
		}
	}

	query := url.Values{}
	for _, name := range slices.Sorted(maps.Keys(r.request.Query)) {
		value, err := r.text(name, r.request.Query[name], nil)
		if err := cmp.Or(err, checkLiteral(name)); err != nil {
			return nil, inKey("request.query."+name, err)
		}
		if !value.absent {
			query.Set(name, value.text)
		}
	}
	client.AddQuery(out.URL, query)

	for _, name := range slices.Sorted(maps.Keys(r.request.Headers)) {
		value, err := r.text(name, r.request.Headers[name], nil)
		if err == nil && !value.absent {
			err = client.SetHeader(out.Header, name, value.text)
		}
		if err != nil {
			return nil, inKey("request.headers."+name, err)
		}
	}
	return out, nil
}

// checkLiteral refuses a variable in the name of a parameter or member, where it would be sent as it is written.
func checkLiteral(name string) error {
	if strings.Contains(name, "{{") {
		return fmt.Errorf("a variable can stand in a value, but not in a name such as %q", name)
	}
	return nil
}

func escapeInPath(text string) (string, error) {
	if text == "." || text == ".." {
		return "", fmt.Errorf("the value %q would lead to another path", text)
	}
	return Escape(text), nil
}

// Escape percent-encodes text for any place in a URL.
func Escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// template parses one string of the request, once.
func (r *renderer) template(source string) (*drivers.Template, error) {
	if template, ok := r.templates[source]; ok {
		return template, nil
	}
	template, err := drivers.ParseTemplate(source)
	if err == nil {
		r.templates[source], r.uses = template, r.uses|template.Uses()
	}
	return template, err
}

// text renders the value of a named parameter, header or member. Where a cursor
// that does not exist yet stands among other text, the lowest value takes its
// place: leaving the whole out would drop the rest of a filter too.
func (r *renderer) text(name, source string, escape func(string) (string, error)) (rendered, error) {
	template, err := r.template(source)
	if err != nil {
		return rendered{}, err
	}
	var (
		bound   []drivers.Value
		missing drivers.Value
	)
	bind := func(value drivers.Value) (string, error) {
		bound = append(bound, value)
		text := Plain(cmp.Or(value, missing))
		if escape != nil {
			return escape(text)
		}
		return text, nil
	}
	text, err := template.Render(r.bindings, bind)
	if err == nil && text != "" && slices.Contains(bound, drivers.Value{}) {
		missing, bound = r.lowest, nil
		text, err = template.Render(r.bindings, bind)
	}
	if template.Uses() == 0 {
		r.client.Secrets.AddNamed(name, text)
	}
	// A parent's empty value is sent, since a request without it might ask for every parent's children.
	sendsParent := template.Uses().Has(drivers.ParentValue) && len(bound) > 0
	out := rendered{text: text, absent: text == "" && template.Uses() != 0 && !sendsParent}
	if len(bound) == 1 && bound[0].Text == text {
		out.sole = bound[0]
	}
	return out, err
}

func (r *renderer) body() ([]byte, error) {
	if !jsontext.Value(r.request.Body).IsValid() {
		return nil, errors.New(`must be a table or JSON text, with variables inside its strings: {"since": "{{cursor_value}}"}`)
	}
	return r.bodyValue(jsontext.NewDecoder(strings.NewReader(r.request.Body)), "")
}

// bodyValue renders the decoder's next value. It returns nil for one that is left out.
func (r *renderer) bodyValue(decoder *jsontext.Decoder, name string) ([]byte, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch kind := token.Kind(); kind {
	case '"':
		value, err := r.text(name, token.String(), nil)
		if err != nil || value.absent {
			return nil, err
		}
		if IsBare(value.sole) || value.sole.Type == pgcopy.JSON {
			return []byte(value.text), nil
		}
		return jsontext.AppendQuote(nil, value.text)
	case '{', '[':
		return r.bodyParts(decoder, kind, name)
	default:
		return []byte(token.String()), nil
	}
}

// bodyParts renders the rest of an object or array.
func (r *renderer) bodyParts(decoder *jsontext.Decoder, open jsontext.Kind, name string) ([]byte, error) {
	var parts [][]byte
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		var label []byte
		if open == '{' {
			token, err := decoder.ReadToken()
			if err != nil {
				return nil, err
			}
			name = token.String()
			if err := checkLiteral(name); err != nil {
				return nil, err
			}
			label, _ = jsontext.AppendQuote(nil, name)
			label = append(label, ':')
		}
		value, err := r.bodyValue(decoder, name)
		if err != nil {
			return nil, err
		}
		if value != nil {
			parts = append(parts, append(label, value...))
		}
	}
	end, err := decoder.ReadToken()
	return slices.Concat([]byte{byte(open)}, bytes.Join(parts, []byte(",")), []byte{byte(end.Kind())}), err
}

// IsBare reports whether a value is a number or boolean, which needs no quotes in JSON or in a query.
func IsBare(value drivers.Value) bool {
	t := value.Type.Base()
	return (t.IsInteger() || t == pgcopy.Numeric || t == pgcopy.Float8 || t == pgcopy.Bool) && jsontext.Value(value.Text).IsValid()
}
