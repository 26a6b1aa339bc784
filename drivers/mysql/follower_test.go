package mysql_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/drivertest"
	"github.com/rowmill/rowmill/drivers/mysql"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/internal/testserver"
)

// follower uses a ChangeLog as the engine does.
type follower struct {
	t        testing.TB
	ctx      context.Context
	db       *testserver.Database
	source   drivers.Source
	followed []drivers.FollowedTable
	tables   []drivers.LogTable
	log      drivers.Log
	reader   drivers.LogReader
	at       drivers.Checkpoint
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func isMariaDB(db *testserver.Database) bool {
	return strings.Contains(db.Rows("select version()")[0], "MariaDB")
}

func tableQuery(name string) drivers.Query {
	return drivers.Query{Selection: drivers.Selection{Table: name}}
}

// follow starts to read some tables, with the least grants.
func follow(t testing.TB, db *testserver.Database, tables ...string) *follower {
	t.Helper()
	f := newFollower(t, db, drivers.Settings{URL: db.Follower()}, tables...)
	f.start()
	return f
}

func newFollower(t testing.TB, db *testserver.Database, settings drivers.Settings, tables ...string) *follower {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	f := &follower{t: t, ctx: ctx, db: db, source: drivertest.Open(t, mysql.Driver, settings)}
	for _, name := range tables {
		f.followed = append(f.followed, drivers.FollowedTable{Query: tableQuery(name)})
	}
	t.Cleanup(func() {
		f.close()
		cancel()
	})
	return f
}

func (f *follower) start() {
	f.t.Helper()
	f.open()
	f.register()
}

// open opens the log again at the stored checkpoint, and returns why that is lost, if it is.
func (f *follower) open() (lost string) {
	f.t.Helper()
	f.close()
	stored, err := json.Marshal(f.at)
	must(f.t, err)
	var from drivers.Checkpoint
	must(f.t, json.Unmarshal(stored, &from))
	log, start, err := drivers.LogOf(f.source).Open(f.ctx, "rowmill_"+f.db.Name, from)
	must(f.t, err)
	f.log, f.at = log, start.Checkpoint
	return start.Lost
}

// restart does what a new process would.
func (f *follower) restart() {
	f.t.Helper()
	if lost := f.open(); lost != "" {
		f.t.Fatalf("the log is lost: %s", lost)
	}
	f.read()
}

func (f *follower) closeReader() {
	if f.reader != nil {
		must(f.t, f.reader.Close())
		f.reader = nil
	}
}

func (f *follower) close() {
	f.closeReader()
	if f.log != nil {
		must(f.t, f.log.Close())
		f.log = nil
	}
}

func (f *follower) inspect() drivers.Inspection {
	f.t.Helper()
	inspection, err := f.log.Inspect(f.ctx, f.followed)
	must(f.t, err)
	return inspection
}

// register reads on with the tables as they are now, and returns the changes that Inspect reports.
func (f *follower) register() (changes []string) {
	f.t.Helper()
	f.tables = nil
	for i, report := range f.inspect().Tables {
		must(f.t, report.Fault)
		f.tables, f.followed[i].Known = append(f.tables, report.Table), &report.Table
		if report.Change != "" {
			changes = append(changes, f.followed[i].Query.Table+": "+report.Change)
		}
	}
	f.read()
	return changes
}

func (f *follower) read() {
	f.t.Helper()
	f.closeReader()
	reader, err := f.log.Read(f.ctx, f.at, f.tables)
	must(f.t, err)
	f.reader = reader
}

func (f *follower) newChunk() *drivers.LogChunk {
	return &drivers.LogChunk{Rows: make([]pgcopy.Buffer, len(f.tables))}
}

// readUntil passes on the chunks up to a position.
func (f *follower) readUntil(end drivers.LogPosition, visit func(*drivers.LogChunk)) {
	f.t.Helper()
	chunk, last := f.newChunk(), f.at.Position
	for f.at.Position < end {
		chunk.Reset()
		must(f.t, f.reader.Next(chunk))
		for _, commit := range chunk.Commits {
			if commit.Position <= last {
				f.t.Fatalf("the commit at %d follows the one at %d", commit.Position, last)
			}
			last, f.at = commit.Position, chunk.Checkpoint
		}
		if f.at.Position != last {
			f.t.Fatalf("the checkpoint %d is not the last commit, %d", f.at.Position, last)
		}
		visit(chunk)
	}
}

// end is the end of the log. It is found without Inspect, so that the driver learns nothing about the tables.
func (f *follower) end() drivers.LogPosition {
	f.t.Helper()
	statement := "show binary log status"
	if isMariaDB(f.db) {
		statement = "show master status"
	}
	var file, offset uint64
	_, err := fmt.Sscanf(f.db.Rows(statement)[0], "binlog.%d|%d", &file, &offset)
	must(f.t, err)
	return drivers.LogPosition(file<<40 | offset)
}

// lines spells a chunk's changes, as in "I orders 7|new".
func (f *follower) lines(chunk *drivers.LogChunk) (lines []string) {
	rows := map[int][]string{}
	for _, change := range chunk.Changes {
		line := fmt.Sprintf("%c %s", change.Kind, f.followed[change.Table].Query.Table)
		if change.Kind.HasRow() {
			if rows[change.Table] == nil {
				rows[change.Table] = (&drivertest.Result{Columns: f.tables[change.Table].Columns, Buffer: chunk.Rows[change.Table]}).Lines()
			}
			line, rows[change.Table] = line+" "+rows[change.Table][0], rows[change.Table][1:]
		}
		if change.Unchanged != nil {
			line += fmt.Sprint(" but ", change.Unchanged)
		}
		if (change.Kind == drivers.Gap) != (change.Reason != "") {
			f.t.Errorf("%s has the reason %q", line, change.Reason)
		}
		lines = append(lines, line)
	}
	return lines
}

// expect runs SQL in a session of its own, and checks all the changes since the last call.
func (f *follower) expect(sql string, want ...string) {
	f.t.Helper()
	if sql != "" {
		f.exec(sql)
	}
	var got []string
	f.readUntil(f.end(), func(chunk *drivers.LogChunk) { got = append(got, f.lines(chunk)...) })
	if !slices.Equal(got, want) {
		f.t.Errorf("after %.300s\n got %.100q\nwant %.100q", sql, got, want)
	}
}

// exec runs SQL in a session that then ends, and so leaves no setting behind.
func (f *follower) exec(sql string) {
	f.t.Helper()
	f.db.ExecAlone(sql)
}

func expectText(t testing.TB, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("%q lacks %q", got, part)
		}
	}
}
