package strategy

import (
	"cmp"
	"context"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
)

// mostStoredBytes limits the values that one call of Write reads from the table. See ErrTooManySteps.
const mostStoredBytes = 16 << 20

// image is the values of one row. After an update, it shares the values that were left alone with the image before, so
// that a large value is in memory only once.
type image struct {
	// row is nil if there is no such row. If fields is set, it has the values, and those in row are not used.
	row    pgcopy.Row
	fields [][]byte
}

func (m image) values() [][]byte {
	if m.fields != nil {
		return m.fields
	}
	fields := make([][]byte, m.row.Columns())
	for i, offset := 0, 2; i < len(fields); i++ {
		fields[i], offset = m.row.At(offset)
	}
	return fields
}

// appendFields appends the values to a row that has been started.
func (m image) appendFields(out *pgcopy.Buffer) {
	if m.fields == nil {
		out.Data = append(out.Data, m.row[2:]...)
	}
	for _, value := range m.fields {
		if value == nil {
			out.Null()
		} else {
			out.Raw(value)
		}
	}
}

// after returns the row as it is after a step. The columns that the step left unchanged are taken from m.
func (m image) after(step Step) (image, error) {
	next := image{row: step.New}
	if step.Unchanged == nil {
		return next, nil
	}
	if m.row == nil {
		return image{}, &MismatchError{"the table lacked a row whose large value an update left alone"}
	}
	before := m.values()
	next.fields = next.values()
	for _, column := range step.Unchanged {
		next.fields[column] = before[column]
	}
	return next, nil
}

// touchedRow is a row that some steps insert, update or delete.
type touchedRow struct {
	// key is the row's primary key, as AppendKey encodes it.
	key string
	// startsAbsent says that its first step creates it, by an insert or by a change of another row's primary key.
	startsAbsent bool
	// isNeeded says that the row must be read from the table. stored is what was found: its live row, preceded by any
	// version that an earlier part of the same transaction has ended.
	isNeeded bool
	stored   timeline
}

// move has the indexes in touches.rows of the rows that a step affects: from for the step's Old, and to for its New.
// Each is -1 if the step has no such row.
type move struct{ from, to int32 }

// source returns the index of the row whose values an update starts from.
func (m move) source() int32 {
	if m.from >= 0 {
		return m.from
	}
	return m.to
}

// touches are the rows that some steps affect, in the order in which they first appear. moves[i] belongs to step i.
type touches struct {
	keyColumns []drivers.Column
	rows       []touchedRow
	moves      []move
}

// touch finds the rows that steps affect, and reads from the table those whose stored values are needed. With needsAll,
// it reads all of them.
func (l *Log) touch(ctx context.Context, live table.LiveRows, steps []Step, needsAll bool) (*touches, error) {
	t := &touches{moves: make([]move, len(steps)), rows: make([]touchedRow, 0, len(steps))}
	positions := l.keyPositions()
	for _, position := range positions {
		t.keyColumns = append(t.keyColumns, l.Layout.Loaded.To[position])
	}
	mergesKeys := slices.ContainsFunc(positions, l.mergesValues)
	isUnique := l.TrustsKey && !mergesKeys
	places := make(map[string]int32, len(steps))
	placeOf := func(key []byte, isAbsent, lacksValues bool) int32 {
		place, known := places[string(key)]
		if !known {
			place = int32(len(t.rows))
			isNeeded := needsAll || lacksValues || isAbsent && !isUnique
			t.rows = append(t.rows, touchedRow{key: string(key), startsAbsent: isAbsent, isNeeded: isNeeded})
			places[t.rows[place].key] = place
		}
		return place
	}
	var key []byte
	for i, step := range steps {
		m := move{-1, -1}
		if step.Old != nil {
			m.from = placeOf(step.Old[2:], false, step.Unchanged != nil)
		}
		if step.New != nil {
			key = AppendKey(key[:0], step.New, positions)
			m.to = placeOf(key, step.brings(), step.Unchanged != nil && step.Old == nil)
		}
		t.moves[i] = m
	}
	if mergesKeys || slices.ContainsFunc(t.moves, func(m move) bool { return m.from >= 0 }) {
		if err := l.refuseRespelledKeys(ctx, live, t); err != nil {
			return nil, err
		}
	}
	return t, l.readStored(ctx, live, t, len(steps) > 1)
}

// mergesValues reports whether the loaded column at a position may take two values for equal that differ at the source,
// as one that ignores case does with 'ann' and 'Ann'. A key that is unique at the source need not be so in the table.
func (l *Log) mergesValues(position int) bool {
	fetched, loaded := l.Layout.Fetched, l.Layout.Loaded
	// A followed dataset has no transform, so the loaded columns are chosen from the fetched ones.
	inResult := loaded.Keep[position]
	atSource, overridden, to := fetched.From[fetched.Keep[inResult]], loaded.From[inResult], loaded.To[position]
	column, _ := l.Table.Column(to.Name)
	return column.Nondeterministic || !keepsApart(atSource.Type, overridden.Type) || !keepsApart(overridden.Type, to.Type)
}

