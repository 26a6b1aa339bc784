package files

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
)

const wildcards = `*?[{\`

// Pattern is a dataset's "files", such as prices/**/*.csv.
//
// An extension after a wildcard matches in any letter case. A name that starts with "." or "~$", as those
// of half-written and lock files do, is hidden: it matches only a pattern that has such a name itself.
type Pattern struct {
	// Text is the pattern as it was written.
	Text        string
	glob        string
	showsHidden bool
}

var extension = regexp.MustCompile(`\.[\pL\d.]+$`)

// ParsePattern checks a pattern.
func ParsePattern(text string) (Pattern, error) {
	glob := strings.TrimPrefix(text, "./")
	switch {
	case strings.HasSuffix(glob, "/"):
		return Pattern{}, errors.New(`names a folder; add what to read in it, as in "` + glob + `*.csv"`)
	case !fs.ValidPath(glob) || glob == ".":
		return Pattern{}, errors.New(`must be a path below the source's url, such as "prices/*.csv", with no ".." and no slash at its start`)
	case !doublestar.ValidatePattern(glob):
		return Pattern{}, errors.New(`has a "[" or "{" that is not closed; to mean the character itself, put a backslash before it`)
	}
	if strings.ContainsAny(path.Base(glob), "*?") {
		glob = extension.ReplaceAllStringFunc(glob, inAnyCase)
	}
	return Pattern{Text: text, glob: glob, showsHidden: hasHidden(glob)}, nil
}

func inAnyCase(text string) string {
	var glob strings.Builder
	for _, r := range text {
		if lower, upper := unicode.ToLower(r), unicode.ToUpper(r); lower != upper {
			glob.WriteString("[" + string(lower) + string(upper) + "]")
		} else {
			glob.WriteRune(r)
		}
	}
	return glob.String()
}

// Escape returns the pattern that matches just this name.
func Escape(name string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, ",", `\,`).Replace(name)
}

// Match reports whether the pattern matches a file's name.
func (p Pattern) Match(name string) bool {
	return !p.hides(name) && doublestar.MatchUnvalidated(p.glob, name)
}

// Prefix returns the text with which every match starts, and whether a match can have a slash after that.
func (p Pattern) Prefix() (prefix string, descends bool) {
	end := strings.IndexAny(p.glob, wildcards)
	if end < 0 {
		return p.glob, false
	}
	rest := p.glob[end:]
	return p.glob[:end], strings.Contains(rest, "/") || strings.Contains(rest, "**")
}

func (p Pattern) hides(name string) bool { return !p.showsHidden && hasHidden(name) }

func hasHidden(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return strings.HasPrefix(part, ".") || strings.HasPrefix(part, "~$")
	})
}
