package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/patterns"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/files"
	"github.com/rowmill/rowmill/refresh/spec"
)

// FileProposal is how some files whose names differ only in their numbers would be loaded.
type FileProposal struct {
	Dataset string `json:"dataset"`
	Files   string `json:"files"`
	// Count and Bytes are of the files that match now.
	Count    int           `json:"count"`
	Bytes    int64         `json:"bytes"`
	Strategy spec.Strategy `json:"strategy"`
}

// FolderPlan is the proposals for a source that has files.
type FolderPlan struct {
	Proposals []FileProposal
	// Omissions have a pattern in place of a table.
	Omissions []Omission
	source    string
}

// ListFolder returns all of a source's files, or patterns.ErrNoCatalog if it cannot list them.
func ListFolder(ctx context.Context, source drivers.Source) ([]drivers.File, error) {
	everything := drivers.Selection{Files: "**/*"}
	if source.Check(everything) != nil {
		return nil, patterns.ErrNoCatalog
	}
	session, err := source.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	lister, ok := session.(drivers.FileSession)
	if !ok {
		return nil, patterns.ErrNoCatalog
	}
	return lister.ListFiles(ctx, everything, nil)
}

// ProposeFolder makes a plan from all of a source's files. A pattern that is malformed, or chooses nothing, is an error.
func ProposeFolder(request Request, all []drivers.File) (*FolderPlan, error) {
	chosen, err := chooseFiles(request, all)
	if err != nil {
		return nil, err
	}
	series := map[string][]drivers.File{}
	for _, file := range chosen {
		pattern := generalize(file.Name, func(string) string { return "[0-9]*" })
		series[pattern] = append(series[pattern], file)
	}

	plan := &FolderPlan{Proposals: []FileProposal{}, source: request.Source}
	names := register{}
	for _, dataset := range request.Config.Datasets {
		names.take("", dataset.Definition)
		if strings.EqualFold(dataset.Into.Schema, request.Source) {
			names.take("", dataset.Into.Name)
		}
	}
	for name := range request.Config.Groups {
		names.take("", name)
	}
	for _, pattern := range slices.Sorted(maps.Keys(series)) {
		members := series[pattern]
		if !fileformat.Recognizes(members[0].Name) {
			plan.Omissions = append(plan.Omissions, Omission{pattern, "its extension does not tell its format"})
			continue
		}
		p := FileProposal{Dataset: names.takeLike("", nameFor(members[0].Name)), Files: narrow(pattern, members, all), Count: len(members), Strategy: spec.Replace}
		for _, file := range members {
			p.Bytes += file.Size
		}
		plan.Proposals = append(plan.Proposals, p)
	}
	return plan, nil
}

// chooseFiles returns the files that a request asks for.
func chooseFiles(request Request, all []drivers.File) ([]drivers.File, error) {
	var wanted, unwanted []files.Pattern
	for i, text := range slices.Concat(request.Patterns, request.Exclude) {
		pattern, err := files.ParsePattern(text)
		if err != nil {
			return nil, fmt.Errorf("the pattern %q %w", text, err)
		}
		if countMatches(pattern, all) == 0 {
			return nil, fmt.Errorf("no file matches %q", text)
		}
		if i < len(request.Patterns) {
			wanted = append(wanted, pattern)
		} else {
			unwanted = append(unwanted, pattern)
		}
	}
	for _, dataset := range request.Config.Datasets {
		if pattern, err := files.ParsePattern(dataset.Files); err == nil && request.New && dataset.Source == request.Source {
			unwanted = append(unwanted, pattern)
		}
	}
	if len(all) == 0 {
		return nil, errors.New("it has no files")
	}
	return slices.DeleteFunc(slices.Clone(all), func(file drivers.File) bool {
		matches := func(pattern files.Pattern) bool { return pattern.Match(file.Name) }
		return wanted != nil && !slices.ContainsFunc(wanted, matches) || slices.ContainsFunc(unwanted, matches)
	}), nil
}

