package table

import (
	"context"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Merge inserts the staged rows that the table lacks, and updates those that it
// has in another version. The stage has one row for each primary key. If yield is set, a row
// that a later batch wrote is left alone.
func (w *Writer) Merge(ctx context.Context, stage *Stage, versions Versions, yield bool) error {
	if stage.Rows == 0 {
		return nil
	}
	t, names, primaryKey := w.Table, rows.Names(stage.Columns), versions.PrimaryKey
	s := t.statement()
	on, differs := w.sameRow(s, primaryKey), differs(stage, versions)
	unmark := ""
	if _, ok := t.Column(DeletedColumn); ok {
		differs, unmark = "("+differs+" or t."+DeletedColumn+" is not null)", ", "+DeletedColumn+" = null"
	}
	if yield {
		differs += " and coalesce(t." + BatchColumn + ", 0) <= " + s.bindInt(w.Batch)
	}
	return t.joining(ctx, w.Constants, stage, func() error {
		outdated := " from " + stage.SQL + " s join " + t.Name.SQL() + " t on " + on + " where " + differs
		assigned := t.toAssign(names, primaryKey)
		if err := w.noteUpdateCascade(ctx, s, outdated, stage, assigned); err != nil {
			return err
		}
		updated, err := w.setAside(ctx, s, outdated)
		if err != nil {
			return err
		}
		columns, values := w.insertion(s, names)
		changed, err := s.exec(ctx, "merge into "+t.Name.SQL()+" t using "+stage.SQL+" s on "+on+
			" when matched and "+differs+" then update set "+BatchColumn+" = "+s.bindInt(w.Batch)+unmark+assignments(assigned)+w.clearVanished(stage)+
			" when not matched then insert "+columns+" values ("+values+")")
		w.Updated, w.Inserted = w.Updated+updated, w.Inserted+changed-updated
		return err
	})
}

// toAssign returns those of some columns that must be set in a row which was matched by a key. That includes a column of
// the key if its value may be spelled in another way, as when 'Ann' has matched 'ann'.
func (t *Table) toAssign(names, key []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		column, _ := t.Column(name)
		return slices.Contains(key, name) && column.hasOneSpelling()
	})
}

// assignments returns the SET list that copies columns from the staged row s. Each item starts with a comma, as in `,
// "name" = s."name"`.
func assignments(names []string) string {
	return each(names, "", func(name string) string { return ", " + quote(name) + " = s." + quote(name) })
}

// clearVanished returns the SET list that makes the Vanished columns NULL in a row that has changed. Each item starts
// with a comma.
func (w *Writer) clearVanished(stage *Stage) string {
	return each(w.Vanished, "", func(name string) string {
		if column, _ := w.Table.Column(name); column.NotNull {
			return ""
		}
		return ", " + quote(name) + " = case when not " + w.changedIn(stage.Columns) + " then t." + quote(name) + " end"
	})
}

// changedIn is the condition under which t and s differ in some columns. An Unfilled column that goes from NULL to a
// value does not count.
func (w *Writer) changedIn(columns []drivers.Column) string {
	staged := each(columns, ", ", func(c drivers.Column) string {
		if slices.Contains(w.Unfilled, c.Name) {
			return "case when num_nonnulls(t." + quote(c.Name) + ") > 0 then " + typed("s.", c) + " end"
		}
		return typed("s.", c)
	})
	return "record_image_ne(row(" + typedList("t.", columns) + "), row(" + staged + "))"
}

// differIn is the condition under which t and s differ in some columns. It compares
// stored bytes, so it tells 1.0 from 1.00, and works for types with no equality.
func differIn(columns []drivers.Column) string {
	return "record_image_ne(row(" + typedList("t.", columns) + "), row(" + typedList("s.", columns) + "))"
}

// typed is a column after a prefix, cast to its type. Records that are compared
// must have the same types, and the table's column may be a domain over the stage's.
func typed(prefix string, c drivers.Column) string {
	return prefix + quote(c.Name) + "::" + string(c.Type)
}

func typedList(prefix string, columns []drivers.Column) string {
	return each(columns, ", ", func(c drivers.Column) string { return typed(prefix, c) })
}

