package postgres

import (
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// logRelation is a table or partition as it was when the changes that follow were made.
type logRelation struct {
	oid     uint32
	isFull  bool
	columns []logColumn
}

type logColumn struct {
	// name is in the log's encoding.
	name       string
	isIdentity bool
	oid        uint32
	modifier   int32
}

func parseLogRelation(data message) logRelation {
	relation := logRelation{oid: data.uint32()}
	data.text()
	data.text()
	relation.isFull = data.byte() == 'f'
	for range data.uint16() {
		relation.columns = append(relation.columns, logColumn{isIdentity: data.byte()&1 != 0, name: string(data.text()), oid: data.uint32(), modifier: int32(data.uint32())})
	}
	return relation
}

// binding leads from a relation's rows to those of a followed table.
type binding struct {
	table    *logTable
	relation uint32
	// gap, if set, says why the relation's rows do not fit the table.
	gap string
	// fields has, for each of the table's columns, its place in the relation's rows, or -1 if it is computed.
	fields []int
}

// ancestorsSQL lists a relation and those that it is a partition of. It lists none if the relation is gone, or is no longer in the publication $2.
const ancestorsSQL = `
with recursive line (oid) as (
  select oid from pg_catalog.pg_class where oid = $1::oid union all select inhparent from pg_catalog.pg_inherits, line where inhrelid = line.oid)
select pg_catalog.array_to_json(array(select oid::bigint from line where exists (
  select from pg_catalog.pg_publication p where pubname = $2 and (puballtables
    or exists (select from pg_catalog.pg_publication_namespace where pnpubid = p.oid)
    or exists (select from pg_catalog.pg_publication_rel where prpubid = p.oid and prrelid in (table line))))))`

// bind finds the tables that a relation holds rows of. One that is not in a table's definition may be a partition that was added since.
func (r *logReader) bind(relation logRelation) (err error) {
	if charset := r.control.charset; charset != nil {
		for i, column := range relation.columns {
			name, _ := charset.appendText(nil, []byte(column.name))
			relation.columns[i].name = string(name)
		}
	}
	var bindings []binding
	var ancestors []uint32
	isKnown := slices.ContainsFunc(r.tables, func(t *logTable) bool { return t.definition.leaf(relation.oid) != nil })
	for _, table := range r.tables {
		if table.definition.leaf(relation.oid) != nil {
			bindings = append(bindings, table.bindingOf(relation))
			continue
		}
		if !table.isPartitioned() {
			continue
		}
		if ancestors == nil {
			if ancestors, err = ask[[]uint32](r.ctx, r.control, ancestorsSQL, oidText(relation.oid), r.log.publicationOf(r.log.slot).name); err != nil {
				return err
			}
		}
		switch {
		case slices.Contains(ancestors, table.definition.OID):
			bindings = append(bindings, binding{table: table, relation: relation.oid, gap: "a partition was added"})
		case len(ancestors) == 0 && !isKnown && table.hasColumnsOf(relation):
			bindings = append(bindings, binding{table: table, relation: relation.oid, gap: "what looks like a partition of it came and went"})
		}
	}
	r.bindings[relation.oid] = bindings
	return nil
}

func (t *logTable) hasColumnsOf(relation logRelation) bool {
	return !slices.ContainsFunc(relation.columns, func(logged logColumn) bool {
		return !slices.ContainsFunc(t.definition.Columns, func(c columnFacts) bool { return c.Name == logged.name && c.Type == logged.oid })
	})
}

func (t *logTable) bindingOf(relation logRelation) binding {
	b := binding{table: t, relation: relation.oid}
	found := 0
	for i, column := range t.definition.Columns {
		at := slices.IndexFunc(relation.columns, func(c logColumn) bool { return c.name == column.Name })
		b.fields = append(b.fields, at)
		switch {
		case at < 0 && t.definition.Recipes[i].Expression != "":
			continue
		case at < 0, relation.columns[at].oid != column.Type, relation.columns[at].modifier != column.Modifier:
			b.gap = "its columns changed"
			return b
		case !relation.isFull && (t.Identity == nil || slices.Contains(t.Identity, column.Name) && !relation.columns[at].isIdentity):
			b.gap = "its replica identity changed"
			return b
		}
		found++
	}
	if found < len(relation.columns) {
		b.gap = "its columns changed"
	}
	return b
}

// add appends a change of a row. before is empty unless the log has the row as it was.
func (b binding) add(chunk *drivers.LogChunk, transaction uint64, kind drivers.ChangeKind, before, after []field) {
	if b.gap != "" {
		b.table.addGap(chunk, transaction, b.gap)
		return
	}
	rows := &chunk.Rows[b.table.index]
	if len(before) > 0 {
		b.appendRow(rows, before, nil)
		change := drivers.Change{Table: b.table.index, Kind: drivers.Before}
		if kind == drivers.Delete {
			change.Kind = drivers.Delete
		}
		chunk.Add(change)
	}
	if kind != drivers.Delete {
		chunk.Add(drivers.Change{Table: b.table.index, Kind: kind, Unchanged: b.appendRow(rows, after, before)})
	}
}

// appendRow takes a value that an update left alone from the row as it was, if the log has it there. It returns the columns for which it has not.
func (b binding) appendRow(rows *pgcopy.Buffer, fields, before []field) (unchanged []int) {
	rows.StartRow(len(b.fields))
	for column, at := range b.fields {
		var f field
		if at >= 0 {
			f = fields[at]
		}
		if f.kind == 'u' && len(before) > 0 && before[at].kind == 'b' {
			f = before[at]
		}
		if f.kind == 'b' {
			rows.Raw(f.value)
			continue
		}
		rows.Null()
		if f.kind == 'u' {
			unchanged = append(unchanged, column)
		}
	}
	rows.EndRow()
	return unchanged
}
