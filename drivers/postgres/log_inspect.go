package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/sqlsource"
)

// definition is the Definition of a drivers.LogTable.
type definition struct {
	OID        uint32
	Name       string
	Columns    []columnFacts
	PrimaryKey []string
	Spellings  []string
	Leaves     []leafFacts
	Entry      string
	// Recipes has one for each column.
	Recipes []recipe
}

func (l *openLog) Inspect(ctx context.Context, tables []drivers.FollowedTable) (drivers.Inspection, error) {
	inspection, err := l.inspect(ctx, tables)
	return inspection, l.source.Fault(ctx, err)
}

func (l *openLog) inspect(ctx context.Context, tables []drivers.FollowedTable) (drivers.Inspection, error) {
	c, pub := l.control, l.publicationOf(l.slot)
	queries := make([]drivers.Query, len(tables))
	for i, table := range tables {
		queries[i] = table.Query
	}
	found, err := l.lookUp(ctx, c, pub, queries)
	if err != nil {
		return drivers.Inspection{}, err
	}
	if err := l.checkPublication(ctx, pub); err != nil {
		return drivers.Inspection{}, err
	}
	var refusals map[uint32]error
	if pub.isOwn {
		var changed bool
		if changed, refusals, err = pub.keepUp(ctx, c, found); err == nil && changed {
			found, err = l.lookUp(ctx, c, pub, queries)
		}
		if err != nil {
			return drivers.Inspection{}, err
		}
	}

	reports := make([]drivers.TableReport, len(tables))
	for i, facts := range found {
		fault := cmp.Or(facts.fault(c.majorVersion()), refusals[facts.OID], pub.tableFault(facts))
		if fault == nil {
			reports[i], fault = c.report(ctx, facts, tables[i].Known)
		}
		if c.pg.IsClosed() {
			return drivers.Inspection{}, fault
		}
		if fault != nil {
			reports[i] = drivers.TableReport{Fault: l.source.Fault(ctx, fault)}
		}
	}
	end, err := c.end(ctx, l.slot)
	if err == nil {
		l.nextID.Store(end.NextID)
	}
	return drivers.Inspection{Tables: reports, End: end.End, Retained: end.Retained}, err
}

// checkPublication fails if the publication is no longer the one that the slot was opened with. The log must then be opened again.
func (l *openLog) checkPublication(ctx context.Context, pub publication) error {
	facts, err := l.control.serverFacts(ctx, l.slot, pub)
	if err == nil && facts.origin() != l.origin {
		return drivers.Retryable(errors.New("the publication was dropped or replaced"))
	}
	return err
}

// report compares a table with what was known of it.
func (c control) report(ctx context.Context, now tableFacts, known *drivers.LogTable) (drivers.TableReport, error) {
	if known == nil {
		table, err := c.define(ctx, now)
		return drivers.TableReport{Table: table}, err
	}
	var was definition
	if err := json.Unmarshal([]byte(known.Definition), &was); err != nil {
		return drivers.TableReport{}, err
	}
	identity, _ := now.identity()
	change := was.changeTo(now)
	if change == "" && ((identity == nil) != (known.Identity == nil) || !slices.Equal(identity, known.Identity)) {
		change = "its replica identity changed"
	}
	doubt := was.doubtOf(now)
	if change == "" && doubt == "" && was.isAlike(now) && known.DefersKey == now.DefersKey {
		return drivers.TableReport{Table: *known}, nil
	}
	for _, leaf := range now.Leaves {
		if change != "" || was.leaf(leaf.OID) != nil {
			continue
		}
		// A partition that has never held a row has brought none with it.
		size, err := ask[int64](ctx, c, `select pg_catalog.to_json(pg_catalog.pg_relation_size($1::oid))`, oidText(leaf.OID))
		if err != nil {
			return drivers.TableReport{}, err
		}
		if size > 0 {
			change = "a partition with rows was added"
		}
	}
	table, err := c.define(ctx, now)
	return drivers.TableReport{Table: table, Change: change, Doubt: doubt}, err
}

func (d definition) leaf(oid uint32) *leafFacts {
	at, found := slices.BinarySearchFunc(d.Leaves, oid, func(l leafFacts, oid uint32) int { return cmp.Compare(l.OID, oid) })
	if !found {
		return nil
	}
	return &d.Leaves[at]
}

