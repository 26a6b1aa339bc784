// Package discover is "rowmill discover". It proposes datasets for a source's tables or files, and writes them as a
// config file. [ReadCatalog] lists the tables, [Propose] chooses a strategy for each, and [Plan.TOML] writes the file.
//
// For example, a small table gets "replace". A table of five million rows that has a primary key and a column
// updated_at gets "upsert", with that column as its key.
//
// An heir of a table is one that inherits from it in Postgres. A Plan here is a list of proposals, and has nothing to
// do with package plan.
package discover

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/patterns"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// Request says which of a source's tables are wanted.
type Request struct {
	Source string
	// Config holds the datasets whose names and warehouse tables are taken.
	Config *config.Config
	// Patterns choose the tables. If there are none, all tables are chosen. Exclude then leaves some out.
	Patterns, Exclude []string
	// New leaves out the tables that a dataset already reads.
	New bool
	// Billed says that each query costs money.
	Billed bool
}

func (r Request) chooses(table string) bool {
	return (len(r.Patterns) == 0 || matchesAny(r.Patterns, table)) && !matchesAny(r.Exclude, table)
}

func matchesAny(patterns []string, table string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return pattern == table || config.TableMatches(pattern, table) })
}

// Proposal is how one table would be kept in step.
type Proposal struct {
	Table string `json:"table"`
	View  bool   `json:"view"`
	// Rows is the source's estimate, or 0.
	Rows       int64         `json:"rows"`
	PrimaryKey []string      `json:"primary_key"`
	Strategy   spec.Strategy `json:"strategy"`
	// Key is set for an upsert.
	Key        string `json:"key,omitempty"`
	KeyIndexed bool   `json:"key_indexed,omitempty"`
	// AppendKey is a key that "add-new-by-key" could use if rows are only ever added. The catalog cannot show whether
	// they are, so it is only suggested.
	AppendKey string `json:"append_key,omitempty"`
	// OnlyColumns is set if the source's user may read only these.
	OnlyColumns []string `json:"only_columns,omitempty"`
	// Credentials are the columns that are named like passwords or tokens.
	Credentials []string `json:"credentials,omitempty"`
	// DefinedBy is a dataset that already reads the table.
	DefinedBy string `json:"defined_by,omitempty"`
	// Query, if set, is read in place of the table, and leaves out the rows of the tables that inherit from it.
	Query string `json:"query,omitempty"`
	// LeftOut names the table's heirs that no dataset loads.
	LeftOut []string `json:"left_out,omitempty"`

	name tableName
	// heirs and ownRows are as in drivers.Table, except that ownRows is a template.
	heirs   []string
	ownRows string
	// schema is the warehouse's.
	schema string
}

// Omission is a table or view that was asked for, but for which no dataset is proposed.
type Omission struct{ Table, Reason string }

// Plan is the proposals for a request.
type Plan struct {
	Proposals []Proposal
	Omissions []Omission
	request   Request
	// all has the whole catalog, whether proposed or not.
	all []Proposal
	// others are the config's other datasets, whose names and tables the proposals must not take.
	others []*config.Dataset
	// settled are the tables that are left out because the config already loads or excludes them.
	settled map[string]bool
}

// Propose makes a plan from a source's whole catalog. A pattern that is malformed, or chooses nothing, is an error.
func Propose(request Request, catalog []drivers.Table) (*Plan, error) {
	if err := checkPatterns(slices.Concat(request.Patterns, request.Exclude), catalog); err != nil {
		return nil, err
	}
	plan := &Plan{Proposals: []Proposal{}, settled: map[string]bool{}}
	isWarehouse := patterns.IsWarehouse(catalog)
	if isWarehouse {
		catalog = slices.DeleteFunc(slices.Clone(catalog), patterns.IsState)
		plan.Omissions = append(plan.Omissions, Omission{"rowmill.*", "it is rowmill's own state"})
	}
	request.Config = withMatches(request, catalog)
	plan.request, plan.all = request, make([]Proposal, len(catalog))
	for i, table := range catalog {
		plan.all[i] = fit(table)
	}
	placeInSchemas(request.Source, plan.all)
	reads := markDefined(request, plan.all)
	markHeirsDefined(request, plan.all)

	proposed := map[string]bool{}
	for i, p := range plan.all {
		switch {
		case request.New && (p.DefinedBy != "" || plan.isExcluded(p)):
			plan.settled[p.Table] = true
		case !request.chooses(p.Table):
		case catalog[i].Unreadable != nil:
			plan.Omissions = append(plan.Omissions, Omission{p.Table, request.Config.Redact(catalog[i].Unreadable.Error())})
		case isWarehouse && plan.isTarget(p, catalog[i]):
			plan.Omissions = append(plan.Omissions, Omission{p.Table, "rowmill writes it"})
		default:
			plan.Proposals, proposed[p.Table] = append(plan.Proposals, p), true
		}
	}
	for name, dataset := range request.Config.Datasets {
		if !proposed[reads[name]] {
			plan.others = append(plan.others, dataset)
		}
	}
	plan.separateHeirs(reads)
	return plan, nil
}

