package postgres

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgstream"
	"github.com/rowmill/rowmill/drivers/sqlsource"
)

// snapshot is what a session knows of its view of the database.
//
// Postgres takes the snapshot before it locks a query's tables. If TRUNCATE, a rewrite or a swap
// commits in between, the query reads the new table through the old snapshot, and finds it empty.
// Other DDL has it read old rows by a new definition. So each statement is checked for such tables.
// If there is one, the session starts its
// transaction again, and this time locks the tables first, which takes no snapshot.
type snapshot struct {
	// first is the SQL that the session described first, by which later sessions of the same datasets are known.
	first     string
	described []description
	// locked are the relations that have been inspected, by OID.
	locked map[uint32]relation
	// inspected says that locked covers every described statement.
	inspected bool
	// uninspected, if inspected is false and this is set, is the table of the only statement that locked does not cover.
	uninspected string
	// handedOut says that the caller has had a result, so the snapshot can no longer be exchanged.
	handedOut bool
	// retaken says that the transaction has been started again, to take its locks first.
	retaken bool
}

// takesNoChances reports whether any change to a relation calls for a new snapshot. That is so only once, and while
// the caller cannot notice. GRANT waits for no lock, so after that only the changes that are known to matter count.
func (s *snapshot) takesNoChances() bool { return !s.handedOut && !s.retaken }

// forgetLocks makes the next statement inspect every relation again.
func (s *snapshot) forgetLocks() { s.locked, s.inspected, s.uninspected = nil, false, "" }

func (s *snapshot) addDescription(d description) {
	s.described = append(s.described, d)
	s.addLocks(d.statement.Table)
}

// hasDescribed reports whether a dataset's table has been described, and so is locked.
func (s *snapshot) hasDescribed(table string) bool {
	return table != "" && slices.ContainsFunc(s.described, func(d description) bool { return d.statement.Table == table })
}

// addLocks notes locks that have yet to be inspected: those of a statement on one table, or any at all for "".
func (s *snapshot) addLocks(table string) {
	if !s.coversAllBut(table) {
		table = ""
	}
	s.inspected, s.uninspected = false, table
}

// coversAllBut reports whether every lock has been inspected, apart from those of statements on one table.
func (s *snapshot) coversAllBut(table string) bool { return s.inspected || s.uninspected == table }

// description is a statement that the caller has described, and the columns that it had then.
type description struct {
	statement sqlsource.Statement
	fields    []pgconn.FieldDescription
}

// maxSnapshots bounds the tries of one statement. More than two are needed only for relations that the role cannot lock.
const maxSnapshots = 10

// stream starts a statement on a snapshot in which every relation that the session has locked is whole.
func (c *conn) stream(ctx context.Context, statement sqlsource.Statement) (*pgstream.Stream, error) {
	s := &c.snapshot
	for try := 1; ; try++ {
		var stream *pgstream.Stream
		var err error
		if readsSelection(statement) && !s.handedOut && len(s.described) > 1 {
			err = c.lockChildren(ctx)
		}
		if err == nil {
			stream, err = c.start(ctx, statement)
		}
		if _, stale := errors.AsType[staleError](err); !stale || s.handedOut || try == maxSnapshots {
			s.handedOut = s.handedOut || err == nil && readsSelection(statement)
			return stream, err
		}
		if err := c.retake(ctx); err != nil {
			return nil, err
		}
	}
}

// lockChildren locks the partitions of every described selection, which would otherwise be free until its turn to be read.
func (c *conn) lockChildren(ctx context.Context) error {
	// This inspects the relations that the descriptions have locked.
	if _, err := sqlsource.Names(ctx, plain{c}, "select 1"); err != nil {
		return err
	}
	var parents []string
	for _, r := range c.snapshot.locked {
		if r.lockable && r.hasChildren {
			parents = append(parents, r.name)
		}
	}
	if len(parents) == 0 {
		return nil
	}
	c.snapshot.addLocks("")
	err := c.pg.Exec(ctx, lockSQL(parents...)).Close()
	c.aborted = err != nil
	return err
}

// retake exchanges the snapshot for one that is taken under the session's locks.
func (c *conn) retake(ctx context.Context) error {
	s := &c.snapshot
	if err := c.beginContended(ctx, s.first); err != nil {
		return err
	}
	for _, before := range s.described {
		fields, err := c.prepare(ctx, before.statement)
		if err != nil {
			return err
		}
		if !slices.EqualFunc(fields, before.fields, sameColumn) {
			return errColumnsChanged
		}
	}
	return nil
}

var errColumnsChanged = drivers.Retryable(errors.New("the result's columns changed as the refresh began"))

func sameColumn(a, b pgconn.FieldDescription) bool {
	return a.Name == b.Name && a.DataTypeOID == b.DataTypeOID && a.TypeModifier == b.TypeModifier
}

// onlyPlainTables reports whether the session's relations have been inspected, and none leads
// to others. Reading one of them then locks nothing new, unless a row security policy does or it gains a child.
func (s *snapshot) onlyPlainTables() bool {
	for _, r := range s.locked {
		if r.hasChildren || r.kind == "view" || r.changed() {
			return false
		}
	}
	return s.inspected
}

// lockOrder names the relations to lock before the next snapshot, with those that changed first.
func (s *snapshot) lockOrder() []string {
	var changed, others []string
	byOID := func(a, b relation) int { return cmp.Compare(a.oid, b.oid) }
	for _, r := range slices.SortedFunc(maps.Values(s.locked), byOID) {
		switch {
		case r.lockable && r.changed():
			changed = append(changed, r.name)
		case r.lockable:
			others = append(others, r.name)
		}
	}
	return append(changed, others...)
}
