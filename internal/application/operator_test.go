package application

import (
	"cmp"
	"regexp"
)

// remedy is what an operator does on reading some words. The match has those words, and then the groups of the pattern.
type remedy struct {
	name  string
	words *regexp.Regexp
	apply func(w *world, s status, match []string) (refusal string)
}

// remedies are in the order of preference, for a message that offers a choice. The operator wants the table to match the source.
var remedies = []remedy{
	{"refresh --full --force", regexp.MustCompile(`(?m)rowmill (refresh --full --force .*)$`), runAsPrinted},
	{"refresh --full", regexp.MustCompile(`(?m)rowmill (refresh --full .*)$`), runAsPrinted},
	{"verify --repair", regexp.MustCompile(`(?m)rowmill (verify .* --repair)$`), runAsPrinted},
	{"forget", regexp.MustCompile(`(?m)rowmill (forget .*)$`), runAsPrinted},
	{"refresh --full", regexp.MustCompile(`(with|run) refresh --full`), func(w *world, s status, _ []string) string {
		return w.operate("refresh --full " + s.Name)
	}},
	{"set primary_key", regexp.MustCompile(`set (primary_key = \[.*?\])`), func(w *world, s status, match []string) string {
		w.addedSettings[s.Target] = match[1]
		w.rowmill.reconfigure(configOf(w.app, w.addedSettings))
		return ""
	}},
	{"replica identity full", regexp.MustCompile(`alter table public\.(\w+) replica identity full;`), func(w *world, _ status, match []string) string {
		w.migrate("%s", match[0])
		for _, t := range w.app.tables() {
			t.logsWholeRows = t.logsWholeRows || t.name == match[1]
		}
		return ""
	}},
	{"name the new table", regexp.MustCompile(`(relation|Table) \S+ does(n't| not) exist`), func(w *world, _ status, _ []string) string {
		w.rowmill.reconfigure(configOf(w.app, w.addedSettings))
		return ""
	}},
}

func runAsPrinted(w *world, _ status, match []string) string { return w.operate(match[1]) }

// operate runs a command, and returns what it printed if it failed.
func (w *world) operate(line string) (refusal string) {
	w.note("      rowmill %s", line)
	output, succeeded := w.rowmill.run(line)
	if succeeded {
		return ""
	}
	return output
}

// mostSteps is how many messages in a row may each lead to another.
const mostSteps = 3

// followAdvice does what a stopped dataset's message says. If that is refused, it does what the refusal says.
func (w *world) followAdvice(s status) {
	message := cmp.Or(s.Error, s.Detail)
	for step := 0; message != ""; step++ {
		w.note("    %s: %s", s.Name, message)
		if step == mostSteps {
			w.t.Fatalf("the advice for %s leads nowhere; it ends with: %s", s.Name, message)
		}
		message = w.applyRemedy(s, message)
	}
}

func (w *world) applyRemedy(s status, message string) (refusal string) {
	for _, r := range remedies {
		if match := r.words.FindStringSubmatch(message); match != nil {
			w.tally.remedies[r.name]++
			return r.apply(w, s, match)
		}
	}
	w.t.Fatalf("%s is %s, and its message does not say what to do: %s", s.Name, s.Health, message)
	return ""
}
