package postgres

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
)

//go:embed log_catalog.sql
var logCatalogSQL string

// tableFacts are a followed table as the catalog has it.
type tableFacts struct {
	// OID is 0 if there is no such table. Name is quoted, and has the schema.
	OID                                       uint32
	Name, Kind                                string
	IsOwned, IsSecured, IsPartition, HasHeirs bool
	Columns                                   []columnFacts
	PrimaryKey                                []string
	DefersKey                                 bool
	// Spellings has an entry for each label of an enum that it uses, and for each composite type.
	Spellings []string
	// TextOnlyType is a type that it uses and that has no binary form.
	TextOnlyType string
	// Leaves hold its rows: its partitions, or else the table itself.
	Leaves      []leafFacts
	Publication publicationFacts
	// MayRead says that the role has SELECT on some of its columns. ClosedSchema is its quoted schema, if the role lacks USAGE on that.
	MayRead      bool
	ClosedSchema string

	// asked is the name that the dataset gives.
	asked string
}

type columnFacts struct {
	Name     string
	Number   int
	Type     uint32
	Modifier int32
	// Generated is "s" for a stored generated column, and "v" for a virtual one.
	Generated string `json:",omitempty"`
	// Version changes whenever the column is altered.
	Version string
}

type leafFacts struct {
	OID      uint32
	Name     string
	IsLogged bool
	// Storage changes when the rows are rewritten, and Attachment when a partition is detached and attached again.
	Storage    int64
	Attachment string `json:",omitempty"`
	// IsFull says that the log has the whole of a row as it was. Otherwise it has the columns of Identity.
	IsFull   bool
	Identity []string
}

type publicationFacts struct {
	// IsWhole says that it publishes every kind of change, and IsFiltered that it leaves out some of the table's rows or columns.
	IsWhole, IsFiltered, ViaRoot, SendsGenerated bool
	// Entry is empty unless the table is published. It changes if the table may have gone unpublished for a while.
	Entry string
	// IsListed says that the publication names this very table.
	IsListed bool
}

func (l *changeLog) lookUp(ctx context.Context, c control, pub publication, tables []drivers.Query) ([]tableFacts, error) {
	type name struct {
		Schema string `json:"schema"`
		Name   string `json:"name"`
	}
	names := make([]name, len(tables))
	for i, table := range tables {
		parsed, err := l.source.ParseTable(table.Table)
		if err != nil {
			return nil, err
		}
		names[i] = name{parsed.Schema(), parsed.Name()}
	}
	asked, err := json.Marshal(names)
	if err != nil {
		return nil, err
	}
	found, err := ask[[]tableFacts](ctx, c, logCatalogSQL, string(asked), pub.name)
	for i := range found {
		found[i].asked = tables[i].Table
	}
	return found, err
}

// missingGrants has the statements that would let a role read some tables, as their loads must. It is nil if none is needed.
func missingGrants(role string, tables []tableFacts) error {
	var statements []string
	for _, t := range tables {
		if t.ClosedSchema != "" {
			statements = append(statements, fmt.Sprintf("grant usage on schema %s to %s;", t.ClosedSchema, role))
		}
		if t.OID != 0 && !t.MayRead {
			statements = append(statements, fmt.Sprintf("grant select on %s to %s;", t.Name, role))
		}
	}
	if statements == nil {
		return nil
	}
	slices.Sort(statements)
	return errors.New("the role may not read all the tables; have an administrator run:\n  " + strings.Join(slices.Compact(statements), "\n  "))
}

// fault says why the table cannot be followed whatever the publication has, or is nil. Such a table must not be published.
func (t tableFacts) fault(version int) error {
	switch {
	case t.OID == 0:
		return fmt.Errorf("the source has no table %s", t.asked)
	case t.Kind != "r" && t.Kind != "p":
		return fmt.Errorf("%s is a view or a foreign table, whose changes are not in the log; give its dataset a schedule in place of follow", t.Name)
	case t.HasHeirs:
		return fmt.Errorf("other tables inherit from %s, which follow cannot read as one; give its dataset a schedule in place of follow", t.Name)
	case t.IsSecured:
		return fmt.Errorf("%s has row security, which the log does not apply; give its dataset a schedule in place of follow, or use a role with BYPASSRLS", t.Name)
	case t.TextOnlyType != "":
		return fmt.Errorf("%s uses the type %s, which has no binary form; give its dataset a schedule in place of follow", t.Name, t.TextOnlyType)
	}
	var faults []error
	for _, leaf := range t.Leaves {
		faults = append(faults, t.leafFault(leaf, version))
	}
	return errors.Join(faults...)
}

func (t tableFacts) leafFault(leaf leafFacts, version int) error {
	// Before Postgres 18 the log leaves such a column out. From then on, the updates of a published table fail if its identity has one.
	isUnsent := func(c columnFacts) bool {
		return t.isComputed(c) && (slices.Contains(leaf.Identity, c.Name) || leaf.IsFull && version >= generatedVersion)
	}
	switch unsent := slices.IndexFunc(t.Columns, isUnsent); {
	case !leaf.IsLogged:
		return fmt.Errorf("%s is unlogged or foreign, so its changes are not in the log; give its dataset a schedule in place of follow, or run:\n  alter table %[1]s set logged;", leaf.Name)
	case !leaf.IsFull && len(leaf.Identity) == 0:
		return fmt.Errorf("%s has no replica identity, so the log cannot say which row changed; give it a primary key that is not deferrable, or run:\n  %s", leaf.Name, leaf.widening())
	case unsent >= 0 && version < generatedVersion:
		return fmt.Errorf("the replica identity of %s has the generated column %q, which the log leaves out; run:\n  %s", leaf.Name, t.Columns[unsent].Name, leaf.widening())
	case unsent >= 0:
		return fmt.Errorf("the replica identity of %s has the generated column %q, which the publication leaves out, so the table's updates would fail; "+
			"give it a primary key of other columns, and run:\n  alter table %[1]s replica identity default;", leaf.Name, t.Columns[unsent].Name)
	default:
		return nil
	}
}

func (l leafFacts) widening() string { return "alter table " + l.Name + " replica identity full;" }

// isComputed reports whether the log leaves a column out, so that its values have to be computed from the others.
func (t tableFacts) isComputed(c columnFacts) bool {
	return c.Generated == "v" || c.Generated == "s" && !t.Publication.SendsGenerated
}

// identity returns the columns that every leaf logs of a row as it was, or nil for all, with the statements that would make it all.
func (t tableFacts) identity() (columns []string, widening string) {
	for _, leaf := range t.Leaves {
		switch {
		case leaf.IsFull:
			continue
		case columns == nil:
			columns, widening = slices.Clone(leaf.Identity), leaf.widening()
		default:
			columns = slices.DeleteFunc(columns, func(name string) bool { return !slices.Contains(leaf.Identity, name) })
			widening += " " + leaf.widening()
		}
	}
	if len(t.Leaves) == 0 && len(t.PrimaryKey) > 0 {
		// This is what its partitions will have.
		return slices.Sorted(slices.Values(t.PrimaryKey)), ""
	}
	return columns, widening
}
