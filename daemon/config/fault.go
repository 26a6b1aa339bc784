package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Fault is one thing that is wrong with a configuration. It holds no secret.
type Fault struct {
	File string `json:"file"`
	// Line is 0 for a fault of a whole file or folder.
	Line    int    `json:"line"`
	Message string `json:"message"`
}

func (f Fault) String() string { return place(f.File, f.Line) + ": " + f.Message }

// Faults is the error of Load, sorted by file and line.
type Faults []Fault

// Error has a line for each fault.
func (f Faults) Error() string {
	lines := make([]string, len(f))
	for i, fault := range f {
		lines[i] = fault.String()
	}
	return strings.Join(lines, "\n")
}

func place(file string, line int) string {
	if line == 0 {
		return file
	}
	return file + ":" + strconv.Itoa(line)
}

type faultList struct {
	faults Faults
	seen   map[faultID]bool
}

type faultID struct {
	at   *node
	kind string
}

// first reports whether this kind of fault is new at this node. A mistake in [defaults], or in a definition that makes
// many datasets, is thus reported once.
func (l *faultList) first(at *node, kind string) bool {
	if l.seen == nil {
		l.seen = map[faultID]bool{}
	}
	id := faultID{at, kind}
	defer func() { l.seen[id] = true }()
	return !l.seen[id]
}

func (l *faultList) add(at *node, subject, message string) {
	if !l.first(at, message) {
		return
	}
	if subject != "" {
		message = subject + ": " + message
	}
	l.faults = append(l.faults, Fault{at.file, at.line, message})
}

func (l *faultList) report(redact func(string) string) Faults {
	for i := range l.faults {
		l.faults[i].Message = strings.ReplaceAll(redact(l.faults[i].Message), "\n", " ")
	}
	slices.SortStableFunc(l.faults, func(a, b Fault) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return l.faults
}

// nearest returns the choice of which word is most likely a misspelling, or "" if none is close.
func nearest(word string, choices []string) (best string) {
	if len(word) > maxKeyLength {
		return ""
	}
	word = strings.ToLower(word)
	least := max(2, len(word)/3) + 1
	for _, choice := range choices {
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(choice)); distance < least {
			best, least = choice, distance
		}
	}
	return best
}

// hint returns the end of a message about a word that is none of the choices, such as ` (did you mean "upsert"?)`.
func hint(word string, choices []string) string {
	if best := nearest(word, choices); best != "" {
		return fmt.Sprintf(" (did you mean %q?)", best)
	}
	if len(choices) == 0 || len(choices) > 20 {
		return ""
	}
	return " (use one of: " + strings.Join(choices, ", ") + ")"
}
