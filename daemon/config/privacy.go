package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/rowmill/rowmill/refresh/spec"
)

// holdIfPrivate keeps a newly matched table from being loaded if it has a column whose name resembles one that the
// definition masks or skips. For example, if users.email is masked, a new table with a column "contact_email" gets a
// Fault until the config says what to do with it.
func (d matched) holdIfPrivate() {
	p, m := d.pattern, d.Match
	hidden := p.list.hidden
	if len(hidden) == 0 {
		return
	}
	if m.Unreadable != "" {
		d.fail("held", fmt.Errorf("the new table %s is not loaded, since its columns could not be compared with those that are masked or skipped: %s", m.Table, m.Unreadable))
		return
	}
	for _, column := range m.Columns {
		like := slices.IndexFunc(hidden, func(name string) bool { return namedAlike(column, name) })
		if like >= 0 && d.reveals(column) {
			d.fail("held", fmt.Errorf("the new table %s is not loaded, since its column %q is named like %q, which is masked or skipped. %s. An empty override loads it as it is",
				m.Table, column, hidden[like], p.advice(m.Table, "a mask or skip")))
			return
		}
	}
}

// hiddenColumns lists the columns that the definition or any of its overrides masks or skips.
func (list *tableList) hiddenColumns() (hidden []string) {
	for _, r := range list.recipes() {
		for name, column := range r.common.Columns {
			if hides(column) {
				hidden = append(hidden, name)
			}
		}
	}
	slices.Sort(hidden)
	return slices.Compact(hidden)
}

func hides(column spec.Override) bool { return column.Skip || column.Mask != "" }

// reveals reports whether the dataset loads a column's values as they are.
func (d *Dataset) reveals(column string) bool {
	names := d.Names(nil)
	return !hides(names.Override(column)) && (d.OnlyColumns == nil || listsColumn(names, d.OnlyColumns, column))
}

var (
	wordBoundary  = regexp.MustCompile(`(\p{Ll}|\pN)(\p{Lu})`)
	wordSeparator = regexp.MustCompile(`[^\pL]+`)
	// credentialWords match a name's words, each of which has a space on either side.
	credentialWords = []*regexp.Regexp{
		regexp.MustCompile(`pass ?(word|wd|phrase|code)| (pwd|pass|pw|salt) `),
		regexp.MustCompile(`token `),
		regexp.MustCompile(`secret |credential| (api|access|private) ?key `),
	}
)

// wordsOf spells "userEmail2" and "USER_EMAIL" as " user email ".
func wordsOf(name string) string {
	return wordSeparator.ReplaceAllString(" "+strings.ToLower(wordBoundary.ReplaceAllString(name, "$1 $2"))+" ", " ")
}

// NamedLikeCredential reports whether a column's name suggests a password, a token or a key.
func NamedLikeCredential(column string) bool {
	words := wordsOf(column)
	return slices.ContainsFunc(credentialWords, func(kind *regexp.Regexp) bool { return kind.MatchString(words) })
}

// namedAlike reports whether a column may hold the same kind of data as a hidden one. That is so if its name contains
// the hidden one's or differs from it by one letter, or if both name the same kind of credential. A short name must
// match whole words, so "pin" is not found in "shipping".
func namedAlike(column, hidden string) bool {
	const longName = 5
	words, hiddenWords := wordsOf(column), wordsOf(hidden)
	letters, hiddenLetters := strings.ReplaceAll(words, " ", ""), strings.ReplaceAll(hiddenWords, " ", "")
	switch {
	case hiddenLetters == "":
		return column == hidden
	case letters == hiddenLetters || strings.Contains(words, hiddenWords):
		return true
	case len(hiddenLetters) >= longName && (strings.Contains(letters, hiddenLetters) || levenshtein.ComputeDistance(letters, hiddenLetters) <= 1):
		return true
	}
	return slices.ContainsFunc(credentialWords, func(kind *regexp.Regexp) bool { return kind.MatchString(words) && kind.MatchString(hiddenWords) })
}
