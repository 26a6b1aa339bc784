package drivers

import (
	"time"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// ChangeKind is what a Change does. The values are stored.
type ChangeKind byte

// The kinds of change. The first four have a row.
const (
	Insert ChangeKind = 'I'
	// Update has the row as it became. It directly follows a Before, in the same chunk, unless the table's Identity has kept its values.
	Update ChangeKind = 'U'
	// Before and Delete have the row as it was, with NULL outside the table's Identity.
	Before ChangeKind = 'B'
	Delete ChangeKind = 'D'
	// Truncate removes all of the table's rows.
	Truncate ChangeKind = 'T'
	// Gap says that the transaction changed the table in a way that the log does not describe.
	Gap ChangeKind = 'G'
)

// HasRow reports whether a change of this kind takes a row from its table's buffer.
func (k ChangeKind) HasRow() bool { return k != Truncate && k != Gap }

// Change is one step of a transaction.
type Change struct {
	// Table is the table's place among those that are being read.
	Table int
	Kind  ChangeKind
	// Unchanged are the columns that an Update left alone, and whose values the log lacks. The row has NULL in them.
	Unchanged []int
	// IsProvisional says that an Update has a value that had to be worked out from a later state of the row.
	// It may be wrong, and a later change of the row, which the log has, sets it right.
	IsProvisional bool
	// Reason says what made a Gap, as in "a statement was logged in place of its rows".
	Reason string
}

// Commit is the end of a transaction. One that follows no changes only shows how far the log has been read.
type Commit struct {
	Position LogPosition
	// ID is the transaction's, if a LogSnapshot needs it.
	ID uint64
	// Time is by the source's clock.
	Time time.Time
}

// ChunkCommit is a Commit with its place in a chunk.
type ChunkCommit struct {
	Commit
	// Changes is how many of the chunk's changes come before it.
	Changes int
}

// LogChunk is a stretch of a log. A transaction may begin in one chunk and commit in a later one.
type LogChunk struct {
	Changes []Change
	// Rows has a buffer for each table that is being read, with the rows of that table's changes in order.
	Rows    []pgcopy.Buffer
	Commits []ChunkCommit
	// Checkpoint is that of the last commit, and Behind is how long before it was read that commit was made, or 0 if no later one is known.
	// Both must be set if there is a commit.
	Checkpoint Checkpoint
	Behind     time.Duration

	size int
}

// Add appends a change. If it has a row, that is the last in its table's buffer.
func (c *LogChunk) Add(change Change) {
	c.Changes = append(c.Changes, change)
	c.size += changeSize
	if rows := &c.Rows[change.Table]; change.Kind.HasRow() {
		c.size += len(rows.Row(rows.Len() - 1))
	}
}

// changeSize is about what a change or a commit takes in memory, without a row.
const changeSize = 48

// Commit ends the transaction of the changes that were added since the last one.
func (c *LogChunk) Commit(commit Commit) {
	c.Commits = append(c.Commits, ChunkCommit{commit, len(c.Changes)})
	c.size += changeSize
}

// Size is about how many bytes the chunk holds.
func (c *LogChunk) Size() int { return c.size }

// Full reports whether the chunk should be handed on at the next commit.
func (c *LogChunk) Full() bool { return c.size >= pgcopy.BufferSize }

// Overfull reports whether it should be handed on without waiting for one.
func (c *LogChunk) Overfull() bool { return c.size >= 2*pgcopy.BufferSize }

// Reset empties the chunk, and keeps its memory unless very large rows have stretched it.
func (c *LogChunk) Reset() {
	pgcopy.ResetAll(c.Rows)
	for _, change := range c.Changes {
		if rows := &c.Rows[change.Table]; cap(rows.Data) > 4*pgcopy.BufferSize {
			*rows = pgcopy.Buffer{}
		}
	}
	*c = LogChunk{Changes: c.Changes[:0], Rows: c.Rows, Commits: c.Commits[:0]}
}
