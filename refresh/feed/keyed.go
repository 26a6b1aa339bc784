package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/cursor"
	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
)

// Keyed reads the rows above the cursor, and those below it that committed late. Package cursor tells which those are.
type Keyed struct {
	Meaning Meaning
	// Updates also passes on an unsettled row that was read before and has changed since, as an upsert needs.
	Updates bool
	// Transient says that the table keeps only its last batch, and so does not show what was read.
	Transient bool
	// MaxRows, if set, ends the batch after about so many rows.
	MaxRows int64
	// FromStart reads from initial_cursor, whatever the position is.
	FromStart bool
}

// Read implements Feed.
func (f Keyed) Read(ctx context.Context, in Input) (Reading, error) {
	if f.FromStart {
		in.Position = Position{}
	}
	read, err := f.begin(ctx, in)
	if err != nil {
		return Reading{}, err
	}
	result, err := read.tracker.Read(ctx, read.query, read.shape.Columns)
	if err != nil {
		return Reading{}, asDoubt(err)
	}
	if result, err = read.checkNotReissued(ctx, in, read.countingPassed(result)); err != nil {
		return Reading{}, err
	}
	part := fromInitialCursor(in.Dataset, f.Meaning)
	part.Rechecked = f.rechecks(in)
	return onePart(result, part, read.shape.PrimaryKey, read), nil
}

// rechecks returns the value of Part.Rechecked. It is false after a user has moved the cursor, since the rows after it
// are then meant to be loaded again.
func (f Keyed) rechecks(in Input) bool {
	return f.Updates && in.Position.HasCursor() && !in.Position.Moved
}

// fromInitialCursor returns a Part, still without rows, that covers everything above initial_cursor.
func fromInitialCursor(d *spec.Dataset, meaning Meaning) Part {
	if d.InitialCursor == "" {
		return Part{Meaning: meaning, Complete: true}
	}
	return Part{Meaning: meaning, Extent: fmt.Sprintf("the rows whose %s is above %s, the initial_cursor", d.Key, d.InitialCursor)}
}

// keyedRead is one read of a Keyed feed, and its Checkpoint.
type keyedRead struct {
	query   drivers.Query
	shape   drivers.Shape
	tracker *cursor.Tracker
	seen    cursor.Seen
	// sent counts the rows that the source sends, and passed those of them that are passed on.
	sent, passed int64
	// receded is the next Position's Receded.
	receded *cursor.Point
}

func (r *keyedRead) countingPassed(result rows.Result) rows.Result {
	result.Rows = result.Rows.Count(&r.passed)
	return result
}

func (f Keyed) begin(ctx context.Context, in Input) (*keyedRead, error) {
	d, position := in.Dataset, in.Position
	query := newQuery(in, !position.HasCursor())
	shape, key, err := describeKey(in, query)
	if err != nil {
		return nil, err
	}
	keyType := match.Family(key.Type)
	if position.KeyType != keyType {
		if position.HasCursor() {
			return nil, &DoubtError{Reason: fmt.Sprintf("the type of its key changed from %s to %s", position.KeyType, key.Type)}
		}
		position.Floor = nil
	}
	transactions, err := in.Session.openTransactions()
	if err != nil {
		return nil, err
	}
	read := &keyedRead{query: query, shape: shape, seen: cursor.Seen{Conn: in.Conn, Dataset: d.Name}, receded: position.Receded}
	read.tracker, err = cursor.Begin(ctx, position.Position, d.Placed, cursor.Options{
		Key: key, Traits: in.Session.Traits(), Initial: d.InitialCursor, Lookback: d.Lookback, MaxRows: f.MaxRows, Updates: f.Updates,
		Afresh: position.Identity == "", Started: in.Started, Seen: read.seen, Transactions: transactions, Limits: in.Limits,
		Open: func(query drivers.Query) (rows.Result, error) {
			result, err := in.read(query)
			result.Rows = result.Rows.Count(&read.sent)
			return result, err
		},
		PrimaryKey: func(columns []drivers.Column) ([]int, error) { return findPrimaryKey(d, columns, shape.PrimaryKey) },
		Recall: func(columns []drivers.Column, from *cursor.Point) rows.Stream {
			// Under "newest-only" the table has lost the rows of earlier batches. It shows what was read only if
			// nothing has been read yet.
			if f.Transient && (in.Filled || position.Identity != "") {
				return nil
			}
			return recall(ctx, in, key, shape.PrimaryKey, columns, from)
		},
	})
	if err != nil {
		return nil, err
	}
	in.Scratch.OnClose(read.tracker.Close)
	return read, nil
}

