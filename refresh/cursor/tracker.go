package cursor

import (
	"context"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Tracker takes one refresh from one Position to the next. Call Read, ReadAll or ReadRange, consume the rows, and then
// call Save in the transaction that writes them.
type Tracker struct {
	Options
	placed drivers.Variables
	// stored is the Position that the refresh was begun with.
	stored  Position
	ledger  ledger
	highest highWater
	reader  reader
	// allRows keeps what ReadAll has read, for its second result.
	allRows rows.Spool
	// partial says that only a range of the keys is read.
	partial bool
	overdue []drivers.Transaction
}

// Begin starts a refresh from a position. placed are the variables that the dataset's query
// uses. The Tracker must be closed, unless there is an error.
func Begin(ctx context.Context, position Position, placed drivers.Variables, options Options) (*Tracker, error) {
	options.Limits = options.Limits.withDefaults()
	if options.Traits.Unfiltered && !options.Key.IsTime() && placed.Has(drivers.CursorValue) {
		// Do not recheck an API that is asked by an id. Every refresh would have to fetch an hour's records again.
		options.Lookback = 0
	}
	t := &Tracker{Options: options, placed: placed, stored: position}
	if position.Cursor == nil && position.Floor == nil {
		initial, err := options.initialPoint(placed)
		if err != nil {
			return nil, err
		}
		position.Floor = initial
	}

	t.ledger = ledger{store: options.Seen, limits: options.Limits, startedOver: options.Afresh}
	t.highest = newHighWater(options.Key, position, options.Started, options.Limits.TopRows)
	t.reader = reader{
		options:       &t.Options,
		order:         keyOrder{key: options.Key, traits: options.Traits, rankMargin: options.Limits.RankMargin},
		position:      position,
		formerColumns: position.Hashed,
		ledger:        &t.ledger,
		highest:       &t.highest,
		filter:        filter{ledger: &t.ledger, highest: &t.highest},
	}
	if options.Updates {
		t.reader.filter.versions = &versions{ledger: &t.ledger}
	}

	from := position.Top
	if position.fullRecheckDue(options.Started) {
		from = position.Floor
	}
	if err := t.reader.recheckFrom(ctx, from); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Read returns the rows that were not read before. described are the query's columns, and are ignored if the source is
// schemaless. Consuming the rows does not use the warehouse connection.
func (t *Tracker) Read(ctx context.Context, query drivers.Query, described []drivers.Column) (rows.Result, error) {
	return t.reader.read(ctx, query, described)
}

// ReadAll is used instead of Read by a repair. unseen is what a refresh would pass on now, if it rechecked every
// unsettled key and had no max_rows. all is every row from initial_cursor on. The caller must consume unseen first, and
// need not consume all. Neither uses the warehouse connection.
//
// Save then stores the fingerprints of the unseen rows, and leaves the cursor and the floor where they were. The next
// refresh moves the cursor past those rows without loading them again.
func (t *Tracker) ReadAll(ctx context.Context, query drivers.Query, described []drivers.Column) (unseen, all rows.Result, err error) {
	initial, err := t.initialPoint(t.placed)
	if err != nil {
		return unseen, all, err
	}
	if err := t.beginRepair(ctx); err != nil {
		return unseen, all, err
	}
	return t.reader.readAll(ctx, query, described, initial, &t.allRows)
}

// ReadRange is used instead of Read by a backfill. It returns every row from one point up to and including another, of
// a key that is an integer or a time. A nil point is an open end. As after ReadAll, Save stores fingerprints and nothing else.
func (t *Tracker) ReadRange(ctx context.Context, query drivers.Query, from, to *Point) (rows.Result, error) {
	t.partial = true
	if err := t.beginRepair(ctx); err != nil {
		return rows.Result{}, err
	}
	return t.reader.readRange(ctx, query, from, to, &t.allRows)
}

// beginRepair loads the fingerprints of every unsettled key, for a read that leaves the cursor where it is.
func (t *Tracker) beginRepair(ctx context.Context) error {
	t.reader.repairing = true
	if t.stored.fullRecheckDue(t.Started) {
		return nil
	}
	return t.reader.recheckFrom(ctx, t.stored.Floor)
}

// Reaches reports whether the rows read so far include one whose key is at or above a point. The key must be an
// integer.
func (t *Tracker) Reaches(point Point) bool { return t.highest.latestPast >= point.Rank }

// Save stores the fingerprints of the rows that were passed on, as a change by this batch, and returns the new position.
func (t *Tracker) Save(ctx context.Context, batch int64, now time.Time) (Position, error) {
	r := &t.reader
	if versions := r.filter.versions; versions != nil {
		// An API may leave out a row that it still has, so its result never counts as complete.
		complete := (r.repairing || t.stored.fullRecheckDue(t.Started)) && !t.Cut() && !t.partial && !t.Traits.Unfiltered
		if err := versions.outdateMissing(ctx, complete); err != nil {
			return Position{}, err
		}
	}
	before := r.order.boundaries(r.position)

	if r.repairing {
		next := r.position
		next.Floor = t.stored.Floor
		next.Overlap = next.Overlap || !t.Key.IsOwnRank() && t.highest.exceeds(next.Cursor)
		return next, t.ledger.save(ctx, batch, before, before)
	}

	s := settler{options: &t.Options, highest: &t.highest, ledger: &t.ledger, cut: t.Cut(), now: now}
	next, overdue, err := s.next(r.position)
	if err != nil {
		return Position{}, err
	}
	t.overdue = overdue
	return next, t.ledger.save(ctx, batch, before, r.order.boundaries(next))
}

// Cut reports whether max_rows ended the read early. It is valid once the rows have been consumed.
func (t *Tracker) Cut() bool { return t.reader.limit.reached() }

// Forgot reports whether the stored fingerprints were given up. Rows that were
// read before, and are not in the table, may then be read again.
func (t *Tracker) Forgot() bool { return t.ledger.startedOver }

// Overdue returns the transactions that have kept keys unsettled for a day, and are no longer waited for. It is valid
// after Save. Each transaction is returned by one refresh only.
func (t *Tracker) Overdue() []drivers.Transaction { return t.overdue }

// Close frees the temporary files.
func (t *Tracker) Close() {
	t.ledger.close()
	t.reader.filter.close()
	t.allRows.Close()
}
