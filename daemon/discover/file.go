package discover

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/refresh/spec"
)

// widestList is the length above which a list gets a line for each entry.
const widestList = 100

// TOML returns the plan as a config file. That has no [defaults] table, so it can be appended to a file that has one.
func (plan *Plan) TOML() string {
	var f file
	for _, omitted := range plan.Omissions {
		f.comment("Left out %s: %s", omitted.Table, omitted.Reason)
	}
	for _, s := range plan.sections() {
		f.definition(s, plan.request)
		for _, t := range s.tables {
			f.override(&s, t, plan.request)
		}
	}
	return f.String()
}

type setting struct{ key, value string }

type file struct{ strings.Builder }

func (f *file) definition(s section, request Request) {
	settings := []setting{{"source", quote(request.Source)}, {"tables", quoteList(slices.Concat(s.patterns, s.named))}}
	if len(s.exclude) > 0 {
		settings = append(settings, setting{"exclude", quoteList(s.exclude)})
	}
	if s.schema != request.Source {
		settings = append(settings, setting{"into", quote(s.schema + ".{table}")})
	}
	schedule := `"@hourly"`
	if request.Billed {
		schedule = `"@daily"  # each query costs money`
	}
	fmt.Fprintf(f, "\n[dataset.%s]\n", config.TOMLKey(s.name))
	f.settings(append(settings, setting{"strategy", quote(string(spec.Replace))}, setting{"schedule", schedule}))
}

// override writes the keys in which a table differs from the rest of its section. If there are only suggestions, the
// header is commented out too.
func (f *file) override(s *section, t placed, request Request) {
	settings, notes := overrideSettings(s, t), t.notes(request)
	if settings == nil && notes == nil && t.Credentials == nil {
		return
	}
	f.WriteString("\n")
	for _, note := range notes {
		f.comment("%s", note)
	}
	header := fmt.Sprintf("[dataset.%s.overrides.%s]", config.TOMLKey(s.name), config.TOMLKey(t.exact))
	switch {
	case settings != nil:
		fmt.Fprintln(f, header)
	case t.Credentials != nil:
		f.comment("%s", header)
	}
	f.settings(settings)
	for _, column := range t.Credentials {
		f.comment("columns.%s.skip = true", config.TOMLKey(column))
	}
}

func overrideSettings(s *section, t placed) (settings []setting) {
	set := func(key, value string) { settings = append(settings, setting{key, value}) }
	if s.needsQuery(t.Proposal) {
		set("query", quote(t.Query))
		if len(t.PrimaryKey) > 0 {
			set("primary_key", quoteList(t.PrimaryKey))
		}
	}
	if t.target != t.name.table {
		set("into", quote(t.schema+"."+t.target))
	}
	if t.OnlyColumns != nil {
		set("only_columns", quoteList(t.OnlyColumns))
	}
	if t.Strategy == spec.Upsert {
		set("strategy", quote(string(t.Strategy)))
		set("key", quote(t.Key))
		set("deletes", `{ schedule = "@daily" }`)
	}
	return settings
}

// notes returns the comments that explain a proposal.
func (p Proposal) notes(request Request) (notes []string) {
	note := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	size := fmt.Sprintf("%s has about %s rows", p.Table, humanize.Comma(p.Rows))
	switch {
	case p.Strategy == spec.Upsert && (request.Billed || p.Query != ""):
		note("%s, so only changed ones are read. An update that does not raise %s is missed, unless reconcile is set.", size, p.Key)
	case p.Strategy == spec.Upsert:
		note("%s, so only changed ones are read. An update that does not raise %s arrives with the daily reconcile.", size, p.Key)
	case p.Rows > manyRows && p.AppendKey != "":
		note(`%s, all read at each refresh. If rows are only ever added, "add-new-by-key" with the key %s reads less.`, size, p.AppendKey)
	case p.Rows > manyRows:
		note("%s, all read at each refresh.", size)
	}
	if p.Key != "" && !p.KeyIndexed {
		note("There is no index on %s.", p.Key)
	}
	if len(p.LeftOut) > 0 {
		note("%s is read without the tables that inherit from it, and no dataset loads %s.", p.Table, strings.Join(p.LeftOut, ", "))
	}
	if p.OnlyColumns != nil {
		note("The source's user may read only some columns of %s.", p.Table)
	}
	if p.Credentials != nil {
		note("%s may hold passwords or tokens. To keep them out of the warehouse, uncomment the lines below.", p.Table)
	}
	return notes
}

func (f *file) settings(settings []setting) {
	width := 0
	for _, s := range settings {
		width = max(width, len(s.key))
	}
	for _, s := range settings {
		fmt.Fprintf(f, "%-*s = %s\n", width, s.key, s.value)
	}
}

// comment writes one line, whatever the text holds.
func (f *file) comment(format string, args ...any) {
	fmt.Fprintln(f, "#", strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, fmt.Sprintf(format, args...)))
}

// quote spells text as a TOML string in which nothing is taken for a variable.
func quote(text string) string { return config.TOMLString(strings.ReplaceAll(text, "${", "$${")) }

func quoteList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	if line := strings.Join(quoted, ", "); len(line) <= widestList {
		return "[" + line + "]"
	}
	return "[\n  " + strings.Join(quoted, ",\n  ") + ",\n]"
}
