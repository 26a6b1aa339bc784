package drivers

import (
	"context"
	"errors"
	"slices"
	"time"
)

// ChangeLog is a source's log of committed changes: Postgres's write-ahead log, or MySQL's binary log.
//
// The engine opens a Log, has it inspect the followed tables, and reads their changes from its last Checkpoint. It loads a table
// through Begin, and then passes over the transactions that this session has seen. A driver promises that:
//
//   - Changes come in the order of their commits, and none comes from a transaction or savepoint that was rolled back.
//   - A row has exactly the bytes that a Session would read for it.
//   - Nothing is passed over in silence. What the log cannot describe is a Gap, a TableReport.Change or a LogStart.Lost.
//   - No error and no reason quotes a row's values.
//
// The name that the methods take is the same for as long as one warehouse follows the source, and is fit for a replication slot.
type ChangeLog interface {
	// Check lists all that keeps these tables from being followed, each with the statement that mends it. It changes nothing.
	// With no tables it lists only what the server and the login lack.
	Check(ctx context.Context, name string, tables []Query) (faults []error, err error)
	// Open makes the source keep its log from now on, unless it does so already. The Checkpoint is zero at first.
	// The caller is the name's only reader, so any other is left over from a process that died.
	// It fails with ErrLogOff if the source is running without its log.
	Open(ctx context.Context, name string, from Checkpoint) (Log, LogStart, error)
	// OtherReader describes any sign that something else reads under the name, or has read past a Checkpoint. It changes nothing.
	// It returns "" if there is none, or if readers cannot take anything from each other.
	OtherReader(ctx context.Context, name string, from Checkpoint) (sign string, err error)
	// Begin starts a session for one table that a Log has inspected, and says exactly which of the table's transactions it sees.
	// Those are at least all that any LogReader had delivered when it was called.
	Begin(ctx context.Context, table Query) (Session, LogSnapshot, error)
	// Remove takes away all that Open and Inspect have made at the source. Removal is the SQL for that, or "" if they make nothing.
	Remove(ctx context.Context, name string) error
	Removal(name string) string
}

// ErrLogOff means that a source runs without its log. What is written meanwhile will be missing once it keeps one again.
var ErrLogOff = errors.New("the server keeps no binary log")

// ErrOtherServer means that a Log must be opened again, because its positions mean nothing on the server that now answers.
var ErrOtherServer = Retryable(errors.New("another server answers at the source's address than the one whose log is being read"))

// JointLog is a ChangeLog that can begin one session for several tables, and so see them all as of one moment.
type JointLog interface {
	BeginAll(ctx context.Context, tables []Query) (Session, LogSnapshot, error)
}

// LogOf returns a source's ChangeLog, or nil if it has none. It connects to nothing.
func LogOf(source Source) ChangeLog {
	if logged, ok := source.(interface{ ChangeLog() ChangeLog }); ok {
		return logged.ChangeLog()
	}
	return nil
}

// LogPosition is a place between two transactions. A later one is higher.
type LogPosition uint64

// Checkpoint is where reading goes on from. It is stored with the rows.
type Checkpoint struct {
	Position LogPosition `json:"position"`
	// Text is the position as the source's own tools write it, such as "0/16B3748".
	Text string `json:"text"`
	// Detail is the driver's own. It tells this log from any other that has the same positions.
	Detail string `json:"detail"`
}

// LogStart is where an opened Log can be read from.
type LogStart struct {
	// Checkpoint is the one that was asked for, or else the log's present end.
	Checkpoint
	// Lost is set if one was asked for and cannot be read from. It says why, as in "the replication slot was dropped".
	Lost string
}

// Log is an opened ChangeLog. Inspect may run while a LogReader is in use, but calls of it do not overlap.
type Log interface {
	// Inspect looks the tables up as they are now, and has the source log the changes of just those that can be followed.
	// It is called every few seconds, with up to thousands of tables.
	Inspect(context.Context, []FollowedTable) (Inspection, error)
	// CheckAddress connects anew, and fails with ErrOtherServer if that leads to another server than Open did.
	// The connections that the Log already has cannot show that, since the old server may stay up after a failover.
	// It also fails if it cannot connect, unless the server says that it has no connection to spare: such a server can
	// still send its log.
	CheckAddress(context.Context) error
	// Read starts reading the changes of these tables. There is one LogReader at a time, and the context governs it until it is closed.
	Read(ctx context.Context, from Checkpoint, tables []LogTable) (LogReader, error)
	Close() error
}

// FollowedTable is a table to inspect. Several may name the same table.
type FollowedTable struct {
	// Query selects the table, as it would for Session.Describe.
	Query Query
	// Known is the Table of the last report that was acted on, or nil.
	Known *LogTable
}

// LogTable is all that is needed to decode a table's changes. It is stored as JSON, so that old changes are read by the columns of their time.
type LogTable struct {
	// Columns and PrimaryKey are those that Session.Describe gave.
	Columns    []Column `json:"columns"`
	PrimaryKey []string `json:"primary_key,omitempty"`
	// DefersKey says that two rows may have the same primary key until their transaction ends.
	DefersKey bool `json:"defers_key,omitempty"`
	// Identity names the columns that a Before or a Delete has values for. It is nil if that is all of them.
	Identity []string `json:"identity,omitempty"`
	// Widening is the statement that would make Identity nil.
	Widening string `json:"widening,omitempty"`
	// Definition is the driver's own. The reader is started again whenever it changes.
	Definition string `json:"definition"`
}

// Inspection is the state of a source at one time.
type Inspection struct {
	// Tables has a report for each table that was asked about.
	Tables []TableReport
	// End is at or after every commit that came before the call. A LogReader gets there even if nothing more is written.
	End LogPosition
	// Retained is how many bytes of log lie between the oldest that is still needed and the end.
	Retained int64
}

// TableReport is what Inspect found of one table.
type TableReport struct {
	// Fault is why the table cannot be followed, with the statement that mends it. The other fields are then unset.
	Fault error
	// Table equals the known one, unless something has changed that matters for decoding or for the next report.
	Table LogTable
	// Change is set if the rows may have changed in a way that the log does not show, as in "a partition was detached".
	Change string
	// Doubt is like Change, but the log's changes still fit the table, and so can be applied until it has been compared.
	Doubt string
}

// LogReader is a log that is being read.
type LogReader interface {
	// Next waits for the log to go on, and adds what is at hand to an empty chunk. While there are transactions to
	// read, it stops at a commit unless the chunk is Overfull. The connection stays alive however long the next call takes to come.
	Next(*LogChunk) error
	// Acknowledge says that the log up to a position is no longer needed. It may be called during Next.
	Acknowledge(LogPosition)
	// Close passes the last acknowledgement on, and disconnects. It is not called during Next.
	Close() error
}

// LogSnapshot says which transactions a session sees.
type LogSnapshot struct {
	// End is a position after which it sees none.
	End LogPosition `json:"end"`
	// Of those up to End, it sees all but the ones whose ID is among Open or, if Next is set, is Next or higher.
	Open []uint64 `json:"open,omitempty"`
	Next uint64   `json:"next,omitempty"`
	// Time is when it was taken, by the source's clock.
	Time time.Time `json:"time"`
}

// Includes reports whether the session sees a transaction. The zero LogSnapshot sees none.
func (s LogSnapshot) Includes(c Commit) bool {
	return c.Position <= s.End && (s.Next == 0 || c.ID < s.Next) && !slices.Contains(s.Open, c.ID)
}