// changeTo says how a table has changed so that its rows may differ from what the log has shown. New partitions are not looked at.
func (d definition) changeTo(now tableFacts) string {
	sameShape := func(a, b columnFacts) bool {
		a.Version, b.Version = "", ""
		return a == b
	}
	staying, rewritten := 0, false
	for _, leaf := range now.Leaves {
		if was := d.leaf(leaf.OID); was != nil && was.Attachment == leaf.Attachment {
			staying++
			rewritten = rewritten || was.Storage != leaf.Storage
		}
	}
	switch {
	case d.OID != now.OID:
		return "another table took its name"
	case !slices.EqualFunc(d.Columns, now.Columns, sameShape):
		return "its columns changed"
	case !slices.Equal(d.PrimaryKey, now.PrimaryKey):
		return "its primary key changed"
	case d.Entry != now.Publication.Entry:
		return "it was out of the publication, or the publication was altered"
	case staying < len(d.Leaves):
		return "a partition was detached or dropped"
	case rewritten && !slices.Equal(d.Columns, now.Columns):
		// Either alone is harmless: TRUNCATE and VACUUM FULL rewrite a table, and SET DEFAULT alters a column.
		return "a column was altered and the table rewritten"
	case slices.ContainsFunc(d.Spellings, func(spelling string) bool { return !slices.Contains(now.Spellings, spelling) }):
		return "a type that it uses was altered"
	default:
		return ""
	}
}

// doubtOf says what may have changed a table's rows unseen, by something that was done and undone between two inspections.
func (d definition) doubtOf(now tableFacts) string {
	isRewritten := func(leaf leafFacts) bool {
		// Postgres keeps a table logged only if a publication names that very one.
		was, staysLogged := d.leaf(leaf.OID), leaf.OID == now.OID && now.Publication.IsListed
		return was != nil && was.Storage != leaf.Storage && !staysLogged
	}
	isRedefined := func(c columnFacts) bool { return c.Generated == "v" && !slices.Contains(d.Columns, c) }
	switch {
	case slices.ContainsFunc(now.Leaves, isRewritten):
		return "it was rewritten, and may have been unlogged for a while"
	case slices.ContainsFunc(now.Columns, isRedefined):
		return "a virtual column was altered"
	case len(now.Spellings) > len(d.Spellings):
		// The log has a label as it was when the row was written, and it may have been renamed since.
		return "an enum that it uses has a new label"
	default:
		return ""
	}
}

// isAlike reports whether a table that has no change needs no new definition either.
func (d definition) isAlike(now tableFacts) bool {
	return len(d.Leaves) == len(now.Leaves) && slices.Equal(d.Columns, now.Columns)
}

// define describes a table as a session would, and works out how to get those values from the log's.
func (c control) define(ctx context.Context, facts tableFacts) (table drivers.LogTable, err error) {
	if err := c.Begin(ctx); err != nil {
		return table, err
	}
	defer func() { err = cmp.Or(err, c.End(ctx)) }()
	fields, err := c.prepare(ctx, sqlsource.Statement{SQL: "select * from " + facts.Name})
	if err != nil {
		return table, fmt.Errorf("describing %s: %w", facts.Name, err)
	}
	columns, casts, err := c.columns(ctx, fields)
	if err != nil {
		return table, err
	}
	recipes, err := c.recipes(ctx, facts)
	if err != nil {
		return table, err
	}
	if len(recipes) != len(columns) || !slices.EqualFunc(columns, facts.Columns, func(a drivers.Column, b columnFacts) bool { return a.Name == b.Name }) {
		return table, drivers.Retryable(fmt.Errorf("the columns of %s are being changed", facts.Name))
	}
	for i := range recipes {
		recipes[i].Base, recipes[i].Cast = fields[i].DataTypeOID, casts[i]
	}
	encoded, err := json.Marshal(definition{
		OID: facts.OID, Name: facts.Name, Columns: facts.Columns, PrimaryKey: facts.PrimaryKey, Spellings: facts.Spellings,
		Leaves: facts.Leaves, Entry: facts.Publication.Entry, Recipes: recipes,
	})
	table = drivers.LogTable{Columns: columns, PrimaryKey: facts.PrimaryKey, DefersKey: facts.DefersKey, Definition: string(encoded)}
	table.Identity, table.Widening = facts.identity()
	return table, err
}
