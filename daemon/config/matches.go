package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rowmill/rowmill/refresh/spec"
)

// Match is a table that a pattern has matched, as the catalog last showed it. Its JSON is stored in the warehouse.
type Match struct {
	Table   string `json:"table"`
	Dataset string `json:"dataset"`
	// Since is when it was first matched, and Gone says that the catalog no longer has it.
	Since time.Time `json:"since"`
	Gone  bool      `json:"gone,omitempty"`
	// Columns are kept up to date until the table has been loaded. If they could not be read, Unreadable says why.
	Columns    []string `json:"columns,omitempty"`
	Unreadable string   `json:"unreadable,omitempty"`
	// Heirs and OwnRows are as in drivers.Table. Ancestors are the tables that this one inherits from. PrimaryKey is
	// set only if it has heirs.
	Heirs      []string `json:"heirs,omitempty"`
	OwnRows    string   `json:"own_rows,omitempty"`
	Ancestors  []string `json:"ancestors,omitempty"`
	PrimaryKey []string `json:"primary_key,omitempty"`
}

// Finding is what is known of a pattern's tables.
type Finding struct {
	// Tables are all that it has matched, now or under an earlier config.
	Tables []Match
	// Current says that the catalog has been read under this config, so a table that is not in Tables does not exist.
	Current bool
	// Fault is why the catalog could not be read.
	Fault error
}

// matched is a dataset that a pattern has made.
type matched struct {
	madeDataset
	pattern *Pattern
	loaded  bool
}

// WithMatches returns a copy of the config with a dataset for each table that its patterns have matched. loaded reports
// whether a dataset already has a table in the warehouse.
//
// It cannot fail, whatever a source contains. A dataset that cannot be loaded gets a Fault instead, and a pattern that
// has an error gets a stand-in. Processes that are given the same findings compute the same hashes.
func (c *Config) WithMatches(findings map[*Pattern]Finding, loaded func(dataset string) bool) *Config {
	if len(c.Patterns) == 0 {
		return c
	}
	faults := c.patternFaults(findings)
	var candidates []matched
	for _, p := range c.Patterns {
		made, unloaded := p.datasets(findings[p].Tables, loaded)
		candidates, faults[p] = append(candidates, made...), append(faults[p], unloaded...)
	}
	// If several datasets want one name or one warehouse table, the first in this order gets it: one that is already
	// loaded, or else the one that was matched first.
	slices.SortStableFunc(candidates, func(a, b matched) int {
		return cmp.Or(cmp.Compare(rank(a.loaded), rank(b.loaded)), a.Match.Since.Compare(b.Match.Since), cmp.Compare(a.Name, b.Name))
	})
	admitted := c.admit(candidates, faults)
	c.refuseTakenTargets(admitted)

	datasets := slices.Clone(c.written)
	for _, d := range admitted {
		if d.Fault != nil && !d.loaded {
			c.standAside(d.Dataset)
		}
		datasets = append(datasets, d.madeDataset)
	}
	for _, p := range c.Patterns {
		if err := errors.Join(faults[p]...); err != nil && p.Enabled {
			datasets = append(datasets, madeDataset{Dataset: p.standIn(err)})
		}
	}
	expanded := *c
	expanded.assemble(datasets)
	maps.DeleteFunc(expanded.Groups, func(_ string, group *Group) bool { return len(group.Members) == 0 })
	return &expanded
}

func rank(isFirst bool) int {
	if isFirst {
		return 0
	}
	return 1
}

