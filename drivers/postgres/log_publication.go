package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// generatedVersion is the first Postgres whose log can have generated columns.
const generatedVersion = 18

// publication says which tables' changes the slot delivers.
type publication struct {
	name string
	// isOwn says that it is made and kept up here. Otherwise it is an administrator's.
	isOwn bool
}

func (p publication) creation(version int, tables ...string) string {
	sql := "create publication " + quote(p.name)
	if len(tables) > 0 {
		sql += " for table " + strings.Join(tables, ", ")
	}
	if version >= generatedVersion {
		sql += " with (publish_generated_columns = stored)"
	}
	return sql + ";"
}

// faults lists what keeps some tables from being followed, as far as rowmill cannot mend it.
func (p publication) faults(server serverFacts, tables []tableFacts) (faults []error) {
	var fit []string
	mayPublish := p.isOwn && (server.Publication != 0 || server.MayCreate)
	for _, t := range tables {
		if server.Publication == 0 {
			t.Publication = publicationFacts{IsWhole: true, SendsGenerated: server.Version >= generatedVersion}
		}
		if fault := t.fault(server.Version); fault != nil {
			faults = append(faults, fault)
			continue
		}
		if !slices.Contains(fit, t.Name) {
			fit = append(fit, t.Name)
		}
		mayPublish = mayPublish && (t.IsOwned || t.Publication.IsListed)
		if fault := p.tableFault(t); fault != nil && !p.isOwn && server.Publication != 0 {
			faults = append(faults, fault)
		}
	}
	switch {
	case p.isOwn && !mayPublish:
		faults = append(faults, administratorsTurn(server.Version, fit...))
	case !p.isOwn && server.Publication == 0:
		faults = append(faults, fmt.Errorf("there is no publication %q; have an administrator run:\n  %s", p.name, p.creation(server.Version, fit...)))
	}
	return faults
}

func administratorsTurn(version int, tables ...string) error {
	if len(tables) == 0 {
		return errors.New(`the role may not make a publication; "rowmill check --connect" prints the statement for an administrator`)
	}
	suggested := publication{name: "rowmill"}
	return fmt.Errorf("the role may not publish the tables, which takes their owner and CREATE on the database; "+
		"set publication = %q on the source, and have an administrator run:\n  %s", suggested.name, suggested.creation(version, tables...))
}

// tableFault says why the publication does not have all of a table's changes, or is nil.
func (p publication) tableFault(t tableFacts) error {
	mend := func(problem, action string) error {
		return fmt.Errorf("the publication %q %s; have an administrator run:\n  alter publication %s %s;", p.name, problem, quote(p.name), action)
	}
	switch facts := t.Publication; {
	case facts.Entry == "":
		return mend("lacks "+t.Name, "add table "+t.Name)
	case !facts.IsWhole:
		return mend("leaves out some kinds of change", "set (publish = 'insert, update, delete, truncate')")
	case facts.IsFiltered:
		return mend("has a column list or a row filter on "+t.Name, fmt.Sprintf("drop table %s; alter publication %s add table %[1]s", t.Name, quote(p.name)))
	case facts.ViaRoot && (t.Kind == "p" || t.IsPartition):
		return mend("does not show when a partition of "+t.Name+" is truncated", "set (publish_via_partition_root = false)")
	default:
		return nil
	}
}

const unwantedSQL = `
select pg_catalog.json_agg(c.relnamespace::regnamespace::text || '.' || pg_catalog.quote_ident(c.relname))
from pg_catalog.pg_publication p join pg_catalog.pg_publication_rel r on r.prpubid = p.oid join pg_catalog.pg_class c on c.oid = r.prrelid
where p.pubname = $1 and c.oid <> all ($2::oid[])`

// keepUp makes rowmill's own publication name just the tables that can be followed. It reports whether it changed
// anything, and why the tables that it could not add were refused, by OID.
func (p publication) keepUp(ctx context.Context, c control, tables []tableFacts) (changed bool, refusals map[uint32]error, err error) {
	refusals = map[uint32]error{}
	alter := func(action string) (refusal, err error) {
		refusal = c.exec(ctx, "alter publication "+quote(p.name)+" "+action)
		changed = changed || refusal == nil
		if c.pg.IsClosed() {
			return nil, refusal
		}
		return refusal, nil
	}
	var wanted []string
	var missing []tableFacts
	for _, t := range tables {
		if t.fault(c.majorVersion()) != nil {
			continue
		}
		wanted = append(wanted, oidText(t.OID))
		if !t.Publication.IsListed && !slices.ContainsFunc(missing, func(other tableFacts) bool { return other.OID == t.OID }) {
			missing = append(missing, t)
		}
	}
	unwanted, err := ask[[]string](ctx, c, unwantedSQL, p.name, "{"+strings.Join(wanted, ",")+"}")
	if err != nil {
		return false, nil, err
	}
	for _, name := range unwanted {
		// A table that is locked just now is tried again at the next inspection.
		if _, err := alter("drop table only " + name); err != nil {
			return false, nil, err
		}
	}
	for _, t := range missing {
		if !t.IsOwned {
			refusals[t.OID] = administratorsTurn(c.majorVersion(), t.Name)
			continue
		}
		refusal, err := alter("add table only " + t.Name)
		if err != nil {
			return false, nil, err
		}
		if refusal != nil {
			refusals[t.OID] = fmt.Errorf("adding %s to the publication: %w", t.Name, refusal)
		}
	}
	return changed, refusals, nil
}