func countMatches(pattern files.Pattern, all []drivers.File) (count int) {
	for _, file := range all {
		if pattern.Match(file.Name) {
			count++
		}
	}
	return count
}

var (
	uuid = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	// serial matches a date, a time or a counter. It does not match a few digits within a word, as in "b2b".
	serial = regexp.MustCompile(`(?:\d{4,}|(?:\b|_)\d+)(?:[-_.:T]\d+)*`)
)

// generalize returns a pattern for a name and for those that differ from it only in their numbers, such as
// orders_[0-9]*.csv for orders_2026.csv. digits returns the pattern for one number.
func generalize(name string, digits func(number string) string) string {
	pattern := uuid.ReplaceAllString(files.Escape(name), "*")
	pattern = serial.ReplaceAllStringFunc(pattern, func(found string) string {
		number := strings.TrimPrefix(found, "_")
		return found[:len(found)-len(number)] + digits(number)
	})
	if strings.Contains(path.Base(pattern), "*") {
		// Such a pattern matches its extension in any letter case.
		extension := path.Ext(pattern)
		return strings.TrimSuffix(pattern, extension) + strings.ToLower(extension)
	}
	return pattern
}

var digit = regexp.MustCompile(`\d`)

// narrow returns a pattern that matches the members and none of the other files. For example, orders_[0-9]*.csv will
// not do if there is also an orders_2026_returns.csv. It then tries the exact count of digits, and finally lists the
// names.
func narrow(pattern string, members, all []drivers.File) string {
	spell := func(name func(drivers.File) string) string {
		var alternatives []string
		for _, file := range members {
			alternatives = append(alternatives, name(file))
		}
		slices.Sort(alternatives)
		if alternatives = slices.Compact(alternatives); len(alternatives) == 1 {
			return alternatives[0]
		}
		return "{" + strings.Join(alternatives, ",") + "}"
	}
	byLength := spell(func(file drivers.File) string {
		return generalize(file.Name, func(number string) string { return digit.ReplaceAllString(number, "[0-9]") })
	})
	for _, candidate := range []string{pattern, byLength} {
		if parsed, err := files.ParsePattern(candidate); err == nil && countMatches(parsed, all) == len(members) {
			return candidate
		}
	}
	return spell(func(file drivers.File) string { return files.Escape(file.Name) })
}

// nameFor returns a dataset's name for a file: the words of its folders and of its name, each once.
func nameFor(file string) string {
	var words []string
	folder, name := path.Split(serial.ReplaceAllString(uuid.ReplaceAllString(file, ""), " "))
	name, _, _ = strings.Cut(name, ".")
	for word := range strings.SplitSeq(tidy(strings.ToLower(folder+name)), "_") {
		if word != "" && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return cmp.Or(strings.Join(words, "_"), "unnamed")
}

// TOML is the plan as a config file.
func (plan *FolderPlan) TOML() string {
	var f file
	for _, omitted := range plan.Omissions {
		f.comment("Left out %s: %s", omitted.Table, omitted.Reason)
	}
	if len(plan.Proposals) > 0 {
		f.comment(`"replace" holds the rows of the files that are there now. To keep the rows of files that are moved away or overwritten, use "add-new-by-key".`)
	}
	for _, p := range plan.Proposals {
		f.WriteString("\n")
		f.comment("%s %s, %s", humanize.Comma(int64(p.Count)), english.PluralWord(p.Count, "file", ""), humanize.Bytes(uint64(p.Bytes)))
		fmt.Fprintf(&f, "[dataset.%s]\n", config.TOMLKey(p.Dataset))
		f.settings([]setting{{"source", quote(plan.source)}, {"files", quote(p.Files)}, {"strategy", quote(string(p.Strategy))}, {"schedule", `"@hourly"`}})
	}
	return f.String()
}
