package discover

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/refresh/spec"
)

// tableName is a source's table, without quotes. The schema may be empty.
type tableName struct{ schema, table string }

func parseName(written string) tableName {
	schema, table := config.SplitTable(written)
	return tableName{schema, table}
}

func (n tableName) inDefaultSchema() bool { return config.IsDefaultSchema(n.schema) }

// cutLastPart splits a name or a pattern, as it is spelled, after its last dot that is not in quotes.
func cutLastPart(name string) (prefix, last string) {
	start, quoted := 0, false
	for i, r := range name {
		if r == '"' {
			quoted = !quoted
		} else if r == '.' && !quoted {
			start = i + 1
		}
	}
	return name[:start], name[start:]
}

// meant picks the table to which a name in the config refers. namesakes are the tables of that name in any schema and
// letter case.
func (n tableName) meant(namesakes []*Proposal) (best *Proposal) {
	highest := -1
	for _, p := range namesakes {
		if n.schema != "" && p.name.schema != "" && !strings.EqualFold(n.schema, p.name.schema) {
			continue
		}
		likeness := 0
		if p.name.schema == n.schema || n.schema == "" && p.name.inDefaultSchema() {
			likeness += 2
		}
		if p.name.table == n.table {
			likeness++
		}
		if likeness > highest {
			best, highest = p, likeness
		}
	}
	return best
}

// placeInSchemas chooses a warehouse schema for each of a source's schemas. For the source "shop", its default or only
// schema becomes "shop", and its schema "sales" becomes "shop_sales".
func placeInSchemas(source string, all []Proposal) {
	base := source
	if lower := strings.ToLower(source); lower == "rowmill" || lower == "information_schema" || strings.HasPrefix(lower+"_", "pg_") {
		base = "from_" + source
	}
	several := slices.ContainsFunc(all, func(p Proposal) bool { return p.name.schema != all[0].name.schema })
	for i, p := range all {
		schema := base
		if several && !p.name.inDefaultSchema() {
			schema += "_" + strings.ToLower(p.name.schema)
		}
		all[i].schema = tidy(schema)
	}
}

var oddCharacters = regexp.MustCompile(`[^\pL\pN_]+`)

// tidy turns a name into one that suits a dataset, a schema or a table: "Order Items" becomes "order_items". A name
// that already suits is not changed.
func tidy(name string) string {
	if oddCharacters.MatchString(name) {
		name = strings.Trim(oddCharacters.ReplaceAllString(strings.ToLower(name), "_"), "_")
	}
	return shorten(cmp.Or(name, "unnamed"), spec.MaxNameLength)
}

func shorten(name string, length int) string {
	return strings.ToValidUTF8(name[:min(len(name), length)], "")
}

// register hands out names that differ in more than letter case.
type register map[tableName]bool

// take reports whether the name was free.
func (r register) take(schema, name string) bool {
	key := tableName{strings.ToLower(schema), strings.ToLower(name)}
	free := !r[key]
	r[key] = true
	return free
}

// takeLike takes the name, or else the first free one of name_2, name_3 and so on.
func (r register) takeLike(schema, name string) string {
	candidate := name
	for n := 2; !r.take(schema, candidate); n++ {
		suffix := fmt.Sprint("_", n)
		candidate = shorten(name, spec.MaxNameLength-len(suffix)) + suffix
	}
	return candidate
}
