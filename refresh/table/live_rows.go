package table

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// LiveRows reads and changes a dataset's live rows by their primary keys or values, which is how a log identifies them.
// It uses no ctids, and so needs no lock that keeps other writers out.
type LiveRows struct {
	Writer *Writer
	// PrimaryKey is the table's primary key without the constants. Every stage that is passed to a method must have
	// these columns.
	PrimaryKey []string
	// EndedAt, if set, counts the versions that ended at that time as live too. It is set when the source's transaction
	// that ended them has more changes to write.
	EndedAt time.Time
}

// condition selects the live rows t.
func (l LiveRows) condition(s *statement) string {
	return l.Writer.Table.where(s, Scope{Constants: l.Writer.Constants}) + " and " + l.isLive()
}

// joined selects the live rows t that have the key of the staged row s.
func (l LiveRows) joined(s *statement) string {
	return l.Writer.sameRow(s, l.PrimaryKey) + " and " + l.isLive()
}

func (l LiveRows) isLive() string {
	if l.EndedAt.IsZero() {
		return l.Writer.Table.endColumn() + " is null"
	}
	return "(t." + ValidToColumn + " is null or t." + ValidToColumn + " = " + timeLiteral(l.EndedAt) + ")"
}

// choose calls run to make a statement on the live rows t that match a staged row s, or on all live rows if stage is
// nil. other is the stage with its alias, or "", and where is the condition.
func (l LiveRows) choose(ctx context.Context, stage *Stage, run func(s *statement, other, where string) (int64, error)) (count int64, err error) {
	t := l.Writer.Table
	s := t.statement()
	if stage == nil {
		return run(s, "", l.condition(s))
	}
	if stage.Rows == 0 {
		return 0, nil
	}
	err = t.joining(ctx, l.Writer.Constants, stage, func() error {
		count, err = run(s, stage.SQL+" s", l.joined(s))
		return err
	})
	return count, err
}

// clause is a keyword and its relation, or empty if there is none.
func clause(keyword, relation string) string {
	if relation == "" {
		return ""
	}
	return " " + keyword + " " + relation
}

func (l LiveRows) update(ctx context.Context, stage *Stage, assignments string) (int64, error) {
	w := l.Writer
	return l.choose(ctx, stage, func(s *statement, other, where string) (int64, error) {
		return s.exec(ctx, "update "+w.Table.Name.SQL()+" t set "+BatchColumn+" = "+strconv.FormatInt(w.Batch, 10)+assignments+clause("from", other)+" where "+where)
	})
}

// delete deletes the rows t that meet a condition, and notes any cascade. other is a further relation that the
// condition uses, or "".
func (l LiveRows) delete(ctx context.Context, s *statement, other, where string) (int64, error) {
	from := " from " + l.Writer.Table.Name.SQL() + " t"
	if err := l.Writer.noteCascade(ctx, s, from+clause("cross join", other)+" where "+where); err != nil {
		return 0, err
	}
	return s.exec(ctx, "delete"+from+clause("using", other)+" where "+where)
}

// SharesKey reports whether two of the staged keys are equal by the rules of the table's types and collations.
func (l LiveRows) SharesKey(ctx context.Context, keys *Stage) (bool, error) {
	t, key := l.Writer.Table, list("", l.PrimaryKey)
	// The union gives the staged keys the collations of the table's columns.
	collated := "select " + key + " from " + t.Name.SQL() + " where false union all select " + key + " from " + keys.SQL
	found, err := t.statement().exec(ctx, "select from ("+collated+") s group by "+key+" having count(*) > 1 limit 1")
	return found > 0, err
}

// Read calls yield with the live rows that have one of the staged keys. Each row starts with the stage's column named
// tag, which is followed by columns.
func (l LiveRows) Read(ctx context.Context, keys *Stage, tag string, columns []drivers.Column, yield func(rows.Stream) error) error {
	t := l.Writer.Table
	s := t.statement()
	return t.joining(ctx, l.Writer.Constants, keys, func() error {
		return yield(s.stream(ctx, "select s."+quote(tag)+", "+t.selection(columns)+" from "+keys.SQL+" s join "+t.Name.SQL()+" t on "+l.joined(s)))
	})
}

