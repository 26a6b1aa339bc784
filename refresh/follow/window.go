package follow

import (
	"cmp"
	"encoding/binary"
	"errors"
	"iter"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
)

// fullWindow is the size in bytes at which a window takes no further transaction. A single transaction may be of any
// size, since its rows spill to disk.
const fullWindow = 128 << 20

// window is the changes that commit together.
type window struct {
	members []*member
	// changes has, for each member, its changes, or nil if it has none.
	changes []*changes
	// checkpoint is that of the window's last transaction, and is zero if there is none. behind is how old that
	// transaction was at the time readAt.
	checkpoint drivers.Checkpoint
	behind     time.Duration
	readAt     time.Time
	size       int
	// open are the changes that have rows of a transaction that has yet to commit.
	open []*changes
	// staged has, for each member, the rows of the chunk that is being added.
	staged  []pgcopy.Buffer
	scratch rows.Scratch
}

// changes are one table's changes in a window, already masked. The last field of each row is a note.
type changes struct {
	rows *rows.Spool
	runs runList
	// uncommitted counts the rows after the last run.
	uncommitted int
	// hasOnlyInserts says that every change is an insert. first is the position of the first one's commit.
	hasOnlyInserts bool
	first          drivers.LogPosition
}

// note says what change a row stands for. Its first byte is the kind. The rest is the reason for a gap, or else the
// positions of the unchanged columns that the log left out.
type note []byte

func appendNote(n note, change drivers.Change) note {
	n = append(append(n, byte(change.Kind)), change.Reason...)
	for _, column := range change.Unchanged {
		n = binary.BigEndian.AppendUint16(n, uint16(column))
	}
	return n
}

func (n note) kind() drivers.ChangeKind { return drivers.ChangeKind(n[0]) }
func (n note) reason() string           { return string(n[1:]) }

func (n note) unchanged() (columns []int) {
	for rest := n[1:]; len(rest) > 0; rest = rest[2:] {
		columns = append(columns, int(binary.BigEndian.Uint16(rest)))
	}
	return columns
}

func newWindow(members []*member) *window {
	return &window{members: members, changes: make([]*changes, len(members)), staged: make([]pgcopy.Buffer, len(members))}
}

// isWhole reports whether the window has a commit, and ends with one.
func (w *window) isWhole() bool { return w.checkpoint.Position != 0 && len(w.open) == 0 }

func (w *window) hasChanges() bool {
	for _, c := range w.changes {
		if c != nil {
			return true
		}
	}
	return false
}

func (w *window) close() { w.scratch.Close() }

func (w *window) add(chunk *drivers.LogChunk) error {
	w.size += chunk.Size()
	for table, m := range w.members {
		if err := m.mask(&chunk.Rows[table]); err != nil {
			return err
		}
	}
	taken := make([]int, len(w.members))
	commits := chunk.Commits
	var n note
	for i, change := range chunk.Changes {
		for ; len(commits) > 0 && commits[0].Changes == i; commits = commits[1:] {
			if err := w.commit(commits[0].Commit); err != nil {
				return err
			}
		}
		row := taken[change.Table]
		if change.Kind.HasRow() {
			taken[change.Table]++
		}
		if change.IsProvisional && !w.members[change.Table].isExactCopy() {
			change = drivers.Change{Table: change.Table, Kind: drivers.Gap, Reason: provisionalReason}
		}
		n = appendNote(n[:0], change)
		w.addChange(change, &chunk.Rows[change.Table], row, n)
	}
	for _, commit := range commits {
		if err := w.commit(commit.Commit); err != nil {
			return err
		}
	}
	if len(chunk.Commits) > 0 {
		w.checkpoint, w.behind, w.readAt = chunk.Checkpoint, chunk.Behind, time.Now()
	}
	for table, c := range w.changes {
		if w.staged[table].Len() == 0 {
			continue
		}
		if err := c.rows.Add(&w.staged[table]); err != nil {
			return err
		}
	}
	pgcopy.ResetAll(w.staged)
	return w.scratch.Trim()
}

const provisionalReason = "the log lacks a large value that a generated column is computed from, which replica identity full would give it"

// addChange adds a change whose row, if it has one, is row i of a buffer.
func (w *window) addChange(change drivers.Change, from *pgcopy.Buffer, i int, n note) {
	c, columns := w.changes[change.Table], len(w.members[change.Table].columns)
	if c == nil {
		c = &changes{rows: w.scratch.Spool(), runs: runList{spool: w.scratch.Spool()}, hasOnlyInserts: true}
		w.changes[change.Table] = c
	}
	c.hasOnlyInserts = c.hasOnlyInserts && change.Kind == drivers.Insert
	if c.uncommitted++; c.uncommitted == 1 {
		w.open = append(w.open, c)
	}
	staged := &w.staged[change.Table]
	staged.StartRow(columns + 1)
	if change.Kind.HasRow() {
		staged.CopyFields(from, from.Start(i)+2, from.Ends[i])
	} else {
		for range columns {
			staged.Null()
		}
	}
	staged.Raw(n)
	staged.EndRow()
}

func (w *window) commit(commit drivers.Commit) error {
	for _, c := range w.open {
		if err := c.runs.add(run{c.uncommitted, commit}); err != nil {
			return err
		}
		c.uncommitted = 0
		c.first = cmp.Or(c.first, commit.Position)
	}
	w.open = w.open[:0]
	return nil
}

// mask puts masked rows in place of a buffer's own.
func (m *member) mask(buf *pgcopy.Buffer) error {
	if buf.Len() == 0 || !m.masks.Any() {
		return nil
	}
	masked, err := m.masks.Apply(rows.Result{Columns: m.table.Columns, Rows: rows.Of(buf)}, m.MaskKey)
	if err != nil {
		return err
	}
	return masked.Rows(func(out *pgcopy.Buffer) error {
		buf.Reset()
		for i := range out.Len() {
			buf.CopyRow(out, i, len(m.columns))
		}
		return nil
	})
}

// piece is one buffer of a table's changes. Its runs cover exactly its rows, so a large transaction has a run in each
// of several pieces.
type piece struct {
	// Columns is a digest of the rows' columns.
	Columns string
	Rows    pgcopy.Buffer
	Runs    []run
	// IsLast says that the piece is the last of its window, and therefore ends a transaction.
	IsLast bool
}

// pieces hands a table's changes to yield, in order. A piece is valid only during the call.
type pieces func(yield func(*piece) error) error

func (c *changes) pieces(columns string) pieces {
	return func(yield func(*piece) error) error {
		nextRun, stop := iter.Pull2(c.runs.all)
		defer stop()
		p, rowsLeft := piece{Columns: columns}, c.rows.Len()
		// rest is the part of the current run that no piece has yet.
		var rest run
		return c.rows.Stream(func(buf *pgcopy.Buffer) (err error) {
			p.Rows, p.Runs = *buf, p.Runs[:0]
			for left := buf.Len(); left > 0; {
				if rest.Rows == 0 {
					var exists bool
					if rest, err, exists = nextRun(); err != nil || !exists {
						return cmp.Or(err, errors.New("a window has changes that no commit follows"))
					}
				}
				part := run{min(rest.Rows, left), rest.Commit}
				p.Runs = append(p.Runs, part)
				left -= part.Rows
				rest.Rows -= part.Rows
			}
			rowsLeft -= int64(buf.Len())
			p.IsLast = rowsLeft == 0
			return yield(&p)
		})
	}
}
