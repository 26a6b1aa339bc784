package follow

import (
	"bytes"
	"context"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/convert"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/strategy"
)

// slice is as many of a table's changes as are held in memory at once, in the source's columns.
type slice struct {
	*member
	steps []step
	// olds and news have the rows that the steps remove and add. The last field of each row is the index of its step.
	olds, news pgcopy.Buffer
	// loadedOlds and loadedNews have them in the table's columns.
	loadedOlds, loadedNews pgcopy.Buffer
	// hasWholeTransaction says that no part of the last transaction has been written yet. begins has the numbers of
	// steps, olds and news before that transaction.
	hasWholeTransaction bool
	begins              struct{ steps, olds, news int }
	// isOpen says that the last step has its old row, from a change of the kind Before, and waits for the new row of
	// the Update.
	isOpen         bool
	oldKey, newKey []byte
}

// step is an insert, an update or a delete.
type step struct {
	// old and new are the indexes of its rows in olds and news, or -1.
	old, new  int
	isInsert  bool
	unchanged []int
	at        int64
	// isRejected says that on_bad_value kept its new row out, and wasRejected that it would have kept out its old one.
	isRejected, wasRejected bool
}

// stepSize is about what a step takes in memory, without its rows, until it has been written.
const stepSize = 200

func newSlice(m *member) *slice { return &slice{member: m} }

func (s *slice) size() int { return len(s.olds.Data) + len(s.news.Data) + len(s.steps)*stepSize }

// begin notes that a transaction begins.
func (s *slice) begin() {
	s.hasWholeTransaction = true
	s.begins.steps, s.begins.olds, s.begins.news = len(s.steps), s.olds.Len(), s.news.Len()
}

func (s *slice) dropTransaction() {
	s.steps = s.steps[:s.begins.steps]
	s.olds.Truncate(s.begins.olds)
	s.news.Truncate(s.begins.news)
}

func (s *slice) reset() {
	s.hasWholeTransaction = false
	s.steps = s.steps[:0]
	s.olds.Reset()
	s.news.Reset()
}

// add adds row i of a buffer, which has a note.
func (s *slice) add(from *pgcopy.Buffer, i int, n note, at int64) {
	if !s.isOpen {
		s.steps = append(s.steps, step{old: -1, new: -1, isInsert: n.kind() == drivers.Insert, at: at})
	}
	last := &s.steps[len(s.steps)-1]
	s.isOpen = n.kind() == drivers.Before
	into, place := &s.news, &last.new
	if n.kind() == drivers.Before || n.kind() == drivers.Delete {
		into, place = &s.olds, &last.old
	}
	*place, last.unchanged = into.Len(), n.unchanged()
	into.StartRow(len(s.columns) + 1)
	into.CopyFields(from, from.Start(i)+2, from.Ends[i]-4-len(n))
	into.Int4(int32(len(s.steps) - 1))
	into.EndRow()

	// If an update does not change the primary key, its old row is not needed.
	if last.old >= 0 && last.new >= 0 && len(s.key) > 0 {
		s.oldKey = strategy.AppendKey(s.oldKey[:0], s.olds.Row(last.old), s.key)
		s.newKey = strategy.AppendKey(s.newKey[:0], s.news.Row(last.new), s.key)
		if bytes.Equal(s.oldKey, s.newKey) && (len(s.olds.BadValues) == 0 || !s.hasBadKey(last.old)) {
			s.olds.Truncate(last.old)
			last.old = -1
		}
	}
}

// hasBadKey reports whether an old row has a bad value in its primary key, which may then differ from the source's.
func (s *slice) hasBadKey(old int) bool {
	row, start := s.olds.Row(old), s.olds.Start(old)
	return slices.ContainsFunc(s.key, func(column int) bool { return s.olds.BadValueAt(start + row.Offset(column)) })
}

func (w writer) screen(u *update) convert.Screen {
	return convert.Screen{Policy: u.OnBadValue, PrimaryKey: u.resumed.Stored.PrimaryKey, Tally: &u.tally}
}

