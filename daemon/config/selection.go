package config

import (
	"cmp"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rowmill/rowmill/drivers"
)

// readSelection fills in what the dataset reads, except the table's name. It returns the key that says what is read,
// such as "query". It returns "" if that has a fault, and its template variables are therefore not known.
func (def *definition) readSelection(s *drivers.Selection) string {
	key := def.oneOf(alternatives[1], "it needs one of query, query_file, table, tables, request or files")
	k := &def.keys
	ok := key != ""
	switch key {
	case "query":
		ok = def.usable(key) && def.readQuery(s, key, k.Query)
	case "query_file":
		ok = def.usable(key) && def.readQueryFile(s)
	case "request":
		ok = k.Request != nil && def.readRequest(s) && (def.usable(key) || def.NoEnv)
	case "files":
		s.Files, ok = k.Files, def.usable(key)
	case "table", "tables":
		def.only("params", false, "has no effect on a table; write a query that uses them")
	}
	if k.Params != nil {
		s.Params = make(map[string]drivers.Param, len(k.Params))
		for name, value := range k.Params {
			s.Params[name] = drivers.Param(value)
		}
	}
	if !ok {
		return ""
	}
	return key
}

func (def *definition) readQueryFile(s *drivers.Selection) bool {
	text, err := def.readLines(def.resolve(def.keys.QueryFile), maxIncludeSize)
	if err != nil {
		return def.fail("query_file", "query_file: cannot read %s: %v", def.keys.QueryFile, err)
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return def.fail("query_file", "query_file: %s is not UTF-8 text; save it as UTF-8", def.keys.QueryFile)
	}
	// The definition's hash must change when the file's content does.
	def.node.fields["query_file"].public = text
	return def.readQuery(s, "query_file", text)
}

func (def *definition) readQuery(s *drivers.Selection, key, text string) bool {
	if strings.TrimSpace(text) == "" {
		return def.fail(key, "%s: the query is empty", key)
	}
	s.Text = def.readTemplate(s, key, text)
	return s.Text != nil
}

func (def *definition) readRequest(s *drivers.Selection) bool {
	r := def.keys.Request
	method := "GET"
	if r.Body != "" {
		method = "POST"
	}
	s.Request = &drivers.Request{
		Method: cmp.Or(strings.ToUpper(r.Method), method), Path: r.Path, Query: r.Query, Headers: r.Headers, Body: string(r.Body),
	}
	def.checkHeaders(def.node.fields["request"].fields["headers"], "request.headers")
	texts := map[string][]string{"request.path": {r.Path}, "request.body": r.Body.texts()}
	for key, values := range map[string]map[string]string{"request.query": r.Query, "request.headers": r.Headers} {
		for name, value := range values {
			texts[subkey(key, name)] = []string{value}
		}
	}
	ok := true
	for _, key := range sortedKeys(texts) {
		for _, text := range texts[key] {
			if strings.Contains(text, "{{") {
				ok = def.readTemplate(s, key, text) != nil && ok
			}
		}
	}
	return ok
}

var (
	templateFault   = regexp.MustCompile(`(?s)^template: query:(\d+): (.*)`)
	unknownFunction = regexp.MustCompile(`^function "(.*)" not defined`)
	variableNames   = []string{"cursor_value", "window_start", "window_end", "first_run", "page_cursor", "page_limit", "page_offset", "param", "parent"}
)

// readTemplate notes the variables that text uses. It returns nil after a fault.
func (def *definition) readTemplate(s *drivers.Selection, key, text string) *drivers.Template {
	if len(text) > maxIncludeSize {
		def.fail(key, "%s is larger than the limit of %d MiB", key, maxIncludeSize>>20)
		return nil
	}
	template, err := drivers.ParseTemplate(text)
	if err != nil {
		def.fail(key, "%s: %s", key, explainTemplate(err, text))
		return nil
	}
	s.Placed |= template.Uses()
	def.parentColumns = append(def.parentColumns, template.Parents()...)
	for _, name := range template.Params() {
		if _, set := def.keys.Params[name]; !set && (def.keys.Params != nil || !def.has("params")) {
			def.lacksParam = true
			def.fail(key, "%s uses the param %q, which params does not set%s", key, name, def.nameHint(name, maps.Keys(def.keys.Params)))
		}
	}
	return template
}

func explainTemplate(err error, text string) string {
	match := templateFault.FindStringSubmatch(err.Error())
	if match == nil {
		return err.Error()
	}
	message := match[2]
	if name := unknownFunction.FindStringSubmatch(message); name != nil {
		message = "unknown variable {{" + name[1] + "}}" + hint(name[1], variableNames)
	}
	if strings.Contains(strings.TrimSpace(text), "\n") {
		return "on its line " + match[1] + ": " + message
	}
	return message
}

// nameHint is hint for names that the user chose. There may be very many, so only the first faults get one.
func (l *loader) nameHint(word string, names iter.Seq[string]) string {
	if len(l.faults) > 100 {
		return ""
	}
	return hint(word, slices.Sorted(names))
}

// warehouseAction matches a template action such as {{table}}. It does not match array literals such as '{{a,b},{c,d}}'
// and '{{1}}'.
var warehouseAction = regexp.MustCompile(`\{\{\s*([A-Za-z_.$][^{},]*?|- [^{},]*?)\s*\}\}`)

// warehouseSQL checks SQL that runs in the warehouse, and spells its actions without spaces.
func (def *definition) warehouseSQL(key, sql string) string {
	return warehouseAction.ReplaceAllStringFunc(sql, func(action string) string {
		name := strings.Trim(action, "{}- \t\n")
		if name != "table" && name != "fetched" {
			def.fail(key, "%s runs in the warehouse, where only {{table}} and {{fetched}} can be used, not %s", key, action)
		}
		return "{{" + name + "}}"
	})
}