// Remove deletes the rows with the staged keys, or all if keys is nil.
func (l LiveRows) Remove(ctx context.Context, keys *Stage) (int64, error) {
	return l.choose(ctx, keys, func(s *statement, other, where string) (int64, error) { return l.delete(ctx, s, other, where) })
}

// Mark marks the rows with the staged keys as deleted, or all if keys is nil.
func (l LiveRows) Mark(ctx context.Context, keys *Stage) (int64, error) {
	return l.update(ctx, keys, ", "+DeletedColumn+" = now()")
}

// Assign gives the rows with the staged keys the stage's other values.
func (l LiveRows) Assign(ctx context.Context, stage *Stage) (int64, error) {
	return l.update(ctx, stage, assignments(l.Writer.Table.toAssign(rows.Names(stage.Columns), l.PrimaryKey)))
}

// EndAllVersions ends every current version at a time, for a TRUNCATE. A version that began at that same time was never
// visible, so it is deleted, and taken off the Writer's counts. EndAllVersions returns the number of rows that were
// current before that time.
func (l LiveRows) EndAllVersions(ctx context.Context, at time.Time) (int64, error) {
	w, t := l.Writer, l.Writer.Table
	begunThen := func(s *statement) string {
		return " from " + t.Name.SQL() + " t where " + l.condition(s) + " and " + ValidFromColumn + " = " + timeLiteral(at)
	}
	s, key := t.statement(), list("t.", l.PrimaryKey)
	endedThen := " from " + t.Name.SQL() + " t where " + t.where(s, Scope{Constants: w.Constants}) + " and " + ValidToColumn + " = " + timeLiteral(at)
	successors, err := s.exec(ctx, "select "+key+begunThen(s)+" intersect select "+key+endedThen)
	if err != nil {
		return 0, err
	}
	s = t.statement()
	withdrawn, err := s.exec(ctx, "delete"+begunThen(s))
	if err != nil {
		return 0, err
	}
	w.Inserted, w.Updated = w.Inserted-(withdrawn-successors), w.Updated-successors
	ended, err := l.update(ctx, nil, ", "+ValidToColumn+" = "+timeLiteral(at))
	return ended + successors, err
}

// RemoveCopies deletes, for each staged row, one row that has the same values byte for byte. It scans the table.
func (l LiveRows) RemoveCopies(ctx context.Context, stage *Stage) (int64, error) {
	t := l.Writer.Table
	s := t.statement()
	image := func(prefix string) string { return "record_send(row(" + typedList(prefix, stage.Columns) + "))" }
	// Encoding a whole row is slow, so first rule out most rows by an integer or time column.
	likely := ""
	if at := slices.IndexFunc(stage.Columns, func(c drivers.Column) bool { return c.Type.IsInteger() || c.Type.IsTime() }); at >= 0 {
		name := quote(stage.Columns[at].Name)
		likely = " and (t." + name + " is null or t." + name + " in (select " + name + " from " + stage.SQL + "))"
	}
	return l.delete(ctx, s, "("+
		"select t.tableoid as relation, t.ctid as place, wanted.copies, row_number() over (partition by wanted.image) as n from "+t.Name.SQL()+" t "+
		"join (select "+image("s.")+" as image, count(*) as copies from "+stage.SQL+" s group by 1) wanted on "+image("t.")+" = wanted.image "+
		"where "+l.condition(s)+likely+") found", "t.tableoid = found.relation and t.ctid = found.place and found.n <= found.copies")
}

// Attempt runs do inside a savepoint, so that the transaction outlives its failure. The Writer's counts are then as they were.
func (l LiveRows) Attempt(ctx context.Context, do func() error) error {
	w := l.Writer
	inserted, updated, deleted := w.Inserted, w.Updated, w.Deleted
	err := Attempt(ctx, w.Table.conn, do)
	if err != nil {
		w.Inserted, w.Updated, w.Deleted = inserted, updated, deleted
	}
	return err
}
