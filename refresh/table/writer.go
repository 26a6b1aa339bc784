package table

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Writer changes a table's rows for one batch, and counts what it does.
type Writer struct {
	Table     *Table
	Constants []Constant
	Batch     int64
	// ValidFrom dates the versions that the batch begins and ends. It is zero unless the table keeps versions.
	ValidFrom time.Time
	// Vanished are the columns that the dataset once loaded, and its result no longer has. A row that changes loses its values in them.
	Vanished []string
	// Unfilled are the columns that are new to the dataset. A row that only gains its value in one has not changed.
	Unfilled []string
	// Uncertain counts the rows that the table may lack, or have in an older version, because of a revert.
	Uncertain int64
	// New says that the table was created in this transaction.
	New bool
	// Displaced, if set, receives each row that is deleted or overwritten, in the table's Stored columns.
	Displaced *rows.Spool
	// Postponed is set if another table that is written in the same transaction refers to this one. InSafeOrder then
	// leaves the deletes with it, to be run later.
	Postponed *Removals
	// SparesChildren makes a delete fail with a CascadeError if a foreign key would pass it on. It is set while
	// deleting rows that the source may still have.
	SparesChildren bool

	Inserted, Updated, Deleted, Filled int64
	// CascadedTo names, as SQL, the tables to which a foreign key passed one of the deletes on.
	CascadedTo []string
	// UpdateCascadedTo is the same for the updates.
	UpdateCascadedTo []string
	// overwrote are the batches that wrote the displaced rows.
	overwrote map[int64]bool
	// onlyMarks is set for the postponed deletes of a rehearsal.
	onlyMarks bool
}

// Overwrote lists the batches whose rows this one displaced. It returns nil if they are not known, or are more than
// 1,000.
func (w *Writer) Overwrote() []int64 {
	if w.Displaced == nil && w.Updated+w.Deleted > 0 || len(w.overwrote) > 1000 {
		return nil
	}
	return slices.AppendSeq([]int64{}, maps.Keys(w.overwrote))
}

// Lock waits for other writers of the table, and keeps them out. Readers go on.
// A table with constants is not locked, since its other rows are other datasets'.
func (w *Writer) Lock(ctx context.Context) error {
	if w.New || len(w.Constants) > 0 {
		return nil
	}
	conn, lock := w.Table.conn, "lock table "+w.Table.Name.SQL()+" in share row exclusive mode"
	err := Attempt(ctx, conn, func() error { return script(ctx, conn, lock+" nowait") })
	if !hasState(err, stateLockRefused) {
		return err
	}
	// If only a vacuum holds the table, go on without the lock. Waiting would cancel an autovacuum, and a table that is
	// refreshed often would never see one finish. changeAt still notices if someone changes a row meanwhile.
	var writers bool
	err = conn.QueryRow(ctx, `select exists (select from pg_locks where relation = $1 and pid <> pg_backend_pid()
		and mode not in ('AccessShareLock', 'ShareUpdateExclusiveLock'))`, w.Table.OID).Scan(&writers)
	if err != nil || !writers {
		return err
	}
	return script(ctx, conn, lock)
}

// Add inserts a result's rows, with the constants and the batch.
func (w *Writer) Add(ctx context.Context, result rows.Result) error {
	tail, err := w.tail(ctx)
	if err != nil {
		return err
	}
	options := ""
	if w.New && w.Inserted == 0 {
		options = ", freeze"
	}
	columns := slices.Concat(rows.Names(result.Columns), ConstantNames(w.stamps()), []string{BatchColumn})
	n, err := copyIn(ctx, w.Table.conn, result.Rows.Extend(tail), func() (string, error) {
		return copySQL(w.Table.Name.SQL(), columns, options), nil
	})
	w.Inserted += n
	return err
}

// stamps are the values, beside the batch, that each inserted row is given.
func (w *Writer) stamps() []Constant {
	if w.ValidFrom.IsZero() {
		return w.Constants
	}
	return append(slices.Clone(w.Constants), Constant{Name: ValidFromColumn, Value: drivers.TimeValue(pgcopy.Timestamptz, w.ValidFrom)})
}

// tail returns the fields that Add appends to each row, encoded: the stamps and then the batch.
func (w *Writer) tail(ctx context.Context) (pgcopy.Row, error) {
	var tail pgcopy.Buffer
	stamps := w.stamps()
	tail.StartRow(len(stamps) + 1)
	if len(stamps) > 0 {
		encoded, err := w.Table.Encode(ctx, stamps)
		if err != nil {
			return nil, err
		}
		tail.Data = append(tail.Data, encoded[2:]...)
	}
	tail.Int8(w.Batch)
	return tail.Data, nil
}

