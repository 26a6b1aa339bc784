package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rowmill/rowmill/internal/testserver"
)

var (
	// tutorialBatch matches the batch numbers that the tutorial shows, which stand for those of the real run.
	tutorialBatch = regexp.MustCompile(`\b1[12]\d\b`)
	// timeOrDuration matches what differs from one run to the next.
	timeOrDuration = regexp.MustCompile(`\b\d{4}-\d\d-\d\dT[\d:]+Z|\b[\d.]+[µm]?s\b`)
	// progressLine is printed only by a command that takes long.
	progressLine = regexp.MustCompile(`(?m)^prices: (?:waiting|[\d,]+ rows in) .*\n`)
)

func TestTheTutorialsCommandsPrintWhatItShows(t *testing.T) {
	s := newUnmigratedSite(t, "")
	s.must(os.Chmod(filepath.Dir(s.dir), 0o755))
	s.env = nil
	page, err := fs.ReadFile(repository, "docs/tutorial.md")
	s.must(err)
	_, steps, _ := strings.Cut(string(page), "## Define a dataset")

	demo := s.startDemo()
	demo.prints(`msg=ready`)
	terminal := newTerminal(s, demo.prints(`export .*`))
	for _, block := range codeBlock.FindAllStringSubmatch(steps, -1) {
		if language, text := block[1], block[2]; language == "sh" {
			terminal.expect(text, "")
		} else {
			for _, step := range strings.Split("\n"+text, "\n$ ")[1:] {
				command, output, _ := strings.Cut(step, "\n")
				terminal.expect(command, output)
			}
		}
	}
	if len(terminal.batches) != 5 {
		t.Errorf("the tutorial's five batches were not all seen: %v", terminal.batches)
	}
}

// terminal is the tutorial's second terminal, in which the command rowmill is the test binary.
type terminal struct {
	*site
	// prelude runs before each command.
	prelude string
	// batches has the real number of each batch that the tutorial has shown so far.
	batches map[string]string
}

func newTerminal(s *site, export string) *terminal {
	binary, err := os.Executable()
	s.must(err)
	prelude := fmt.Sprintf(`%s
		rowmill() { %s=1 '%s' "$@"; }
		psql() { '%s' --no-psqlrc "$@"; }
		`, export, asRowmill, binary, testserver.Program(s.t, "", "psql"))
	return &terminal{site: s, prelude: prelude, batches: map[string]string{}}
}

// expect runs a command, and compares what it prints with the tutorial's text, word for word.
func (m *terminal) expect(command, shown string) {
	m.t.Helper()
	if strings.HasPrefix(command, "rowmill revert") {
		command = tutorialBatch.ReplaceAllStringFunc(command, func(number string) string { return m.batches[number] })
	}
	shell := exec.CommandContext(m.t.Context(), "sh", "-c", m.prelude+command)
	shell.Dir = m.dir
	output, err := shell.CombinedOutput()
	if shouldFail := strings.Contains(shown, " failed: "); (err != nil) != shouldFail {
		m.t.Fatalf("%s\nended with %v:\n%s", command, err, output)
	}
	printed := progressLine.ReplaceAllString(strings.ReplaceAll(string(output), m.dir+"/", ""), "")
	want, got := steadyWords(shown), steadyWords(printed)
	for i, word := range want {
		if i >= len(got) || !tutorialBatch.MatchString(word) {
			continue
		}
		if m.batches[word] == "" {
			m.batches[word] = got[i]
		}
		want[i] = m.batches[word]
	}
	if strings.Join(got, " ") != strings.Join(want, " ") {
		m.t.Fatalf("%s\nprinted:\n%s\nbut the tutorial shows:\n%s", command, printed, shown)
	}
}

func steadyWords(text string) []string {
	return strings.Fields(timeOrDuration.ReplaceAllString(text, "…"))
}