// datasets makes a dataset for each table that the pattern still matches. unloaded has an error for each table whose
// heirs' rows no dataset loads.
func (p *Pattern) datasets(tables []Match, loaded func(string) bool) (made []matched, unloaded []error) {
	isReadWithAncestor := func(ancestor string) bool {
		name := parseTable(ancestor)
		return p.list.names(name) && p.list.recipeFor(name.member(ancestor, nil, true)).common.Text == nil
	}
	tables = slices.DeleteFunc(slices.Clone(tables), func(m Match) bool {
		return !p.Matches(m.Table) || slices.ContainsFunc(m.Ancestors, isReadWithAncestor)
	})
	family := p.familyOf(tables)
	for _, m := range tables {
		table := parseTable(m.Table).member(m.Table, nil, true)
		r := p.list.recipeFor(table)
		dataset, err := r.dataset(p.source, table)
		dataset.Match = &m
		d := matched{madeDataset{&dataset, r.def}, p, loaded(dataset.Name) || loaded(dataset.RenamedFrom)}
		if d.Text == nil && !m.Gone && family.wouldRepeatRows(m) {
			err = errors.Join(err, d.readOwnRows())
			unloaded = append(unloaded, family.unloadedHeirs(m)...)
		}
		switch {
		case m.Gone:
			d.fail("gone", fmt.Errorf("the table %s is no longer at the source, or is hidden from its user; %s keeps its rows. "+
				"If it is gone for good, add it to the exclude of %s, or run:\n  rowmill forget %s", m.Table, d.Into, p.place(), spec.ShellWord(d.Name)))
		case err != nil:
			d.fail("no target", fmt.Errorf("%w. %s", err, p.advice(m.Table, "it")))
		case !d.loaded && r.table == nil:
			d.holdIfPrivate()
		}
		made = append(made, d)
	}
	return made, unloaded
}

// fail gives the dataset a Fault, unless it has one. Only the kind goes into its hash, since two processes may word the
// error differently.
func (d matched) fail(kind string, err error) {
	if d.Fault == nil {
		d.Fault, d.Reconcile, d.ReconcileByDefault, d.DeletesSchedule = err, nil, false, nil
		d.rehash(kind)
	}
}

func (d *Dataset) rehash(difference string) {
	d.Hash = publicHash([]byte(d.Hash + difference))
	d.Fingerprint = privateHash([]byte(d.Fingerprint + difference))
}

// place names the definition in a message.
func (p *Pattern) place() string {
	return fmt.Sprintf("[dataset.%s]", TOMLKey(p.Definition))
}

// advice says how to give a table other keys, or to leave it out.
func (p *Pattern) advice(table, what string) string {
	return fmt.Sprintf("Set %s under [dataset.%s.overrides.%s], or add the table to exclude", what, TOMLKey(p.Definition), TOMLKey(table))
}

// admit returns the candidates whose names are free, up to maxDatasets. A candidate that is left out has no dataset to
// show its error, so the error is added to its pattern's faults.
func (c *Config) admit(candidates []matched, faults map[*Pattern][]error) (admitted []matched) {
	taken := map[string]bool{}
	for _, d := range c.written {
		taken[d.Name] = true
	}
	for name := range c.writtenGroups {
		taken[name] = true
	}
	for _, p := range c.Patterns {
		taken[p.Name] = true
	}
	full := map[*Pattern]bool{}
	for _, d := range candidates {
		switch p := d.pattern; {
		case taken[d.Name]:
			faults[p] = append(faults[p], fmt.Errorf("the table %s is not loaded, since the name %q is taken; add the table to exclude", d.SourceTable, d.Name))
		case len(c.written)+len(admitted) < maxDatasets:
			taken[d.Name], admitted = true, append(admitted, d)
		case !full[p]:
			full[p] = true
			faults[p] = append(faults[p], fmt.Errorf("%s and later tables are not loaded, since there would be more than %d datasets", d.SourceTable, maxDatasets))
		}
	}
	for _, d := range c.written {
		taken[d.RenamedFrom] = true
	}
	for _, d := range admitted {
		if from := d.RenamedFrom; from != "" && taken[from] {
			d.RenamedFrom = ""
			d.fail("renamed", fmt.Errorf("renamed_from names %q, which is still defined, or which another dataset is renamed from", from))
		}
		taken[d.RenamedFrom] = true
	}
	return admitted
}

