package config

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// tableName is a source's table, or a pattern of them. The table's own name comes last.
type tableName []namePart

// parseTable splits a table's name into its parts. A malformed name becomes a single part.
func parseTable(text string) tableName {
	if name := splitName(text); name != nil {
		return name
	}
	return tableName{{text: text, quoted: true}}
}

// TableMatches reports whether a name or a pattern, as "tables" and "exclude" take them, matches a table.
func TableMatches(pattern, table string) bool { return parseTable(table).matches(parseTable(pattern)) }

// SplitTable returns a table's schema, which may be empty, and its own name. Neither has quotes.
func SplitTable(table string) (schema, name string) {
	parsed := parseTable(table)
	return parsed.schema(), parsed.short()
}

// QuoteTable spells a table's name with each part in double quotes.
func QuoteTable(table string) string {
	var parts []string
	for _, part := range parseTable(table) {
		parts = append(parts, `"`+strings.ReplaceAll(part.text, `"`, `""`)+`"`)
	}
	return strings.Join(parts, ".")
}

// IsPattern reports whether an entry of "tables" would be taken as a pattern.
func IsPattern(text string) bool { return parseTable(text).isPattern() }

// CheckPattern refuses a pattern that is malformed.
func CheckPattern(pattern string) error {
	for _, part := range parseTable(pattern) {
		if _, err := path.Match(part.text, ""); err != nil && part.isPattern() {
			return fmt.Errorf("%q is not a pattern; use *, ? and […]", pattern)
		}
	}
	return nil
}

// IsDefaultSchema reports whether a schema is the one in which its engine usually looks for a name that has none.
func IsDefaultSchema(schema string) bool {
	return slices.Contains([]string{"", "public", "dbo", "main", "default"}, strings.ToLower(schema))
}

func (p namePart) isPattern() bool { return !p.quoted && strings.ContainsAny(p.text, "*?[") }

// matches reports whether the part, which may be a pattern, matches a text. It ignores letter case unless the part is
// in quotes.
func (p namePart) matches(text string) bool {
	if p.quoted {
		return p.text == text
	}
	// path.Match does not let "*" match a slash, so slashes are replaced.
	plain := func(text string) string { return strings.ReplaceAll(strings.ToLower(text), "/", "\x00") }
	if !p.isPattern() {
		return plain(p.text) == plain(text)
	}
	matches, _ := path.Match(plain(p.text), plain(text))
	return matches
}

func (n tableName) isPattern() bool { return slices.ContainsFunc(n, namePart.isPattern) }

// fromEnd is the text of a part, counted from 0 for the table's own. It is empty if the name is too short.
func (n tableName) fromEnd(i int) string {
	if i >= len(n) {
		return ""
	}
	return n[len(n)-1-i].text
}

func (n tableName) short() string  { return n.fromEnd(0) }
func (n tableName) schema() string { return n.fromEnd(1) }

// key returns the table's own name in lower case. It is the same for all the names that could mean one table.
func (n tableName) key() string { return strings.ToLower(n.short()) }

// matches reports whether a pattern matches the table. One without a schema matches in every schema.
func (n tableName) matches(pattern tableName) bool {
	for i, part := range pattern {
		if !part.matches(n.fromEnd(len(pattern) - 1 - i)) {
			return false
		}
	}
	return pattern != nil
}

// mayBe reports whether a name or a pattern can stand for a table, where either may lack the schema that the other has.
func (n tableName) mayBe(table tableName) bool {
	parts := min(len(n), len(table))
	return table[len(table)-parts:].matches(n[len(n)-parts:])
}

// means reports whether a name in the config refers to a table of the catalog. A name with no schema refers only to a
// table in the default schema.
func (n tableName) means(table tableName) bool {
	return n.mayBe(table) && (len(n) > 1 || IsDefaultSchema(table.schema()))
}

func (n tableName) String() string { return strings.TrimPrefix(n.suffix(), ".") }

func (n tableName) suffix() (suffix string) {
	for _, part := range n {
		suffix += "." + part.text
	}
	return suffix
}

// member returns the table as a member. inList says that it comes from "tables".
func (n tableName) member(written string, at *node, inList bool) member {
	table := member{written: written, short: n.short(), schema: n.schema(), at: at}
	if inList {
		table.suffix = n.suffix()
	}
	return table
}