// Save implements Checkpoint.
func (r *keyedRead) Save(ctx context.Context, written Written) (Advance, error) {
	position, err := r.tracker.Save(ctx, written.Batch, written.Now)
	if err != nil {
		return Advance{}, err
	}
	advance := Advance{
		Position:  Position{Position: position, KeyType: match.Family(r.tracker.Key.Type), Receded: r.receded},
		Rechecked: max(r.sent-r.passed, 0), More: r.tracker.Cut(), Rereads: r.tracker.Forgot(), Overdue: r.tracker.Overdue(),
	}
	return advance, forgetRemoved(ctx, r.seen, written)
}

func asDoubt(err error) error {
	if errors.Is(err, cursor.ErrIdentityLost) {
		return &DoubtError{Reason: err.Error()}
	}
	return err
}

// Move implements Mover. If the table has rows whose key equals the value, the next refresh also reads any others with
// that key.
func (f Keyed) Move(ctx context.Context, in Input, value string) (Position, error) {
	shape, key, err := describeKey(in, newQuery(in, true))
	if err != nil {
		return Position{}, err
	}
	point, err := key.Parse(value)
	if err != nil {
		return Position{}, err
	}
	loaded := false
	column, inTable := in.Dataset.Names(shape.Columns).KeyInTable(in.Table)
	if inTable && in.Dataset.Transform == "" && !f.Transient {
		loaded, err = hasKey(ctx, in, table.Constant{Name: column.Name, Value: point.Value})
	}
	if err != nil {
		return Position{}, err
	}
	return vouch(in, key, Position{Position: in.Position.Set(point, loaded), KeyType: match.Family(key.Type)})
}

func hasKey(ctx context.Context, in Input, key table.Constant) (found bool, err error) {
	scope, err := in.OwnRows(ctx)
	if err != nil {
		return false, err
	}
	scope.Equal = []table.Constant{key}
	err = txn.Discard(ctx, in.Conn, func() error {
		found, err = in.Table.HasRows(ctx, scope)
		return err
	})
	return found, err
}

// KeyedRepair returns two parts: the rows that the next refresh would load, and then every row, to be compared with the
// table. It leaves the cursor alone. The next refresh moves the cursor past the rows of the first part without loading
// them again.
type KeyedRepair struct{ Keyed }

// Read implements Feed.
func (f KeyedRepair) Read(ctx context.Context, in Input) (Reading, error) {
	read, err := f.begin(ctx, in)
	if err != nil {
		return Reading{}, err
	}
	unseen, all, err := read.tracker.ReadAll(ctx, read.query, read.shape.Columns)
	if err != nil {
		return Reading{}, asDoubt(err)
	}
	// Read the first part to disk now, since the second cannot be read until the first has been.
	changes, err := in.Scratch.Buffered(unseen.Rows)
	if err != nil {
		return Reading{}, err
	}
	if _, err := read.checkNotReissued(ctx, in, unseen.With(changes.Stream)); err != nil {
		return Reading{}, err
	}
	part := fromInitialCursor(in.Dataset, Expected)
	if key := read.tracker.Key; len(in.Skipped.Ranges) > 0 {
		all, part.Withheld = withhold(in, all, key, func(value []byte) bool { return in.Skipped.has(key, value) })
	}
	reading := onePart(read.countingPassed(all), part, read.shape.PrimaryKey, read)
	reading.Parts = slices.Insert(reading.Parts, 0, Part{Meaning: Changes, Rows: changes.Stream, Repeated: true, Rechecked: f.rechecks(in)})
	return reading, nil
}
