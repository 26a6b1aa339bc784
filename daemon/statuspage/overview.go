package statuspage

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rowmill/rowmill/daemon/warehouse"
)

const datasetsPerPage = 200

// condition is a heading under which datasets are counted. It is a health, "running" or "off". Its name is also a class
// in the style sheet.
type condition struct {
	Name string
	// rank orders the list. "running" has the rank of "ok", so that a row does not move when its refresh starts.
	rank int
}

var (
	running = condition{"running", 4}
	off     = condition{"off", 6}

	conditions = []condition{
		{string(warehouse.Failing), 0}, {string(warehouse.Late), 1}, {string(warehouse.Incomplete), 2}, {string(warehouse.Rejects), 3},
		running, {string(warehouse.OK), 4}, {string(warehouse.New), 4}, {string(warehouse.Paused), 5}, off,
	}
)

type dataset struct {
	warehouse.Dataset
	Condition condition
}

func conditionOf(health warehouse.Health) condition {
	if at := slices.IndexFunc(conditions, func(c condition) bool { return c.Name == string(health) }); at >= 0 {
		return conditions[at]
	}
	return off
}

// assess counts a dataset under its health, unless it is off, or is running and has nothing wrong with it.
func assess(d warehouse.Dataset) dataset {
	if d.Active() && !d.Health.NeedsAttention() && d.Activity() == running.Name {
		return dataset{d, running}
	}
	return dataset{d, conditionOf(d.Health)}
}

// matches reports whether the dataset's text has all the words, which are in lower case.
func (d dataset) matches(words []string, redact func(string) string) bool {
	if len(words) == 0 {
		return true
	}
	// What is hidden from the page must not be found by searching either.
	fields := []string{d.Name, orEmpty(d.Group), d.Source, d.Target, d.Strategy, redact(orEmpty(d.Description)), redact(orEmpty(d.LastError))}
	text := strings.ToLower(strings.Join(append(fields, d.Tags...), " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// passesMenus reports whether the dataset has the source, the tag and the group that are asked for.
func (d dataset) passesMenus(q query) bool {
	source, tag, group := q.Get("source"), q.Get("tag"), q.Get("group")
	return (source == "" || source == d.Source) && (tag == "" || slices.Contains(d.Tags, tag)) && (group == "" || group == orEmpty(d.Group))
}

func filtersOf(q query) (filters []string) {
	for _, filter := range []struct{ parameter, label string }{{"state", "health"}, {"source", "source"}, {"tag", "tag"}, {"group", "group"}} {
		if value := q.Get(filter.parameter); value != "" {
			filters = append(filters, filter.label+" “"+value+"”")
		}
	}
	return filters
}

type tally struct {
	Name  string
	Count int
}

// overview is one page of the list of datasets.
type overview struct {
	// Total counts all datasets, Found those that pass the search and the menus, and Tallies the same by condition.
	Total, Found  int
	Tallies       []tally
	Sources, Tags []string
	// Filters name the menus and the health that narrow the list, as in: source “shop”.
	Filters  []string
	Logs     []warehouse.Log
	Datasets []dataset
	// From and To are the numbers of the first and the last dataset on the page, and Of is how many there are. Previous
	// and Next are the numbers of the adjacent pages, or empty.
	From, To, Of   int
	Previous, Next string
}

func (s *site) overview(ctx context.Context, q query) (any, error) {
	stored, err := warehouse.Datasets(ctx, s.Warehouse)
	if err != nil {
		return nil, err
	}
	logs, err := warehouse.Logs(ctx, s.Warehouse)
	if err != nil {
		return nil, err
	}
	const mostWords = 16
	var (
		page          = overview{Total: len(stored), Logs: logs, Filters: filtersOf(q)}
		words         = strings.Fields(strings.ToLower(q.Get("q")))
		state         = q.Get("state")
		sources, tags = map[string]bool{}, map[string]bool{}
		counts        = map[condition]int{}
	)
	if len(words) > mostWords {
		return nil, badRequest("A search has at most %d words.", mostWords)
	}
	for _, row := range stored {
		d := assess(row)
		sources[d.Source] = true
		for _, tag := range d.Tags {
			tags[tag] = true
		}
		if !d.passesMenus(q) || !d.matches(words, s.Redact) {
			continue
		}
		page.Found++
		if counts[d.Condition]++; state == "" || state == d.Condition.Name {
			page.Datasets = append(page.Datasets, d)
		}
	}
	page.Sources, page.Tags = slices.Sorted(maps.Keys(sources)), slices.Sorted(maps.Keys(tags))
	for _, c := range conditions {
		page.Tallies = append(page.Tallies, tally{c.Name, counts[c]})
	}
	slices.SortStableFunc(page.Datasets, func(a, b dataset) int { return cmp.Compare(a.Condition.rank, b.Condition.rank) })
	number, _ := strconv.Atoi(q.Get("page"))
	page.turnTo(number)
	return page, nil
}

// turnTo keeps only the datasets of one page. A number that is out of range gives the first or the last page.
func (o *overview) turnTo(number int) {
	o.Of = len(o.Datasets)
	last := max(1, (o.Of+datasetsPerPage-1)/datasetsPerPage)
	number = min(max(number, 1), last)
	o.From, o.To = (number-1)*datasetsPerPage+1, min(number*datasetsPerPage, o.Of)
	o.Datasets = o.Datasets[o.From-1 : o.To]
	if number > 1 {
		o.Previous = strconv.Itoa(number - 1)
	}
	if number < last {
		o.Next = strconv.Itoa(number + 1)
	}
}