// refuseTakenTargets gives a Fault to each matched dataset that would change the rows of an earlier one in the same
// warehouse table.
func (c *Config) refuseTakenTargets(admitted []matched) {
	sharing, byName := map[spec.TableName][]madeDataset{}, map[string]matched{}
	for _, d := range c.written {
		sharing[d.Into] = append(sharing[d.Into], d)
	}
	for _, d := range admitted {
		// A dataset whose source table is gone still owns its warehouse table.
		if d.Fault == nil || d.loaded {
			sharing[d.Into], byName[d.Name] = append(sharing[d.Into], d.madeDataset), d
		}
	}
	for _, datasets := range sharing {
		for _, clash := range clashesAmong(datasets) {
			if d, ok := byName[clash.dataset.Name]; ok {
				d.fail("taken", fmt.Errorf("the table %s is not loaded, since the dataset %q already goes into %s. %s",
					d.SourceTable, clash.other.Name, d.Into, d.pattern.advice(d.SourceTable, `another "into"`)))
			}
		}
	}
}

// standAside takes a faulty dataset that has never been loaded out of its group, so that the other members can still be
// refreshed.
func (c *Config) standAside(d *Dataset) {
	if d.Group != "" {
		d.Schedule, d.AsideFrom, d.Group = c.scheduleOf(d), d.Group, ""
		d.rehash(fmt.Sprint("aside ", d.Schedule))
	}
}

// patternFaults finds the catalogs that could not be read, and the patterns and overrides that match no table.
func (c *Config) patternFaults(findings map[*Pattern]Finding) map[*Pattern][]error {
	// If a definition has several sources, an override needs to find its table at only one of them.
	used, unsure := map[*recipe]bool{}, map[*tableList]bool{}
	for _, p := range c.Patterns {
		unsure[p.list] = unsure[p.list] || !findings[p].Current
		for _, table := range p.list.tables {
			used[p.list.recipeFor(table)] = true
		}
		for _, m := range findings[p].Tables {
			used[p.list.recipeFor(member{written: m.Table})] = true
		}
	}
	faults := map[*Pattern][]error{}
	for _, p := range c.Patterns {
		if found := findings[p]; !found.Current {
			faults[p] = []error{found.Fault}
			continue
		}
		for _, pattern := range p.list.patterns {
			if !slices.ContainsFunc(findings[p].Tables, func(m Match) bool { return !m.Gone && parseTable(m.Table).matches(pattern) }) {
				faults[p] = append(faults[p], fmt.Errorf("no table of the source %q matches %q; \"rowmill discover %s\" shows what there is",
					p.Source, pattern, spec.ShellWord(p.Source)))
			}
		}
		for _, r := range p.list.recipes()[1:] {
			if !used[r] && !unsure[p.list] {
				faults[p] = append(faults[p], fmt.Errorf("the override %q at %s names no table of the source %q; correct or remove it", r.def.table, r.def.node, p.Source))
			}
		}
	}
	return faults
}

// standIn returns the dataset that shows a pattern's fault.
func (p *Pattern) standIn(fault error) *Dataset {
	r := p.list.recipe
	fill := strings.NewReplacer("{source}", p.Source, "{schema}", "*", "{table}", "*").Replace
	d := &Dataset{
		Definition: p.Definition, AsideFrom: r.common.Group, Schedule: p.Schedule, Enabled: true, File: r.common.File, Line: r.common.Line,
		Description: "The tables that are not known. It is here only while it fails.", Tags: slices.Compact(slices.Sorted(slices.Values(p.Tags))),
	}
	d.Name, d.Source, d.Table, d.Strategy, d.Fault = p.Name, p.Source, "*", spec.Replace, fault
	d.Into = spec.TableName{Schema: r.into[0].filled(fill), Name: "*"}
	d.rehash(fmt.Sprintf("%q %q %q %v", d.Name, d.Source, d.Tags, d.Schedule))
	return d
}
