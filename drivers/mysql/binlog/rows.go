package binlog

import (
	"bytes"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/mysql/codec"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// output is where the changes of the transaction that ends at a position go.
type output struct {
	*drivers.LogChunk
	position drivers.LogPosition
}

// gap adds a Gap, unless the transaction has one for the target already.
func (o output) gap(t *target, reason string) {
	if t.gapAt != o.position {
		t.gapAt = o.position
		o.Add(drivers.Change{Table: t.index, Kind: drivers.Gap, Reason: reason})
	}
}

// Why rows are not delivered.
const (
	otherColumns   = "the log has rows with other columns than were known"
	missingColumns = "a session logged rows without some of their columns"
	partialJSON    = "a session logged only the changed parts of JSON values"
	badBytes       = "the log has a value that could not be decoded"
)

// rowsEvent is an event of rows, up to its first.
type rowsEvent struct {
	// Each row has one of the two images, or for an update both.
	hasBefore, hasAfter bool
	before, after       image
	// cascades says that the changes that foreign keys make of these are not logged.
	cascades bool
	data     []byte
	// fault is why the rows cannot be read, if they cannot.
	fault string
}

// rowReader turns events of rows into changes.
type rowReader struct {
	isMariaDB     bool
	sightings     *Sightings
	inflater      inflater
	before, after []cell
}

func (r *rowReader) parse(table *tableMap, e event) (rows rowsEvent) {
	// MySQL 9.6 enforces foreign keys above the storage engine, logs what they change, and says so with this flag.
	// The flag for foreign_key_checks = 0 is of no use: it is true of an event's first row, and a trigger may turn them on for the next.
	const cascadesAreLogged = 0x10
	kind := e.kind()
	rows.hasBefore = kind != eventWrite && kind != eventWriteV1 && kind != eventZipWriteV1
	rows.hasAfter = kind != eventDelete && kind != eventDeleteV1 && kind != eventZipDeleteV1
	f := codec.Fields{Rest: e.body()}
	f.Take(tableIDSize)
	flags, isMySQL := f.Number(2), kind >= eventWrite && kind <= eventPartialUpdate
	rows.cascades = rows.hasBefore && (!isMySQL || flags&cascadesAreLogged == 0)
	if isMySQL {
		// The size of the extra header counts its own two bytes.
		f.Take(int(f.Number(2)) - 2)
	}
	columns := f.Length()
	if rows.hasBefore {
		rows.before = parseImage(&f, columns)
	}
	if rows.hasAfter {
		rows.after = parseImage(&f, columns)
	}
	rows.data = f.Rest
	inflated := true
	if kind >= eventZipWriteV1 {
		rows.data, inflated = r.inflater.inflate(rows.data)
	}
	switch {
	case f.Short || !inflated:
		rows.fault = badBytes
	case columns != len(table.fields):
		rows.fault = otherColumns
	case kind == eventPartialUpdate:
		rows.fault = partialJSON
	case rows.before.count+rows.after.count == 0:
		rows.fault = missingColumns
	}
	return rows
}

// next splits the next row into the reader's cells.
func (r *rowReader) next(rows *rowsEvent, fields []field) bool {
	if cap(r.before) < len(fields) {
		r.before, r.after = make([]cell, len(fields)), make([]cell, len(fields))
	}
	r.before, r.after = r.before[:len(fields)], r.after[:len(fields)]
	ok := true
	if rows.hasBefore {
		rows.data, ok = rows.before.split(rows.data, fields, r.before)
	}
	if rows.hasAfter && ok {
		rows.data, ok = rows.after.split(rows.data, fields, r.after)
	}
	return ok
}

// add adds an event's changes, and a Gap for each table that they cascade to.
func (r *rowReader) add(out output, table *tableMap, e event) {
	rows := r.parse(table, e)
	for i, target := range table.targets {
		if target.gapAt == out.position {
			continue
		}
		fault := rows.fault
		if table.appenders[i] == nil || !r.sightings.confirm(&target.claim, out.position) {
			fault = otherColumns
		}
		for left := rows; fault == "" && len(left.data) > 0; {
			if fault = badBytes; r.next(&left, table.fields) {
				fault = r.addRow(out, target, table.appenders[i], left.hasBefore, left.hasAfter)
			}
		}
		if fault != "" {
			out.gap(target, fault)
		}
	}
	for _, watch := range table.watches {
		if rows.cascades && watch.child.gapAt != out.position && r.cascades(watch, rows, table.fields, out.position) {
			out.gap(watch.child, "a change in "+watch.Name.String()+" may have cascaded to it, which the server does not log")
		}
	}
}

// cascades reports whether an event deletes an ancestor's rows, or may change the columns that are referred to.
func (r *rowReader) cascades(w *watch, rows rowsEvent, fields []field, at drivers.LogPosition) bool {
	switch {
	case !rows.hasAfter:
		return w.Deletes
	case w.Versioned && w.Deletes:
		return true
	case len(w.Places) == 0:
		return false
	case rows.fault != "" || slices.Max(w.Places) >= len(fields) || !r.sightings.confirm(&w.claim, at):
		return true
	}
	for len(rows.data) > 0 {
		if !r.next(&rows, fields) || r.changesAny(w.Places) {
			return true
		}
	}
	return false
}

func (r *rowReader) changesAny(places []int) bool {
	for _, place := range places {
		before, after := &r.before[place], &r.after[place]
		if after.state != absent && (after.state != before.state || !bytes.Equal(after.value, before.value)) {
			return true
		}
	}
	return false
}

// addRow adds the changes for the row in the reader's cells, or says why it cannot.
func (r *rowReader) addRow(out output, t *target, appenders []appender, hasBefore, hasAfter bool) (fault string) {
	// A system-versioned table also logs the past versions of its rows, and deletes a row by ending its version.
	if t.RowEnd > 0 {
		if hasBefore && r.before[t.RowEnd].state == absent || hasAfter && r.after[t.RowEnd].state == absent {
			return missingColumns
		}
		hasBefore = hasBefore && isCurrent(r.before[t.RowEnd].value)
		hasAfter = hasAfter && isCurrent(r.after[t.RowEnd].value)
	}
	first, second := drivers.Change{Table: t.index, Kind: drivers.Delete}, drivers.Change{Table: t.index, Kind: drivers.Insert}
	if hasBefore && hasAfter {
		first.Kind, second.Kind = drivers.Before, drivers.Update
		hasBefore = t.Identity == nil || r.changesAny(t.Identity)
		if second.Unchanged, fault = r.completeUpdate(t); fault != "" {
			return fault
		}
	}
	buffer := &out.Rows[t.index]
	count := buffer.Len()
	if hasBefore {
		fault = appendRow(buffer, appenders, r.before, t.identifies)
	}
	if hasAfter && fault == "" {
		fault = appendRow(buffer, appenders, r.after, nil)
	}
	if fault != "" {
		buffer.Truncate(count)
		return fault
	}
	if hasBefore {
		out.Add(first)
	}
	if hasAfter {
		out.Add(second)
	}
	return ""
}

// completeUpdate fills in the columns that an update left out because it did not set them. It lists those whose values the log lacks.
// MariaDB logs a REPLACE as an update too, and leaves out the columns that it has reset to their defaults.
func (r *rowReader) completeUpdate(t *target) (unchanged []int, fault string) {
	for i := range t.Columns {
		switch column := &t.Columns[i]; {
		case r.after[i].state != absent || column.Skipped:
		case column.Generated || r.isMariaDB:
			return nil, missingColumns
		case r.before[i].state != absent:
			r.after[i] = r.before[i]
		case t.identifies[i]:
			return nil, missingColumns
		default:
			r.after[i].state = null
			unchanged = append(unchanged, i)
		}
	}
	return unchanged, ""
}

// appendRow has NULL in the columns that are not wanted. All are, if wanted is nil.
func appendRow(b *pgcopy.Buffer, appenders []appender, cells []cell, wanted []bool) (fault string) {
	b.StartRow(len(appenders))
	for i, add := range appenders {
		switch cell := &cells[i]; {
		case add == nil || cell.state == null || wanted != nil && !wanted[i]:
			b.Null()
		case cell.state == absent:
			return missingColumns
		case !add(b, cell.value):
			return badBytes
		}
	}
	b.EndRow()
	return ""
}