// Swap does what Merge does by deleting and inserting, which is faster for many rows. The table must not be Watched,
// and must have no columns whose values the stage lacks.
func (w *Writer) Swap(ctx context.Context, stage *Stage, versions Versions) error {
	t := w.Table
	return t.joining(ctx, w.Constants, stage, func() (err error) {
		s, updated := t.statement(), int64(0)
		remove := "delete from " + t.Name.SQL() + " t using " + stage.SQL + " s where " + w.sameRow(s, versions.PrimaryKey) + " and " + differs(stage, versions)
		if w.Displaced == nil {
			updated, err = s.exec(ctx, remove)
		} else {
			updated, err = w.keep(s.streamChanged(ctx, remove+" returning "+w.storedList()))
		}
		if err != nil {
			return err
		}
		changed, err := w.insertLacking(ctx, stage, versions.PrimaryKey, updated, func(s *statement) string { return w.sameRow(s, versions.PrimaryKey) })
		w.Updated, w.Inserted = w.Updated+updated, w.Inserted+changed-updated
		return err
	})
}

// insertLacking inserts each staged row s for which no row t meets the condition that has returns. lacking is how many
// are known to have no such row. If that is all of them, the test is skipped.
func (w *Writer) insertLacking(ctx context.Context, stage *Stage, primaryKey []string, lacking int64, has func(*statement) string) (int64, error) {
	t := w.Table
	s := t.statement()
	columns, values := w.insertion(s, rows.Names(stage.Columns))
	insert := "insert into " + t.Name.SQL() + columns + " select " + values + " from " + stage.SQL + " s"
	if lacking < stage.Rows {
		insert += " where not exists (select from " + t.Name.SQL() + " t where " + has(s) + ")"
	}
	// In the order of the primary key, each page of its index is visited once.
	return s.exec(ctx, insert+" order by "+list("s.", primaryKey))
}

// sameRow is the condition under which the table's row t and the staged row s are versions of one row.
func (w *Writer) sameRow(s *statement, primaryKey []string) string {
	return w.Table.joinWithin(s, Scope{Constants: w.Constants}, primaryKey)
}

// differs is the condition under which t and s are not the same version.
func differs(stage *Stage, versions Versions) string {
	names := rows.Names(stage.Columns)
	condition := differIn(stage.Columns)
	if at := slices.Index(names, versions.Key); at >= 0 && (stage.Columns[at].Type.IsTime() || stage.Columns[at].Type.IsInteger()) {
		// Compare the key first. That is cheap, and nearly always decides.
		return "(t." + quote(versions.Key) + " is distinct from s." + quote(versions.Key) + " or " + condition + ")"
	}
	return condition
}

// insertion is the column list and the values that insert the staged row s.
func (w *Writer) insertion(s *statement, names []string) (columns, values string) {
	columns = " (" + list("", slices.Concat(names, ConstantNames(w.stamps()), []string{BatchColumn})) + ") overriding system value"
	return columns, list("s.", names) + each(w.stamps(), "", func(c Constant) string { return ", " + s.bind(c.Value.Text) }) + ", " + s.bindInt(w.Batch)
}

// FirstShared returns a primary key that is both staged and in the scope, or "".
func (t *Table) FirstShared(ctx context.Context, scope Scope, stage *Stage, primaryKey []string) (string, error) {
	if stage.Rows == 0 {
		return "", nil
	}
	// Apply the scope's list of values in a second query, and only if the first finds a row. The planner cannot
	// estimate how many rows have those values, and in one join might scan the stage or the list once for each row.
	among := Scope{Among: scope.Among}
	scope.Among = nil
	var found []string
	find := func(within Scope) (err error) {
		s := t.statement()
		shared := "select t.* from " + stage.SQL + " s join " + t.Name.SQL() + " t on " + t.joinWithin(s, scope, primaryKey) + " offset 0"
		found, err = s.texts(ctx, "select row("+list("t.", primaryKey)+") from ("+shared+") t where "+t.where(s, within)+" limit 1")
		return err
	}
	err := t.joining(ctx, scope.Constants, stage, func() error { return find(Scope{}) })
	if err == nil && found != nil && among.Among != nil {
		err = t.scanning(ctx, func() error { return find(among) })
	}
	return strings.Join(found, ""), err
}

func except(names, these []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(these, name) })
}

// KeepLatest deletes all but the latest version of each row from a table that is new.
func (w *Writer) KeepLatest(ctx context.Context, versions Versions) error {
	deleted, err := keepLatest(ctx, w.Table.conn, w.Table.Name.SQL(), w.Table.Stored(), versions)
	w.Inserted -= deleted
	return err
}