func checkPatterns(patterns []string, catalog []drivers.Table) error {
	for _, pattern := range patterns {
		if slices.ContainsFunc(catalog, func(table drivers.Table) bool { return matchesAny([]string{pattern}, table.Name) }) {
			continue
		}
		if err := config.CheckPattern(pattern); err != nil {
			return err
		}
		return fmt.Errorf("no table or view matches %q", pattern)
	}
	return nil
}

// withMatches returns the config with the datasets that its patterns make of this catalog.
func withMatches(request Request, catalog []drivers.Table) *config.Config {
	var tables []config.Match
	for _, table := range catalog {
		if !table.View {
			tables = append(tables, config.Match{Table: table.Name, Heirs: table.Heirs, OwnRows: table.OwnRows})
		}
	}
	findings := map[*config.Pattern]config.Finding{}
	for _, p := range request.Config.Patterns {
		if p.Source == request.Source {
			findings[p] = config.Finding{Tables: tables}
		}
	}
	return request.Config.WithMatches(findings, func(string) bool { return true })
}

// isExcluded reports whether a definition in the config leaves the table out on purpose.
func (plan *Plan) isExcluded(p Proposal) bool {
	return slices.ContainsFunc(plan.request.Config.Patterns, func(pattern *config.Pattern) bool {
		return pattern.Source == plan.request.Source && pattern.Excludes(p.Table)
	})
}

// isTarget guesses whether rowmill itself wrote a table, when the source is the warehouse. Such a table has the column
// _rowmill_batch, and is in a schema into which this source's tables go.
func (plan *Plan) isTarget(p Proposal, listed drivers.Table) bool {
	if _, err := drivers.Find(listed.Columns, table.BatchColumn); err != nil {
		return false
	}
	for _, dataset := range plan.request.Config.Datasets {
		if dataset.Source == plan.request.Source && dataset.Into == (spec.TableName{Schema: p.name.schema, Name: p.name.table}) {
			return true
		}
	}
	return slices.ContainsFunc(plan.all, func(other Proposal) bool { return other.schema == p.name.schema && other.name.schema != p.name.schema })
}

// markDefined sets DefinedBy, and returns the table that each of the source's datasets reads. A dataset with a query of
// its own is assumed to read the table for which its "into" would be proposed.
func markDefined(request Request, all []Proposal) (reads map[string]string) {
	namesakes, byQuery := map[string][]*Proposal{}, map[string]*Proposal{}
	for i, p := range all {
		key := strings.ToLower(p.name.table)
		namesakes[key] = append(namesakes[key], &all[i])
		if p.ownRows != "" {
			byQuery[p.ownRows] = &all[i]
		}
	}
	reads = map[string]string{}
	for name, dataset := range request.Config.Datasets {
		if dataset.Source != request.Source {
			continue
		}
		var p *Proposal
		if dataset.SourceTable != "" {
			written := parseName(dataset.SourceTable)
			p = written.meant(namesakes[strings.ToLower(written.table)])
		} else if dataset.Text != nil && byQuery[dataset.Text.String()] != nil {
			p = byQuery[dataset.Text.String()]
		} else {
			candidates := namesakes[strings.ToLower(dataset.Into.Name)]
			if at := slices.IndexFunc(candidates, func(p *Proposal) bool { return strings.EqualFold(p.schema, dataset.Into.Schema) }); at >= 0 {
				p = candidates[at]
			}
		}
		if p == nil {
			continue
		}
		if reads[name] = p.Table; p.DefinedBy == "" || name < p.DefinedBy {
			p.DefinedBy = name
		}
	}
	return reads
}
