package binlog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers/sqlsource"
)

// The bits of sql_mode that change how a statement is read.
const modeANSIQuotes, modeNoBackslash = 1 << 2, 1 << 20

// tokens are the words, quoted texts and symbols of a statement, as they were written.
type tokens []string

// executable matches the start of a comment whose contents count. The server blanks the "!" of one that it did not execute.
// To MySQL, one with the "M" is a plain comment.
var executable = regexp.MustCompile(`^/\*M?!(\d{5,6})?`)

// lex splits up to limit tokens off a statement. It reports false if a quote or comment is never closed.
func (q query) lex(limit int) (found tokens, ok bool) {
	// Brackets can only be quotes. The mode does not tell, as SET STATEMENT logs another than the statement was read under.
	syntax := sqlsource.Syntax{Backslash: `'"`, Backticks: true, HashComments: true, SpaceAfterDashes: true, Brackets: true}
	if q.mode&modeNoBackslash != 0 {
		syntax.Backslash = ""
	} else if q.mode&modeANSIQuotes != 0 {
		syntax.Backslash = `'`
	}
	sql, executing := q.sql, false
	for sql != "" && len(found) < limit {
		switch {
		case sql[0] <= ' ':
			sql = sql[1:]
		case executing && strings.HasPrefix(sql, "*/"):
			sql, executing = sql[2:], false
		case sql[0] == '/' && executable.MatchString(sql) && (q.isMariaDB || sql[2] != 'M'):
			sql, executing = sql[len(executable.FindString(sql)):], true
		default:
			size, isComment := syntax.Scan(sql)
			if size < 0 {
				return found, false
			}
			if !isComment {
				found = append(found, sql[:size])
			}
			sql = sql[size:]
		}
	}
	return found, true
}

// starts reports whether the first tokens are these keywords.
func (t tokens) starts(words ...string) bool {
	return len(t) >= len(words) && slices.EqualFunc(t[:len(words)], words, strings.EqualFold)
}

// accept takes these keywords, if they come first.
func (t *tokens) accept(words ...string) bool {
	found := t.starts(words...)
	if found {
		*t = (*t)[len(words):]
	}
	return found
}

// acceptAny takes the first token, if it is one of these keywords.
func (t *tokens) acceptAny(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return t.accept(word) })
}

// seek takes all up to and including these keywords, if they come anywhere.
func (t *tokens) seek(words ...string) bool {
	for rest := *t; len(rest) > 0; rest = rest[1:] {
		if rest.accept(words...) {
			*t = rest
			return true
		}
	}
	return false
}

func (t tokens) has(words ...string) bool { return t.seek(words...) }

func (t tokens) hasAny(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return t.has(word) })
}

// identifier takes a name, and removes its quotes.
func (t *tokens) identifier() string {
	if len(*t) == 0 {
		return ""
	}
	text := (*t)[0]
	*t = (*t)[1:]
	if len(text) < 2 || !strings.Contains("`\"[", text[:1]) {
		return text
	}
	closing := text[len(text)-1:]
	return strings.ReplaceAll(text[1:len(text)-1], closing+closing, closing)
}

// table takes a table's name, which is in the default schema unless it names another.
func (t *tokens) table(schema string) Name {
	t.accept(".")
	first := t.identifier()
	if t.accept(".") {
		return Name{first, t.identifier()}
	}
	return Name{schema, first}
}

// split cuts at the commas that are outside parentheses.
func (t tokens) split() (parts []tokens) {
	depth, start := 0, 0
	for i, token := range t {
		switch {
		case token == "(":
			depth++
		case token == ")":
			depth--
		case token == "," && depth == 0:
			parts, start = append(parts, t[start:i]), i+1
		}
	}
	return append(parts, t[start:])
}