// keepsApart reports whether different values of one type are known to stay different in another.
func keepsApart(from, to pgcopy.Type) bool {
	return from == to || from.IsInteger() && to.IsInteger() || from.IsText() && to == pgcopy.Text
}

// refuseRespelledKeys fails if two of the touched primary keys are equal but have different bytes, such as 1.0 and
// 1.00. Steps are combined by their bytes, so the delete of one would remove the row of the other.
func (l *Log) refuseRespelledKeys(ctx context.Context, live table.LiveRows, t *touches) error {
	hasSpellings := func(c drivers.Column) bool {
		if column, _ := l.Table.Column(c.Name); column.Nondeterministic {
			return true
		}
		base := c.Type.Base()
		return !c.Type.IsInteger() && !c.Type.IsTime() && base != pgcopy.UUID && base != pgcopy.Text && base != pgcopy.Varchar && base != pgcopy.Bytea
	}
	if !slices.ContainsFunc(t.keyColumns, hasSpellings) {
		return nil
	}
	keys, err := l.Stages.Load(ctx, t.keys(nil, func(int) bool { return true }, nil))
	if err != nil {
		return err
	}
	isShared, err := live.SharesKey(ctx, keys)
	if isShared {
		return &MismatchError{"a primary key was changed to an equal one that is spelled differently"}
	}
	return err
}

// brings reports whether the step's new row has a primary key that no row had just before.
func (s Step) brings() bool { return s.IsInsert || s.Old != nil }

// AppendKey appends to key the encoded fields of a row that are at some positions. The positions must be in ascending
// order.
func AppendKey(key []byte, row pgcopy.Row, positions []int) []byte {
	column, offset := 0, 2
	for _, position := range positions {
		for ; column < position; column++ {
			_, offset = row.At(offset)
		}
		_, end := row.At(offset)
		key = append(key, row[offset:end]...)
	}
	return key
}

func (l *Log) readStored(ctx context.Context, live table.LiveRows, t *touches, isBounded bool) error {
	if !slices.ContainsFunc(t.rows, func(row touchedRow) bool { return row.isNeeded }) {
		return nil
	}
	if err := l.writeGathered(ctx); err != nil {
		return err
	}
	place := drivers.Column{Name: table.BatchColumn, Type: pgcopy.Int8}
	keys, err := l.Stages.Load(ctx, t.keys([]drivers.Column{place}, func(i int) bool { return t.rows[i].isNeeded },
		func(out *pgcopy.Buffer, i int) { out.Int8(int64(i)) }))
	if err != nil {
		return err
	}
	size := 0
	err = live.Read(ctx, keys, place.Name, append([]drivers.Column{validFrom, validTo}, l.Layout.Loaded.To...), func(found rows.Stream) error {
		return found.Each(func(row pgcopy.Row) error {
			// Past the limit, read and discard the rest. Cancelling the query would abort the transaction.
			if size += len(row); size > mostStoredBytes && isBounded {
				return nil
			}
			touched := &t.rows[pgcopy.Integer(row.Field(0))]
			var values pgcopy.Buffer
			values.StartRow(row.Columns() - 3)
			stored := version{image: image{row: append(values.Data, row[row.Offset(3):]...)}, from: timeOf(row.Field(1)), to: timeOf(row.Field(2)), isStored: true}
			touched.stored = append(touched.stored, stored)
			slices.SortFunc(touched.stored, func(a, b version) int { return cmp.Compare(a.from, b.from) })
			return nil
		})
	})
	if err == nil && size > mostStoredBytes && isBounded {
		return ErrTooManySteps
	}
	return err
}

// keys returns the primary keys of the rows for which isChosen is true. If there are further columns, more appends
// their values after each key.
func (t *touches) keys(further []drivers.Column, isChosen func(int) bool, more func(*pgcopy.Buffer, int)) rows.Result {
	columns := slices.Concat(t.keyColumns, further)
	return resultOf(columns, func(out *pgcopy.Buffer, flush func()) {
		for i := range t.rows {
			if !isChosen(i) {
				continue
			}
			out.StartRow(len(columns))
			out.Data = append(out.Data, t.rows[i].key...)
			if more != nil {
				more(out, i)
			}
			out.EndRow()
			flush()
		}
	})
}

// hasAny reports whether isChosen is true for any row.
func (t *touches) hasAny(isChosen func(int) bool) bool {
	for i := range t.rows {
		if isChosen(i) {
			return true
		}
	}
	return false
}

// images returns the rows that are chosen, in the loaded columns.
func (l *Log) images(t *touches, isChosen func(int) bool, imageOf func(int) image) rows.Result {
	columns := l.Layout.Loaded.To
	return resultOf(columns, func(out *pgcopy.Buffer, flush func()) {
		for i := range t.rows {
			if isChosen(i) {
				out.StartRow(len(columns))
				imageOf(i).appendFields(out)
				out.EndRow()
				flush()
			}
		}
	})
}

var errSharedKey = &MismatchError{"two of the source's rows had the same primary key"}
