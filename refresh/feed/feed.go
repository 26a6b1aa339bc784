// Package feed decides what a batch reads from its source, and where the next batch is to start.
//
// A [Feed] is one way of reading, such as by a key ([Keyed]), by time windows ([Window]) or everything each time
// ([Whole]). Package plan chooses the feed of each batch.
//
// A feed returns its rows in parts. Each [Part] has a [Meaning], so that a strategy can write the rows without knowing
// how they were read. For example, a refresh by a key returns [Changes], which say nothing about other rows. A backfill
// of March returns [AllRows] with March as its [Range], so the table's other rows of March are deleted.
//
// A [Position] is how far a dataset has read. Reading changes nothing that is stored. A feed returns a [Checkpoint],
// which the engine saves in the transaction that writes the rows, and which yields the next Position.
//
// Package cursor explains ranks, fingerprints and unsettled keys. The words for files are in files.go, and those for
// row versions are at [RowVersions].
package feed

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/cursor"
	"github.com/rowmill/rowmill/refresh/kept"
	"github.com/rowmill/rowmill/refresh/parents"
	"github.com/rowmill/rowmill/refresh/privacy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// Feed is one way of reading a dataset.
type Feed interface {
	// Read starts reading the source. The caller must consume the parts' rows in the order of the parts. Consuming them
	// does not use the warehouse connection, which is therefore free to write them.
	Read(context.Context, Input) (Reading, error)
}

// Mover is a Feed whose position a user can set.
type Mover interface {
	// Move returns the position from which the rows after a value are read.
	Move(ctx context.Context, in Input, value string) (Position, error)
}

// Input is what a Feed knows of its dataset.
type Input struct {
	Dataset *spec.Dataset
	Session *Session
	// Position is where the last batch stopped, and Columns are the source's as that batch read them.
	Position Position
	Columns  []drivers.Column
	// Skipped are the keys that a user has moved the cursor past. It is empty unless the batch must leave their rows out.
	Skipped Skipped
	// Unfilled names the table's columns that do not have their values yet.
	Unfilled []string
	// Privacy says which of the source's columns the warehouse holds in the clear, and which masked.
	Privacy privacy.Record
	// Restarts says that the batch ignores the stored position and starts over, as a full refresh does.
	Restarts bool
	// Abandoned is the stored position that such a batch ignores.
	Abandoned Position
	// Started is when the refresh began. Batch is the batch's id, or 0 in a dry run, which records none.
	Started time.Time
	Batch   int64
	// HasRejects says that some rows which on_bad_value has rejected are still missing from the table.
	HasRejects bool
	// EnforcesPrimaryKey says that the table holds only one row for each primary key.
	EnforcesPrimaryKey bool
	// HasHooks says that a "before" or "after" hook runs in the batch's transaction, whether it is this dataset's or
	// not.
	HasHooks bool

	// Conn is the connection to the warehouse. It is nil in a preview without a warehouse, and Position is then zero.
	Conn  *pgx.Conn
	Table *table.Table
	// Begun says that the dataset has written this table before, and Filled that it left rows in it.
	Begun, Filled bool
	// OwnRows returns the scope of this dataset's rows in the table, which other datasets may share.
	OwnRows func(context.Context) (table.Scope, error)
	// ParentRows calls visit with the rows of the dataset that for_each names. They can be read only until visit
	// returns.
	ParentRows func(ctx context.Context, visit func(parents.Rows) error) error
	// LastEmptied is for "newest-only". It returns the cursor as it was before the last refresh that emptied the table,
	// or "". The later batches of a catch-up do not empty it.
	LastEmptied func(context.Context) (string, error)

	Limits cursor.Limits
	// LargeTable is the size in bytes from which it pays to read only the changed rows of a source's table, or 0 for
	// the default.
	LargeTable int64
	Scratch    *rows.Scratch
}

// Reading is what a Feed has begun to read.
type Reading struct {
	// Columns are those of every part.
	Columns []drivers.Column
	// Empty is set if there are known to be no rows.
	Empty bool
	// SeesAll says that the parts have every row of the source, even if the plan does not promise that.
	SeesAll bool
	// PrimaryKey is the dataset's, or else the source's own, as the source spells it. It may be empty.
	PrimaryKey []string
	Parts      []Part
	Checkpoint Checkpoint
}

// Meaning is what a part's rows say about the source.
type Meaning int

// These are the values of Meaning.
const (
	// Changes are rows that are new or have changed. They say nothing about other rows.
	Changes Meaning = iota
	// AllRows are all the rows in the part's range. The table is made to match them.
	AllRows
	// AllKeys are the primary keys of all the rows that the source has.
	AllKeys
	// Expected are rows that the table should have already, as in a verify or a repair. The strategy says which
	// differences are faults.
	Expected
)