// convert returns a slice's steps in the table's columns, and the index of each in the slice. A row that is rejected is
// left out.
func (w writer) convert(ctx context.Context, u *update, s *slice) (steps []strategy.Step, origins []int, err error) {
	l := u.log.Layout
	// An old row was counted by on_bad_value when it was new, so it is not counted again.
	quiet := convert.Screen{Policy: spec.BadValueReject, KeepsNearest: u.OnBadValue == spec.BadValueMend}
	isOldColumn := func(column drivers.Column) bool { return len(u.key) == 0 || slices.Contains(l.PrimaryKey, column.Name) }
	olds, err := w.load(ctx, u, s, &s.olds, &s.loadedOlds, quiet, isOldColumn)
	if err != nil {
		return nil, nil, err
	}
	news, err := w.load(ctx, u, s, &s.news, &s.loadedNews, w.screen(u), func(drivers.Column) bool { return true })
	if err != nil {
		return nil, nil, err
	}
	steps, origins = make([]strategy.Step, 0, len(s.steps)), make([]int, 0, len(s.steps))
	for i, logged := range s.steps {
		next := strategy.Step{Old: olds[i], New: news[i], IsInsert: logged.isInsert, At: logged.at}
		s.steps[i].isRejected, s.steps[i].wasRejected = logged.new >= 0 && next.New == nil, logged.old >= 0 && next.Old == nil
		for _, column := range logged.unchanged {
			if at := slices.Index(l.Loaded.Keep, slices.Index(l.Fetched.Keep, column)); at >= 0 && next.New != nil {
				next.Unchanged = append(next.Unchanged, at)
			}
		}
		if next.Old != nil || next.New != nil {
			steps, origins = append(steps, next), append(origins, i)
		}
	}
	return steps, origins, nil
}

// load converts some of the columns of a slice's rows into a buffer, and returns the result by step.
func (w writer) load(ctx context.Context, u *update, s *slice, from, into *pgcopy.Buffer, screen convert.Screen, isWanted func(drivers.Column) bool) ([]pgcopy.Row, error) {
	byStep := make([]pgcopy.Row, len(s.steps))
	if from.Len() == 0 {
		return byStep, nil
	}
	scratch := &rows.Scratch{}
	defer scratch.Close()
	l := carrying(u.log.Layout, isWanted)
	converter := convert.Converter{Conn: w.conn, Scratch: scratch, Screen: screen}
	prepared, err := convert.Pipeline{Converter: converter, Dataset: u.Dataset, Layout: l, Table: u.resumed.Table}.Prepare(ctx, feed.Part{Rows: rows.Of(from)})
	if err != nil {
		return nil, err
	}
	into.Reset()
	places := make([]int, 0, from.Len())
	err = prepared.Rows.Each(func(row pgcopy.Row) error {
		// The carried field has a length of four bytes and a value of four.
		carried := len(row) - 8
		places = append(places, int(pgcopy.Integer(row[carried+4:])))
		into.StartRow(len(l.Loaded.To) - 1)
		into.AppendRow(row[2:carried])
		return nil
	})
	for i, place := range places {
		byStep[place] = into.Row(i)
	}
	return byStep, err
}

// carrying returns a layout that loads only some of its columns, and passes convert.Carried through as the last.
func carrying(l *layout.Layout, isWanted func(drivers.Column) bool) *layout.Layout {
	carrier := *l
	carrier.Fetched = layout.Conversion{From: append(slices.Clip(l.Fetched.From), convert.Carried), Keep: slices.Clip(l.Fetched.Keep), To: slices.Clip(l.Fetched.To)}
	carrier.Fetched.Add(len(l.Fetched.From), convert.Carried)
	carrier.Loaded = layout.Conversion{From: carrier.Fetched.To}
	for i, column := range l.Loaded.To {
		if isWanted(column) {
			carrier.Loaded.Add(l.Loaded.Keep[i], column)
		}
	}
	carrier.Loaded.Add(len(l.Fetched.To), convert.Carried)
	return &carrier
}
