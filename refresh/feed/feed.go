// Package feed decides what a batch reads from its source, and where the next one goes on from.
//
// A Feed returns parts. Each part says what its rows mean, so a strategy can write them without knowing how they
// were read. Reading changes nothing that is stored: a Feed returns a Checkpoint, and the engine saves that in the
// transaction that writes the rows. Each feed is one type in a file of its own, and package plan chooses among them.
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
	// Read starts reading. The rows of the parts must be run in order, and do not use the warehouse.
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
	// Privacy is what the warehouse has of the source's columns.
	Privacy privacy.Record
	// Restarts says that the batch starts over.
	Restarts bool
	// Abandoned is where the last batch stopped, if this one starts over.
	Abandoned Position
	// Started is when the refresh began. Batch is 0 if it is not recorded.
	Started time.Time
	Batch   int64
	// HasRejects says that some rows which on_bad_value has rejected are still missing from the table.
	HasRejects bool
	// EnforcesPrimaryKey says that the table holds only one row for each primary key.
	EnforcesPrimaryKey bool
	// HasHooks says that a before or an after runs in the batch's transaction, whether it is this dataset's or not.
	HasHooks bool

	// Conn is the warehouse. It is nil in a preview that has none, whose Position is then the first.
	Conn  *pgx.Conn
	Table *table.Table
	// Begun says that the dataset has written this table before, and Filled that it left rows in it.
	Begun, Filled bool
	// OwnRows returns the rows of the table that the dataset answers for.
	OwnRows func(context.Context) (table.Scope, error)
	// ParentRows shows visit the rows of the dataset's parent. They can be read only during the call.
	ParentRows func(ctx context.Context, visit func(parents.Rows) error) error
	// LastEmptied returns the cursor from which the last refresh that did not continue another one read, or "".
	LastEmptied func(context.Context) (string, error)

	Limits cursor.Limits
	// LargeTable is the size in bytes from which a source's table is worth reading only in part, or 0 for the default.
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

// The meanings.
const (
	// Changes are rows that are new or have changed. They say nothing about other rows.
	Changes Meaning = iota
	// AllRows are all the rows in the part's range. The table is made to match them.
	AllRows
	// AllKeys are the primary keys of all the rows that the source has.
	AllKeys
	// Expected are rows that the table should have already. The strategy says which differences count.
	Expected
)

// Part is rows with one meaning.
type Part struct {
	Meaning Meaning
	Rows    rows.Stream
	Range   Range
	// Complete says that the source has no other rows in the range, so a row that the part lacks is gone.
	Complete bool
	// Void says that the part stands for no result at all. It has no rows, even if a transform would make one of none, as count(*) does.
	Void bool
	// Repeated says that a later part has these rows too, and so they are not counted.
	Repeated bool
	// Rechecked says that the part may have rows which were read before, if they look changed.
	Rechecked bool
	// Rejected, if set, has further rows that are still at the source, such as those that were rejected when the part was first read.
	Rejected rows.Stream
	// Withheld, if set, has those of the part's rows that the table is not meant to have, or not yet. It is whole once Rows has been run.
	Withheld *rows.Spool
	// Ranks, if set, says which of several rows with one primary key wins, among the part's and the table's, in the form that table.Ranked takes.
	Ranks *rows.Result
	// Extent says in words which rows the part has, as in "the rows whose id is above 100". It is empty for all of them.
	Extent string
}

// Range is a part's share of the dataset, by its key or by a list of values. The zero Range is the whole dataset.
type Range struct {
	// From, if set, is the lowest key in the range, and To the first above it. Nulls adds the rows whose key is NULL.
	From, To string
	Nulls    bool
	// FinalBelow, if set, is the key below which an ordinary refresh no longer changes the table.
	FinalBelow string
	// Among, if set, keeps the rows that have one of some values.
	Among *Among
	// Buckets, if set, keeps the rows whose primary key, as the table spells it, is in one of the chosen buckets. It is for AllKeys.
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
	// Receded is the source's highest key as it was last found, while that is below the cursor.
	Receded *cursor.Point `json:"receded,omitempty"`
	// Files is set once a dataset has listed its files.
	Files *FilesPosition `json:"files,omitempty"`
	// Versions is set if the last batch left the table a copy of a source's table whose row versions can be trusted.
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

// Advance is where a batch has taken its dataset. One that is known before the rows are read is its own Checkpoint.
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
	// Files has the names of the files that were read. It is true for one that still has all the rows that were last read under its name.
	Files map[string]bool
	// RevertedFiles counts the files that stay out of the table, since their batch is reverted and they have not changed.
	RevertedFiles int
}

// Save implements Checkpoint.
func (a Advance) Save(context.Context, Written) (Advance, error) { return a, nil }

// DoubtError means that the stored position may not fit the source as it is now.
type DoubtError struct {
	Reason string
	// StartOver says that no value of the cursor would set things right. Otherwise may then add what else a user could do.
	StartOver bool
	Otherwise string
}

func (e *DoubtError) Error() string { return e.Reason }

// onePart is the Reading of a single result.
func onePart(result rows.Result, part Part, primaryKey []string, checkpoint Checkpoint) Reading {
	part.Rows = result.Rows
	return Reading{Columns: result.Columns, Empty: result.Empty, PrimaryKey: primaryKey, Parts: []Part{part}, Checkpoint: checkpoint}
}
