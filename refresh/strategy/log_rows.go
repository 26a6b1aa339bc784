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

// mostStoredBytes bounds the values that are read from the table for one run of steps.
const mostStoredBytes = 16 << 20

// image is the values of a row. It shares those that an update left alone with the image before, so that a large one is held once.
type image struct {
	// row is nil if there is no such row. fields, if set, take its place.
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

// after returns the image that a step makes of this one.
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

// touchedRow is a primary key that some steps are about.
type touchedRow struct {
	// key is its fields, encoded.
	key string
	// startsAbsent says that its first step brings it into being.
	startsAbsent bool
	// stored is what the table has of it, if that isNeeded: its live row, after a version that the same transaction has ended.
	isNeeded bool
	stored   timeline
}

// move is the rows that a step is about, by their place among the touched ones. Each is -1 if the step has no such row.
type move struct{ from, to int32 }

// source is the row that an update starts from.
func (m move) source() int32 {
	if m.from >= 0 {
		return m.from
	}
	return m.to
}

// touches are the rows of a run of steps, in the order of their first step, with a move for each step.
type touches struct {
	keyColumns []drivers.Column
	rows       []touchedRow
	moves      []move
}

// touch finds the rows that steps are about, and reads those whose values in the table are needed: all of them, if needsAll.
func (l *Log) touch(ctx context.Context, live table.LiveRows, steps []Step, needsAll bool) (*touches, error) {
	t := &touches{moves: make([]move, len(steps)), rows: make([]touchedRow, 0, len(steps))}
	positions := l.keyPositions()
	for _, position := range positions {
		t.keyColumns = append(t.keyColumns, l.Layout.Loaded.To[position])
	}
	places := make(map[string]int32, len(steps))
	placeOf := func(key []byte, isAbsent, lacksValues bool) int32 {
		place, known := places[string(key)]
		if !known {
			place = int32(len(t.rows))
			isNeeded := needsAll || lacksValues || isAbsent && !l.TrustsKey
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
	if err := l.refuseRespelledKeys(ctx, live, t); err != nil {
		return nil, err
	}
	return t, l.readStored(ctx, live, t, len(steps) > 1)
}

// refuseRespelledKeys fails if one key is among the touched ones in two spellings, such as 1.0 and 1.00.
// Steps are collapsed by their bytes, so taking away the one would take the other's row.
func (l *Log) refuseRespelledKeys(ctx context.Context, live table.LiveRows, t *touches) error {
	hasSpellings := func(c drivers.Column) bool {
		base := c.Type.Base()
		return !c.Type.IsInteger() && !c.Type.IsTime() && base != pgcopy.UUID && base != pgcopy.Text && base != pgcopy.Varchar && base != pgcopy.Bytea
	}
	if !slices.ContainsFunc(t.keyColumns, hasSpellings) || !slices.ContainsFunc(t.moves, func(m move) bool { return m.from >= 0 }) {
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

// AppendKey appends the encoded fields of a row that are at some positions, which ascend.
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
			// The rest is read all the same, since stopping a query would end the transaction.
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

// keys returns the primary keys of the rows that are chosen, each followed by the further columns that more appends.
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

// hasAny reports whether a row is chosen.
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