// Encode returns constants as a row, in the types of their columns.
func (t *Table) Encode(ctx context.Context, constants []Constant) (encoded pgcopy.Row, err error) {
	s := t.statement()
	values := each(constants, ", ", func(constant Constant) string {
		column, _ := t.Column(constant.Name)
		return s.bind(constant.Value.Text) + "::" + string(unbounded(column.Type))
	})
	err = s.stream(ctx, "select "+values).Each(func(row pgcopy.Row) error {
		encoded = slices.Clone(row)
		return nil
	})
	return encoded, err
}

// Remove deletes the rows in a scope.
func (w *Writer) Remove(ctx context.Context, scope Scope) error {
	s := w.Table.statement()
	n, err := w.remove(ctx, s, w.Table.from(s, scope))
	w.Deleted += n
	return err
}

// RemoveAt deletes the rows at these ctids.
func (w *Writer) RemoveAt(ctx context.Context, ctids CTIDs) error {
	n, err := w.Table.changeAt(ctx, ctids, func(s *statement, condition string) (int64, error) {
		return w.remove(ctx, s, " from "+w.Table.Name.SQL()+" t where "+condition)
	})
	w.Deleted += n
	return err
}

// MarkAt marks the rows at these ctids as deleted.
func (w *Writer) MarkAt(ctx context.Context, ctids CTIDs) error {
	return w.endAt(ctx, ctids, DeletedColumn+" = now()")
}

// endAt marks or ends the rows at these ctids by a SQL assignment, and counts them as deleted.
func (w *Writer) endAt(ctx context.Context, ctids CTIDs, assignment string) error {
	n, err := w.assignAt(ctx, ctids, assignment)
	w.Deleted += n
	return err
}

// assignAt updates the rows at these ctids with a SQL assignment, and returns their number. It sets their old versions
// aside first.
func (w *Writer) assignAt(ctx context.Context, ctids CTIDs, assignment string) (int64, error) {
	return w.Table.changeAt(ctx, ctids, func(s *statement, condition string) (int64, error) {
		if _, err := w.setAside(ctx, s, " from "+w.Table.Name.SQL()+" t where "+condition); err != nil {
			return 0, err
		}
		return s.exec(ctx, "update "+w.Table.Name.SQL()+" t set "+assignment+", "+BatchColumn+" = "+s.bindInt(w.Batch)+" where "+condition)
	})
}

// remove sets aside and then deletes the rows t of a from clause. DELETE with RETURNING would do both at once, but
// Postgres writes all that it returns to disk before it sends any.
func (w *Writer) remove(ctx context.Context, s *statement, from string) (int64, error) {
	if w.onlyMarks {
		return w.markRemoved(ctx, s, from)
	}
	if err := w.noteCascade(ctx, s, from); err != nil {
		return 0, err
	}
	if w.Displaced == nil {
		return s.exec(ctx, "delete"+from)
	}
	kept, err := w.setAside(ctx, s, from)
	if err != nil {
		return 0, err
	}
	deleted, err := s.exec(ctx, "delete"+from)
	if err == nil && deleted != kept {
		err = ErrChanged
	}
	return deleted, err
}

// setAside copies the rows t of a from clause to Displaced, if that is set, and returns their number.
func (w *Writer) setAside(ctx context.Context, s *statement, from string) (int64, error) {
	if w.Displaced != nil {
		return w.keep(s.stream(ctx, "select "+w.storedList()+from))
	}
	return s.count(ctx, from)
}

func (w *Writer) storedList() string { return list("t.", rows.Names(w.Table.Stored())) }

// keep copies displaced rows to Displaced, except those that this batch wrote itself. It returns the number of all of
// them.
func (w *Writer) keep(displaced rows.Stream) (count int64, err error) {
	if w.overwrote == nil {
		w.overwrote = map[int64]bool{}
	}
	at := slices.IndexFunc(w.Table.Stored(), func(c drivers.Column) bool { return c.Name == BatchColumn })
	var last int64
	earlier := displaced.Filter(func(buf *pgcopy.Buffer, i int) (bool, error) {
		count++
		value := buf.Row(i).Field(at)
		if value == nil {
			return true, nil
		}
		batch := pgcopy.Integer(value)
		if batch != last && batch != w.Batch {
			last = batch
			w.overwrote[batch] = true
		}
		return batch != w.Batch, nil
	})
	err = earlier(w.Displaced.Add)
	return count, err
}