// Part is a stream of rows that have one meaning.
type Part struct {
	Meaning Meaning
	Rows    rows.Stream
	Range   Range
	// Complete says that the source has no other rows in the range, so a row that the part lacks is gone.
	Complete bool
	// Void says that nothing was read, which differs from an empty result. The part gives no rows even under a
	// transform such as "select count(*)", which makes a row out of none.
	Void bool
	// Repeated says that a later part has these rows too, and so they are not counted.
	Repeated bool
	// Rechecked says that the part may have rows that were read before, and that were passed on again because they look
	// changed.
	Rechecked bool
	// Rejected, if set, has further rows that are still at the source, and so must not be deleted from the table. In a
	// replay they are the rows that the batch rejected.
	Rejected rows.Stream
	// Withheld, if set, has those of the part's rows that the table is not meant to have: a user has skipped them, or
	// the cursor has yet to reach them. It is complete once Rows has been consumed.
	Withheld *rows.Spool
	// Ranks, if set, orders the files that the rows came from. Of several rows with one primary key, in the part or in
	// the table, the one from the last file wins. See table.Table.Ranked for its columns.
	Ranks *rows.Result
	// Extent says in words which rows the part has, as in "the rows whose id is above 100". It is empty for all of them.
	Extent string
}

// Range says which of the dataset's rows a part covers, by their key or by a list of values. The zero Range is the
// whole dataset.
type Range struct {
	// From is the inclusive lower bound of the key, and To the exclusive upper bound. An empty one is open. Nulls adds
	// the rows whose key is NULL.
	From, To string
	Nulls    bool
	// FinalBelow, if set, is where the range of restate begins. An ordinary refresh leaves the rows below it alone, so
	// only those are protected from a full refresh.
	FinalBelow string
	// Among, if set, narrows the range to the rows that have one of some values.
	Among *Among
	// Buckets, if set, narrows the range to the rows whose primary key hashes into one of the chosen buckets. It names
	// the key's columns as the table does. Only a part of AllKeys uses it.
	Buckets *drivers.Buckets
}

// BoundsKey reports whether the range has only some of the keys.
func (r Range) BoundsKey() bool { return r.From != "" || r.To != "" }

// IsPartial reports whether the range is less than the whole dataset.
func (r Range) IsPartial() bool { return r.BoundsKey() || r.Among != nil || r.Buckets != nil }

// Position is how far a dataset has read. Only a Feed looks inside it. It is stored as JSON.
type Position struct {
	cursor.Position
	// KeyType is the family of types to which the key belonged when the cursor was taken.
	KeyType pgcopy.Type `json:"key_type,omitempty"`
	// Receded is set while the source's highest key is below the cursor. It is that key, as last found. See
	// reissued.go.
	Receded *cursor.Point `json:"receded,omitempty"`
	// Files is set once a dataset has listed its files.
	Files *FilesPosition `json:"files,omitempty"`
	// Versions is set if the last batch left the table a copy of a Postgres table whose row versions can be trusted.
	// See RowVersions.
	Versions *VersionsPosition `json:"versions,omitempty"`
}

// HasCursor reports whether anything has been read.
func (p Position) HasCursor() bool { return p.Cursor != nil }

// Checkpoint is what a Feed wants stored once its rows are written.
type Checkpoint interface {
	// Save runs in the batch's transaction, after every part has been written.
	Save(context.Context, Written) (Advance, error)
}

// Written is what a Checkpoint is told of its batch.
type Written struct {
	Batch int64
	Now   time.Time
	// Removed, if set, has the primary keys of the rows that the batch found gone from the source.
	Removed *kept.Set
	// Changed says that the batch wrote rows, and HadBadValues that it rejected or mended some.
	Changed, HadBadValues bool
}

// Advance is a dataset's position after a batch, with what else the feed has to report. A feed that knows all this
// before it reads the rows returns the Advance itself as its Checkpoint.
type Advance struct {
	Position Position
	// Rechecked is how many rows the source sent that had been read before.
	Rechecked int64
	// NotFound is how many parents the source did not find.
	NotFound int64
	// More says that max_rows cut the batch short, and Behind that max_window did.
	More, Behind bool
	// Rereads says that rows which were read before, and are not in the table, may now be read again.
	Rereads bool
	// Awaited are the source's transactions that kept a window from advancing. Overdue are those that are no longer waited for.
	Awaited, Overdue []drivers.Transaction
	// Unsettled names the files that were left for a later refresh, since they may still be being written.
	Unsettled []string
	// Files has an entry for the name of each file that was read. The value is true if the file still has all the rows
	// that were last read under that name, as when it has only grown.
	Files map[string]bool
	// RevertedFiles counts the files that stay out of the table, since their batch is reverted and they have not changed.
	RevertedFiles int
}

// Save implements Checkpoint.
func (a Advance) Save(context.Context, Written) (Advance, error) { return a, nil }

// DoubtError means that the stored position may not fit the source as it is now.
type DoubtError struct {
	Reason string
	// StartOver says that setting the cursor would not help, and that a full refresh is needed. Otherwise, if set,
	// tells the user of another way out.
	StartOver bool
	Otherwise string
}

func (e *DoubtError) Error() string { return e.Reason }

// onePart is the Reading of a single result.
func onePart(result rows.Result, part Part, primaryKey []string, checkpoint Checkpoint) Reading {
	part.Rows = result.Rows
	return Reading{Columns: result.Columns, Empty: result.Empty, PrimaryKey: primaryKey, Parts: []Part{part}, Checkpoint: checkpoint}
}
